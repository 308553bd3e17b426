import asyncio
import os
import sqlite3
from contextlib import closing

import pytest

from studio.engine.log.trace import compare
from studio.runs.assembly import resume_run, run_store
from studio.sdk.store import StoreError
from tests.support.graphs import box, calc, call, graph, node, put, stored

WAITS = graph([put("a", v=[1]), node("ask", "barrier")])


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
    assert 500_000 < sum(path.stat().st_size for path in studio_home.rglob("*") if path.is_file()) < 2_500_000


def test_two_cannot_resume_one_run():
    run_id, _ = stored(WAITS)
    first = resume_run(run_id, answers={"ask": ["go"]})
    with pytest.raises(StoreError, match="already running"):
        resume_run(run_id)
    with pytest.raises(StoreError, match="already running"):
        run_store().delete(run_id)
    assert asyncio.run(first.result()) == {"v": [1], "answer": "go"}


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:1500], lambda data: os.urandom(len(data))])
def test_a_damaged_run_is_named_and_harms_no_other(damage):
    (bad, _), (good, _) = stored(WAITS), stored(WAITS)
    path = run_store().store.path(bad)
    path.write_bytes(damage(path.read_bytes()))
    assert {each.id: each.status for each in run_store().summaries()} == {bad: "damaged", good: "waiting"}
    with pytest.raises(StoreError, match=f"damaged.*studio runs delete {bad}"):
        resume_run(bad)
    assert asyncio.run(resume_run(good, answers={"*": [1]}).execute()).status == "done"
    run_store().delete(bad)
    assert run_store().ids() == [good]


def test_a_newer_store_is_refused():
    run_id, _ = stored(WAITS)
    with closing(sqlite3.connect(run_store().store.path(run_id))) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer"):
        resume_run(run_id)


def test_pruning_spares_the_newest_and_the_recent():
    ids = [stored(WAITS)[0] for _ in range(4)]
    for run_id in ids[:3]:
        os.utime(run_store().store.path(run_id), (0, 0))
    assert run_store().prune(older_than_days=1, keep=2) == 2
    assert run_store().ids() == [ids[3], ids[2]]


@pytest.mark.parametrize(("side_effects", "on_disk"), [(True, True), (False, False)])
def test_a_costly_result_is_on_disk_before_its_successor_starts(side_effects, on_disk, monkeypatch):
    monkeypatch.setattr("studio.store.writer.BATCH_SECONDS", 60)
    monkeypatch.setattr("studio.engine.execution.turn.SLOW_SECONDS", 60)

    async def look(state):
        record = run_store().reader(run_store().ids()[0]).trace().spans.get("g>first")
        return {"on_disk": record is not None and record.has_result}

    _, trace = stored(graph([call("first", lambda state: {}, side_effects=side_effects), call("look", look)]))
    assert trace.output == {"on_disk": on_disk}
