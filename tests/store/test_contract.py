"""What every run store must do."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time

import pytest

from studio.runs.stores import run_store
from studio.sdk import Change, Entry, Owner, Query, StoreError
from studio.store.store import Filter
from studio.store.summary import RunSummary
from tests.support.cluster import until
from tests.support.graphs import call, graph, node, put, resume_run, stored

FIRST, SECOND = Owner("1" * 32), Owner("2" * 32)


def entry(name, number=1, **labels):
    return Entry(name, number << 10, b"about", **{"kind": "run", **labels})


def made(name, number=1, words=None, **labels):
    return Change(name, FIRST, True, entry(name, number, **labels), words, releases=True)


def ids(store, labels=None, **query):
    return [each.id for each in store.entries(Query(labels or {}, **query))]


def test_the_body_is_replaced_and_batches_keep_their_order(store):
    backend = store.backend
    backend.write([Change("a", FIRST, True, entry("a"), body=b"\0\xff")])
    backend.write([Change("a", FIRST, batch=b"1", number=1)])
    assert backend.body("a") == b"\0\xff"
    backend.write([Change("a", FIRST, body=b"new", batch=b"2", number=2, durable=True, releases=True)])
    assert backend.take("a", SECOND) == 2
    backend.write([Change("a", SECOND, entry=entry("a", status="done"), batch=b"3", number=3, releases=True)])
    assert [list(backend.batches("a", after)) for after in (1, 3)] == [[(2, b"2"), (3, b"3")], []]
    found = store.entry("a")
    assert (backend.body("a"), found.status, found.is_owned) == (b"new", "done", False)
    assert found.written == pytest.approx(time.time(), abs=600)


def test_an_entry_has_one_owner(store):
    owned = store.own(entry("a"))
    assert store.entry("a").is_owned
    for refused in (store.take, store.delete):
        with pytest.raises(StoreError, match="already running"):
            refused("a")
    owned.release().result()
    store.delete("a")
    assert store.entry("a") is None


def test_a_refused_change_leaves_nothing_and_harms_no_other_in_its_commit(store):
    backend = store.backend
    backend.write([made("taken"), made("used")])
    backend.take("taken", SECOND)
    late = [Change(name, FIRST, body=b"x", batch=b"x", number=1) for name in ("taken", "gone")]
    again = Change("used", SECOND, True, entry("used", status="other"), body=b"x")
    assert sorted(backend.write([*late, made("new"), again])) == ["gone", "taken", "used"]
    assert {each.id: each.status for each in store.entries(Query())} == {"taken": "", "used": "", "new": ""}
    assert [backend.body(name) or list(backend.batches(name, 0)) for name in ("taken", "gone", "used")] == [[]] * 3


def test_only_a_later_attempt_takes_from_a_living_owner(store):
    store.claiming(2).own(entry("a"))
    for other in (store, store.claiming(1), store.claiming(2)):
        with pytest.raises(StoreError, match="already running"):
            other.take("a")
    assert store.claiming(3).take("a").batches == 0


def test_a_run_is_free_once_its_owners_process_is_gone(store):
    if os.environ["STUDIO_STORE"].startswith("memory"):
        pytest.skip("it is in one process")
    program = "from studio.runs.stores import *; from studio.sdk import Entry\n"
    program += "held = run_store().own(Entry('a', 0, b'', 'run')); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert store.entry("a").is_owned
        owner.kill()
    until(lambda: not store.entry("a").is_owned)
    assert store.take("a").batches == 0


def test_any_query_finds_what_a_plain_filter_would(store):
    dice = random.Random(7)
    values = {"kind": ["run", "key"], "graph": ["g1", "g2"], "parent": ["", "p"], "thread": ["", "t1", "t2"]}
    values["status"], vocabulary = ["done", "over_budget"], ["kettle", "lid", "48213", "zurich", "水"]
    changes = [
        made(f"n{number}", number, dice.sample(vocabulary, 3), **{k: dice.choice(v) for k, v in values.items()})
        for number in range(400, 0, -1)
    ]
    for start in range(0, 400, 100):
        store.backend.write(changes[start : start + 100])
    for _ in range(150):
        labels = {name: dice.choice(options) for name, options in values.items() if dice.random() < 0.35}
        words, lowest = dice.sample(vocabulary, dice.randrange(3)), dice.choice([0, 150 << 10])
        fitting = (each for each in changes if each.entry.position >= lowest and set(each.words) >= set(words))
        wanted = [each.id for each in fitting if labels.items() <= each.entry._asdict().items()]
        assert ids(store, labels, words=words, lowest=lowest) == wanted, (labels, words)


def test_entries_of_one_moment_are_all_kept(store):
    assert not store.backend.write([made(name) for name in "abc"])
    assert sorted(ids(store)) == ["a", "b", "c"]


def test_what_is_due_and_what_is_rated_is_found(store):
    store.backend.write([made("a", 1, graph="g", due=0), made("b", 2, graph="g", due=50.5), made("c", 3, graph="g")])
    assert [ids(store, {"graph": "g"}, due_by=now) for now in (10.0, 60.0)] == [["a"], ["b", "a"]]
    store.rate("b", "down", "it's \0wrong")
    assert (ids(store, {"kind": "run", "rating": "down"}), store.entry("b").comment) == (["b"], "it's wrong")


def test_children_go_with_their_parent(store):
    store.backend.write(
        [made("g", kind="group"), made("g.1", parent="g"), made("k", kind="key", parent="g"), made("x")]
    )
    assert (store.delete_all(["g"]), ids(store)) == (1, ["x"])


def test_a_run_waits_and_is_resumed_there(store, studio_home):
    run_id, _ = stored(graph([put("a", v=["é\0\ud800"]), node("ask", "barrier")]))
    assert [(each.id, each.status) for each in store.find()] == [(run_id, "waiting")]
    assert asyncio.run(resume_run(run_id, answers={"ask": ["go"]}).result()) == {"v": ["é\0\ud800"], "answer": "go"}
    assert store.prune() == 1 and not (studio_home / "runs").exists()


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("KETTLE zurich", ["asked"]),
        ("monthly", ["asked"]),
        ("48213", ["asked"]),
        ("保修", ["asked"]),
        ("jammed", ["failed"]),
        ("kettle", ["failed", "asked"]),
        ('kettle" OR "lid', []),
        ("status_done", []),
        ("message", []),
        ("*", []),
    ],
)
def test_inputs_replies_and_errors_are_searched_as_plain_words(store, search, found):
    def jam(state):
        raise ValueError("it is jammed")

    given = {"message": "My kettle, from Zürich. 请问保修多久", "order": {"number": 48213}}
    stored(graph([put("a", first="Descale it\nmonthly.", second=2)]), given, journal="asked")
    stored(graph([call("a", jam)]), {"message": "kettle"}, journal="failed")
    assert [each.id for each in store.find(Filter(search=search))] == found


def test_a_group_is_one_line_that_opens_into_its_rows(store):
    with store.group(RunSummary("batch", "g")):
        for number in range(3):
            stored(graph([put("a")]), {"n": number}, journal=f"batch.{number}")
        assert store.prune() == 0
    assert [(each.id, each.rows, each.status) for each in store.find()] == [("batch", 3, "done")]
    assert [each.input for each in store.find(Filter(group="batch"))] == ["2", "1", "0"]
    assert [each.id for each in store.find(Filter(search="1"))] == ["batch.1"]
    assert (store.prune(keep=1), store.prune()) == (0, 3)


def test_an_unknown_store_is_refused_without_showing_its_password(monkeypatch):
    monkeypatch.setenv("STUDIO_STORE", "nosuch://me:hunter2@localhost/runs")
    with pytest.raises(StoreError, match=r"STUDIO_STORE.*sqlite:") as raised:
        run_store()
    assert "hunter2" not in json.dumps(str(raised.value))
