"""What every run store must do. To try another, add its address to `addresses`."""

import asyncio
import json
import time

import pytest

from studio import sdk
from studio.runs.assembly import resume_run, run_store
from studio.sdk import registry
from tests.support.graphs import graph, node, put, stored
from tests.support.memory_store import MemoryStore


@pytest.fixture(params=["sqlite", "memory", pytest.param("postgresql", marks=pytest.mark.services)])
def store(request, tmp_path, monkeypatch):
    addresses = {"sqlite": f"sqlite:{tmp_path / 'elsewhere'}", "memory": f"memory:{tmp_path}"}
    if request.param == "postgresql":
        addresses["postgresql"] = request.getfixturevalue("postgres").new_database()
    monkeypatch.setitem(registry.run_stores(), "memory", None)  # So that it is taken out afterwards.
    sdk.register(MemoryStore)
    monkeypatch.setenv("STUDIO_STORE", addresses[request.param])
    return run_store().store


def test_facts_are_replaced_and_batches_keep_their_order(store):
    owned = store.create("a", {"x": "1", "y": json.dumps("é\0\ud800")})
    owned.write({"x": "2"}, "[1]")
    owned.write({}, "[2]", durable=True)
    assert (store.fact("a", "x"), store.fact("a", "y")) == (2, "é\0\ud800")
    owned.release()
    (owned := store.take("a")).write({}, "[3]")
    owned.release(finished=True)
    assert [list(store.batches("a", after)) for after in (0, 2, 3)] == [[[1], [2], [3]], [[3]], []]
    assert store.last_written("a") == pytest.approx(time.time(), abs=600)


def test_a_name_stays_text(store):
    name = "é'); DROP TABLE facts; --"
    store.create("a", {name: "1"}).release()
    assert store.fact("a", name) == 1


def test_a_run_has_one_owner(store):
    owned = store.create("a", {})
    assert store.is_owned("a")
    for refused in (store.take, store.delete):
        with pytest.raises(sdk.StoreError):
            refused("a")
    owned.release()
    assert not store.is_owned("a")


def test_a_former_owner_writes_nothing(store):
    (former := store.create("a", {"x": "1"})).release()
    owner = store.take("a")
    with pytest.raises(sdk.StoreError):
        former.write({"x": "2"}, "[1]")
    owner.release()
    assert (store.fact("a", "x"), list(store.batches("a", 0))) == (1, [])


def test_an_id_in_use_is_refused_and_its_run_stays(store):
    store.create("a", {"x": "1"}).release()
    with pytest.raises(sdk.StoreError):
        store.create("a", {"x": "2"})
    assert store.fact("a", "x") == 1


def test_groups_are_listed_apart_and_go_with_their_last_run(store):
    assert (list(store.ids()), list(store.groups()), store.last_written("1")) == ([], [], None)
    for run_id in ("2", "1", "1-1", "3", "g.1", "g.2", "h.1"):
        store.create(run_id, {}).release()
    assert (list(store.ids()), list(store.ids("g"))) == (["3", "2", "1-1", "1"], ["g.2", "g.1"])
    assert (list(store.groups()), list(store.groups("h"))) == (["g", "h"], ["h"])
    store.delete("h.1")
    assert (list(store.groups()), store.last_written("h.1")) == (["g"], None)


def test_a_run_waits_and_is_resumed_there(store, studio_home):
    run_id, _ = stored(graph([put("a", v=[1]), node("ask", "barrier")]))
    assert [(each.id, each.status) for each in run_store().summaries()] == [(run_id, "waiting")]
    assert asyncio.run(resume_run(run_id, answers={"ask": ["go"]}).result()) == {"v": [1], "answer": "go"}
    assert run_store().prune() == 1 and not (studio_home / "runs").exists()


def test_an_unknown_store_is_refused_without_showing_its_password(monkeypatch):
    monkeypatch.setenv("STUDIO_STORE", "nosuch://me:hunter2@localhost/runs")
    with pytest.raises(sdk.StoreError, match=r"STUDIO_STORE.*sqlite:") as raised:
        run_store()
    assert "hunter2" not in str(raised.value)
