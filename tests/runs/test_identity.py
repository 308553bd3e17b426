"""Whose a run or a thread is."""

import json
import subprocess
import sys

import pytest

from studio.base.masking import Secrets
from studio.runs.stores import run_store
from studio.runs.threads import threads_in
from tests.support.command import FILE, Command
from tests.support.graphs import calc, graph, node

SEEN = graph([calc("a", seen="seen + [message]")], keep=["seen"], inputs={"message": "string", "seen": {"default": []}})


@pytest.fixture
def studio(tmp_path):
    for folder in ("clinic", "shop"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / FILE).write_text(json.dumps(SEEN))
    return Command(tmp_path)


def say(studio, file, message, **options):
    return studio("run", file, "--thread", "t", "--set", f"message={message}", **options).json["seen"]


def test_namesakes_share_nothing_and_a_link_to_a_file_is_that_file(studio, tmp_path):
    (tmp_path / "link").symlink_to("clinic")
    assert [say(studio, f"{each}/{FILE}", each) for each in ("clinic", "shop")] == [["clinic"], ["shop"]]
    assert say(studio, f"link/{FILE}", "again") == ["clinic", "again"]
    assert "choose one with --graph" in studio("threads", "delete", "t", status=2).stderr
    studio("runs", "prune", "--graph", f"clinic/{FILE}", "--keep", "0")
    assert [run["input"] for run in studio("runs", "--json").json] == ["shop"]


def test_a_conversation_outlasts_a_new_name_an_added_id_and_then_a_move(studio, tmp_path):
    say(studio, f"clinic/{FILE}", "one")
    studio("run", f"clinic/{FILE}", "--thread", "quiet", "--set", "message=once")
    studio.write(f"clinic/{FILE}", {**SEEN, "name": "renamed", "id": "desk"})
    say(studio, f"clinic/{FILE}", "two")
    assert len(studio("runs", "--graph", f"clinic/{FILE}", "--json").json) == 3
    (tmp_path / "clinic" / FILE).rename(tmp_path / "moved.json")
    assert say(studio, "moved.json", "three") == ["one", "two", "three"]
    assert studio("run", "moved.json", "--thread", "quiet", "--set", "message=more").json["seen"] == ["once", "more"]
    studio.write(f"clinic/{FILE}", SEEN)
    assert say(studio, f"clinic/{FILE}", "stranger") == ["stranger"]


def test_a_turn_that_waited_while_its_file_got_an_id_joins_the_same_thread(studio):
    asking = graph([node("ok", "barrier", prompt="On?"), *SEEN["nodes"]], keep=["seen"], inputs=SEEN["inputs"])
    studio.write(FILE, asking)
    studio("run", FILE, "--thread", "t", "--set", "message=waited", status=3)
    studio.write(FILE, {**SEEN, "id": "desk"})
    say(studio, FILE, "between")
    studio.write("answers.json", {"*": ["y"]})
    studio("resume", "--answers", "answers.json")
    assert [len(thread.turns()) for thread in threads_in(run_store())] == [2]


def test_each_version_of_a_bundle_goes_on_with_the_conversation(studio):
    for number in (1, 2):
        studio.write(FILE, {**SEEN, "description": f"version {number}"})
        studio("export", FILE, "-o", f"v{number}.zip")
    assert (say(studio, "v1.zip", "one"), say(studio, "v2.zip", "two")) == (["one"], ["one", "two"])


def test_programs_in_two_folders_do_not_share_a_graph_without_a_file(studio, tmp_path):
    program = "import studio\nprint(studio.RootGraph('g', [], [('ENTRY', 'EXIT')], keep=['x']).invoke(%s, thread='t'))"
    said = []
    for folder, fields in (("clinic", {"x": 1}), ("shop", {}), ("clinic", {})):
        studio.write(f"{folder}/main.py", program % fields)
        said.append(subprocess.check_output([sys.executable, f"{folder}/main.py"], cwd=tmp_path, text=True).strip())
    assert said == ["{'x': 1}", "{}", "{'x': 1}"]


def test_a_thread_stores_only_what_a_turn_adds_and_a_branch_has_it_all(studio):
    for message in ("one", "two", "three"):
        say(studio, f"shop/{FILE}", message)
    (thread,) = threads_in(run_store())
    assert [(turn.fields, turn.appended) for turn in thread.turns()[1:]] == [
        ({}, {"seen": [x]}) for x in ("two", "three")
    ]
    assert thread.branch("u", 2, Secrets()).state().fields == {"seen": ["one", "two"]}
