#!/bin/sh
# Checks the formal models one step beyond the bounds that `cargo test` uses: two faults among the
# workers, and longer histories of keys. WHIP_MODEL_EXTRA=N goes N steps beyond.
set -eu
cd "$(dirname "$0")/.."

WHIP_MODEL_EXTRA="${WHIP_MODEL_EXTRA:-1}" cargo test --workspace --locked --test it -- formal::
