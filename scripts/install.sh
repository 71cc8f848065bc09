#!/bin/sh
# Installs whip from a release archive, after checking it against ARCHIVE.sha256.
#
#   install.sh ARCHIVE [FOLDER]      ARCHIVE is a path or a URL; FOLDER defaults to ~/.local/bin
set -eu

fail() {
    echo "error: $1" >&2
    exit 1
}

fetch() {
    case $1 in
    *://*) curl --fail --silent --show-error --location --output "$2" "$1" ;;
    *) cp -- "$1" "$2" ;;
    esac || fail "cannot get $1"
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

if [ $# -lt 1 ] || [ $# -gt 2 ]; then fail "usage: install.sh ARCHIVE [FOLDER]"; fi
archive=$1
folder=${2:-$HOME/.local/bin}
work=$(mktemp -d)
# The new binary waits beside the old, so that one rename replaces it, even while it runs.
staged=$folder/.whip.$$
trap 'rm -rf "$work" "$staged" "$staged.wasm"' EXIT

fetch "$archive" "$work/archive"
fetch "$archive.sha256" "$work/checksum"
[ "$(sha256 <"$work/archive")" = "$(head -c 64 "$work/checksum")" ] ||
    fail "$archive does not match its checksum; nothing was installed"

tar -xzf "$work/archive" -C "$work" --strip-components 1
mkdir -p "$folder"
install -m 755 "$work/whip" "$staged"
version=$("$staged" --version) || fail "this archive is for another kind of machine; nothing was installed"
# `whip deploy` looks for its module beside itself.
if [ -f "$work/whip-edge.wasm" ]; then
    install -m 644 "$work/whip-edge.wasm" "$staged.wasm"
    mv -f "$staged.wasm" "$folder/whip-edge.wasm"
fi
mv -f "$staged" "$folder/whip"

echo "installed $version as $folder/whip"
case :$PATH: in
*:"$folder":*) ;;
*) echo "add $folder to your PATH" ;;
esac
