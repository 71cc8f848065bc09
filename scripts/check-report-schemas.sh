#!/bin/sh
# Checks that spec/report-schemas matches the types, and that what the commands print matches it.
# After changing a report, run it with SNAPSHOTS=overwrite.
set -eu
cd "$(dirname "$0")/.."

cargo test --workspace --locked --test it -- schemas:: conformance::
