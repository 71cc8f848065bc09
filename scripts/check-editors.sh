#!/bin/sh
# Tries the language server in a real Neovim, and lints and type-checks the editors' code.
# Needs npm. Neovim 0.11 or later and lua-language-server are installed with micromamba if absent.
set -eu
cd "$(dirname "$0")/.."

target=$(realpath "${CARGO_TARGET_DIR:-target}")
PATH=$target/debug:$target/editors/bin:$PATH

if ! nvim --clean --headless -c 'if has("nvim-0.11") | quit | else | cquit | endif' 2>/dev/null ||
    ! command -v lua-language-server >/dev/null; then
    micromamba create --yes --quiet --prefix "$target/editors" --channel conda-forge \
        'nvim>=0.11' lua-language-server
fi

# This builds whip as the tests do, so after them it has nothing left to build.
cargo test --workspace --locked --no-run --quiet
nvim --clean --headless -n -u editors/neovim/whip.lua -l editors/neovim/check.lua

VIMRUNTIME=$(nvim --clean --headless -c 'lua io.write(vim.env.VIMRUNTIME)' -c quit) \
    lua-language-server --check=editors/neovim --checklevel=Warning \
    --logpath="$target/lua" --metapath="$target/lua"

cd editors/vscode
npm ci --no-audit --no-fund
npm run check
