"""What any release wrote must open whole in every later one."""

import json
import re
import shutil
import sqlite3
import zlib
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

from studio import load
from studio.document.storage import dump_document, load_document
from studio.editor.kit import preferences
from studio.materialize.schema import graph_schema
from studio.runs.facts import StoredFacts
from studio.runs.identity import Identity
from studio.runs.origin import Origin
from studio.runs.spec import ForkPoint
from studio.runs.stores import run_store
from studio.sdk import Subject
from studio.user.plans import plan_of
from studio.user.settings import load_settings, settings_file
from tests.released.make_set import watch
from tests.support.graphs import execute, new_run, resume_run

HERE = Path(__file__).parent
GRAPH = "graph/every-key.graph.json"
_OLD_BLOBS = "SELECT batch FROM log UNION ALL SELECT value FROM facts"
_BLOBS = "SELECT data FROM log WHERE id NOT LIKE 'file-%' UNION SELECT about FROM entries"
SETS = sorted(path.parent.name for path in HERE.glob("*/graph"))


@pytest.fixture(params=SETS)
def released(request, studio_home):
    """A set's folder. Its runs and settings are copied to the home, since opening a store writes beside it."""
    shutil.copytree(HERE / request.param / "home", studio_home, dirs_exist_ok=True)
    return HERE / request.param


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return {key for item in value for key in keys_in(item)} if isinstance(value, list) else set()


def test_this_release_has_a_set_that_uses_every_key():
    schema = graph_schema()
    wanted = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    assert wanted - keys_in(load_document(HERE / version("agent-graph-studio") / GRAPH).data) == set()


def test_a_graph_file_opens_without_errors_and_is_saved_as_it_was(released):
    document = load_document(released / GRAPH)
    assert [str(problem) for problem in plan_of(document).errors] == []
    assert json.loads(dump_document(document)) == json.loads((released / GRAPH).read_text(encoding="utf-8"))


def test_a_graph_file_still_means_the_same(released):
    output = load(released / GRAPH).invoke({"topic": "tides"}, dry_run=True, answers={"approve": ["yes"]})
    assert output == json.loads((released / "graph/output.json").read_text(encoding="utf-8"))


def test_python_loads_and_saves_a_graph_file_without_loss(released, tmp_path):
    shutil.copytree(released / "graph", tmp_path / "graph")
    load(tmp_path / GRAPH).save(tmp_path / "graph/again.json")
    assert load_document(tmp_path / "graph/again.json").data == load_document(released / GRAPH).data


def test_settings_are_read_whole(released):
    written = json.loads(settings_file().read_text(encoding="utf-8"))
    settings = load_settings()
    assert {key: getattr(settings, key) for key in written if key != "version"}.items() <= written.items()
    assert settings.model_extra.keys() <= {"editor", "recent_files"}


def test_the_windows_state_moves_out_of_the_settings(released):
    written = json.loads(settings_file().read_text(encoding="utf-8"))
    for _ in range(2):
        assert (preferences.recall("theme"), preferences.recall("recent_files")) == ("dark", written["recent_files"])
        preferences.remember(snap=False)
        preferences.settle()
    left = {key: value for key, value in written.items() if key not in ("editor", "recent_files")}
    assert json.loads(settings_file().read_text(encoding="utf-8")) == left


def test_a_finished_run_shows_its_result_requests_and_usage(released):
    summary, trace = run_store().summary("finished"), run_store().reader("finished").trace()
    assert (summary.status, summary.usage.tokens, trace.usage.calls) == ("done", 20, 2)
    assert trace.output["drafts"] == ["First draft", "Second draft"]
    second = trace.spans["g>review#2>write"]
    assert (second.input["draft"], second.output["draft"]) == ("First draft", "Second draft")
    assert second.notes[0].data["details"]["body"]["messages"][-1]["content"] == "Pass 2: tides"


async def test_a_waiting_run_goes_on_with_its_memory_and_repeats_no_call(released, server, default_model):
    assert run_store().reader("waiting").trace().spans["g>review#2>ask"].question.prompt == "Ship Second draft?"
    server.script = ["Third draft"]
    output = await resume_run("waiting", answers={"ask": ["again", "ship"]}).result()
    assert output["drafts"] == ["First draft", "Second draft", "Third draft"]
    (request,) = server.requests
    said = [message["content"] for message in request["messages"]]
    assert said == ["Pass 1: tides", "First draft", "Pass 2: tides", "Second draft", "Pass 3: tides"]
    assert run_store().summary("waiting").status == "done"


async def test_a_fork_still_knows_the_results_that_it_can_reuse(released, server, default_model):
    server.script = ["First draft", "Second draft"]  # This server is another model, so the agent is asked again.
    trace = await execute(
        Origin.load(run_store(), "finished").document.data, {"topic": "tides"}, fork=ForkPoint("finished")
    )
    assert [record.reused for record in trace.by_path["g>review>ask"]] == [True, True]


async def test_a_thread_goes_on(released, server, default_model):
    if released.name == "0.1.0":
        pytest.skip("it had no threads")
    await new_run(Origin.load(run_store(), "turn").document, {"message": "And now?"}, thread="t").result()
    assert [message["content"] for message in server.requests[0]["messages"]] == ["It is ebb", "Noted", "And now?"]


def test_facts_and_ratings_are_kept(released):
    if released.name in ("0.1.0", "0.2.0"):
        pytest.skip("it had none")
    turn, graph = run_store().summary("turn"), Identity.of(Origin.load(run_store(), "turn").document)
    assert (turn.rating, turn.comment) == ("down", "It is flood")
    assert StoredFacts(run_store, graph).recall(Subject("{caller}", ("owner",)), "", 5) == ["Sails"]


def test_a_file_that_a_trigger_has_run_is_not_run_again(released, tmp_path):
    if released.name in ("0.1.0", "0.2.0"):
        pytest.skip("it had no triggers")
    runs = watch(tmp_path, "old.txt", "recent.txt")
    assert [run_store().trace(run).input["doc"]["name"] for run in runs] == ["recent.txt"]


def test_a_set_holds_no_absolute_path(released, studio_home):
    texts = [file.read_text(encoding="utf-8") for file in released.rglob("*.json")]
    texts += [file.read_text(encoding="utf-8") for file in released.rglob("*.sql")]
    shutil.copytree(released, studio_home / "set")  # Opening a database writes beside it.
    for file in (*studio_home.rglob("*.sqlite"), *studio_home.rglob("*.db")):
        with closing(sqlite3.connect(file)) as store:
            is_old = file.suffix == ".sqlite"
            blobs = store.execute(_OLD_BLOBS if is_old else _BLOBS)
            texts += [zlib.decompress(blob).decode() for (blob,) in blobs]
    assert re.findall(r"""["' ](?:/\w+/|[A-Z]:\\).{0,40}""", "".join(texts)) == []
