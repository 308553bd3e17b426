import json
import threading

import pytest
from PySide6.QtWidgets import QApplication, QLineEdit

from studio.base.shipped import shipped
from studio.editor.forms.textbox import TextBox
from studio.runs.stores import run_store
from tests.support.canvas import body
from tests.support.command import Command
from tests.support.editor import answer, click, fill, find, press, pump, texts, type_text, wait_until
from tests.support.graphs import node, stored_ids
from tests.support.inspector import panel
from tests.support.model_server import Stream, endless, error
from tests.support.running import (
    agent,
    choose_field,
    click_node,
    line,
    next_run,
    part,
    push,
    result,
    run,
    statuses,
    tab,
    until,
)

EXAMPLES = sorted(shipped("examples").glob("*.graph.json"))


def test_text_streams_into_the_node_and_the_result_is_stored(server, window, open_graph):
    hold = threading.Event()
    server.script = [Stream(["Green ", "<b>tea</b>"], hold=hold), "Fine."]
    session = open_graph(**line(agent("writer"), agent("critic", "{writer}")))
    run(window, "running")
    wait_until(
        lambda: "demo>writer" in session.overlay.nodes and session.overlay.nodes["demo>writer"].text.endswith(">")
    )
    assert statuses(session) == {"writer": "running"}
    assert session.overlay.fired == {("demo", 0)}
    hold.set()
    recording = until(window, "done")
    assert session.overlay.fired == {("demo", 0), ("demo", 1), ("demo", 2)}
    assert "10 tokens" in session.overlay.nodes["demo>critic"].detail
    assert "Green <b>tea</b>" in result(window)
    assert "20 tokens" in texts(panel(window, "run"))
    assert [(each.id, each.status) for each in run_store().find()] == [(recording.id, "done")]


def test_the_edges_that_fired_stay_lit_when_another_is_deleted(window, open_graph):
    graph = line(node("one", "set", values={"x": 1}))
    graph["edges"].insert(0, {"from": "ENTRY", "to": "EXIT", "when": "false"})
    session = open_graph(**graph)
    run(window)
    assert session.overlay.fired == {("demo", 1), ("demo", 2)}
    session.select(edges=[0])
    window.focus_canvas()
    press("Delete")
    assert session.overlay.fired == {("demo", 0), ("demo", 1)}


def test_stop_closes_the_connection_and_resume_repeats_nothing(server, window, open_graph):
    server.script = ["draft", endless("Hm")]
    session = open_graph(**line(agent("writer"), agent("critic", "{writer}")))
    run(window, "running")
    wait_until(lambda: len(server.requests) == 2)
    press("Shift+F5")
    wait_until(server.client_left.is_set)
    stopped = until(window, "stopped")
    assert statuses(session) == {"writer": "done", "critic": "cancelled"}
    push(panel(window, "run"), "Resume")
    assert next_run(window, stopped).id == stopped.id
    assert statuses(session) == {"writer": "done", "critic": "done"}
    assert [server.said(index, "user") for index in range(len(server.requests))] == ["tea", "draft", "draft"]


def test_quitting_in_a_run_asks_and_closes_the_connection(server, window, open_graph):
    server.script = [endless("Hm")]
    open_graph(**line(agent("writer")))
    run(window, "running")
    wait_until(lambda: server.requests)
    press("Ctrl+Q")
    answer("Stop and Close")
    wait_until(server.client_left.is_set)
    wait_until(lambda: [each.status for each in run_store().find()] == ["stopped"])


def test_without_a_model_nothing_runs_until_a_dry_run_is_chosen(window, open_graph):
    graph = line(agent("writer", "Write."))
    del graph["x-example-input"]
    open_graph(**graph)
    press("F5")
    wait_until(lambda: "No model is connected" in texts(panel(window, "run")))
    assert not stored_ids()
    assert QApplication.activeModalWidget() is None
    push(panel(window, "run").notice, "Dry run")
    assert next_run(window, None).trace.dry_run
    assert "Dry run" in texts(panel(window, "run").status)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_sends_the_same_requests_as_the_command_line(server, window, example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # One of them writes a file here, and one in the home folder.
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    session = window.workspace.open(example)
    recording = _run_and_approve(window)
    from_window, server.requests = server.requests, []
    studio = Command(tmp_path)
    studio.write("input.json", session.document.data.get("x-example-input", {}))
    answers = [note.data["value"] for note in recording.trace.events if note.event == "node_answered"]
    studio.write("answers.json", {"*": answers})
    studio("run", str(example), "--input", "@input.json", "--answers", "answers.json")
    assert from_window
    assert sorted(map(json.dumps, server.requests)) == sorted(map(json.dumps, from_window))
    assert studio.json == recording.trace.output


def _run_and_approve(window):
    press("F5")
    while wait_until(lambda: tab(window).status in ("done", "waiting", "failed")) and tab(window).status == "waiting":
        asked = tab(window).live.questions[0]
        push(panel(window, "run").questions, asked.ask.question.choices[0])
        wait_until(lambda asked=asked: not tab(window).live or asked not in tab(window).live.questions)
    return until(window, "done")


@pytest.mark.parametrize("name", ["review-phases", "invoice-to-ledger", "supervisor-and-coder"])
def test_an_example_runs_at_once_as_a_labelled_dry_run(window, name):
    window.workspace.open(shipped("examples") / f"{name}.graph.json")
    assert _run_and_approve(window).trace.dry_run
    assert "Dry run" in texts(panel(window, "run").status)


def test_input_and_added_fields_are_sent_and_remembered(server, make_window, window, open_graph):
    path = open_graph(**line(agent("writer", "{topic} {count?}"))).path
    form = panel(window, "run").form
    fill(find(form, TextBox, "topic"), "coffee")
    push(form, "Add a field")
    type_text("extra\n[1, 2]")
    assert run(window).trace.input == {"topic": "coffee", "extra": [1, 2]}
    press("Ctrl+Q")
    wait_until(lambda: not window.workspace.sessions)
    window = make_window()
    window.workspace.open(path)
    assert find(panel(window, "run"), TextBox, "extra").text() == "[1, 2]"
    assert run(window).trace.input == {"topic": "coffee", "extra": [1, 2]}
    assert "coffee" not in path.read_text()


def test_a_failure_links_to_its_node_inside_a_container(server, window, open_graph):
    server.script = [error(400, "no such thing")]
    inner = line(agent("writer"))
    session = open_graph(**line(node("box", "graph", nodes=inner["nodes"], edges=inner["edges"])))
    run(window, "failed")
    assert "no such thing" in result(window)
    push(panel(window, "run"), "Go to writer")
    assert (session.container.path, session.selection.nodes) == ("demo>box", ("writer",))
    assert "no such thing" in part(panel(window, "run").step, "Output")


def test_a_graph_with_a_problem_says_where_and_starts_nothing(server, window, open_graph):
    session = open_graph(**line(node("odd", "no-such-type")))
    press("F5")
    wait_until(lambda: "cannot run. odd" in texts(panel(window, "run")))
    push(panel(window, "run").notice, "Show")
    assert session.selection.nodes == ("odd",)
    assert not stored_ids()


def test_a_budget_ends_the_run_and_a_larger_one_lets_it_go_on(server, window, open_graph):
    open_graph(**line(agent("one"), agent("two")))
    form = panel(window, "run").form
    push(form, "Set a budget")
    type_text("lots")
    press("F5")
    wait_until(lambda: "must be a number" in texts(panel(window, "run")))
    fill(find(form, QLineEdit, "Token budget"), "5")
    spent = run(window, "over_budget")
    assert len(server.requests) == 1
    fill(find(form, QLineEdit, "Token budget"), "500")
    push(panel(window, "run"), "Resume")
    next_run(window, spent)
    assert len(server.requests) == 2


def test_the_start_of_a_secret_is_not_shown_while_the_rest_is_on_its_way(server, window, open_graph, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
    server.script = [endless("It is sk-test-0123")]
    session = open_graph(**line(agent("writer")))
    run(window, "running")
    wait_until(lambda: "It is" in result(window))
    assert "sk-" not in result(window) + session.overlay.nodes["demo>writer"].text


def test_no_secret_reaches_the_screen_or_the_clipboard(server, window, open_graph, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.script = [Stream(["It is ", key[:9], key[9:]]), "ok"]
    session = open_graph(**line(agent("writer"), agent("critic", "{writer}")))
    run(window)
    push(panel(window, "run"), "Copy the result as JSON")
    seen = [result(window), QApplication.clipboard().text(), session.overlay.nodes["demo>writer"].text]
    click_node(window, "critic")
    step = panel(window, "run").step
    seen.append(part(step, "Model"))
    part(step, "Input")
    choose_field(step.input, "writer")
    press("Ctrl+C")
    pump(10)
    seen += [step.input.box.toPlainText(), step.input.tree.chosen.text(1), QApplication.clipboard().text()]
    assert all("It is [secret]" in text and key not in text for text in seen), seen
    assert step.input.box.isReadOnly()


def test_a_click_on_the_node_that_is_already_selected_shows_its_step(server, window, open_graph):
    open_graph(**line(agent("writer")))
    click_node(window, "writer")
    run(window)
    step = panel(window, "run").step
    assert not step.isVisible()
    click(window.canvas, body(window.canvas, "writer"))
    wait_until(step.isVisible)


def test_a_failure_for_want_of_an_input_points_to_the_form(server, window, open_graph):
    open_graph(**line(agent("writer", "{topic} for {reader}")))
    run(window, "failed")
    assert "The input reader is empty" in texts(panel(window, "run").notice)
