#!/bin/sh
# scripts/fuzz.sh source|policy|contract|journal [SECONDS]
# Fuzzes one of our parsers, starting from the repository's own files. Needs `cargo install --locked cargo-fuzz`.
set -eu
cd "$(dirname "$0")/.."
corpus=fuzz/corpus/$1
mkdir -p "$corpus"

keep() {
    git ls-files -- "$@" | while read -r file; do cp "$file" "$corpus/$(git hash-object "$file")"; done
}

case $1 in
source) keep '*.whip' ;;
policy) keep '*.policy' '*policy*.json' '*envelope*.json' ;;
contract) keep '*/CONTRACT.md' ;;
journal) python3 -c 'import pathlib, sqlite3, sys
store = sqlite3.connect("file:tests/stores/format-2/store/store.sqlite?immutable=1", uri=True)
for position, events in store.execute("SELECT position, events FROM journal"):
    pathlib.Path(sys.argv[1], str(position)).write_bytes(events)' "$corpus" ;;
esac

# With no sanitizer it runs on stable Rust, and our code has no `unsafe` for one to watch.
cargo fuzz run --sanitizer none --codegen-units 16 "$1" -- -max_total_time="${2:-600}" -max_len=8192 -timeout=20
