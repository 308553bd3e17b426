"""Long conversations, slow disks, network folders and too many files."""

import asyncio
import os
import resource
import sqlite3
import threading
from contextlib import closing
from pathlib import PureWindowsPath
from urllib.parse import unquote, urlsplit

import pytest

from studio.base.files import file_uri
from studio.base.masking import Secrets
from studio.engine.log.events import Event
from studio.runs.stores import run_store
from studio.sdk.store import StoreError
from studio.store.sqlite import database
from studio.store.sqlite.database import Database, journal_mode
from studio.store.sqlite.store import SqliteStore
from studio.store.summary import RunSummary
from studio.store.unpacking import Unpacker
from tests.support.graphs import call, execute, graph, node, put, resume_run, stored, stored_ids
from tests.support.model_server import calls


def test_a_conversation_is_stored_and_resumed_in_line_with_its_length(server, default_model, tmp_path, monkeypatch):
    (tmp_path / "t.py").write_text("def page(n: int) -> str:\n    return f'page {n}'\n")
    decode, decoded, sizes = Unpacker._decode, [], []
    monkeypatch.setattr(Unpacker, "_decode", lambda self, number: decoded.append(number) or decode(self, number))
    for rounds in (10, 40):
        server.script, server.requests[:] = [*(calls(("page", {"n": n})) for n in range(rounds)), "done"], []
        reader = node("a", "agent", tools=[f"{tmp_path / 't.py'}:page"], max_tool_rounds=50)
        run_id, _ = stored(graph([reader, node("ask", "barrier")]), {"message": "read"})
        decoded.clear()
        assert asyncio.run(resume_run(run_id, answers={"*": ["ok"]}).execute()).status == "done"
        work, reader = len(decoded), run_store().reader(run_id)
        notes = [note.data for note in reader.trace().spans["g>a"].notes]
        assert [note["details"]["body"] for note in notes if note["kind"] == "request"] == server.requests
        sizes.append((work, len(reader.unpacker.definitions)))
    assert all(long <= 4.2 * short for short, long in zip(*sizes, strict=True)), sizes


@pytest.fixture
def slow_disk(monkeypatch):
    """A durable commit sets `waiting`, and waits for `free`. `commits` has the ids that each one wrote."""
    write, waiting, free, commits = SqliteStore.write, threading.Event(), threading.Event(), []

    def slow(self, changes):
        commits.append([change.id for change in changes])
        if any(change.durable for change in changes):
            waiting.set()
            assert free.wait(30)
        return write(self, changes)

    monkeypatch.setattr(SqliteStore, "write", slow)
    return waiting, free, commits


async def test_a_run_that_waits_for_the_disk_holds_up_neither_its_loop_nor_a_reader(slow_disk):
    (waiting, free, _), acted = slow_disk, []
    acting = graph([call("act", lambda state: acted.append(1), side_effects=True)])
    held = asyncio.create_task(execute(acting, journal=True))
    await asyncio.to_thread(waiting.wait, 30)
    assert (await execute(graph([put("a")]))).status == "done" and len(stored_ids()) == 1 and not acted
    free.set()
    assert (await held).status == "done" and acted


async def test_what_is_flushed_while_the_disk_is_busy_shares_one_durable_commit(slow_disk):
    waiting, free, commits = slow_disk
    writers, texts = [run_store().writer(RunSummary(name), {}, Secrets()) for name in "xy"], [c * 100 for c in "abcd"]
    for writer in writers:
        await asyncio.wrap_future(writer.record(Event("run_started", "g", "g", 0, {"input": {}})))
    for text in texts:
        for writer in writers:
            writer.record(Event("step_finished", "g>a", "g>a", 0, {"name": text[0], "value": text}, True))
            await asyncio.to_thread(waiting.wait, 30)
    closing = [asyncio.wrap_future(writer.close()) for writer in writers]
    free.set()
    assert await asyncio.gather(*closing) == [None, None]
    assert commits[2:] == [["x"], ["y", "x"]]
    assert [event.data["value"] for event in run_store().reader("x").new_events()[1:]] == texts


@pytest.mark.parametrize(
    ("path", "mode"),
    [
        (r"\\server\share\runs\a.sqlite", "DELETE"),
        (r"\\?\UNC\server\share\a.sqlite", "DELETE"),
        (r"\\?\C:\runs\a.sqlite", "WAL"),
        (r"C:\50% é#\a.sqlite", "WAL"),
    ],
)
def test_a_windows_path_reaches_sqlite_whole_and_without_a_host(path, mode):
    parts = urlsplit(file_uri(PureWindowsPath(path)))
    assert (parts.netloc, unquote(parts.path), journal_mode(PureWindowsPath(path))) == ("", path, mode)


def test_a_store_without_wal_resumes(monkeypatch, tmp_path):
    monkeypatch.setenv("STUDIO_HOME", str(tmp_path / "50% é#"))
    monkeypatch.setattr(database, "journal_mode", lambda path: "DELETE")
    run_id, _ = stored(graph([node("ask", "barrier")]))
    assert asyncio.run(resume_run(run_id, answers={"*": ["ok"]}).result()) == {"answer": "ok"}
    with closing(sqlite3.connect(run_store().backend.database.path)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_the_store_says_when_open_files_run_out(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    os.close(lowest_free := os.open(os.devnull, os.O_RDONLY))
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
    try:
        with pytest.raises(StoreError) as raised:
            Database(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert "ulimit -n" in str(raised.value)
