from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit, QPlainTextEdit

from studio.document.tree import with_root
from studio.runs.stores import run_store
from tests.support.editor import answer, fill, find, press, texts, type_text, wait_until
from tests.support.graphs import node, stored_ids
from tests.support.inspector import choose, panel
from tests.support.model_server import calls
from tests.support.running import agent, click_node, line, next_run, part, push, run, side_by_side, statuses, until


def gate(**config):
    return node("gate", "barrier", **{"prompt": "Send it?", "choices": ["approve", "reject"], **config})


def test_a_field_is_edited_and_approved_without_a_dialog(server, window, open_graph):
    session = open_graph(**line(agent("writer"), gate(edit=["writer"])))
    run(window, "waiting")
    assert statuses(session) == {"writer": "done", "gate": "waiting"}
    assert QApplication.activeModalWidget() is None
    questions = panel(window, "run").questions
    fill(find(questions, QPlainTextEdit, "writer"), "42")
    push(questions, "approve")
    assert until(window, "done").trace.output == {"topic": "tea", "writer": "42", "answer": "approve"}


def test_parallel_questions_are_answered_one_after_the_other(window, open_graph):
    open_graph(**side_by_side(gate(), node("name", "barrier", prompt="Who?", output="who")))
    run(window, "waiting")
    questions = panel(window, "run").questions
    wait_until(lambda: "2 questions" in texts(questions))
    choose(find(questions, QComboBox, "Open questions"), "gate")  # Whichever came first is on show.
    push(questions, "reject")
    fill(find(questions, QPlainTextEdit, "Answer"), "Ann")
    press("Ctrl+Return")
    assert until(window, "done").trace.output == {"topic": "tea", "answer": "reject", "who": "Ann"}


def test_the_countdown_names_the_default(window, open_graph):
    open_graph(**line(gate(timeout=600, default="reject")))
    run(window, "waiting")
    assert "“reject” in " in texts(panel(window, "run").questions)


def test_the_default_is_taken_when_the_time_is_up(window, open_graph):
    open_graph(**line(gate(timeout=0.2, default="reject")))
    assert run(window).trace.output["answer"] == "reject"


def test_a_question_survives_quitting_and_reopening_offers_it(server, make_window, window, open_graph):
    path = open_graph(**line(agent("writer"), gate())).path
    run(window, "waiting")
    press("Ctrl+Q")
    wait_until(lambda: not window.workspace.sessions)
    assert [each.status for each in run_store().find()] == ["waiting"]
    window = make_window()
    assert wait_until(lambda: window.workspace.current).path == path
    assert statuses(window.workspace.current)["writer"] == "done"
    window.workspace.discard(window.workspace.current)
    window.workspace.open(path)
    push(panel(window, "run").notice, "Resume")
    push(panel(window, "run").questions, "approve")
    assert next_run(window, None).trace.output["answer"] == "approve"
    assert (len(server.requests), len(stored_ids()), len(window.workspace.sessions)) == (1, 1, 1)


def test_the_next_start_offers_the_question_of_a_graph_that_was_never_saved(make_window, window, session):
    session.apply("Draw", with_root(session.document, line(gate())))
    run(window, "waiting")
    press("Ctrl+Q")
    answer("Don’t Save")
    wait_until(lambda: not window.workspace.sessions)
    window = make_window()
    push(panel(window, "run").notice, "Resume")
    push(panel(window, "run").questions, "approve")
    assert until(window, "done").trace.output["answer"] == "approve"


def test_a_tool_waits_for_approval_and_its_call_is_shown(server, window, open_graph, tmp_path):
    server.script = [calls(("write_file", {"path": "note.txt", "content": "hot"}))]
    resources = {"notes": {"type": "files", "workspace": "notes", "approve": ["write_file"]}}
    open_graph(**line(agent("writer", tools=[{"$shared": "notes"}]), resources=resources))
    press("F5")
    answer("Allow and run")
    until(window, "waiting")
    assert not (note := tmp_path / "notes" / "note.txt").exists()
    push(panel(window, "run").questions, "approve")
    until(window, "done")
    assert note.read_text() == "hot"
    click_node(window, "writer")
    assert "Wrote 3 characters" in part(panel(window, "run").step, "Model")


def ask_to_write(server, window, open_graph):
    server.script = [calls(("write_file", {"path": "note.txt", "content": "hot\nand\nsweet"}))]
    resources = {"notes": {"type": "files", "workspace": "notes", "approve": ["write_file"]}}
    open_graph(**line(agent("writer", tools=[{"$shared": "notes"}]), resources=resources))
    press("F5")
    answer("Allow and run")
    until(window, "waiting")
    return panel(window, "run").questions


def test_a_call_is_shown_exactly_and_made_as_it_was_edited(server, window, open_graph, tmp_path):
    questions = ask_to_write(server, window, open_graph)
    assert "write_file" in texts(questions) and "content (3 lines)" in texts(questions)
    assert find(questions, QPlainTextEdit, "content").toPlainText() == "hot\nand\nsweet"
    fill(find(questions, QPlainTextEdit, "path"), "tea.txt")
    push(questions, "approve")
    until(window, "done")
    assert [each.name for each in (tmp_path / "notes").iterdir()] == ["tea.txt"]
    assert "tea.txt" in server.said(1, "tool")


def test_enter_after_a_reason_rejects_the_call_and_tells_the_model(server, window, open_graph, tmp_path):
    questions = ask_to_write(server, window, open_graph)
    fill(find(questions, QLineEdit, "Reason"), "\n")
    assert statuses(window.workspace.current) == {"writer": "waiting"}
    type_text("Write nothing down.\n")
    until(window, "done")
    assert not list(tmp_path.glob("notes/*"))
    assert "Write nothing down." in server.said(1, "tool")
