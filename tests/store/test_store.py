import asyncio
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from unittest.mock import ANY

import pytest

from studio.engine.log.trace import compare
from studio.runs.stores import run_store
from studio.sdk.store import StoreError
from tests.support.command import FILE, Command
from tests.support.graphs import box, calc, call, graph, node, put, resume_run, stored, stored_ids

WAITS = graph([put("a", v=[1]), node("ask", "barrier")])


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_stored_run_reads_back_as_it_was_seen_live():
    inner = [calc("a", n="n + 1"), node("b", "set", append={"log": "{'item': item}"}), put("j")]
    body = box("m", "map", inner, "ENTRY a j EXIT, ENTRY b j", over="[1, 2]")
    run_id, live = stored(graph([body, node("ask", "barrier", edit=["n"])]), {"n": 0}, answers={"*": ["ok"]})
    read = run_store().reader(run_id).trace()
    assert {each.verdict for each in compare(live, read)} == {"same"}
    for span, record in live.spans.items():
        assert (dict(record.input), dict(record.attributes)) == (read.spans[span].input, read.spans[span].attributes)
    assert read.output == live.output


@pytest.mark.parametrize(
    "grow",
    [
        node("grow", "set", append={"log": "note"}),
        calc("grow", log="log + [note]"),
        calc("grow", text="text + note"),
        box("grow", "graph", [node("a", "set", append={"log": "note"}), put("b")], "ENTRY a EXIT, ENTRY b EXIT"),
    ],
    ids=["append", "longer list", "longer text", "joined in a subgraph"],
)
def test_the_store_grows_with_what_was_added(grow, studio_home):
    async def note(state):
        return {"note": os.urandom(500).hex()}

    stored(graph([box("l", "loop", [call("note", note), grow], max_iterations=1000)]), {"log": [], "text": ""})
    run_store().backend.compact()
    assert 500_000 < size_of(studio_home) < 2_500_000


def test_two_cannot_resume_one_run():
    run_id, _ = stored(WAITS)
    first = resume_run(run_id, answers={"ask": ["go"]})
    with pytest.raises(StoreError, match="already running"):
        resume_run(run_id)
    with pytest.raises(StoreError, match="already running"):
        run_store().delete(run_id)
    assert asyncio.run(first.result()) == {"v": [1], "answer": "go"}


def sql(home, statement, *values):
    with closing(sqlite3.connect(home / "runs" / "runs.db", isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE entries SET about = x'7801' WHERE id = ?",
        "UPDATE log SET data = substr(data, 1, 20) WHERE id = ? AND number = 0",
        "DELETE FROM log WHERE id = ? AND number = 1",
    ],
)
def test_a_damaged_run_is_named_and_harms_no_other(damage, studio_home):
    (bad, _), (good, _) = stored(WAITS), stored(WAITS)
    sql(studio_home, damage, bad)
    with pytest.raises(StoreError, match=f"damaged.*studio runs delete {bad}"):
        resume_run(bad)
    assert asyncio.run(resume_run(good, answers={"*": [1]}).execute()).status == "done"
    run_store().delete(bad)
    assert stored_ids() == [good]


def test_a_damaged_or_newer_store_is_refused_and_left_as_it_is(tmp_path, studio_home):
    studio, file = Command(tmp_path), studio_home / "runs" / "runs.db"
    studio.write(FILE, graph([put("a")]))
    studio("run", FILE)
    sql(studio_home, "PRAGMA user_version = 99")
    assert "newer" in studio("run", FILE, status=2).stderr
    file.write_bytes(noise := os.urandom(5000))
    assert f"{file} is damaged" in studio("run", FILE, status=2).stderr and file.read_bytes() == noise


def test_pruning_spares_the_newest_and_the_recent(studio_home):
    ids = [stored(WAITS)[0] for _ in range(4)]
    sql(studio_home, "UPDATE entries SET written = 0 WHERE id != ?", ids[3])
    assert run_store().prune(older_than_days=1, keep=2) == 2
    assert stored_ids() == [ids[3], ids[2]]


def test_pruning_gives_the_space_back(studio_home):
    for _ in range(20):
        stored(graph([put("a")]), {"noise": " ".join(os.urandom(8).hex() for _ in range(10_000))})
    before = size_of(studio_home)
    run_store().prune(keep=1)
    assert size_of(studio_home) < before / 8


@pytest.mark.parametrize(("side_effects", "on_disk"), [(True, True), (False, False)])
def test_a_costly_result_is_on_disk_before_its_successor_starts(side_effects, on_disk, monkeypatch):
    monkeypatch.setattr("studio.store.writer.BATCH_SECONDS", 60)
    monkeypatch.setattr("studio.engine.execution.turn.SLOW_SECONDS", 60)

    async def look(state):
        record = run_store().reader(stored_ids()[0]).trace().spans.get("g>first")
        return {"on_disk": record is not None and record.has_result}

    _, trace = stored(graph([call("first", lambda state: {}, side_effects=side_effects), call("look", look)]))
    assert trace.output == {"on_disk": on_disk}


WRITING = """import asyncio, sys
from studio import NodeTemplate, RootGraph
step = NodeTemplate("function", forward=lambda state: {"n": state["n"] + 1}, side_effects=True)
graph = RootGraph("g", [("a", step), ("b", step)], [("ENTRY", "a"), ("a", "b"), ("b", "EXIT")])
async def work(name):
    for number in range(10**6):
        await graph.ainvoke({"n": 0, "word": name}, journal=f"{name}-{number}")
        print(f"{name}-{number}", flush=True)
async def main():
    await asyncio.gather(*(work(f"{sys.argv[1]}x{each}") for each in range(4)))
asyncio.run(main())
"""


def test_processes_that_write_at_once_and_are_killed_anywhere_leave_every_run_whole(studio_home):
    dice, told = random.Random(3), set()
    for round in range(2):
        commands = [[sys.executable, "-c", WRITING, f"p{round}{each}"] for each in range(3)]
        processes = [subprocess.Popen(each, stdout=subprocess.PIPE, text=True) for each in commands]
        for process in processes:
            told.add(process.stdout.readline().strip())
            time.sleep(dice.uniform(0, 0.1))
            process.kill()
            told.update(process.communicate()[0].split("\n")[:-1])
    runs = {run.id: run.status for run in run_store().find()}
    assert {runs[run_id] for run_id in told} == {"done"} and set(runs.values()) == {"done", "interrupted"}
    for run_id, status in runs.items():
        assert run_store().reader(run_id).trace().output == ({"n": 2, "word": ANY} if status == "done" else None)
    assert sql(studio_home, "PRAGMA integrity_check") == [("ok",)]
