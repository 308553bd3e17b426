import threading

import pytest
from PySide6.QtWidgets import QAbstractButton, QCheckBox, QPushButton

from studio import edits
from studio.assistant.folder import Folder
from studio.assistant.tools import Tools
from studio.assistant.trying import Trials
from studio.editor.assistant.panel import AssistantPanel
from studio.editor.steps.report import Report
from studio.runs.stores import run_store
from tests.support.canvas import look
from tests.support.editor import answer, click, dialog, find, finish, press, pump, texts, type_text, wait_until
from tests.support.graphs import calc, graph, node
from tests.support.model_server import Stream, calls
from tests.support.running import click_node, run, statuses

pytestmark = pytest.mark.usefixtures("default_model")
PAIR = graph([node("writer", "agent", prompt_template="Write."), node("critic", "agent", instructions="Judge.")])
HARSH = {"op": "set", "node": "critic", "config": {"instructions": "Be harsh."}}


def last(made):
    wiring = [{"op": "connect", "from": a, "to": b} for a, b in (("critic", made["name"]), (made["name"], "EXIT"))]
    return [{"op": "add", "node": made}, {"op": "disconnect", "from": "critic", "to": "EXIT"}, *wiring]


def propose(window, server, *wanted, request="Do it."):
    server.script = [calls(("edit_graph", {"file": "", "edits": list(wanted)})), "Here it is."]
    press("Ctrl+I")
    type_text(f"{request}\n")
    panel = window.findChild(AssistantPanel)
    wait_until(lambda: not server.script and window.workspace.current.locked and "Here it is." in said(panel))
    pump(20)
    return panel


def said(panel):
    return "\n".join([texts(panel), *(each.toPlainText() for each in panel.findChildren(Report) if each.isVisible())])


def accept(window, panel, caption="Accept"):
    click(find(panel, QPushButton, caption))
    wait_until(lambda: len(window.workspace.sessions) == 1)


def test_a_proposal_is_drawn_part_accepted_and_undone_in_one_step(window, open_graph, server):
    session = open_graph(**PAIR)
    before = session.document
    click_node(window, "critic")
    panel = propose(window, server, HARSH, *last(node("editor", "agent")), request="Make this stricter.")
    assert "selected: critic" in server.said(0, "user") and session.document is before
    wait_until(
        lambda: (look(window.canvas, "editor").change, look(window.canvas, "critic").change) == ("added", "changed")
    )
    click(find(panel, QCheckBox, "Change critic: instructions"))
    wait_until(lambda: not look(window.canvas, "critic").change)
    accept(window, panel, "Accept 1")
    assert window.workspace.current is session and "Accepted 1 of 2 parts" in said(panel)
    assert session.document.config("critic")["instructions"] == "Judge." and session.document.declaration("editor")
    window.commands.trigger("edit.undo")
    assert session.document is before and "Undone." in said(panel) and "Accepted" not in said(panel)
    window.commands.trigger("edit.redo")
    assert "Accepted 1 of 2 parts" in said(panel)


def test_it_merges_with_edits_made_meanwhile_or_says_that_it_cannot(window, open_graph, server):
    session = open_graph(**PAIR)
    panel = propose(window, server, HARSH)
    click_node(window, "writer")
    press("Delete")
    assert window.workspace.current.document.declaration("writer")
    session.apply("Edit", edits.set_config(session.document, "critic", "instructions", "Mine."))
    wait_until(lambda: "made meanwhile" in said(panel))
    assert not find(panel, QPushButton, "Accept").isEnabled()
    session.undo()
    session.apply("Edit", edits.set_config(session.document, "critic", "retries", 2))
    pump()
    accept(window, panel)
    assert session.document.config("critic") == {"instructions": "Be harsh.", "retries": 2}


def test_a_second_request_refines_the_open_proposal(window, open_graph, server):
    session = open_graph(**PAIR)
    panel = propose(window, server, HARSH)
    propose(window, server, {"op": "set", "node": "writer", "config": {"retries": 1}})
    wait_until(lambda: "Replaced" in said(panel))
    accept(window, panel)
    assert (session.document.config("critic")["instructions"], session.document.config("writer")["retries"]) == (
        "Be harsh.",
        1,
    )


def test_an_empty_canvas_offers_it_and_code_that_it_adds_is_asked_about(window, session, server):
    click(find(window.canvas, QAbstractButton, "Or describe it to the Assistant"))
    code = node("f", "function", code="def run(state):\n    return {'n': 1}")
    wiring = [{"op": "connect", "from": a, "to": b} for a, b in (("ENTRY", "f"), ("f", "EXIT"))]
    accept(window, propose(window, server, {"op": "add", "node": code}, *wiring))
    press("F5")
    assert "Run untitled.graph.json?" in answer("Cancel")
    assert not statuses(session)


def test_a_failed_run_offers_it_and_its_own_steps_can_be_opened(window, open_graph, server):
    open_graph(**graph([calc("share", each="12 / people")], attributes={"people": 0}))
    run(window, "failed")
    server.script = ["It divides by zero."]
    click(wait_until(lambda: find(window, QAbstractButton, "Ask why")))
    panel = window.findChild(AssistantPanel)
    wait_until(lambda: "It divides by zero." in said(panel))
    assert "share: failed" in server.said(0, "user")
    click(
        next(each for each in panel.findChildren(QAbstractButton) if each.accessibleName().startswith("Show its steps"))
    )
    wait_until(lambda: window.workspace.current.title == "assistant.graph.json" and statuses(window.workspace.current))


def test_evidence_says_its_cost_before_any_call(window, open_graph, server):
    open_graph(**PAIR)
    server.script = ["A draft.", "Fine."]
    run(window)
    panel = propose(window, server, HARSH)
    server.script = ["Awful."]
    click(find(panel, QPushButton, "Try It…"))
    wait_until(lambda: "about 2 calls" in texts(dialog()))
    assert server.script
    answer("Try It")
    shown = wait_until(lambda: dialog().findChild(Report)).toPlainText()
    assert "Fine." in shown and "Awful." in shown
    press("Escape")


def test_stop_and_closing_the_tab_end_its_work(window, open_graph, server):
    session = open_graph(**PAIR)
    server.script = [Stream(["Hm"], hold=threading.Event())]
    press("Ctrl+I")
    type_text("Think.\n")
    wait_until(lambda: server.requests)
    press("Escape")
    wait_until(lambda: "Stopped" in said(window.findChild(AssistantPanel)) and server.client_left.is_set())
    propose(window, server, HARSH)
    finish(window, window.workspace.close(session))
    assert not window.workspace.sessions


def test_without_a_model_it_offers_to_connect_one(window, session, monkeypatch):
    monkeypatch.delenv("STUDIO_MODEL")
    press("Ctrl+I")
    type_text("Build a bot.\n")
    panel = window.findChild(AssistantPanel)
    wait_until(lambda: "needs a model" in said(panel))
    assert find(panel, QAbstractButton, "Connect a model")


def test_a_coding_agents_edits_and_runs_show_as_they_happen(window, open_graph, tmp_path):
    session = open_graph(**PAIR)
    tools = Tools(Trials(Folder(tmp_path), run_store()))
    tools.edit_graph(session.path.name, last(node("editor", "agent")))
    wait_until(lambda: session.document.declaration("editor"))
    finish(window, tools.run_graph(session.path.name))
    wait_until(lambda: session.overlay.nodes.get("g>editor") and session.overlay.nodes["g>editor"].status == "done")
