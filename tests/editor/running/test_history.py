import threading

from studio.document.tree import with_root
from studio.editor.forms.textbox import TextBox
from studio.editor.history.comparison import Comparison
from studio.editor.runs.archive import Archive
from tests.support.command import Command
from tests.support.editor import answer, choose_file, find, finish, press, texts, wait_until, write_graph
from tests.support.graphs import node, stored_ids
from tests.support.inspector import panel
from tests.support.model_server import Stream, error
from tests.support.running import (
    agent,
    cells,
    choose_run,
    click_node,
    line,
    log,
    next_run,
    pick_from,
    push,
    result,
    rows,
    run,
    statuses,
    tab,
    until,
)


def test_a_run_in_another_process_is_followed_live(server, window, open_graph, tmp_path):
    hold = threading.Event()
    server.script = ["draft", Stream(["fine"], hold=hold)]
    session = open_graph(**line(agent("writer"), agent("critic")))
    with Command(tmp_path).start("run", "demo.graph.json", "--set", "topic=tea") as process:
        try:
            choose_run(log(window, 1), 0, double=True)
            wait_until(lambda: statuses(session) == {"writer": "done", "critic": "running"})
            wait_until(lambda: "another process" in texts(panel(window, "run")))
        finally:
            hold.set()
        until(window, "done")
        process.communicate()
    assert statuses(session) == {"writer": "done", "critic": "done"}
    assert len(window.workspace.sessions) == 1


def test_a_paused_run_is_listed_as_paused(window, open_graph):
    open_graph(**line(node("a", "set")))
    click_node(window, "a")
    press("F9")
    run(window, "paused")
    shown = log(window, 1)
    wait_until(lambda: cells(shown, "Status") == ["Paused"])
    press("F5")
    wait_until(lambda: cells(log(window), "Status") == ["Done"] and not tab(window).live)


def test_a_run_is_shown_and_resumed_on_its_own_documents_when_the_files_are_gone(server, window, open_graph, tmp_path):
    server.script = ["draft", error(400, "no")]
    module = write_graph(tmp_path / "part.graph.json", **line(agent("writer"), agent("critic")))
    first = open_graph(**line(node("part", "graph", source={"type": "file", "path": "part.graph.json"})))
    failed = run(window, "failed")
    path = first.path
    window.workspace.discard(first)
    path.unlink()
    module.unlink()
    copy = finish(window, window.findChild(Archive).show(failed.id)).session
    assert copy.path != path
    assert list(copy.plan.nodes) == ["demo>part", "demo>part>writer", "demo>part>critic"]
    assert statuses(copy) == {"part": "failed", "part>writer": "done", "part>critic": "failed"}
    shown = log(window, 1)
    before = until(window, "failed")
    choose_run(shown, 0)
    push(shown, "Resume")
    next_run(window, before)
    assert "draft" in result(window)
    assert (len(server.requests), window.workspace.sessions) == (3, [copy])


def test_a_run_of_a_file_that_has_changed_opens_in_a_tab_of_its_own(server, window, open_graph):
    session = open_graph(**line(agent("writer")))
    run(window)
    session.select(["writer"])
    window.focus_canvas()
    press("Delete")
    choose_run(log(window, 1), 0, double=True)
    copy = wait_until(lambda: window.workspace.current is not session and window.workspace.current)
    assert (list(copy.plan.nodes), list(session.plan.nodes)) == (["demo>writer"], [])


def test_a_stored_run_of_one_node_is_not_resumed_as_the_whole_graph(server, window, open_graph):
    server.script = ["draft", "ok", error(400, "no")]
    session = open_graph(**line(agent("writer"), agent("critic")))
    run(window)
    session.select(["critic"])
    run(window, "failed", key="Ctrl+Shift+F5")
    shown = log(window, 2)
    choose_run(shown, 0)
    push(shown, "Resume")
    wait_until(lambda: "one node alone" in texts(window.notice))
    assert len(server.requests) == 3


def test_runs_are_deleted_and_pruned_after_a_question(window, open_graph):
    open_graph(**line(node("one", "set", values={"x": 1})))
    ids = [run(window).id for _ in range(3)]
    shown = log(window, 3)
    choose_run(shown, 1)
    press("Delete")
    answer("Delete")
    assert [each.id for each in log(window, 2).log.runs] == [ids[2], ids[0]]
    pick_from(shown, "More for the runs", "Prune", "All runs")
    answer("Delete")
    log(window, 0)
    assert not stored_ids()


def test_a_run_outlasts_the_first_save_of_its_graph(server, window, session, tmp_path):
    session.apply("Draw", with_root(session.document, line(agent("writer"))))
    run(window)
    press("Ctrl+S")
    choose_file(tmp_path / "late.graph.json")
    wait_until(lambda: not session.modified)
    assert set(session.plan.nodes) <= set(session.overlay.nodes)
    log(window, 1)
    run(window, key="Ctrl+F5")
    assert len(server.requests) == 1


def test_an_opened_run_puts_its_input_in_the_form(server, window, open_graph, tmp_path):
    open_graph(**line(agent("writer")))
    Command(tmp_path)("run", "demo.graph.json", "--set", "topic=fog")
    choose_run(log(window, 1), 0, double=True)
    until(window, "done")
    assert find(panel(window, "run"), TextBox, "topic").toPlainText() == "fog"


def test_two_chosen_runs_are_compared_and_a_pin_from_before_a_restart_is_no_change(
    server, make_window, window, open_graph
):
    path = open_graph(**line(agent("writer"))).path
    run(window)
    click_node(window, "writer")
    window.commands.trigger("run.pin")
    press("Ctrl+Q")
    wait_until(lambda: not window.workspace.sessions)
    window = make_window()
    session = window.workspace.open(path)
    wait_until(lambda: session.overlay.pins)
    run(window)
    choose_run(shown := log(window, 2), 0)
    press("Shift+Down")
    push(shown, "Compare")
    comparison = wait_until(lambda: window.findChild(Comparison))
    assert (rows(comparison.list)[1:], len(server.requests)) == (["writer same"], 1)
    push(comparison, "Close")
