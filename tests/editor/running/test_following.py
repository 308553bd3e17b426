"""Runs that are driven elsewhere, in stores that have no files."""

import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from studio import sdk
from studio.document.storage import load_document
from studio.editor.runs.archive import Archive
from studio.editor.runs.live import Given
from studio.runs.stores import run_store
from studio.sdk import registry
from tests.support.editor import finish, pump, texts, wait_until, write_graph
from tests.support.graphs import new_run, node, resume_run
from tests.support.inspector import panel
from tests.support.memory_store import MemoryStore
from tests.support.model_server import Stream
from tests.support.running import agent, choose_run, line, log, pick_from, push, result, statuses, tab, until


def gate(name):
    return node(name, "barrier", prompt=f"{name}?", choices=["yes", "no"])


@pytest.fixture(autouse=True, params=["memory", pytest.param("postgresql", marks=pytest.mark.services)])
def store_without_files(request, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.run_stores(), "memory", None)  # So that it is taken out afterwards.
    sdk.register(MemoryStore)
    is_real = request.param == "postgresql"
    address = request.getfixturevalue("postgres").new_database() if is_real else f"memory:{tmp_path}"
    monkeypatch.setenv("STUDIO_STORE", address)


@pytest.fixture
def elsewhere(tmp_path):
    """Starts a run of a graph whose folder is not on this machine, and gives the future of its id."""

    def start(graph, file="demo.graph.json"):
        document = load_document(write_graph(tmp_path / "far" / file, **graph))
        shutil.rmtree(tmp_path / "far")
        return execute(new_run(document, {"topic": "fog"}, journal=True))

    def execute(run):
        return pool.submit(lambda: asyncio.run(run.execute()) and run.id)

    start.execute = execute
    with ThreadPoolExecutor() as pool:
        yield start


def follow(window):
    pick_from(log(window), "More for the runs", "Follow New Runs")
    pump(50)


def test_a_run_of_another_machine_is_listed_followed_answered_and_forked(server, window, open_graph, elsewhere):
    hold = threading.Event()
    server.script = [Stream(["draft"], hold=hold), "fine"]
    session = open_graph(**(graph := line(agent("writer"), gate("send"), agent("critic"), id="desk")))
    follow(window)
    elsewhere(line(node("a", "set", values={"x": 1})), "other.graph.json").result()
    try:
        started = elsewhere(graph)
        wait_until(lambda: statuses(session) == {"writer": "running"})
    finally:
        hold.set()
    until(window, "waiting")
    push(panel(window, "run"), "yes")
    assert until(window, "done").id == started.result()
    history = log(window)
    wait_until(lambda: [run.status for run in history.log.runs] == ["done"])
    choose_run(history, 0)
    push(history, "Fork")
    wait_until(lambda: tab(window).recording.forked_from)
    assert "fine" in (until(window, "done") and result(window))
    assert (len(server.requests), window.workspace.sessions) == (2, [session])


def test_a_question_stays_in_view_while_newer_runs_come(window, open_graph, elsewhere):
    open_graph(**(graph := line(gate("send"), id="desk")))
    follow(window)
    first = elsewhere(graph).result()
    until(window, "waiting")
    second = elsewhere(graph).result()
    pump(500)
    assert tab(window).recording.id == first
    elsewhere.execute(resume_run(first, answers={"send": "no"})).result()
    wait_until(lambda: tab(window).recording.id == second)


def test_following_ends_rather_than_replace_a_run_that_was_opened_by_hand(window, open_graph, elsewhere):
    open_graph(**(graph := line(node("a", "set"), id="desk")))
    said = []
    window.workspace.notified.connect(lambda text, _: said.append(text))
    follow(window)
    first, second = (elsewhere(graph).result() for _ in range(2))
    wait_until(lambda: tab(window).recording and tab(window).recording.id == second)
    choose_run(history := log(window, 2), 1)
    push(history, "Open")
    wait_until(lambda: tab(window).recording.id == first)
    elsewhere(graph).result()
    wait_until(lambda: any("stays in view" in each for each in said))
    assert tab(window).recording.id == first
    follow(window)
    newest = elsewhere(graph).result()
    wait_until(lambda: tab(window).recording.id == newest)


def test_an_answer_to_a_question_that_has_passed_is_not_given_to_the_next(window, open_graph, elsewhere):
    open_graph(**(graph := line(gate("send"), id="desk")))
    run_id = elsewhere(graph).result()
    seen = len(run_store().reader(run_id).trace().events)
    elsewhere.execute(resume_run(run_id)).result()
    finish(window, window.findChild(Archive).resume(run_id, Given("demo>send", sdk.Answer("yes"), seen)))
    wait_until(lambda: tab(window).live and tab(window).live.questions)


def test_history_and_following_outlast_a_store_that_is_out_of_reach(window, open_graph, elsewhere, monkeypatch):
    def refuse(*_):
        raise sdk.StoreError("the database is away")

    open_graph(**(graph := line(node("a", "set", values={"x": 1}), id="desk")))
    follow(window)
    with monkeypatch.context() as broken:
        broken.setattr(type(run_store().backend), "find", refuse)
        wait_until(lambda: "the database is away" in texts(log(window)))
    assert elsewhere(graph).result() == until(window, "done").id
    wait_until(lambda: log(window).log.runs)
