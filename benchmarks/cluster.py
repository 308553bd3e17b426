"""Measures a batch on workers: more of them, and more rows. Exits 1 if it misses a target.

Linux only. STUDIO_TEST_SERVICES names a folder with the programs postgres and temporal.
docs/performance.md explains each row.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from engine import faster, within
from serving import WORK, Process, studio

sys.path.append(str(Path(__file__).parent.parent))
from tests.support.services import Postgres, Temporal

STUDIO = [sys.executable, "-m", "studio"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu: dict
    """Of each kind of process, for one row."""


def cpu_of(pid):
    """With that of its children, living or gone: PostgreSQL has one for each connection."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_of, children))


def batch(folder, postgres, temporal, rows, model_seconds, worker_count, concurrency):
    os.environ["STUDIO_STORE"] = postgres.new_database()
    queue, out = ["--temporal", temporal.address, "--queue", uuid.uuid4().hex], folder / f"{uuid.uuid4().hex}.jsonl"
    (folder / "rows.csv").write_text("message\n" + "".join(f"1 {model_seconds} {number}\n" for number in range(rows)))
    with contextlib.ExitStack() as stack:
        command = [*STUDIO, "worker", *queue, "--concurrency", str(concurrency), "--quiet"]
        workers = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(worker_count)]
        for worker in workers:
            stack.callback(worker.kill)
            worker.stderr.readline()
        groups = {"workers": workers, "PostgreSQL": [postgres.process], "Temporal": [temporal.process]}
        before = {name: sum(cpu_of(each.pid) for each in group) for name, group in groups.items()}
        began, command = time.perf_counter(), [*STUDIO, "batch", folder / "g.graph.json", folder / "rows.csv"]
        sender = subprocess.Popen([*command, "-o", out, *queue], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        _, _, used = os.wait4(sender.pid, 0)
        seconds = time.perf_counter() - began
        assert json.load(sender.stdout)["done"] == rows
        cpu = {name: sum(cpu_of(each.pid) for each in group) - before[name] for name, group in groups.items()}
    cpu["sender"] = used.ru_utime + used.ru_stime
    return Cost(seconds, used.ru_maxrss / 1000, {name: each / rows for name, each in cpu.items()})


def measure(*places):
    one, four = (batch(*places, 320, 2, count, 4) for count in (1, 4))
    yield faster("320 rows that wait 2 s, on four workers", four.seconds, "one worker", one.seconds, 3.5)
    few, many = (batch(*places, rows, 0, 2, 8) for rows in (1000, 10_000))
    yield within("10,000 rows", many.seconds, "1,000 rows", few.seconds, 11)
    ratio = many.megabytes / few.megabytes
    yield (
        f"the sender's memory: {many.megabytes:.0f} MB, for 1,000 {few.megabytes:.0f} MB",
        ratio,
        "at most 1.2",
        ratio <= 1.2,
    )
    print(
        "CPU for each of the 10,000 rows:", ", ".join(f"{name} {each * 1000:.1f} ms" for name, each in many.cpu.items())
    )


async def main():
    all_met = True
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Temporal(remembers=True) as temporal:
        os.environ |= {"STUDIO_HOME": folder, "NO_PROXY": "127.0.0.1"}
        async with Process(WORK, "model") as model:
            studio(Path(folder), model, "{message}")
            for description, ratio, target, met in measure(Path(folder), postgres, temporal):
                print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
