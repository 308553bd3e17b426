"""Measures a watched folder: what it costs at rest, and whether kills make a file run twice or never.

    python benchmarks/triggers.py [rest] [kills]

At rest, it is the CPU time of the whole `studio serve` over a minute, once every file has run. It reads /proc.
Each kill comes within 30 ms of a run's end, while other files are being claimed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

FINISHED, RESTING_SECONDS, ARRIVING, KILLS = 10_000, 60, 500, 30
STUDIO = [sys.executable, "-m", "studio"]
GRAPH = {
    "name": "g",
    "id": "g",
    "inputs": {"doc": "file"},
    "triggers": [{"folder": "inbox"}],
    "nodes": [{"name": "a", "type": "set", "config": {"values": {"seen": True}}}],
    "edges": [{"from": "ENTRY", "to": "a"}, {"from": "a", "to": "EXIT"}],
}


def serve() -> subprocess.Popen[str]:
    return subprocess.Popen([*STUDIO, "serve", "g.json", "--port", "0"], stderr=subprocess.PIPE, text=True)


def wait_for_runs(server: subprocess.Popen[str], count: int) -> None:
    ended = (line for line in server.stderr or () if ": done" in line)
    for _ in range(count):
        next(ended)


def cpu_seconds(server: subprocess.Popen[str]) -> float:
    user, system = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def add_file(number: int) -> None:
    Path(f"inbox/{number}.txt").write_text(f"Invoice {number}")


def runs() -> list[dict[str, str]]:
    return list(json.loads(subprocess.run([*STUDIO, "runs", "--json"], capture_output=True, check=True).stdout))


def rest() -> bool:
    for number in range(FINISHED):
        add_file(number)
    with serve() as server:
        try:
            wait_for_runs(server, FINISHED)
            before = cpu_seconds(server)
            time.sleep(RESTING_SECONDS)
            share = (cpu_seconds(server) - before) / RESTING_SECONDS
            began = time.monotonic()
            add_file(FINISHED)
            wait_for_runs(server, 1)
        finally:
            server.kill()
    print(f"{FINISHED:,} finished files: {share:.1%} of a core (target 2%)")
    print(
        f"each had cost {before / FINISHED * 1000:.1f} ms of CPU; a new one ran after {time.monotonic() - began:.1f} s"
    )
    return share < 0.02


def kills() -> bool:
    chance, added = random.Random(1), 0
    for kill in range(1, KILLS + 1):
        numbers, added = range(added, ARRIVING * kill // KILLS), ARRIVING * kill // KILLS
        timers = [threading.Timer(chance.random() / 2, add_file, [number]) for number in numbers]
        with serve() as server:
            for timer in timers:
                timer.start()
            time.sleep(0.5)
            while ": done" not in (line := server.stderr.readline()) or is_resumed(line):  # type: ignore[union-attr]
                assert line
            time.sleep(chance.random() * 0.03)
            server.kill()
    cut_off = ARRIVING - sum(run["status"] == "done" for run in runs())
    with serve() as server:
        threading.Thread(target=server.stderr.read, daemon=True).start()  # type: ignore[union-attr]
        time.sleep(15)
        server.kill()
    counts = Counter(run["input"] for run in runs() if run["status"] == "done")
    once, stored = sum(count == 1 for count in counts.values()), len(runs())
    print(f"{KILLS} kills: {once} of {ARRIVING} files ran once, in {stored} runs; {cut_off} were left at the last")
    return once == stored == ARRIVING


def is_resumed(line: str) -> bool:
    """Its id says that it began over a second ago, and so under an earlier server."""
    return line.split()[1] < time.strftime("%Y%m%d-%H%M%S", time.gmtime(time.time() - 1))


def main() -> int:
    results = []
    for measure in (each for each in (rest, kills) if each.__name__ in sys.argv or len(sys.argv) == 1):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["STUDIO_HOME"] = f"{folder}/home"
            Path("inbox").mkdir()
            Path("g.json").write_text(json.dumps(GRAPH))
            results.append(measure())
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
