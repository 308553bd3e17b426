"""Measures the run store among 100,000 runs beside 100, and a kept list's turns. Exits 1 if it misses a target."""

import os
import random
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from engine import report, side_by_side, within

import studio
from studio.base.masking import Secrets
from studio.engine.log.events import Event
from studio.runs.stores import run_store
from studio.sdk import Usage
from studio.store.store import Filter
from studio.store.summary import RunSummary

PAGE = 10
"""Every filter below fits at least so many of 100 runs, so that both sizes give a whole page."""
FILTERS = {
    "no filter": Filter(),
    "one graph": Filter(["g1"]),
    "failed": Filter(status="failed"),
    "one graph's failed": Filter(["g1"], "failed"),
    "one thread": Filter(thread="t0"),
    "a common word": Filter(search="order"),
    "a rare word": Filter(search="heron"),
    "two words, one graph's failed": Filter(["g1"], "failed", search="order heron"),
}


def fill(store, count, graphs=("g0", "g1")):
    """Short runs over the last 30 days. What is rare, and the thread t0, is in the oldest twelve alone."""
    dice, began, closing = random.Random(1), time.time() - 30 * 86_400, []
    for number in range(count):
        is_rare, at = number < 12, began + 30 * 86_400 * number / count
        graph, thread = graphs[-1] if is_rare else dice.choice(graphs), "t0" if is_rare else f"t{number // 5}"
        words = " ".join(f"word{dice.randrange(5000)}" for _ in range(12))
        failed = is_rare or dice.random() < 0.05
        ending = {"status": "failed", "error": "jammed"} if failed else {"status": "done", "output": {"message": words}}
        summary = RunSummary(f"run-{number:07}", "bot", graph=graph, started=at, served=True, thread=thread)
        writer, usage = store.writer(summary, {}, Secrets()), Usage(200, 50, 0.001, 1)
        given = {"message": f"My order {number} {'heron' * is_rare}"}
        writer.record(Event("run_started", "bot", "bot", at, {"input": given, "dry_run": False}))
        writer.record(Event("usage", "bot>a", "bot>a", at, {"usage": usage, "model": "small"}, True))
        writer.record(Event("run_finished", "bot", "bot", at + 1, {**ending, "usage": usage}))
        closing.append(writer.close())
        if len(closing) == 1000 or number == count - 1:
            assert not any(closing.pop().result() for _ in range(len(closing)))


def page(store, wanted):
    def measure():
        began = time.perf_counter()
        for _ in range(20):
            assert len(list(islice(store.find(wanted), PAGE))) == PAGE
        return (time.perf_counter() - began) / 20

    return measure


def kept_list(turns):
    def note(state):
        return {"notes": [*state.get("notes", []), os.urandom(500).hex()], "message": "ok"}

    edges = [("ENTRY", "note"), ("note", "EXIT")]
    graph = studio.RootGraph("g", [("note", studio.NodeTemplate("function", forward=note))], edges, keep=["notes"])
    for _ in range(turns):
        graph.invoke({"message": "hi"}, thread="t")
    run_store().prune()
    return run_store().backend.database.path.stat().st_size


def results(folder):
    stores = []
    for count in (100_000, 100):
        os.environ["STUDIO_HOME"] = str(folder / str(count))
        fill(store := run_store(), count)
        stores.append(store)
    for name, wanted in FILTERS.items():
        large, small = side_by_side(*(page(store, wanted) for store in stores), rounds=7)
        yield within(f"a page among 100,000 runs, {name}", large, "among 100", small, 2)
    sizes = []
    for turns in (400, 40):
        os.environ["STUDIO_HOME"] = str(folder / f"kept{turns}")
        sizes.append(kept_list(turns))
    yield (
        f"a thread of 400 turns: {sizes[0]:,} bytes, of 40 {sizes[1]:,}",
        sizes[0] / sizes[1],
        "at most 11",
        sizes[0] <= 11 * sizes[1],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(report(results(Path(scratch))))
