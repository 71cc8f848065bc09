#!/bin/sh
# Builds whip for this machine, and packs it with its checksum. Prints the archive's path.
#
#   scripts/release.sh [OUTPUT_FOLDER]      (default: dist)
#
# WHIP_BINARY and WHIPPLESCRIPT_EDGE_MODULE name files to pack instead of building them.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
output=${1:-dist}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

if [ -z "${WHIP_BINARY:-}" ]; then
    cargo install --locked --path "$root/crates/whip-cli" --root "$stage/built"
    WHIP_BINARY=$stage/built/bin/whip
fi

version=$("$WHIP_BINARY" --version)
name=whip-${version#whip }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
mkdir -p "$stage/$name" "$output"
cp "$WHIP_BINARY" "$stage/$name/whip"
module=${WHIPPLESCRIPT_EDGE_MODULE:-$("$root/scripts/build-edge.sh")}
cp "$module" "$stage/$name/whip-edge.wasm"
cp -R "$root/README.md" "$root/LICENSE-APACHE" "$root/LICENSE-MIT" "$root/skills" "$stage/$name"
tar -czf "$output/$name.tar.gz" -C "$stage" "$name"

(
    cd "$output"
    if command -v sha256sum >/dev/null; then sha256sum "$name.tar.gz"; else shasum -a 256 "$name.tar.gz"; fi
) >"$output/$name.tar.gz.sha256"
echo "$output/$name.tar.gz"
