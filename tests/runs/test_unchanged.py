"""A result is reused only while all that it read is the same."""

import asyncio
import json
import sqlite3

import pytest

from studio.document.storage import load_document
from studio.runs.runner import Runner
from studio.runs.spec import ForkPoint, RunSpec
from studio.server.graphs import Graphs
from studio.server.options import ServeOptions
from tests.support.graphs import graph, node, stored
from tests.support.model_server import calls

pytestmark = pytest.mark.usefixtures("default_model")
READERS = {
    "when called": "def price():\n    return open('price' + '.txt').read()",
    "when loaded": "PRICE = open('price' + '.txt').read()\ndef price():\n    return PRICE",
    "by listing": "import glob\ndef price():\n    return open(glob.glob('price*')[0]).read()",
    "by a late import": "def price():\n    import helper\n    return helper.PRICE",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forked(document, run_id, fields=None):
    return stored(document, fields, fork=ForkPoint(run_id))


@pytest.mark.parametrize("way", READERS)
def test_a_function_runs_again_only_when_a_file_that_it_read_has_changed(tmp_path, way):
    (tmp_path / "f.py").write_text(READERS[way] + "\ndef run(state):\n    return {'price': price()}")
    document, run_id, seen = graph([node("f", "function", call="f.py:run")]), None, []
    for price in ("30", "30", "45", "45"):
        (tmp_path / "price.txt").write_text(price)
        (tmp_path / "helper.py").write_text(f"PRICE = {price!r}")
        run_id, trace = forked(document, run_id) if run_id else stored(document)
        seen.append((trace.output["price"], trace.spans["g>f"].reused))
    assert seen == [("30", False), ("30", True), ("45", False), ("45", True)]


def test_a_file_that_was_missing_counts_and_one_that_the_code_writes_does_not(tmp_path):
    code = "import pathlib\ndef run(state):\n    open('log', 'a').write('x'), open('log').read()\n"
    code += "    try:\n        return {'v': open('extra').read()}\n    except OSError:\n        return {'v': ''}"
    first, _ = stored(document := graph([node("f", "function", code=code)]))
    (tmp_path / "log").write_text("changed")
    assert forked(document, first)[1].spans["g>f"].reused
    (tmp_path / "extra").write_text("new")
    assert forked(document, first)[1].output == {"v": "new"}


def test_a_database_counts(tmp_path):
    sqlite3.connect("d").execute("pragma user_version = 1").connection.close()
    code = "import sqlite3\ndef run(state):\n    d = sqlite3.connect('d')\n"
    code += "    return {'v': d.execute('pragma user_version').fetchone()[0]}"
    first, _ = stored(document := graph([node("f", "function", code=code)]))
    sqlite3.connect("d").execute("pragma user_version = 7").connection.close()
    assert forked(document, first)[1].output == {"v": 7}


def test_an_agent_is_asked_again_when_a_file_that_its_delegates_tool_read_has_changed(tmp_path, server):
    (note := tmp_path / "n.txt").write_text("old")
    clerk = node("clerk", "agent", tools=[{"$shared": "f"}])
    resources = {"f": {"type": "files", "workspace": str(tmp_path)}}
    document = graph([node("boss", "agent", delegates=[clerk])], resources=resources)
    server.script = [calls(("clerk", {"task": "look"})), calls(("read_file", {"path": "n.txt"})), "seen", "done"] * 2
    first, _ = stored(document, {"message": "hi"})
    second, _ = forked(document, first, {"message": "hi"})
    assert len(server.requests) == 4
    note.write_text("new")
    forked(document, second, {"message": "hi"})
    assert server.said(-2, "tool") == "new"


def test_a_side_effect_whose_file_has_changed_is_asked_about(tmp_path):
    code = "def run(state):\n    open('sent', 'a').write(open('letter').read())"
    (tmp_path / "letter").write_text("a")
    first, _ = stored(document := graph([node("f", "function", code=code, side_effects=True)]))
    (tmp_path / "letter").write_text("b")
    assert forked(document, first)[1].status == "waiting" and (tmp_path / "sent").read_text() == "a"


def test_a_server_keeps_its_code_and_takes_up_only_a_version_that_loads(tmp_path):
    (code := tmp_path / "f.py").write_text(working := "def f(state):\n    import v\n    return {'v': v.V}\n")
    (tmp_path / "v.py").write_text("V = 1")
    (file := tmp_path / "g.graph.json").write_text(json.dumps(graph([node("f", "function", call="f.py:f")])))
    graphs = Graphs([file], load_document, ServeOptions(), Runner())

    async def value():
        return (await Runner().start(RunSpec(graphs["g"].setup)).result())["v"]

    async def watch():
        (tmp_path / "v.py").write_text("V = 2")
        assert await value() == 1
        code.write_text(f"{working}open('tried', 'w')\n1 / 0")
        following = asyncio.create_task(graphs.follow_changes())
        while not (tmp_path / "tried").exists():
            await asyncio.sleep(0.02)
        assert await value() == 1
        code.write_text(working)
        while await value() != 2:
            await asyncio.sleep(0.02)
        following.cancel()

    asyncio.run(asyncio.wait_for(watch(), 60))
