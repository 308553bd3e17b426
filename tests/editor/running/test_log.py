import threading
import time

import pytest
from PySide6.QtCore import QPoint

from studio.base.masking import Secrets
from studio.editor.history.log import COLUMNS
from studio.editor.kit import preferences
from studio.engine.log.events import Event
from studio.runs.stores import run_store
from studio.sdk import Usage
from studio.store.summary import RunSummary
from studio.user.money import money
from tests.support.editor import click, fill, finish, pump, wait_until
from tests.support.graphs import new_run
from tests.support.inspector import choose
from tests.support.model_server import error
from tests.support.running import agent, cells, choose_run, line, log, pick_from, push, tab


def store_runs(window, numbers, prefix="", **facts):
    """Run N asks about `order N` and costs N cents. Every 50th has failed."""
    graph, closing = tab(window).identity.key, []
    for number in numbers:
        at, usage = time.time() - 5000 + number, Usage(10, 5, number / 100, 1)
        writer = run_store().writer(
            RunSummary(f"{prefix}{number}", "demo", graph=graph, started=at, **facts), {}, Secrets()
        )
        end = {"status": "done", "output": {"message": "ok"}} if number % 50 else {"status": "failed", "error": "jam"}
        writer.record(Event("run_started", "demo", "demo", at, {"input": {"m": f"order {number}"}, "dry_run": False}))
        writer.record(Event("usage", "demo>a", "demo>a", at, {"usage": usage, "model": "small"}, True))
        writer.record(Event("run_finished", "demo", "demo", at + 1, {**end, "usage": usage}))
        closing.append(writer.close())
    assert not any(each.result() for each in closing)


@pytest.fixture
def shown(window, open_graph):
    open_graph(**line(agent("a")))
    store_runs(window, range(1, 251))
    return log(window, 100)


def test_pages_come_on_scrolling_and_new_runs_leave_the_selection_alone(window, shown):
    wait_until(lambda: shown.totals.text() == "250 runs · 5 failed · $313.75")
    choose_run(shown, 1)
    wait_until(lambda: shown.list.scrollToBottom() or len(shown.log.runs) == 250)
    store_runs(window, [251, 252])
    log(window, 252)
    assert cells(shown, "Input") == [f"order {number}" for number in range(252, 0, -1)]
    assert [run.id for run in shown.selected] == ["249"]
    wait_until(lambda: shown.totals.text().startswith("252 runs"))


def test_search_filters_and_sorting_reach_runs_that_were_not_loaded(window, shown):
    fill(shown.search, "ORDER 7")
    wait_until(lambda: cells(shown, "Cost") == ["$0.07"])
    shown.search.clear()
    choose(shown.status, "Failed")
    wait_until(lambda: cells(shown, "Reply") == ["jam"] * 5 and shown.totals.text() == "5 runs · 5 failed · $7.50")
    choose(shown.status, "Any status")
    header = shown.list.horizontalHeader()
    click(header, QPoint(header.sectionViewportPosition(list(COLUMNS).index("Cost")) + 20, 8))
    wait_until(lambda: cells(shown, "Cost")[:2] == ["$0.01", "$0.02"])
    run_store().rate("3", "down", "wrong")
    pick_from(shown, "Filter", "Rated down")
    wait_until(lambda: cells(shown, "Rating") == ["wrong"])


def test_a_batch_is_one_line_that_opens_into_its_rows(window, open_graph):
    open_graph(**line(agent("a")))
    with run_store().group(RunSummary("batch", "demo", graph=tab(window).identity.key, trial=True)):
        store_runs(window, [1, 2, 3], "batch.", trial=True)
    shown = log(window, 1)
    assert cells(shown, "Kind") == ["3 rows · trial"]
    choose_run(shown, 0, double=True)
    assert cells(log(window, 3), "Kind") == ["trial"] * 3
    push(shown, "All runs")
    log(window, 1)


def test_the_plot_puts_a_failure_with_its_agent_and_model(server, window, open_graph):
    server.script = ["one", "two", "three", error(400, "no")]
    document = open_graph(**line(agent("writer"), agent("critic"))).document
    for _ in range(2):
        finish(window, new_run(document, {"topic": "tea"}, journal=True).execute())
    push(shown := log(window, 2), "Plot cost and failures")
    for by, bars in (("agent", [("writer", 20, 0), ("critic", 10, 1)]), ("model", [("mock", 30, 1)])):
        push(shown, f"By {by}")
        wait_until(lambda bars=bars: [(name, each.tokens, each.failures) for name, each in shown.plot.bars] == bars)


def test_the_window_neither_reads_the_store_nor_writes_its_memory_itself(window, open_graph, monkeypatch):
    threads = {"find": set(), "write_atomically": set()}
    open_graph(**line(agent("a")))
    store_runs(window, [1])
    for owner, name in ((type(run_store().backend), "find"), (preferences, "write_atomically")):

        def spy(*given, name=name, real=getattr(owner, name)):  # noqa: B008
            threads[name].add(threading.current_thread())
            return real(*given)

        monkeypatch.setattr(owner, name, spy)
    log(window, 1)
    tab(window).inputs.type("topic", "fog")
    tab(window).inputs.keep()
    wait_until(lambda: all(threads.values()))
    pump(50)
    assert threading.main_thread() not in set().union(*threads.values())


@pytest.mark.parametrize(("amount", "text"), [(1204.5, "$1,204.50"), (0.5, "$0.50"), (0.00004216, "$0.0000422")])
def test_a_cost_has_its_currency(amount, text):
    assert money(amount) == text
