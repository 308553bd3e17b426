"""Measures what confinement adds to a command. Exits 1 if it misses a target. docs/performance.md explains each row."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from studio import Shell, sdk

ROUNDS, MOST_ADDED_SECONDS = 30, 0.1


async def seconds_of(shell):
    began = time.perf_counter()
    assert await shell.run_command("true") == "exit status 0\n"
    return time.perf_counter() - began


async def measure(work, folder):
    host = sdk.Host(data_folder=lambda: folder / "data")
    shells = [await Shell(confine=confine).open(host, folder) for confine in (False, True)]
    rounds = [[await seconds_of(shell) for shell in shells] for _ in range(ROUNDS)]
    free, confined = map(statistics.median, zip(*rounds, strict=True))
    met = confined - free <= MOST_ADDED_SECONDS
    times = f"{confined * 1000:.0f} ms, unconfined {free * 1000:.0f} ms; the first took {rounds[0][1] * 1000:.0f} ms"
    print(
        f"{'ok   ' if met else 'SHORT'} {confined / free:6.2f}× (at most {MOST_ADDED_SECONDS} s more)  {work}: {times}"
    )
    return met


async def main():
    with tempfile.TemporaryDirectory() as name:
        met = await measure("a confined command", folder := Path(name))
        for n in range(50_000):
            (file := folder / "workspace" / str(n // 1000) / str(n // 10) / str(n)).parent.mkdir(0o777, True, True)
            file.touch()
        await asyncio.sleep(2)  # A folder that has just changed is listed anew each time.
        return 0 if await measure("the same, among 50,000 files in 5,000 folders", folder) and met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
