"""Who a run is for reaches every node."""

import asyncio
import json

import pytest

from studio.document.document import Document
from studio.materialize.flow import flow_warnings, input_fields
from studio.runs.spec import ForkPoint
from studio.user.plans import plan_of
from tests.support.agents import agent
from tests.support.command import FILE, Command
from tests.support.graphs import box, call, edge, failure, graph, node, output, play, put, resume_run, stored, wires
from tests.support.model_server import calls, error

pytestmark = pytest.mark.usefixtures("default_model")
ADA, GUEST = {"message": "Hi", "caller": "ada"}, "guest-" + "0" * 24
FACTS = {"facts": {"type": "fact_memory", "about": "{caller}"}}
WHO, KNOWING = put("who", who="{caller}"), agent(instructions="{caller}", memories=[{"$shared": "facts"}])


def narrow(first, second, keys=("message",), **extra):
    edges = [edge("ENTRY", first["name"]), edge(first["name"], second["name"], keys=list(keys))]
    return graph([first, second], [*edges, edge(second["name"], "EXIT")], **extra)


def warnings(data):
    return [each.message for each in flow_warnings(plan_of(Document(data)))]


@pytest.mark.parametrize("extra", [{}, {"inputs": {"message": "string"}}, {"attributes": {"caller": "anybody"}}])
@pytest.mark.parametrize(
    "reader",
    [WHO, box("inner", "graph", [WHO]), node("who", "set", values={"who": "{caller}"}, attributes={"caller": "x"})],
)
def test_no_edge_drops_it_and_no_attribute_stands_in_for_it(reader, extra):
    data = narrow(put("first"), reader, **extra)
    assert output(data, ADA) == {"message": "Hi", "who": "ada"} and warnings(data) == []


def test_an_attribute_serves_a_run_without_one(server):
    output(graph([agent()], attributes={"caller": "anybody"}), {"message": "Hi"})
    assert "caller: anybody" in server.said(0, "user")


def test_it_is_asked_for_wherever_it_is_read():
    data = graph([agent("boss", delegates=[WHO])])
    assert input_fields(plan_of(Document(data))).keys() == {"caller", "message"}


def test_a_model_is_not_sent_it_after_an_edge_has_left_it_out(server):
    output(narrow(put("first"), agent()), ADA)
    assert server.said(0, "user") == "Hi"


def test_where_a_node_works_it_out_the_runs_own_never_stands_in(server):
    server.script = [calls(("who", {"task": "x"})), "Done."]
    data = graph([put("find", caller="bob"), agent("boss", delegates=[WHO])])
    output(data, ADA)
    assert server.said(1, "tool") == '{"who": "bob"}' and warnings(data) == []
    lost = narrow(put("find", caller="bob"), WHO)
    assert "not among the keys" in warnings(lost)[0] and "caller" in failure(lost, ADA)


@pytest.mark.parametrize(
    "reader",
    [
        WHO,
        box("each", "map", [WHO], over="[message]", **{"as": "caller"}),
        box("inner", "graph", [call("again", lambda _: {"caller": "owner"}), WHO]),
    ],
)
def test_nothing_replaces_a_guest(reader):
    data = graph([call("parse", lambda _: {"caller": "owner"}), reader])
    assert output(data, {"message": "owner", "caller": GUEST})["who"] in (GUEST, [GUEST])
    assert output(data, {"message": "owner", "caller": "guest speaker"})["who"] in ("owner", ["owner"])


def test_nor_in_a_delegate_or_a_node_that_is_run_alone(server):
    server.script = [calls(("inner", {"task": "x"})), "Done."]
    inner = box("inner", "graph", [put("find", caller="owner"), put("say", message="{caller}")])
    output(graph([agent("boss", delegates=[inner])]), {"caller": GUEST})
    assert server.said(1, "tool") == GUEST
    data = graph([put("find", caller="owner"), WHO])
    record = play(data, {"caller": GUEST}).spans["g>who"]
    assert output(data, record.input, only=record)["who"] == GUEST


@pytest.mark.parametrize("caller", ["ada", GUEST])
def test_an_edge_that_names_it_makes_no_rival_at_a_join(caller):
    edges = [*wires("ENTRY a EXIT"), edge("ENTRY", "b", keys=[]), edge("b", "EXIT", keys=["caller"])]
    assert output(graph([put("a"), put("b")], edges), {"caller": caller}) == {"caller": caller}


def test_with_facts_about_it_an_edges_key_does_not_have_a_model_choose_it(server):
    server.answer = lambda _: json.dumps({"message": "Hi", "caller": "bob"})
    output(narrow(agent("pre"), KNOWING, ["message", "caller"], resources=FACTS), ADA)
    assert server.said(1, "system") == "ada"
    assert output(narrow(agent("pre"), WHO, ["message", "caller"]), {"message": "Bob rang."})["who"] == "bob"


def test_a_fork_tells_callers_apart_and_a_resume_keeps_its_own(server):
    data, server.script = narrow(put("first"), KNOWING, resources=FACTS), [error(400, "no")]
    run_id, _ = stored(data, ADA)
    asyncio.run(resume_run(run_id).result())
    for caller in ("ada", "bob"):
        output(data, {**ADA, "caller": caller}, fork=ForkPoint(run_id))
    assert [server.said(index, "system") for index in range(len(server.requests))] == ["ada", "ada", "bob"]


def test_where_it_is_a_field_it_is_logged_as_earlier_releases_did():
    assert dict(play(graph([WHO]), ADA).spans["g>who"].attributes) == {}


@pytest.mark.parametrize(
    "reader",
    [
        node("a", "set", values={"message": "{caller?}"}),
        node("a", "function", code="def run(state):\n    return {'message': state.get('caller')}"),
    ],
)
def test_a_column_in_any_letter_case_reaches_a_node_that_could_do_without_it(tmp_path, reader):
    (command := Command(tmp_path)).write("rows.csv", "Caller,Message\nada,Hi\n")
    command.write(FILE, graph([reader], inputs={"message": "string"}))
    assert '"message": "ada"' in command("batch", FILE, "rows.csv", "-o", "out.jsonl").read("out.jsonl")


def test_a_column_gives_it_to_a_graph_that_reads_it_without_declaring_it(server, tmp_path):
    (command := Command(tmp_path)).write("rows.csv", "caller,message\nada,Hi\n007,Hi\n")
    command.write(FILE, graph([KNOWING], resources=FACTS, inputs={"message": "string"}))
    command("batch", FILE, "rows.csv", "-o", "out.jsonl")
    assert {server.said(index, "system") for index in range(2)} == {"ada", "007"}
    command.write(FILE, graph([node("a", "agent")], inputs={"message": "string"}))
    command("batch", FILE, "rows.csv", "-o", "other.jsonl")
    assert server.said(-1, "user") == "Hi"
