"""A temporary folder with a program and a new store, in which `whip` is run and timed."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RUN = "run main.whip --provider fixture --max-iterations 10000000"


@dataclass(frozen=True)
class Cost:
    """Of one whole command: start-up, compiling, opening the store and the work."""

    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Project:
    whip: Path
    folder: Path
    store: str

    def write(self, name: str, lines: Iterator[str]) -> None:
        with (self.folder / name).open("w") as file:
            file.writelines(f"{line}\n" for line in lines)

    def start(self, command: str, stdin: str = os.devnull) -> subprocess.Popen[bytes]:
        with (self.folder / stdin).open() as source, (self.folder / "output").open("w") as output:
            return subprocess.Popen(
                [self.whip, "--store", self.store, *command.split()],
                cwd=self.folder,
                stdin=source,
                stdout=output,
                stderr=output,
            )

    def time(self, command: str, stdin: str = os.devnull) -> Cost:
        start = time.perf_counter()
        process = self.start(command, stdin)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            sys.exit(f"whip {command} failed: {self.output()[-500:]}")
        return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))

    def output(self) -> str:
        return (self.folder / "output").read_text()


@contextmanager
def project(whip: Path, program: str) -> Iterator[Project]:
    server = os.environ.get("BENCH_POSTGRES")
    store = f"{server}?schema=bench_{uuid.uuid4().hex}" if server else "store.sqlite"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.whip").write_text(program)
        yield Project(whip, Path(folder), store)
