#!/bin/sh
# Tries the console in Chromium, the API with schemathesis, and spans with OTLP's own definitions.
# Needs Python. Debian's Chromium is installed if there is none.
set -eu
cd "$(dirname "$0")/.."

target=$(realpath "${CARGO_TARGET_DIR:-target}")
PATH=$target/debug:$target/server-tests/bin:$PATH

if ! command -v chromium >/dev/null; then
    [ "$(id -u)" = 0 ] && as_root="env" || as_root=sudo
    $as_root apt-get update -qq
    $as_root apt-get install -qq --yes --no-install-recommends chromium >/dev/null
fi
[ -d "$target/server-tests" ] || python3 -m venv "$target/server-tests"
pip install --quiet --disable-pip-version-check --requirement tests/server/requirements.txt

# This builds whip as the tests do, so after them it has nothing left to build.
cargo test --workspace --locked --no-run --quiet
PYTHONDONTWRITEBYTECODE=1 pytest --quiet -p no:cacheprovider tests/server
