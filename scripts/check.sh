#!/bin/sh
# Everything that a change must pass. Needs Rust; also lints the shell scripts if shellcheck is installed.
set -eu
cd "$(dirname "$0")/.."

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
cargo test --workspace --locked

if command -v shellcheck >/dev/null; then
    find .ci/run scripts examples -type f \( -name '*.sh' -o -path .ci/run \) -exec shellcheck {} +
else
    echo "shellcheck is not installed, so the shell scripts were not linted" >&2
fi
