import json
import random
import resource
import signal
import time
from collections import Counter

import pytest

from studio.runs.stores import run_store
from tests.support.command import FILE
from tests.support.graphs import box, graph, node, put, stored_ids
from tests.support.model_server import default_answer

HANGS = """
import pathlib, time
def hang(state):
    mark = pathlib.Path("mark")
    mark.write_text(mark.read_text() + "x" if mark.exists() else "x")
    if mark.read_text() == "x":
        time.sleep(60)
"""


def agent(name, **config):
    return node(name, "agent", instructions=name, outputs=[name], **config)


def hanging(studio, **config):
    studio.write("f.py", HANGS)
    studio.write(FILE, graph([agent("a"), node("hang", "function", call="f.py:hang", **config)]))
    process = studio.start("run", FILE)
    while not (studio.folder / "mark").exists() or not studio.read("mark"):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


def test_a_run_that_is_killed_again_and_again_gives_the_same_result_and_repeats_no_finished_call(studio, server):
    inner = box("inner", "loop", [agent("draft", memories=[{"$factory": "history"}])], max_iterations=2)
    each = box("each", "map", [inner], over="[1, 2, 3]", max_parallel=2)
    body = [each, node("ask", "barrier"), agent("judge", memories=[{"$shared": "history"}])]
    resources = {"history": {"type": "history_memory"}}
    studio.write(FILE, graph([box("outer", "loop", body, max_iterations=3)], resources=resources))
    studio.write("answers.json", {"ask": ["go"] * 3})
    expected = studio("run", FILE, "--answers", "answers.json").json
    calls = Counter(map(json.dumps, server.requests))
    assert set(calls.values()) == {1}

    rng, words, kills = random.Random(11), ["run", FILE], 0
    finished = set()
    while True:
        server.requests.clear()
        process = studio.start(*words, "--answers", "answers.json")
        last, lag = rng.randint(2, 4), rng.choice([0, 0, 0.002, 0.01])
        server.answer = lambda request: time.sleep(0.004) or default_answer(request)
        while process.poll() is None and len(server.requests) < last:
            time.sleep(0.001)
        time.sleep(lag)
        process.kill()
        stdout, stderr = process.communicate()
        time.sleep(0.05)
        assert not finished & set(map(json.dumps, server.requests))
        assert set(map(json.dumps, server.requests)) <= set(calls)
        trace = run_store().reader(stored_ids()[0]).trace()
        if trace.status == "done":
            break
        assert process.returncode == -signal.SIGKILL, stderr
        notes = [note.data for record in trace.spans.values() if record.steps for note in record.notes]
        finished |= {json.dumps(note["details"]["body"]) for note in notes if note.get("kind") == "request"}
        words, kills = ["resume"], kills + 1
    assert (dict(trace.output), kills >= 5, len(finished) >= 15) == (expected, True, True), stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_run_that_resumes_on_the_stored_file(studio, server, number):
    process = hanging(studio)
    assert "already running" in studio("resume", status=2).stderr
    process.send_signal(number)
    assert (process.communicate()[0], process.returncode) == ("", 130)
    (studio.folder / FILE).unlink()
    assert list(studio("resume").json) == ["a"]
    assert len(server.requests) == 1


def test_interrupted_side_effects_are_repeated_only_with_consent(studio):
    process = hanging(studio, side_effects=True)
    process.kill()
    process.communicate()
    assert "interrupted" in studio("runs").stdout
    studio.write("answers.json", {"*": ["yes"]})
    assert "Run it again?" in studio("resume", "--answers", "answers.json", status=3).stderr
    assert studio.read("mark") == "x"
    studio.write("answers.json", {"hang": ["yes"]})
    studio("resume", "--answers", "answers.json")
    assert studio.read("mark") == "xx"


def test_a_full_disk_gives_a_clear_error_and_the_run_goes_on_later(studio):
    studio.write("f.py", "import os\ndef big(state):\n    return {'v': os.urandom(40_000).hex()}\n")
    studio.write(
        FILE,
        graph(
            [
                box(
                    "l",
                    "loop",
                    [
                        node("big", "function", call="f.py:big"),
                        agent("a", prompt_template="x", hide_unused_fields=True),
                    ],
                )
            ]
        ),
    )

    def cramp():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    assert "If the disk is full" in studio("run", FILE, status=1, preexec_fn=cramp).stderr
    assert list(studio("resume").json) == ["v", "a"]


def test_several_processes_share_the_store(studio):
    studio.write(FILE, graph([box("l", "loop", [put("p", v=1)], max_iterations=200)]))
    processes = [studio.start("run", FILE, "--quiet") for _ in range(4)]
    assert [json.loads(process.communicate()[0]) for process in processes] == [{"v": 1}] * 4
    listed = studio("runs", "--json").json
    assert [each["status"] for each in listed] == ["done"] * 4
    assert "g>l#200>p" in studio("runs", "show", listed[0]["id"][-7:]).stdout
    studio("runs", "delete", listed[0]["id"])
    studio("runs", "prune", "--keep", "1")
    assert [each["id"] for each in studio("runs", "list", "--json").json] == [listed[1]["id"]]
