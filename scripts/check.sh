#!/bin/sh
# Everything that a change must pass. Needs Rust, Python and Node.js, and installs the rest.
set -eu
cd "$(dirname "$0")/.."

cargo test --workspace --locked
cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
scripts/check-other-languages.sh
scripts/check-editors.sh
scripts/check-server.sh
scripts/check-postgres.sh
scripts/check-edge.sh
