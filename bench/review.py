"""Times `whip review` on a large tree and a long log: python3 bench/review.py WHIP."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WHIP = str(Path(sys.argv[1]).resolve())
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
PATHS = ["", "paths: ['src/**/*.rs']\n", "paths: ['**/*.rs', '!**/9.rs']\n", "paths: ['src/**']\n"]


def run(folder: Path, *command: str) -> float:
    start = time.perf_counter()
    ended = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if ended.returncode not in (0, 4):
        sys.exit(ended.stderr.decode())
    return (time.perf_counter() - start) * 1000


def median(folder: Path, *command: str) -> float:
    return statistics.median(run(folder, *command) for _ in range(11))


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def repository(folder: Path, files: int, contracts: int) -> None:
    """Each contract governs nearly every file, and ten files are changed."""
    sources = [folder / f"src/{n // 2500}/{n // 50}/{n % 50}.rs" for n in range(files)]
    for source in sources:
        write(source, f"// {source.name}\n")
    for n in range(1, contracts + 1):
        text = f"---\nname: rule-{n}\nmessage: Keep it.\n{PATHS[n % len(PATHS)]}---\nBe tidy.\n"
        write(folder / f".contracts/{n:03}-rule/CONTRACT.md", text)
    run(folder, *GIT, "init")
    time.sleep(1)  # Git reads again any file that is as new as its index.
    run(folder, *GIT, "add", ".")
    run(folder, *GIT, "commit", "--quiet", "-m", "Base")
    for source in sources[:: files // 10]:
        source.write_text("// changed\n")


def dry_run(folder: Path) -> None:
    repository(folder, 50_000, 28)
    print(f"git status, 50,000 files: {median(folder, 'git', 'status'):.0f} ms")
    check = median(folder, WHIP, "review", "check", "--dry-run", "--base", "HEAD")
    print(f"check --dry-run --base HEAD: {check:.0f} ms")


def status(folder: Path) -> None:
    repository(folder, 100, 4)
    run(folder, WHIP, "review", "check", "--base", "HEAD", "--no-model")
    log = folder / ".tenet/events.jsonl"
    check = [json.loads(line) for line in log.read_text().splitlines()]
    for revisions in (100, 12_500):
        with log.open("w") as file:
            for rev in range(1, revisions + 1):
                for entry in check:
                    is_old = "input" in entry and rev < revisions
                    other = {"input": f"{rev:064x}"} if is_old else {}
                    print(json.dumps({**entry, "rev": rev, **other}), file=file)
        first = run(folder, WHIP, "review", "status")
        usual = median(folder, WHIP, "review", "status")
        print(f"status, {revisions:,} revisions: {usual:.1f} ms; {first:.0f} ms with no index")


for measure in (dry_run, status):
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))
