#!/bin/sh
# Runs the tests of the store, the engine and the commands again, on Postgres.
set -eu
cd "$(dirname "$0")/.."

run() {
    scripts/with-postgres.sh cargo test --workspace --locked --test it -- "$@"
}

export WHIP_SIMULATION_SEEDS=0..24
run --include-ignored journal:: simulation:: conformance:: issue:: \
    operations:: --skip operations::sqlite --skip operations::endurance --skip at_every_commit \
    --skip operations::formats --skip the_reject_cases --skip formal::
# This one restarts the server, so it has its own: recovery syncs every file of every table.
run operations::endurance
