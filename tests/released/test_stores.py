"""The run stores of earlier releases are taken in whole, also when that is killed halfway."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from studio.runs.stores import run_store
from studio.sdk import Query
from tests.support.command import Command
from tests.support.served import Served

HERE = Path(__file__).parent
KILLED_AT_WRITE = """import os, sys
from studio.runs.stores import run_store
store, left = run_store(), iter(range(int(sys.argv[1])))
for name in ("write", "delete"):
    def dying(*args, do=getattr(store.backend, name)):
        done = do(*args)
        if next(left, None) is None:
            os._exit(9)
        return done
    setattr(store.backend, name, dying)
store.has("any")
"""


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def studio(request, tmp_path, studio_home, monkeypatch, default_model):
    """In a folder with the set's graphs. Its runs name their files by relative paths."""
    shutil.copytree(HERE / "0.2.0" / "stores", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    if request.param == "sqlite":
        shutil.move(tmp_path / "runs", studio_home / "runs")
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.sql((tmp_path / "postgresql.sql").read_text(encoding="utf-8"), url := postgres.new_database())
        monkeypatch.setenv("STUDIO_STORE", url)
    return Command(tmp_path)


def assert_whole(studio):
    listed = [(run["input"], run["status"], run["rows"]) for run in studio("runs", "--json").json]
    assert listed == [
        ("handed on", "interrupted", None),
        ("waits", "waiting", None),
        ("killed", "interrupted", None),
        ("batch", "done", 2),
        ("A kettle please", "done", None),
        ("I have gout", "done", None),
    ]
    threads = sorted((each["name"], each["file"], each["turns"]) for each in studio("threads", "--json").json)
    assert threads == [("main", "clinic/bot.graph.json", 1), ("main", "shop/bot.graph.json", 1), ("pruned", "", 1)]
    assert [entry.kind for entry in run_store().entries(Query()) if entry.kind in ("old", "key")] == ["key"]


def test_every_run_is_listed_searched_and_counted(studio, studio_home):
    assert_whole(studio)
    assert [run["reply"] for run in studio("runs", "--json", "--search", "gout", "--thread", "main").json] == [
        "Poor you"
    ]
    assert len(studio("runs", "--json", "--graph", "shop/bot.graph.json").json) == 1
    calls = {key: sums["calls"] for key, sums in studio("runs", "stats", "--by", "agent", "--json").json.items()}
    assert calls == {"g>bot": 2, "g>a": 4, "g>b": 2}
    assert not list(studio_home.rglob("*.sqlite"))


@pytest.mark.parametrize(
    ("graph", "thread", "earlier"),
    [("clinic", "main", "I have gout"), ("shop", "main", "A kettle please"), ("clinic", "pruned", "Long ago")],
)
def test_a_thread_goes_on_with_the_turns_that_its_file_made(studio, server, graph, thread, earlier):
    studio("run", f"{graph}/bot.graph.json", "--thread", thread, "--set", "message=And now?")
    said = server.said(0, "user")
    assert [each for each in ("I have gout", "A kettle please", "Long ago") if each in said] == [earlier]


def test_a_killed_run_goes_on_and_repeats_no_call(studio, server):
    studio("resume", studio("runs", "--json", "--search", "killed").json[0]["id"])
    assert [server.said(index, "system").split()[0] for index in range(len(server.requests))] == ["Second"]


def test_a_server_takes_up_its_runs_and_knows_its_keys(studio, server):
    served = Served(studio, ["desk.graph.json"], "two.graph.json")
    try:
        handed_on, waiting = studio("runs", "--json", "--limit", "2").json
        assert (served.ended(handed_on)["status"], len(server.requests)) == ("done", 1)
        again = {"json": {"input": {"message": "waits"}}, "headers": {"Idempotency-Key": "order-1"}}
        assert served.http.post("/graphs/desk/runs", **again).json()["id"] == waiting["id"]
        assert served.http.post(f"/runs/{waiting['id']}/answers", json={"answer": "yes"}).json()["status"] == "done"
    finally:
        served.kill()


def test_a_kill_at_any_write_loses_nothing(studio):
    """Each process gets further than the last, and takes up what that one left."""
    kills = 0
    while status := subprocess.run([sys.executable, "-c", KILLED_AT_WRITE, str(kills // 2)]).returncode:
        assert status == 9
        kills += 1
    assert kills > 8
    assert_whole(studio)


def test_the_first_release_s_batch_and_killed_run(tmp_path, studio_home, server, default_model):
    shutil.copytree(HERE / "0.1.0" / "stores" / "runs", studio_home / "runs")
    studio = Command(tmp_path)
    killed, batch = studio("runs", "--json").json
    assert [row["reply"] for row in studio("runs", "show", batch["id"], "--json").json] == ["dos", "two"]
    assert (killed["status"], bool(studio("resume").json), len(server.requests)) == ("interrupted", True, 1)


def test_a_file_stays_while_it_is_in_use_or_cannot_be_read(studio_home, tmp_path):
    shutil.copytree(HERE / "0.2.0" / "home" / "runs", runs := studio_home / "runs")
    (runs / "finished.sqlite").write_bytes(b"no database" * 100)
    studio = Command(tmp_path)
    with closing(sqlite3.connect(runs / "waiting.lock", isolation_level=None)) as lock:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        assert [run["id"] for run in studio("runs", "--json").json] == ["turn"]
        assert "finished.damaged" in studio.stderr and (runs / "finished.damaged").stat().st_size == 1100
    assert {run["id"] for run in studio("runs", "--json").json} == {"turn", "waiting"}
