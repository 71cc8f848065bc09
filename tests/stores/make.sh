#!/bin/sh
# make.sh FOLDER: keeps a store written by the `whip` on the path, with what it reports of it.
# Add a folder for each new store format. One that is committed never changes.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir "$1" "$1/reports"
kept=$(cd "$1" && pwd)
cd "$(mktemp -d)"

order() {
    whip signal last --name order.placed --delivery-id "$1" \
        --data "{\"item\": \"$1\", \"price\": 2.5, \"due\": \"2030-01-01T09:00:00+01:00\"}"
    whip run --instance last
}

cp "$here/main.whip" .
whip run main.whip --root Shop --provider fixture --key shop --max-calls 100
order hinge
whip checkpoint last --cut-id early
order spring
whip restore last early
sed -i s/Packing/Wrapping/ main.whip
whip revise last main.whip
order "naïve latch"

for report in instances "facts last" "effects last" "runs last" "log last" inbox "issue list" \
    ledger leases "memory entries lessons" "mailbox outbound"; do
    # shellcheck disable=SC2086 # The words are arguments.
    whip --json $report >"$kept/reports/$(echo "$report" | tr ' ' _).json"
done
cp -R .whipplescript "$kept/store"
