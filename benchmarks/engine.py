"""Measures the engine beside LangGraph and MASFactory, prints the ratios, and exits 1 if one falls short.

Needs the `bench` dependency group. docs/performance.md explains each row.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

WORK = Path(__file__).with_name("engine_work.py")
ROUNDS = 3
PLAIN_GRAPH = {
    "format": 1,
    "name": "plain",
    "nodes": [{"name": "add", "type": "set", "config": {"compute": {"n": "1 + 1"}}}],
    "edges": [{"from": "ENTRY", "to": "add"}, {"from": "add", "to": "EXIT"}],
}


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def workload(*words):
    return lambda: float(python(WORK, *words).split()[-1])


def process(*words):
    def measure():
        before = sum(os.times()[2:4])
        python(*words)
        return sum(os.times()[2:4]) - before

    return measure


def side_by_side(*measures, rounds=ROUNDS):
    """They take turns, so that a busy moment does not fall on one alone. Gives the best of each."""
    return [min(times) for times in zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True)]


def shown(seconds):
    return f"{seconds * 1e6:,.1f} µs" if seconds < 0.01 else f"{seconds:.3f} s"


def faster(work, ours, peer, theirs, target):
    return (
        f"{work}: {shown(ours)}, {peer} {shown(theirs)}",
        theirs / ours,
        f"at least {target}",
        theirs / ours >= target,
    )


def within(work, ours, reference, theirs, target):
    return (
        f"{work}: {shown(ours)}, {reference} {shown(theirs)}",
        ours / theirs,
        f"at most {target}",
        ours / theirs <= target,
    )


def results(folder):
    ours, theirs, longer = side_by_side(
        workload("studio_chain", 1000), workload("langgraph_chain", 1000), workload("studio_chain", 10_000)
    )
    yield faster("CPU per node, 1,000 plain functions", ours, "LangGraph", theirs, 3)
    yield within("CPU per node, 10,000 plain functions", longer, "1,000", ours, 1.25)
    ours, theirs, least = side_by_side(
        *(workload(f"{each}_chain", 100) for each in ("studio", "langgraph", "masfactory"))
    )
    yield faster("CPU per node, 100 plain functions", ours, "LangGraph", theirs, 3)
    yield f"the same: MASFactory, which uses no thread, {shown(least)}", least / ours, "no target", True
    for kind, work, size, target in (
        ("async", "async functions", 1000, 10),
        ("synced", "steps synced to SQLite", 100, 2),
    ):
        ours, theirs = side_by_side(workload(f"studio_{kind}_chain", size), workload(f"langgraph_{kind}_chain", size))
        yield faster(f"CPU per node, {size:,} {work}", ours, "LangGraph", theirs, target)
    for work, count, target in (("uneven branches", 0, 1.05), ("500 parallel waits", 500, 1.2)):
        ours, theirs = side_by_side(workload("studio_branches", count), workload("langgraph_branches", count), rounds=1)
        yield within(f"{work} (LangGraph {shown(theirs)})", ours, "critical path", 1.0, target)
    ours, theirs = side_by_side(workload("studio_build"), workload("masfactory_build"), rounds=2)
    yield faster("build 5,100 nodes under 50 rules", ours, "MASFactory", theirs, 5)
    file = folder / "plain.graph.json"
    file.write_text(json.dumps(PLAIN_GRAPH))
    ours, theirs = side_by_side(process("-m", "studio", "run", file), process("-c", "import langgraph.graph"), rounds=9)
    yield faster("CPU of studio run", ours, "importing LangGraph", theirs, 2)


def report(rows):
    """Prints each, and gives the exit status."""
    all_met = True
    for description, ratio, target, met in rows:
        print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
        all_met &= met
    return 0 if all_met else 1


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or a checkout would be compiled anew at every start.
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"STUDIO_HOME": folder, "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
        return report(results(Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
