"""Measures how an experiment's cost grows with its cells, and exits 1 if a figure misses its target.

docs/performance.md explains each row. The sizes may be given, as in `experiments.py 100 1000`.
"""

import json
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from engine import python, within

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # For the tests' model server.

from tests.support.experiments import BOTH, sorting, write_triage
from tests.support.model_server import ModelServer

WORK = Path(__file__).with_name("experiments_work.py")


def ran(folder, cells):
    path = write_triage(Path(tempfile.mkdtemp(dir=folder)), cells // len(BOTH), variants=BOTH)
    return json.loads(python(WORK, "run", path)) | {"path": path}


def results(folder, few, many):
    # A shared machine's speed drifts over minutes, so the small one runs again and again beside the large one.
    with ThreadPoolExecutor() as pool:
        running, smalls = pool.submit(ran, folder, many), [ran(folder, few)]
        while not running.done():
            smalls.append(ran(folder, few))
    large = running.result()
    small = smalls[0] | {key: statistics.fmean(each[key] for each in smalls) for key in ("run", "again", "memory")}
    for figures in (small, large):
        figures |= json.loads(python(WORK, "grid", figures["path"]))
    for key, work, target in (("run", "CPU", 1.1 * many / few), ("again", "CPU to run again", 1.1 * many / few)):
        yield within(f"{work}, {many:,} cells", large[key], f"{few:,}", small[key], round(target, 1))
    ratio = large["memory"] / small["memory"]
    yield (
        f"peak memory: {large['memory'] / 1024:.0f} MB, {small['memory'] / 1024:.0f} MB",
        ratio,
        "at most 2",
        ratio <= 2,
    )
    yield within("a frame of the grid, scrolling", large["frame"], f"{few:,} cells", small["frame"], 1.5)
    yield within("the same", large["frame"], "60 frames a second", 1 / 60, 1)
    yield within("longest turn of the window's loop, while all cells arrive", large["stall"], "limit", 0.1, 1)


def main(few=1000, many=10_000):
    all_met = True
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        server.answer = sorting
        os.environ.update(server.environment, STUDIO_HOME=folder, QT_QPA_PLATFORM="offscreen")
        for description, ratio, target, met in results(folder, int(few), int(many)):
            print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
