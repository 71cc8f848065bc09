"""`whip serve`: workflows started over HTTP and awaited, and the list page of a large store."""

import asyncio
import json
import os
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from project import Project, project
from workloads import FLEET_STEPS, chain

TOKEN = "bench"
PAGE_LOADS = 200


@contextmanager
def serving(folder: Project) -> Iterator[int]:
    """Gives the port."""
    options = ["--provider", "fixture", "--listen", "127.0.0.1:0", "--store", folder.store]
    with subprocess.Popen(
        [folder.whip, "serve", "main.whip", *options],
        cwd=folder.folder,
        env=os.environ | {"WHIP_CONTROL_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().split(b":")[2].split(b"/")[0])
        finally:
            server.terminate()


async def start_and_await(port: int, key: int) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    body = json.dumps({"key": str(key)})
    writer.write(
        "POST /api/workflows/Chain/instances?wait=600 HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: Bearer {TOKEN}\r\nConnection: close\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    reply = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
    writer.close()
    if reply["workflow_terminal"]["payload"] != {"finished": FLEET_STEPS}:
        raise RuntimeError(f"a workflow did not finish its steps: {reply}")


def served_fleet(whip: Path, n: int) -> dict[str, float]:
    """As the peers are timed: all at once, from the first request to the last result."""

    async def start_all(port: int) -> float:
        start = time.perf_counter()
        await asyncio.gather(*(start_and_await(port, key) for key in range(n)))
        return time.perf_counter() - start

    with project(whip, chain(FLEET_STEPS)) as folder, serving(folder) as port:
        return {"whip": asyncio.run(start_all(port))}


def list_page(whip: Path, n: int) -> dict[str, float]:
    def load(port: int, path: str) -> float:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
        start = time.perf_counter()
        with urllib.request.urlopen(request) as page:
            page.read()
        return time.perf_counter() - start

    with project(whip, chain(FLEET_STEPS)) as folder:
        folder.write("inputs", ("{}" for _ in range(n)))
        folder.time("start main.whip --inputs inputs --provider fixture")
        folder.time("worker --once")
        paths = {"console": "/", "filtered": "/?status=failed", "api": "/api/instances"}
        with serving(folder) as port:
            return {
                name: statistics.median(load(port, path) for _ in range(PAGE_LOADS))
                for name, path in paths.items()
            }
