"""A person's choice decides what runs."""

import asyncio
import itertools
import json

import pytest

from studio import Barrier, Edge, NodeTemplate, RootGraph, Set, edits
from studio.document.document import Document
from studio.engine.reply import NO_REPLY, TURNED_DOWN
from studio.exchange.diagram.labels import drawn_edges
from studio.exchange.diff.facts import edge_settings
from studio.materialize.build import materialize
from tests.support.graphs import box, calc, edge, failure, graph, node, output, play, put, resume_run, stored, wires
from tests.support.model_server import calls

OK = node("ok", "barrier", choices=["approve", "reject"])
BOOK = put("book", booked=True)
PAY = node("pay", "function", code="def run(state):\n    pass", side_effects=True)


def approved(target):
    return edge("ok", target, choice="approve")


GATE = box("gate", "graph", [OK], [edge("ENTRY", "ok"), approved("EXIT")])
ROUNDS = box("gate", "loop", [OK], [edge("CONTROLLER", "ok"), approved("CONTROLLER")], max_iterations=1)


@pytest.mark.parametrize("data", [
    graph([OK, BOOK], [*wires("ENTRY ok, book EXIT"), approved("book")]),
    graph([OK, put("prepare"), BOOK], [*wires("ENTRY ok, ENTRY prepare book EXIT"), approved("book")]),
    graph([GATE, BOOK]),
    graph([box("outer", "graph", [GATE]), BOOK]),
    graph([box("outer", "loop", [ROUNDS], max_iterations=1), BOOK]),
], ids=["plain", "join", "subgraph", "deeper", "loops"])  # fmt: skip
def test_an_answer_without_an_edge_ends_the_run_with_its_fields(data):
    assert output(data, {"n": 1}, answers={"ok": ["reject"]}) == {"n": 1, "answer": "reject"}
    assert output(data, {"n": 1}, answers={"ok": ["approve"]}) == {"n": 1, "answer": "approve", "booked": True}


@pytest.mark.parametrize("gate", [OK, GATE])
def test_what_was_turned_down_is_no_reply_but_what_another_branch_sent_is(gate):
    def ended(answer, *more, edges=""):
        way = [*wires(f"ENTRY draft {gate['name']}{edges}"), approved("EXIT") if gate is OK else edge("gate", "EXIT")]
        return play(graph([put("draft", message="90% off"), gate, *more], way), answers={"ok": [answer]})

    assert (ended("approve").reply, ended("reject").reply) == ("90% off", NO_REPLY)
    assert ended("reject", put("thank", thanks="Noted"), edges=", ENTRY thank EXIT").reply == "Noted"
    assert ended("reject", put("thank", message="Noted"), edges=", ENTRY thank EXIT").reply == "Noted"


def test_an_edge_that_only_carries_data_makes_no_reply_of_what_was_turned_down():
    edges = [*wires("ENTRY draft ok"), approved("EXIT"), edge("draft", "EXIT", trigger=False)]
    assert play(graph([put("draft", message="90% off"), OK], edges), answers={"ok": ["reject"]}).reply == NO_REPLY


def test_a_thread_keeps_nothing_that_was_turned_down(server, default_model):
    team = box("t", "team", [node("a", "agent")], "ENTRY a")
    nodes = [team, node("note", "set", append={"offers": "message"}), OK]
    data = graph(nodes, [*wires("ENTRY t note ok"), approved("EXIT")], keep=["offers"])
    server.script = ["90% off", "5% off"]
    output(data, {"message": "Well?"}, thread="t", answers={"ok": ["reject"]})
    assert output(data, {"message": "So?"}, thread="t", answers={"ok": ["approve"]})["offers"] == ["5% off"]
    assert server.said(1, "assistant") == NO_REPLY


def test_a_list_that_holds_an_item_which_was_turned_down_is_withheld_also_after_a_resume():
    inner = [put("draft", draft="90% off"), OK, put("send", sent="yes")]
    each = box("each", "map", inner, [*wires("ENTRY draft ok, send EXIT"), approved("send")], over="xs", max_parallel=1)
    data = graph([each, node("later", "barrier", output="note")])
    run_id, _ = stored(data, {"xs": [1, 2]}, answers={"ok": ["reject", "approve"]})
    ended = asyncio.run(resume_run(run_id, answers={"later": ["fine"]}).execute())
    assert (ended.withheld, json.loads(ended.reply)) == (["answer", "draft"], {"sent": [None, "yes"], "note": "fine"})


def test_an_agent_hears_of_a_rejection_in_its_delegate_and_not_the_draft(server, default_model):
    writer = box("w", "graph", [put("draft", message="90% off"), OK], [*wires("ENTRY draft ok"), approved("EXIT")])
    server.script = [calls(("w", {"task": "Write."})), "Sorry."]
    output(graph([node("boss", "agent", delegates=[writer])]), {"message": "Hi"}, answers={"ok": ["reject"]})
    assert server.requests[1]["messages"][-1]["content"] == TURNED_DOWN


def test_in_a_map_it_ends_only_the_item():
    data = graph([box("each", "map", [GATE, BOOK], over="items", max_parallel=1), put("after", done=1)])
    result = output(data, {"items": [1, 2]}, answers={"ok": ["reject", "approve"]})
    assert (result["answer"], result["booked"], result["done"]) == (["reject", "approve"], [None, True], 1)


def test_a_resume_keeps_a_rejection_while_another_branch_waits():
    data = graph([GATE, BOOK, node("other", "barrier", output="note")], "ENTRY gate book EXIT, ENTRY other EXIT")
    run_id, trace = stored(data, answers={"ok": ["reject"]})
    assert trace.status == "waiting"
    resumed = asyncio.run(resume_run(run_id, answers={"other": ["fine"]}).execute())
    assert resumed.output == {"answer": "reject", "note": "fine"}


def errors(data):
    return [problem.message for problem in materialize(Document(data)).errors]


def agent(**config):
    return graph([OK, node("pay", "agent", **config)], resources={
        "disk": {"type": "files", "workspace": "."}, "shelf": {"type": "files", "workspace": ".", "read_only": True},
    })  # fmt: skip


IGNORING = [
    graph([OK, PAY]),
    graph([box("a", "graph", [OK]), put("log"), box("b", "graph", [PAY])]),
    graph([box("again", "loop", [PAY, OK])]),
    graph([OK, PAY], [*wires("ENTRY ok, pay EXIT"), edge("ok", "pay", when="get('total', 0) < 9")]),
    graph([OK, BOOK, PAY], [*wires("ENTRY ok pay EXIT, book EXIT"), approved("book")]),
    graph([OK, PAY], [*wires("ENTRY ok, ENTRY pay EXIT"), approved("pay"), edge("ok", "EXIT", choice="reject")]),
    graph([OK, put("log", line="{answer}"), PAY]),
    graph([box("a", "graph", [OK], [edge("ENTRY", "ok"), approved("EXIT"), edge("ok", "EXIT", choice="reject")]), PAY]),
    agent(tools=[{"$shared": "disk"}]),
]
HEEDING = [
    graph([GATE, PAY]),
    graph([PAY, OK], [*wires("ENTRY pay ok"), approved("EXIT"), edge("ok", "pay", choice="reject")]),
    graph([OK, BOOK]),
    graph([node("ok", "barrier", choices=["go on"]), PAY]),
    graph([OK, calc("c", yes="answer == 'approve'"), PAY],
          [*wires("ENTRY ok c, pay EXIT"), edge("c", "pay", when="yes")]),
    graph([OK, node("s", "switch", routes=[{"to": "pay", "when": "answer == 'approve'"}]), PAY]),
    graph([OK, node("pay", "function", code="def run(state):\n    print(state['answer'])", side_effects=True)]),
    agent(tools=[{"$shared": "shelf"}]),
    agent(tools=[{"$shared": "disk"}], prompt_template="They said {answer}."),
]  # fmt: skip


@pytest.mark.parametrize("data", IGNORING)
def test_acting_whatever_the_answer_is_an_error(data):
    (message,) = errors(data)
    assert "pay follows it and acts whatever the answer" in message
    assert materialize(Document(data), stored_sources={}).errors, "as the window asks"


def test_a_run_that_was_stored_with_such_a_graph_resumes(monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("studio.materialize.build.choice_problems", lambda *_: [])
        run_id, _ = stored(graph([OK, PAY]))
    assert asyncio.run(resume_run(run_id, answers={"ok": ["approve"]}).execute()).status == "done"


@pytest.mark.parametrize("loop", [
    box("again", "loop", [OK], max_iterations=2, until="answer == 'approve'"),
    box("again", "loop", [OK], [edge("CONTROLLER", "ok"), approved("TERMINATE"),
                                edge("ok", "CONTROLLER", choice="reject")], max_iterations=2),
])  # fmt: skip
def test_a_loop_that_runs_out_of_passes_is_no_approval(loop):
    assert "g>pay does not run" in failure(graph([loop, PAY]), answers={"ok": ["reject"] * 2})
    assert output(graph([loop, PAY]), answers={"ok": ["reject", "approve"]}) == {"answer": "approve"}
    assert output(graph([loop, BOOK]), answers={"ok": ["reject"] * 2})["booked"]


def test_a_default_that_is_no_choice_is_an_error():
    assert errors(graph([node("ok", "barrier", choices=["yes", "no"], default="No")])) == [
        "'No' is not one of the choices"
    ]


@pytest.mark.parametrize("data", HEEDING)
def test_an_answer_that_is_read_is_none(data):
    assert errors(data) == []


@pytest.mark.parametrize(("source", "options", "words"), [
    ("ok", {"choice": "aprove"}, "'approve'"), ("ENTRY", {"choice": "approve"}, "only an edge from a barrier"),
    ("ok", {"choice": "approve", "on": "error"}, "no answer then"),
])  # fmt: skip
def test_a_choice_that_cannot_be_made_is_an_error(source, options, words):
    assert words in errors(graph([OK], [*wires("ENTRY ok EXIT"), edge(source, "EXIT", **options)]))[0]


@pytest.mark.parametrize("names", [c for n in (1, 2, 3) for c in itertools.combinations(("ok", "book", "tell"), n)])
def test_every_answer_leads_where_it_did_after_grouping_and_ungrouping(names):
    choices = ["approve", "urgent", "reject", "later"]
    exits = [approved("book"), edge("ok", "book", choice="urgent"), edge("ok", "tell", choice="reject")]
    nodes = [node("ok", "barrier", choices=choices), BOOK, put("tell", told=True)]
    before = Document(graph(nodes, [*wires("ENTRY ok, book EXIT, tell EXIT"), *exits]))
    grouped = edits.group(before, "", names).document
    for answer, after in itertools.product(choices, (grouped, edits.ungroup(grouped, "group").document)):
        assert output(after.data, answers={"ok": [answer]}) == output(before.data, answers={"ok": [answer]})


def test_moving_the_target_into_a_container_keeps_the_choice():
    data = graph(
        [OK, BOOK, box("rest", "graph", [put("x", x=1)])], [*wires("ENTRY ok, book rest EXIT"), approved("book")]
    )
    moved = edits.move_into(Document(data), "", ["book"], "rest")
    assert (moved.warnings, output(moved.document.data, answers={"ok": ["reject"]})) == ([], {"answer": "reject"})


def test_python_declares_it_and_pictures_and_diffs_show_it():
    nodes = [("ok", NodeTemplate(Barrier, choices=["approve", "reject"])), ("book", NodeTemplate(Set, values={"n": 1}))]
    built = RootGraph("g", nodes, [("ENTRY", "ok"), Edge("ok", "book", choice="approve"), ("book", "EXIT")])
    assert built.invoke({}, answers={"ok": ["reject"]}) == {"answer": "reject"}
    body = materialize(Document(graph([OK], [edge("ENTRY", "ok"), approved("EXIT")]))).root.body
    assert (list(drawn_edges(body))[1][1], edge_settings(body.edges[1])) == ("approve", {"choice": "approve"})
