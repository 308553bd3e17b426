"""Delegates, web requests and code in the inspector."""

import json
import threading

from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit

from studio.editor.forms.code_box import CodeBox
from studio.editor.runs.figures import step_name
from tests.support.editor import answer, dialog, fill, find, press, pump, texts, type_text, wait_until
from tests.support.graphs import node
from tests.support.inspector import enter, menu_item, page, press_button, row, said, select, write
from tests.support.model_server import Stream, calls
from tests.support.running import agent, line, statuses, stop_after, tab, until

TOKEN = "sk-0a1b2c3d4e5f6g7h8i"


def team():
    return line(agent("boss", delegates=[{**node(name, "agent"), "description": name} for name in ("coder", "idle")]))


def test_delegates_are_added_described_and_removed(window, open_graph):
    session = open_graph(**line(agent("boss")))
    for kind in ("Agent", "Web request"):
        session.reveal("demo>boss")
        press_button(page(window), "Add a delegate")
        menu_item(kind)
    enter(row(page(window), "@description"), "Looks up orders.")
    session.reveal("demo>boss")
    assert "needs a description" in said(page(window)) and "Looks up orders." in said(page(window))
    press_button(page(window), "Remove delegate agent")
    assert list(session.plan.nodes) == ["demo>boss", "demo>boss>http"]


def test_step_into_enters_a_delegate_and_it_is_lit_while_it_works(server, default_model, window, open_graph):
    hold = threading.Event()
    server.script = [calls(("coder", {"task": "Code."})), Stream(["def "], hold=hold)]
    session = open_graph(**team())
    assert [stop_after(window, "F11") for _ in range(2)] == ["boss", "boss[call:1]>coder"]
    assert step_name(tab(window).focused.span) == "boss (call 1) › coder"
    press("F5")
    wait_until(lambda: statuses(session) == {"boss": "running", "boss>coder": "running"})
    hold.set()
    until(window, "done")
    assert statuses(session)["boss>coder"] == "done" and statuses(session).get("boss>idle") != "done"


def paste(window, command):
    QApplication.clipboard().setText(command)
    press_button(select(window, window.workspace.current, "send"), "Paste curl")


def test_a_pasted_command_fills_the_form_and_a_test_request_is_sent_only_when_asked(web, window, open_graph, tmp_path):
    session = open_graph(**line(node("send", "http")))
    paste(window, f"""curl {web.url}/orders/{{id}}?dry=1 -H 'Authorization: Bearer {TOKEN}' -d '{{"n": "{{n}}"}}'""")
    answer("Write to .env")
    assert TOKEN in (tmp_path / ".env").read_text() and TOKEN not in json.dumps(session.document.data)
    press_button(page(window), "Send a test request…")
    answer("Allow and run")
    trial = wait_until(lambda: "Test" in dialog().windowTitle() and dialog())
    fill(find(trial, QLineEdit, "id"), "a/b\n")
    wait_until(lambda: "'n'" in texts(trial))
    assert not web.seen
    web.script = [(402, {"error": f"{TOKEN} is out of credit"})]
    fill(find(trial, QLineEdit, "n"), "2\n")
    wait_until(lambda: "Status 402" in texts(trial))
    assert "[secret] is out of credit" in find(trial, QPlainTextEdit, "Reply").toPlainText()
    (sent,) = web.seen
    assert (sent.method, sent.path, json.loads(sent.body)) == ("POST", "/orders/a%2Fb?dry=1", {"n": 2})
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}"
    answer("Close")
    session.undo()
    assert not session.modified


def test_a_pasted_command_takes_the_api_that_is_there_and_a_bad_one_changes_nothing(window, open_graph):
    resources = {"shop": {"type": "web_api", "base_url": "https://shop.example/v2"}}
    session = open_graph(**line(node("send", "http", json={"old": 1}), resources=resources))
    paste(window, "curl https://shop.example/v2/orders -F file=@a.pdf")
    assert "nothing like -F" in texts(window) and not session.modified
    paste(window, "curl https://shop.example/v2/orders")
    assert session.document.config("send") == {"api": {"$shared": "shop"}, "path": "/orders"}


def test_a_body_is_typed_as_json_with_placeholders(window, open_graph):
    session = open_graph(**line(node("send", "http")))
    for typed, value in (('{\n"a": "{topic}"}', {"a": "{topic}"}), ("{topic}", "{topic}"), ("{}", {})):
        enter(body := row(select(window, session, "send"), "json"), typed)
        assert session.document.config("send")["json"] == value and not body.editor.problem()


def test_code_is_indented_coloured_and_its_faults_are_pointed_at(window, open_graph):
    session = open_graph(**line(node("f", "function")))
    box = find(select(window, session, "f"), CodeBox, "code")
    write(box, "def run(state):\nif state:\nx = 1 +\n")
    assert box.marked_line == 3 and "line 3" in said(page(window))
    press("Backspace", "Up", "End")
    type_text(" state['lost']")
    press("Down", "End")
    type_text("return {}")
    assert box.marked_line == 0
    assert {"def", "if", "return"} <= {each.cursor.selectedText() for each in box.extraSelections()}
    press("F5")
    answer("Allow and run")
    failed = until(window, "failed").progress.current("demo>f")
    wait_until(lambda: box.marked_line == 3)
    assert "traceback" not in failed.end  # None of its places would be the user's.
    press_button(page(window), "Edit code in a large window")
    write(find(dialog(), CodeBox, "code"), "def run(state):\nreturn {}")
    answer("Done")
    pump(5)
    assert (session.document.config("f")["code"], box.marked_line) == ("def run(state):\n    return {}", 0)


def test_a_shell_shows_that_it_asks_and_can_be_told_not_to(window, open_graph):
    session = open_graph(**line(agent("a", tools=[{"$shared": "sh"}]), resources={"sh": {"type": "shell"}}))
    session.reveal(session.plan.resources[0].place)
    assert row(dialog(), "approve").editor.value() == ["*"]
    press_button(dialog(), "Remove from approve")
    answer("Done")
    assert session.document.resources()["sh"] == {"type": "shell", "approve": []}
