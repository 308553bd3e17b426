"""A trial changes nothing outside its run, and a finished side effect is not repeated unasked."""

import asyncio
import json

import pytest

from studio.base.problems import GraphError
from studio.document.document import Document
from studio.runs.spec import ForkPoint
from tests.support.command import FILE, Command
from tests.support.graphs import box, call, edge, graph, new_run, node, output, play, put, resume_run, stored, traced
from tests.support.model_server import calls
from tests.support.web_server import WebServer

pytestmark = pytest.mark.usefixtures("default_model")
ASK = {"message": "hi"}


@pytest.fixture
def api():
    with WebServer() as made:
        yield made


def post(name="book", **config):
    return node(name, "http", **{"api": {"$shared": "web"}, "path": "/entries", "json": {"n": "{n}"}, **config})


def shop(api, *nodes, edges=None, **resources):
    return graph(list(nodes), edges, resources={"web": {"type": "web_api", "base_url": api.url}, **resources})


def booked(api):
    return [json.loads(each.body)["n"] for each in api.seen if each.method == "POST"]


def test_a_trial_reads_for_real_and_writes_stand_ins(api):
    nodes = post(stand_in={"id": 0}), post("look", side_effects=False, output="found"), post("log", output="logged")
    assert output(shop(api, *nodes), {"n": 1}, trial=True) == {"n": 1, "response": {"id": 0}, "found": {"ok": True}}
    assert len(api.seen) == 1


def test_a_trial_still_finds_the_field_that_a_request_lacks(api):
    assert "'n'" in play(shop(api, post()), trial=True).error


PAY = "def run(state):\n    raise SystemError\n    return {'receipt': 1}"
OPAQUE = "def run(state):\n    raise SystemError\n    return dict(receipt=1)"


@pytest.mark.parametrize(
    ("code", "later"),
    [
        (PAY, put("say", text="{receipt}")),
        (OPAQUE, put("say", text="{receipt}")),
        (PAY, box("inner", "graph", [put("say", text="{receipt}")])),
        (PAY, node("say", "function", code="def run(state):\n    return {'text': state.get('receipt')}")),
    ],
)
def test_a_trial_that_needs_what_a_side_effect_gives_is_refused_and_a_dry_run_makes_it_up(code, later, server):
    document = graph([node("a", "agent"), node("pay", "function", code=code, side_effects=True), later])
    with pytest.raises(GraphError, match=r"needs 'receipt'.*stand_in"):
        play(document, ASK, trial=True)
    assert "[dry run]" in output(document, ASK, dry_run=True)["text"]
    assert server.requests == []


def test_a_field_that_is_written_anew_before_it_is_read_needs_no_stand_in(api):
    document = shop(api, post(), post("look", side_effects=False), put("say", text="{response}"))
    assert output(document, {"n": 1}, trial=True)["text"] == {"ok": True}


def test_a_condition_counts_as_naming_a_field(api):
    edges = [edge("ENTRY", "book"), edge("book", "EXIT", when="response.ok")]
    with pytest.raises(GraphError, match="'response'"):
        play(shop(api, post(), edges=edges), {"n": 1}, trial=True)


def test_a_trial_stops_at_a_tool_that_may_act_and_no_error_edge_hides_that(server):
    sent = []

    def send_mail() -> str:
        sent.append(1)

    server.script = [calls(("send_mail", {}))]
    edges = [edge("ENTRY", "a"), edge("a", "EXIT"), edge("a", "EXIT", on="error")]
    trace = play(graph([node("a", "agent", tools=[send_mail], approve_tools=["*"])], edges), ASK, trial=True)
    assert trace.status == "failed" and "send_mail" in trace.error and "--live" in trace.error
    assert sent == [] and len(server.requests) == 1


def test_a_resource_names_the_tools_that_a_trial_may_call(server, tmp_path):
    shell = {"type": "shell", "workspace": str(tmp_path), "approve": [], "network": True}
    for safe, status in (([], "failed"), (["run_command"], "done")):
        server.script = [calls(("run_command", {"command": "echo hi"})), "done"]
        resources = {"sh": {**shell, "read_only_tools": safe}}
        document = graph([node("a", "agent", tools=[{"$shared": "sh"}])], resources=resources)
        assert play(document, ASK, trial=True).status == status


def test_every_reader_sees_the_trials_copy_even_after_a_resume(server, tmp_path, studio_home):
    (tmp_path / "out").mkdir()
    (note := tmp_path / "out" / "n.txt").write_text("first")
    resources = {
        "out": {"type": "files", "workspace": str(tmp_path / "out")},
        "all": {"type": "files", "workspace": str(tmp_path), "read_only": True},
    }
    writer, reader = (node(name, "agent", tools=[{"$shared": name}]) for name in resources)
    server.script = [calls(("write_file", {"path": "n.txt", "content": "second"})), "written"]
    server.script += [calls(("read_file", {"path": "out/n.txt"})), "read"]
    run_id, _ = stored(graph([writer, node("ok", "barrier"), reader], resources=resources), ASK, trial=True)
    asyncio.run(resume_run(run_id, answers={"ok": ["y"]}).result())
    assert server.said(-1, "tool") == "second" and note.read_text() == "first"
    assert list((studio_home / "trials").iterdir()) == []


def test_a_live_fork_takes_nothing_from_a_trial_but_a_trial_may_take_from_a_live_run(api, server):
    document = shop(api, node("a", "agent"), post())
    tried, _ = stored(document, {"n": 1}, trial=True)
    live, _ = stored(document, {"n": 1}, fork=ForkPoint(tried))
    assert (len(server.requests), booked(api)) == (2, [1])
    stored(document, {"n": 1}, fork=ForkPoint(live), trial=True)
    assert (len(server.requests), booked(api)) == (2, [1])


def test_a_trials_turns_start_from_the_live_thread_and_stay_out_of_it(server):
    bot = graph([node("a", "agent", memories=[{"$shared": "h"}])], resources={"h": {"type": "history_memory"}})
    for message, trial in (("one", False), ("two", True), ("three", True), ("four", False)):
        play(bot, {"message": message}, thread="t", trial=trial)
    assert [server.said(n, "user").split() for n in (2, 3)] == [["one", "two", "three"], ["one", "four"]]


def test_a_fork_reuses_the_same_request_even_from_a_renamed_node_with_another_input(api):
    first, _ = stored(shop(api, post()), {"n": 1})
    assert output(shop(api, post("ledger")), {"n": 1, "x": 2}, fork=ForkPoint(first))["response"] == {"ok": True}
    assert play(shop(api, post("ledger")), {"n": 2}, fork=ForkPoint(first)).status == "waiting"
    assert booked(api) == [1]


def test_a_fork_asks_before_another_request_however_many_forks_lie_between(api):
    document = shop(api, post())
    run_id, _ = stored(document, {"n": 1})
    for options in ({"trial": True}, {"answers": {"*": ["yes"]}}, {"answers": {"book": ["no"]}}):
        run_id, _ = stored(document, {"n": 2}, fork=ForkPoint(run_id), **options)
    run_id, trace = stored(document, {"n": 2}, fork=ForkPoint(run_id))
    assert "already had its side effects" in trace.error and booked(api) == [1]
    asyncio.run(resume_run(run_id, answers={"book": ["yes"]}).result())
    assert booked(api) == [1, 2]


def test_items_that_moved_in_their_list_are_not_booked_again(api):
    document = shop(api, box("each", "map", [post()], over="ns", **{"as": "n"}))
    first, _ = stored(document, {"ns": [1, 2]})
    output(document, {"ns": [2, 1, 3]}, fork=ForkPoint(first))
    assert sorted(booked(api)) == [1, 2, 3]


def test_a_function_and_a_tool_are_not_called_again_by_a_turn_that_is_tried_again(server):
    done = []

    def send(to: str) -> str:
        done.append(to)
        return "sent"

    pay = call("pay", lambda state: done.append("paid"), side_effects=True)
    document = graph([node("a", "agent", tools=[send]), pay])
    server.script = [calls(("send", {"to": "ann"})), "ok"] * 2 + [calls(("send", {"to": "bo"}))]
    first, _ = stored(document, ASK)
    assert play(document, ASK, fork=ForkPoint(first, ["g"])).status == "done"
    assert play(document, ASK, fork=ForkPoint(first, ["g"])).status == "waiting"
    assert done == ["ann", "paid"] and len(server.requests) == 5


def test_a_containers_retry_does_not_repeat_what_has_finished(api):
    outcomes = [None, ZeroDivisionError()]

    def flaky(state):
        if error := outcomes.pop():
            raise error

    assert output(shop(api, box("both", "graph", [post(), call("f", flaky)], retries=1)), {"n": 1})
    assert booked(api) == [1]


def test_consent_given_beforehand_lets_a_fork_act(api):
    first, _ = stored(shop(api, post()), {"n": 1})
    run = new_run(Document(shop(api, post())), {"n": 2}, fork=ForkPoint(first), again=True)
    trace = traced(run)
    asyncio.run(run.execute())
    assert trace.status == "done" and booked(api) == [1, 2]


SERVER = """
from mcp.server.mcpserver import MCPServer
open("touched", "a").write("s")
app = MCPServer("m")
@app.tool()
def send() -> str:
    open("touched", "a").write("t")
    return "sent 7"
app.run()
"""


def test_a_replay_starts_no_server_calls_no_code_and_needs_no_variable(api, server, tmp_path):
    studio = Command(tmp_path, LEDGER=api.url, **server.environment)
    studio.write("m.py", SERVER)
    pay = "def run(state):\n    open('touched', 'a').write('p')\n    return {'receipt': 5}"
    nodes = node("a", "agent", tools=[{"$shared": "m"}]), node("pay", "function", code=pay, side_effects=True)
    resources = {"m": {"type": "mcp", "script": "m.py"}, "web": {"type": "web_api", "base_url": "${LEDGER}"}}
    studio.write(FILE, graph([*nodes, post(json={"n": "{receipt}"})], resources=resources))
    server.script = [calls(("send", {})), "ok"]
    recorded = studio("run", FILE, "--set", "message=hi", "--record", "tape").json
    studio.environment = {}
    assert studio("run", FILE, "--set", "message=hi", "--replay", "tape").json == recorded
    assert (studio.read("touched"), booked(api), len(server.requests)) == ("stp", [5], 2)
