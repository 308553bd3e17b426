import json
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from PySide6.QtWidgets import QApplication, QLineEdit

from studio.document.tree import with_config, with_root
from studio.editor.serving.panel import ServePanel
from studio.editor.serving.servers import Servers
from studio.exchange.snippets import Snippets
from tests.support.command import Command
from tests.support.editor import (
    answer,
    choose_file,
    click,
    click_row,
    fill,
    find,
    press,
    pump,
    texts,
    wait_until,
    write_graph,
)
from tests.support.graphs import node
from tests.support.inspector import panel
from tests.support.model_server import Stream
from tests.support.running import agent, cells, line, log, next_run, push, result, statuses, tab, until

ECHO = line(node("echo", "set", values={"message": "re {message}"}), **{"x-example-input": {"message": "it's $HOME"}})


def process(window):
    return window.findChild(Servers)[window.workspace.current]


def share(window):
    shown = window.findChild(ServePanel)
    click(shown.button)
    return shown


def ask_to_serve(window, port="0"):
    shown = share(window)
    pump(10)
    fill(find(shown, QLineEdit, "Port"), port)
    push(shown, "Serve")
    return shown


def serve(window):
    ask_to_serve(window)
    return wait_until(lambda: process(window).url)


def post(url, **body):
    return httpx2.post(url, json=body, trust_env=False, timeout=60).json()


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


def copied(window, kind):
    shown = share(window)
    pump(10)
    tabs = shown.kinds
    click(tabs, tabs.tabRect([tabs.tabText(index) for index in range(tabs.count())].index(kind)).center())
    push(shown, "Copy")
    return QApplication.clipboard().text()


def test_a_request_lights_up_the_canvas_and_is_forked_after_a_change(server, window, open_graph):
    hold = threading.Event()
    server.script = ["draft", Stream(["fine"], hold=hold), "FINE"]
    session = open_graph(**line(agent("writer"), agent("critic", "{writer}")))
    url = serve(window)
    with ThreadPoolExecutor() as caller:
        try:
            reply = caller.submit(post, f"{url}/graphs/demo/runs", input={"topic": "fog"})
            wait_until(lambda: statuses(session) == {"writer": "done", "critic": "running"})
        finally:
            hold.set()
    assert until(window, "done").id == reply.result()["id"]
    assert tab(window).inputs.values() == {"topic": "tea"}
    session.apply("Edit", with_config(session.document, "critic", {"instructions": "Shout."}))
    history = log(window, 1)
    wait_until(lambda: cells(history, "Input") + cells(history, "Kind") == ["fog", "served"])
    click_row(history.list, history.list.model().index(0, 0))
    push(history, "Fork")
    wait_until(lambda: tab(window).recording.forked_from and "FINE" in result(window))
    assert (len(server.requests), window.workspace.sessions) == (3, [session])
    pump(500)
    assert tab(window).recording.forked_from


def test_the_snippets_work_as_they_are_copied_and_hold_no_token(window, open_graph, monkeypatch):
    monkeypatch.setenv("STUDIO_TOKEN", "a-long-random-text")
    open_graph(**ECHO)
    url = serve(window)
    snippets = {kind: copied(window, kind) for kind in ("curl", "Python", "OpenAI client", "MCP client")}
    assert "a-long-random-text" not in "".join(snippets.values())
    commands = [[sys.executable, "-c", snippets[kind]] for kind in ("Python", "OpenAI client")]
    for command in commands + ([["sh", "-c", snippets["curl"]]] if shutil.which("curl") else []):
        assert "re it's $HOME" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(snippets["MCP client"])["mcpServers"]["demo"]["url"] == f"{url}/mcp"


def test_a_graph_that_needs_more_than_a_message_is_not_offered_as_a_model():
    assert "OpenAI client" not in Snippets("http://127.0.0.1:1", "g", {"topic": "tea"}, False).by_title()


def test_a_callers_question_is_answered_by_the_caller_or_in_the_window(window, open_graph):
    open_graph(**line(node("gate", "barrier", prompt="Send {topic}?", choices=["yes", "no"])))
    url = serve(window)
    first = post(f"{url}/graphs/demo/runs", input={"topic": "fog"})
    until(window, "waiting")
    assert post(f"{url}/runs/{first['id']}/answers", answer="no")["status"] == "done"
    before = until(window, "done")
    second = post(f"{url}/graphs/demo/runs", input={"topic": "tea"})
    next_run(window, before, "waiting")
    push(panel(window, "run"), "yes")
    until(window, "done")
    assert "yes" in httpx2.get(f"{url}/runs/{second['id']}", trust_env=False).json()["output"].values()


def test_a_change_is_served_only_when_asked_and_trusted(window, open_graph):
    session = open_graph(**ECHO)
    url, shown = serve(window), share(window)
    code = "def run(state):\n    return {'message': 'new'}\n"
    session.apply("Edit", with_root(session.document, {"nodes": [node("echo", "function", code=code)]}))
    push(shown, "Serve the changes")
    answer("Save")
    assert "with your rights" in answer("Cancel")
    assert post(f"{url}/graphs/demo/runs", input={"message": "a"})["output"] == {"message": "re a"}
    push(shown, "Serve the changes")
    answer("Allow and run")
    wait_until(lambda: not window.findChild(Servers).is_behind(session) and process(window).url)
    assert post(f"{url}/graphs/demo/runs", input={"message": "a"})["output"] == {"message": "new"}
    push(shown, "Stop")
    wait_until(lambda: not process(window).is_alive)
    assert (is_listening(url), process(window).problem) == (False, "")


def test_an_unsaved_graph_is_saved_first_and_its_server_ends_with_the_tab(window, session, tmp_path):
    session.apply("Draw", with_root(session.document, line(agent("writer"))))
    window.workspace.dry_run = True
    ask_to_serve(window)
    answer("Save")
    choose_file(tmp_path / "-late.graph.json")
    url = wait_until(lambda: process(window).url)
    assert "dry run" in str(post(f"{url}/graphs/{session.document.name}/runs", input={"topic": "a"})["output"])
    assert share(window).button.text() == f"Serving at {url[7:]}"
    press("Escape")
    window.activateWindow()
    wait_until(window.isActiveWindow)
    press("Ctrl+W")
    answer("Stop and Close")
    wait_until(lambda: not is_listening(url))


@pytest.mark.parametrize(
    ("graph", "cause"), [(ECHO, "cannot listen"), (line(agent("writer")), "model")], ids=["port", "model"]
)
def test_a_server_that_cannot_start_says_why(window, open_graph, graph, cause):
    open_graph(**graph)
    window.workspace.dry_run = False
    with socket.create_server(("127.0.0.1", 0)) as taken:
        shown = ask_to_serve(window, str(taken.getsockname()[1]))
        wait_until(lambda: "could not start" in texts(shown))
    assert cause in process(window).problem


def test_a_port_that_is_no_number_is_refused(window, open_graph):
    open_graph(**ECHO)
    ask_to_serve(window, "80a")
    wait_until(lambda: "'80a'" in texts(window.notice))
    assert not process(window).is_alive


def test_an_attached_server_ends_when_its_parent_is_gone(tmp_path):
    write_graph(tmp_path / "demo.graph.json", **ECHO)
    with Command(tmp_path).start("serve", "demo.graph.json", "--attached", "--port=0", stdin=subprocess.PIPE) as child:
        url = child.stderr.readline().split()[-1]
        child.stderr.close()
        assert post(f"{url}/graphs/demo/runs", input={"message": "a"})["status"] == "done"
        child.stdin.close()
        assert child.wait(60) == 0
