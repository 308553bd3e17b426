"""Measures how costs grow with long and many runs, and exits 1 if one misses its target.

docs/performance.md explains each row.
"""

import os
import sys
import tempfile
from pathlib import Path

from engine import python, side_by_side, within

WORK = Path(__file__).with_name("growth_work.py")


def workload(*words):
    return lambda: float(python(WORK, *words).split()[-1])


def results():
    few, many, most = side_by_side(*(workload("resume", rounds) for rounds in (12, 120, 480)), rounds=2)
    yield within("CPU of a resume after 120 tool rounds", many, "after 12", few, 3)
    yield within("CPU of a resume after 480 tool rounds", most, "after 120", many, 4)
    delegate, plain = side_by_side(workload("delegates", 1000), workload("chain", 1000))
    yield within("engine CPU for a delegate", delegate, "for a node of a chain", plain, 2)
    for kind, what in (("fields", "adds a field"), ("appends", "appends to a list")):
        short, long = side_by_side(workload(kind, 1000), workload(kind, 10_000))
        yield within(f"CPU for a node that {what}, chain of 10,000", long, "chain of 1,000", short, 2)
    early, late = side_by_side(workload("turn", 10), workload("turn", 1000), rounds=1)
    yield within("CPU of a thread's turn 1,000", late, "turn 10", early, 2)
    [stall] = side_by_side(workload("stall", 100))
    yield within("longest stall of the loop, 100 stored runs at once", stall, "limit", 0.2, 1)


def main():
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STUDIO_HOME"] = folder
        for description, ratio, target, met in results():
            print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
