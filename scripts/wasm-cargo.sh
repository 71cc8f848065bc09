#!/bin/sh
# Runs a cargo command on the edge host, for wasm. The target comes from rustup; failing that, a
# whole toolchain comes from conda-forge, through micromamba.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
toolchain=${CARGO_TARGET_DIR:-$root/target}/wasm-toolchain
wasm=wasm32-unknown-unknown

if [ ! -d "$(rustc --print target-libdir --target $wasm)" ]; then
    [ -d "$toolchain" ] || rustup target add $wasm >&2 ||
        micromamba create --yes --quiet --prefix "$toolchain" --channel conda-forge \
            rust=1.96.0 rust-std-$wasm=1.96.0 >&2
    [ ! -d "$toolchain" ] || PATH=$(cd "$toolchain" && pwd)/bin:$PATH
fi

command=$1
shift
exec cargo "$command" --manifest-path "$root/Cargo.toml" --locked --package whip-edge \
    --target $wasm --profile edge "$@"
