"""Measures the window's start beside release 0.2, and the Runs tab among 100,000 runs beside 100. Exits 1 on a miss.

python benchmarks/window.py [CHECKOUT of the release]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from engine import report, side_by_side, within
from store import fill

from studio.document.storage import load_document
from studio.runs.identity import Identity
from studio.runs.stores import run_store

HERE = Path(__file__).resolve().parent
GRAPH = HERE.parent / "resources/examples/review-phases.graph.json"


def work(kind, checkout, home):
    """Both checkouts get a cache of bytecode, also one that cannot be written to."""
    environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, "STUDIO_HOME": str(home), "PYTHONPATH": str(checkout)}
    environment |= {"PYTHONPYCACHEPREFIX": str(home.parent / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-P", HERE / "window_work.py", kind, GRAPH, str(time.time())]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def results(folder, release):
    if release:
        starts = [
            partial(work, "start", each, folder / name) for name, each in (("new", HERE.parent), ("old", release))
        ]
        ours, theirs = side_by_side(*starts, rounds=7)
        yield within("from the command to the graph on the canvas", ours, "the release", theirs, 1)
    for count in (100_000, 100):
        os.environ["STUDIO_HOME"] = str(folder / str(count))
        fill(run_store(), count, [Identity.of(load_document(GRAPH)).key])
    turns = [[work("log", HERE.parent, folder / count) for count in ("100000", "100")] for _ in range(5)]
    large, small = ({key: min(each[key] for each in runs) for key in runs[0]} for runs in zip(*turns, strict=True))
    for key in ("a frame while scrolling", "the slowest frame in twenty", "from a key to the search's result"):
        yield within(f"{key}, 100,000 runs", large[key], "100 runs", small[key], 1.5)
    yield f"the totals of 100,000 runs: {large['totals']:.1f} s", large["totals"] / small["totals"], "no target", True


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(report(results(Path(scratch), sys.argv[1] if sys.argv[1:] else None)))
