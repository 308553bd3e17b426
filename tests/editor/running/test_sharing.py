"""Share's links and service file, the inbox, and what becomes of a thumbs-down."""

import json
import socket
import stat
import subprocess
import time
from pathlib import Path

import httpx2
import pytest
from PySide6.QtWidgets import QApplication, QLineEdit

from studio.editor.forms.textbox import TextBox
from studio.editor.serving import servers as serving
from studio.editor.serving.inbox import InboxButton
from studio.editor.serving.servers import Servers
from studio.editor.steps.report import Report
from tests.editor.running.test_serving import ECHO, ask_to_serve, copied, process, share
from tests.support.editor import answer, click, dialog, fill, find, press, pump, texts, wait_until
from tests.support.graphs import node
from tests.support.inspector import menu_item, panel
from tests.support.model_server import calls
from tests.support.running import cells, choose_run, line, log, push, tab, until

BOT = line(
    node("bot", "agent", memories=[{"$shared": "chat"}]),
    resources={"chat": {"type": "history_memory"}},
    inputs={"message": "string"},
    **{"x-example-input": {}},
)
CALLED = {"message": "string", "caller": {"type": "string", "default": "owner"}}


def with_guests(window, reach="Guests on this computer"):
    push(share(window), reach)
    ask_to_serve(window)
    return link(window)


def link(window):
    wait_until(lambda: process(window).url and not process(window).is_stopping and share(window).links.isVisible())
    pump(10)
    return find(share(window), QLineEdit, "Link for guests").text()


@pytest.fixture
def visit(window):
    """A browser that has opened a link. Whatever address that names, it calls this computer's own."""
    clients = []

    def open_link(text):
        headers = {"Authorization": f"Bearer {text.partition('#token=')[2]}"}
        url = process(window).url or text.partition("/#")[0]
        clients.append(httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=60))
        return clients[-1]

    yield open_link
    for each in clients:
        each.close()


def start(client, **body):
    return client.post("/graphs/demo/runs", json=body).json()


def leave_share(window):
    share(window).dialog.close()
    window.activateWindow()
    wait_until(window.isActiveWindow)


def test_the_guests_link_outlasts_a_restart_until_new_links_are_made(window, open_graph, visit, studio_home):
    open_graph(**ECHO)
    first, shown = with_guests(window), share(window)
    assert first.startswith(f"{process(window).url}/#token=")
    assert visit(first).get("/page/graphs").json()["is_owner"] is False
    push(shown, "Copy the token")
    own = QApplication.clipboard().text()
    assert visit(f"#token={own}").get("/page/graphs").json()["is_owner"] is True
    seen = [*process(window).log, copied(window, "curl"), copied(window, "Service")]
    assert own not in "".join(seen + [each.text() for each in shown.findChildren(QLineEdit)])
    assert [stat.S_IMODE(each.stat().st_mode) for each in studio_home.glob("tokens/*.json")] == [0o600]
    push(shown, "Stop")
    wait_until(lambda: not process(window).is_alive)
    push(shown, "Serve")
    assert link(window).partition("#")[2] == first.partition("#")[2]
    assert visit(first).get("/page/graphs").status_code == 200
    push(shown, "New links…")
    answer("Make New Links")
    wait_until(lambda: link(window).partition("#")[2] != first.partition("#")[2])
    assert [visit(each).get("/page/graphs").status_code for each in (first, link(window))] == [401, 200]


def test_the_network_is_warned_of_and_left_as_soon_as_another_reach_is_chosen(window, open_graph):
    session, servers = open_graph(**ECHO), window.findChild(Servers)
    assert "TLS" not in texts(share(window))
    with_guests(window, "Guests on the network")
    shown = share(window)
    assert "no TLS" in texts(shown) and "at http://0.0.0.0:" in "".join(process(window).log)
    assert shown.button.text() == "Serving on the network"
    push(shown, "Only me")
    wait_until(lambda: not servers.is_on_network(session) and process(window).url)
    assert "at http://127.0.0.1:" in "".join(process(window).log)
    assert httpx2.get(f"{process(window).url}/page/inbox", trust_env=False).json() == []


def test_a_workspace_that_guests_would_share_is_named_before_it_is_served(window, open_graph):
    open_graph(
        **line(node("a", "agent", tools=[{"$shared": "f"}]), resources={"f": {"type": "files", "guests_share": True}})
    )
    assert "All guests share" not in texts(share(window))
    push(share(window), "Guests on this computer")
    wait_until(lambda: "All guests share" in texts(share(window)))


def test_a_graph_that_would_show_guests_each_others_rows_says_so(window, open_graph):
    open_graph(**line(node("book", "write_file", path="all.txt", append=True, output="all")))
    push(share(window), "Guests on this computer")
    wait_until(lambda: "Not for guests: what 'book' writes" in texts(share(window)))
    push(share(window), "Only me")
    assert "Not for guests" not in texts(share(window))


def test_the_service_file_is_saved_where_the_system_looks(window, open_graph, monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    session = open_graph(**ECHO)
    push(share(window), "Guests on this computer")
    copied(window, "Service")
    push(share(window), "Install…")
    answer("Save")
    wait_until(lambda: "is saved" in dialog().windowTitle() + texts(dialog()) and "OPENAI_API_KEY" in texts(dialog()))
    press("Escape")
    service, text = window.findChild(Servers).service(session), copied(window, "Service")
    assert service.file().path.is_relative_to(tmp_path) and service.file().path.read_text() == text
    assert "--tokens=" in text and "sk-0123" not in text


def test_a_service_gets_a_free_port_and_its_links_are_shown(window, open_graph, monkeypatch, tmp_path, visit):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    session = open_graph(**ECHO)
    push(share(window), "Guests on this computer")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(serving, "USUAL_PORT", port := taken.getsockname()[1])
        copied(window, "Service")
        push(share(window), "Install…")
        answer("Save")
        wait_until(lambda: "is saved" in dialog().windowTitle() + texts(dialog()))
    press("Escape")
    wait_until(lambda: "has a service file" in texts(share(window)))
    given = share(window).links.link(is_for_guests=True)
    assert f":{port}/" not in given
    command = window.findChild(Servers).service(session).command
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            assert given.partition("/#")[0] in service.stderr.readline()
            assert visit(given).get("/page/graphs").json()["is_owner"] is False
            ask_to_serve(window)
            assert link(window) != given
            push(share(window), "Stop")
            wait_until(lambda: share(window).links.link(is_for_guests=True) == given)
        finally:
            service.terminate()
    push(share(window), "Only me")
    wait_until(lambda: not share(window).links.isVisible())


def test_the_inbox_lists_what_waits_for_the_owner_and_opens_it_beside_its_document(window, open_graph, visit):
    gate = node("gate", "barrier", prompt="Book {invoice}?", choices=["yes", "no"])
    open_graph(**line(gate, inputs={"invoice": "file"}, **{"x-example-input": {}}))
    guest, inbox = visit(with_guests(window)), window.findChild(InboxButton)
    leave_share(window)
    runs = [start(guest, input={"invoice": f"data:text/plain;name={name},Total"}) for name in ("a.txt", "b.txt")]
    wait_until(lambda: inbox.isVisible() and inbox.text() == "Inbox (2)")
    for run in runs:
        click(inbox)
        menu_item("")
        wait_until(lambda run=run: tab(window).recording and tab(window).recording.id == run["id"])
        wait_until(lambda: panel(window, "run").questions.shows_document)
        push(panel(window, "run"), "yes")
        until(window, "done")
        wait_until(lambda run=run: run["id"] not in [each.id for each in inbox.waiting])
        assert guest.get(f"/runs/{run['id']}").json()["output"] == {"answer": "yes"}
    assert not inbox.isVisible()


def test_a_thumbs_down_becomes_a_row_with_its_conversation_and_the_right_answer(window, open_graph, visit, server):
    server.script = ["Hello.", "One year.", "Bye."]
    open_graph(**BOT)
    window.workspace.dry_run = False
    guest = visit(with_guests(window))
    leave_share(window)
    runs = [start(guest, input={"message": each}, thread="t") for each in ("I own a Model 2.", "Warranty?", "Thanks.")]
    guest.post(f"/runs/{runs[1]['id']}/rating", json={"rating": "down", "comment": "<b>It is two."})
    history = log(window, 3)
    wait_until(lambda: cells(history, "Rating") == ["", "<b>It is two.", ""])
    choose_run(history, 1)
    push(history, "Open")
    wait_until(lambda: "Rated down: <b>It is two." in texts(panel(window, "run")))
    start(guest, input={"message": "Another guest is here."})
    later = time.monotonic() + 1  # Long enough for a followed run to take the canvas.
    wait_until(lambda: time.monotonic() > later)
    assert tab(window).recording.id == runs[1]["id"]
    server.requests.pop()
    push(panel(window, "run"), "Correct it in an experiment…")
    account = find(dialog(), Report, "The run").toPlainText()
    assert [each in account for each in ("Model 2", "One year.", "<b>It is two.", "Thanks")] == [1, 1, 1, 0]
    answer("Save")
    wait_until(lambda: "Fill in 'expected'" in texts(dialog()))
    fill(find(dialog(), TextBox, "expected"), "Two years.")
    answer("Save")
    desk = panel(window, "experiments").desk
    wait_until(lambda: desk.survey.rows == [("Warranty? · after 2 messages", "Two years.")] and desk.file.spec.scores)
    server.script = ["For two years.", json.dumps({"reason": "Same.", "pass": True})]
    window.commands.trigger("run.experiment")
    wait_until(lambda: len(server.requests) == 5 and not desk.is_busy)
    assert server.requests[3]["messages"] == server.requests[1]["messages"]
    assert "Reply: For two years.\n\nRight answer: Two years." in server.said(4, "user")


def test_the_owner_does_not_become_the_guest_whose_run_they_open(window, open_graph, visit, server):
    facts = {"facts": {"type": "fact_memory", "about": "{caller}"}}
    open_graph(**{**line(node("bot", "agent", memories=[{"$shared": "facts"}])), "resources": facts}, inputs=CALLED)
    server.script, window.workspace.dry_run = [calls(("remember", {"fact": "Has gout."}))], False
    guest = visit(with_guests(window))
    assert "chat.completions" in copied(window, "OpenAI client")
    leave_share(window)
    start(guest, input={"message": "Hello"})
    choose_run(history := log(window, 1), 0)
    push(history, "Open")
    wait_until(lambda: tab(window).inputs.text("message") == "Hello")
    press("F5")
    wait_until(lambda: len(server.requests) == 3)
    assert "gout" not in json.dumps(server.requests[2])
