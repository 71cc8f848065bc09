"""Times whip, alone or beside its peers, and prints one line of JSON for each piece of work.

With BENCH_POSTGRES set to a server's URL, whip and DBOS keep their state there.
"""

import argparse
import json
import math
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from operations import OPERATIONS
from project import RUN, project
from server import served_fleet
from shapes import SHAPES
from workloads import WORKLOADS

PEERS = {script.stem[3:]: script for script in Path(__file__).with_name("peers").glob("on_*")}
PROGRAMS = WORKLOADS | SHAPES
SERVED = "served_fleet"
NAMES = [*PROGRAMS, SERVED, *OPERATIONS]
USUAL = ["chain:1000", "fanout:1000", "fanout:10000", "fleet:1000"]
EXIT_OVER_LIMIT = 124


def time_whip(whip: Path, name: str, n: int) -> dict[str, float]:
    root = " --root Main" if name in SHAPES else " --root Fleet" if name == "fleet" else ""
    with project(whip, PROGRAMS[name](n)) as folder:
        cost = folder.time("check main.whip" if name == "check" else RUN + root)
    return {"whip": cost.seconds, "megabytes": cost.megabytes}


def time_peer(peer: str, name: str, n: int) -> float:
    """From the first submission to the last result: start-up is not counted."""
    # No key or tracing switch gets through, so no peer calls its vendor.
    kept = ["PATH", "HOME", "TMPDIR", "PEERS_HOME", "BENCH_POSTGRES"]
    environment = {name: value for name, value in os.environ.items() if name in kept}
    command = [str(PEERS[peer]), name, str(n)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode == EXIT_OVER_LIMIT:
        return math.inf
    if done.returncode != 0:
        sys.exit(f"{peer} did not complete {name}:{n}: {done.stderr[-500:]}")
    return float(json.loads(done.stdout.splitlines()[-1])["seconds"])


def time_syncs(n: int) -> float:
    """The floor for N durable steps in a row: N bare SQLite commits."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(Path(folder, "floor"), isolation_level=None)) as store,
    ):
        store.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        store.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, v)")
        start = time.perf_counter()
        for _ in range(n):
            store.execute("INSERT INTO t(v) VALUES (zeroblob(300))")
        return time.perf_counter() - start


def one_turn_each(whip: Path, peers: list[str], name: str, n: int) -> dict[str, float]:
    """Contenders take turns, so that noise falls on all."""
    if name in OPERATIONS:
        return OPERATIONS[name](whip, n)
    if name == SERVED:
        return served_fleet(whip, n) | {peer: time_peer(peer, "fleet", n) for peer in peers}
    figures = time_whip(whip, name, n)
    if name == "chain":
        figures["floor"] = time_syncs(n)
    if name in ("chain", "fanout", "fleet"):
        figures |= {peer: time_peer(peer, name, n) for peer in peers}
    return figures


def main() -> None:
    names = ", ".join(NAMES)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Names: {names}.")
    parser.add_argument("--whip", type=Path, required=True)
    parser.add_argument("--peer", action="append", default=[], choices=["all", *sorted(PEERS)])
    parser.add_argument("--runs", type=int, default=3, help="the median is printed")
    parser.add_argument("work", nargs="*", default=USUAL, metavar="NAME:N")
    args = parser.parse_args()
    peers = sorted(PEERS) if "all" in args.peer else args.peer
    for work in args.work:
        name, _, n = work.partition(":")
        if name not in NAMES or not n.isdigit():
            parser.error(f"`{work}` is not NAME:N. The names are {names}")
        turns = [one_turn_each(args.whip.resolve(), peers, name, int(n)) for _ in range(args.runs)]
        medians = {key: statistics.median(turn[key] for turn in turns) for key in turns[0]}
        line = {key: round(m, 5) if math.isfinite(m) else None for key, m in medians.items()}
        print(json.dumps({"work": work, **line}), flush=True)


if __name__ == "__main__":
    main()
