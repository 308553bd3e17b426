import json

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from studio.editor.forms.textbox import TextBox
from studio.editor.history.comparison import Comparison
from studio.runs.stores import run_store
from studio.user.trust import trust_always
from tests.support.canvas import chain, look
from tests.support.editor import (
    click,
    click_row,
    context_menu,
    dialog,
    double_click,
    drag,
    fill,
    find,
    pick,
    press,
    pump,
    texts,
    type_text,
    wait_until,
)
from tests.support.graphs import node
from tests.support.inspector import choose, enter, page, panel, press_button, row, write
from tests.support.model_server import Stream, error, said
from tests.support.running import (
    agent,
    breakpoints,
    choose_field,
    click_node,
    line,
    next_run,
    part,
    point_at,
    push,
    rows,
    run,
    side_by_side,
    statuses,
    stop_after,
    tab,
    until,
)


def phases():
    """Two instances of one loop, in which a writer is followed by a review subgraph."""
    review = node("review", "graph", nodes=[agent("critic", "{writer}"), agent("judge", "{writer}!")])
    review["config"]["edges"] = chain("ENTRY", "critic", "judge", "EXIT")
    body = {"nodes": [agent("writer", "{topic} {iteration}"), review]}
    body["edges"] = chain("CONTROLLER", "writer", "review", "CONTROLLER")
    phase = {"type": "loop", "config": {"max_iterations": 3, **body}}
    return line(*({"name": name, "template": "Phase"} for name in ("plan", "code")), templates={"Phase": phase})


def test_break_in_round_three_step_correct_fork_and_compare(server, window, open_graph):
    session = open_graph(**phases())
    double_click(window.canvas, point_at(window, "code"))
    click_node(window, "review")
    press("Ctrl+F9")
    type_text("iteration == 3")
    assert stop_after(window, "F5") == "code#3>review"
    state = panel(window, "run")
    assert rows(state.stack.frames) == ["review breakpoint", "code pass 3", "demo"]
    assert look(window.canvas, "review").status == "paused"
    assert session.overlay.nodes["demo>code"].detail == "pass 3/3"

    assert stop_after(window, "F11") == "code#3>review>critic"
    assert (session.container.path, session.selection.nodes) == ("demo>code>review", ("critic",))
    assert stop_after(window, "F10") == "code#3>review>judge"
    choose_field(state.step.input, "writer")
    fill(state.step.input.box, "corrected")
    press("Ctrl+Return")
    part(state.step, "Model")
    wait_until(lambda: "corrected!" in state.step.report.toPlainText())
    push(state.step, "Show requests and replies as raw JSON")
    about_to_send = json.loads(state.step.report.toPlainText().partition("\n")[2])
    assert len(server.requests) == 17
    press("Shift+F11")
    original = until(window, "done")
    assert server.requests[17:] == [about_to_send]
    assert original.trace.output["writer"] == "corrected"

    window.commands.trigger("run.no_breakpoints")
    click_node(window, "critic")
    press_button(page(window), "Only here")
    write(row(page(window), "instructions"), "Be harsh.")
    server.requests.clear()
    fork = run(window, key="Ctrl+F5")
    systems = [said(request, "system") for request in server.requests]
    assert sum(text.startswith("Be harsh.") for text in systems) == 3
    assert len(server.requests) == len([r for r in fork.trace.spans.values() if r.notes and not r.reused])
    assert all(record.reused for record in fork.trace.by_path["demo>plan>review>critic"])
    assert fork.trace.spans["demo>code#1>writer"].reused
    assert session.overlay.nodes["demo>plan>writer"].reused
    assert fork.trace.output["writer"] == "corrected"
    assert run_store().summary(original.id).status == "done"

    push(panel(window, "run"), "Compare")
    comparison = wait_until(lambda: window.findChild(Comparison))
    listed = rows(comparison.list)
    assert "plan (pass 1) › writer reused" in listed
    assert "code (pass 1) › review › critic changed" in listed
    assert "Be harsh." in comparison.report.toPlainText()
    assert "break" not in session.path.read_text()


def test_a_breakpoint_on_every_instance_stops_in_each_and_is_remembered(server, make_window, window, open_graph):
    session = open_graph(**phases())
    double_click(window.canvas, point_at(window, "plan"))
    click_node(window, "writer")
    press("Shift+F9")
    assert session.overlay.breakpoints == {"demo>plan>writer", "demo>code>writer"}
    assert not session.modified
    press("Ctrl+Q")
    wait_until(lambda: not window.workspace.sessions)
    window = make_window()
    window.workspace.open(session.path)
    stops = [stop_after(window, "F5") for _ in range(4)]
    assert stops == ["plan#1>writer", "plan#2>writer", "plan#3>writer", "code#1>writer"]
    press("F9", "F5")
    until(window, "done")


def test_a_selector_breakpoint_is_added_switched_off_and_removed_in_the_list(server, window, open_graph):
    session = open_graph(**phases())
    listing = breakpoints(window)
    push(listing, "Add by selector")
    type_text("code > ** > judge")
    press("Tab", "Tab")
    wait_until(lambda: session.overlay.breakpoints == {"demo>code>review>judge"})
    fill(find(listing, TextBox, "Condition"), "round ==")
    press("Return")
    wait_until(lambda: "not in use" in texts(listing))
    assert not session.overlay.breakpoints
    fill(find(listing, TextBox, "Condition"), "round == 2")
    assert stop_after(window, "F5") == "code#2>review>judge"
    listing = breakpoints(window)
    click(listing.list, QPoint(10, 10))
    wait_until(lambda: not session.overlay.breakpoints)
    press("Delete")
    assert not tab(window).breakpoints.marks


@pytest.mark.parametrize(("field", "text"), [("Name", "judge"), ("Name regex", "j.d"), ("Where", "name == 'judge'")])
def test_a_breakpoint_selects_by_name(window, open_graph, field, text):
    session = open_graph(**phases())
    listing = breakpoints(window)
    push(listing, "Add by selector")
    fill(find(listing, TextBox, field), text)
    session.commit_pending()
    assert session.overlay.breakpoints == {"demo>plan>review>judge", "demo>code>review>judge"}


def test_a_breakpoint_follows_a_rename(window, open_graph):
    session = open_graph(**line(agent("writer")))
    click_node(window, "writer")
    press("F9")
    enter(row(page(window), "name"), "author")
    assert session.overlay.breakpoints == {"demo>author"}
    session.undo()
    assert session.overlay.breakpoints == {"demo>writer"}


def test_a_step_runs_only_the_chosen_branch(server, window, open_graph):
    session = open_graph(**side_by_side(agent("left"), agent("right")))
    stop_after(window, "F11")
    stops = panel(window, "run").stack.stops
    wait_until(lambda: rows(stops) == ["left held", "right held"])
    click_row(stops, stops.model().index(1, 0))
    assert session.selection.nodes == ("right",)
    assert stop_after(window, "F10") == "left"
    assert statuses(session) == {"left": "paused", "right": "done"}
    assert [said(request, "system")[:13] for request in server.requests] == ["You are right"]


def test_a_failure_holds_the_node_and_it_can_be_tried_again(server, window, open_graph):
    server.script = [error(400, "bad day")]
    open_graph(**line(agent("writer")))
    push(breakpoints(window), "Break on any failure")
    assert stop_after(window, "F5") == "writer"
    assert "bad day" in texts(panel(window, "run"))
    push(panel(window, "run"), "Try again")
    until(window, "done")
    assert len(server.requests) == 2


def test_a_missing_field_is_added_at_the_failure_and_the_node_runs_again(server, window, open_graph):
    open_graph(**line(agent("writer", "{topic} in {style}")))
    window.commands.trigger("run.break_on_failure")
    stop_after(window, "F5")
    view = panel(window, "run").step.input
    push(view, "Add a field to the state")
    dialog()
    type_text("style\n")
    wait_until(lambda: view.tree.chosen)
    fill(view.box, "verse")
    press("Ctrl+Return", "F5")
    until(window, "done")
    assert server.said(0, "user") == "tea in verse"


def test_run_to_a_node_and_watch_an_expression(server, window, open_graph):
    server.script = ["four"]
    open_graph(**line(agent("writer"), agent("critic")))
    click_node(window, "critic")
    assert stop_after(window, "Ctrl+F10") == "critic"
    state = panel(window, "run")
    fill(state.watches.entry.box, "len(writer) + 1\n")
    fill(state.watches.entry.box, "nothing_here\n")
    good, bad = rows(state.watches.list)
    assert good == "len(writer) + 1 5"
    assert "there is no field" in bad
    assert "four" in part(state.step, "Changes")


def test_the_state_tree_is_lazy_and_searchable_and_edits_a_nested_value(window, open_graph):
    people = [{"name": f"p{number}", "age": number} for number in range(5000)]
    open_graph(**line(node("copy", "set", values={"x": 1}), **{"x-example-input": {"people": people}}))
    stop_after(window, "F11")
    view = panel(window, "run").step.input
    assert view.tree.topLevelItem(0).childCount() == 0
    fill(view.search, "p4321")
    choose_field(view, "people[4321].name")
    fill(view.box, "12")
    push(view, "Set value")
    fill(view.search, "age")
    choose_field(view, "people[0].age")
    fill(view.box, "{oops")
    assert not find(view, QAbstractButton, "Set value").isEnabled()
    press("F5")
    assert "What you typed for people cannot be used" in window.notice.message.text()
    fill(view.box, "0")
    press("F5")
    assert until(window, "done").trace.output["people"][4321] == {"name": "12", "age": 4321}


def test_each_round_shows_its_own_request_retry_and_reply(server, window, open_graph):
    server.script = [error(500, "hiccup", {"Retry-After": "0"}), "first", "second"]
    edges = chain("CONTROLLER", "writer", "CONTROLLER")
    open_graph(**line(node("twice", "loop", max_iterations=2, nodes=[agent("writer", "Try {iteration}")], edges=edges)))
    run(window)
    double_click(window.canvas, point_at(window, "twice"))
    click_node(window, "writer")
    step = panel(window, "run").step
    assert "second" in part(step, "Output")
    choose(step.rounds, "writer · pass 1")
    calls = part(step, "Model")
    assert [word for word in ("Try 1", "hiccup", "Request 2", "first", "7 tokens in") if word not in calls] == []


def test_a_step_shows_how_full_the_context_was_and_what_was_summarised(server, window, open_graph):
    usage = {"prompt_tokens": 1500, "completion_tokens": 1}
    server.script, server.answer = ["word " * 1400], Stream(["the gist"], usage=usage)
    resources = {
        "m": {"type": "openai", "model_name": "mock", "base_url": server.url, "context_tokens": 2000},
        "chat": {"type": "history_memory"},
    }
    config = {"model": {"$shared": "m"}, "memories": [{"$shared": "chat"}], "hide_unused_fields": True}
    agents = [node(name, "agent", prompt_template="Go on.", **config) for name in ("first", "second")]
    open_graph(**line(*agents), resources=resources)
    trust_always(window.workspace.current.path)
    run(window)
    click_node(window, "second")
    shown = part(panel(window, "run").step, "Model")
    assert [each for each in ("context 75% full", "summarises the 2 oldest", "the gist") if each not in shown] == []


def test_the_timeline_rewinds_canvas_and_state(server, window, open_graph):
    server.script = [Stream(["one"], delay=0.2), Stream(["two"], delay=0.2)]
    session = open_graph(**line(agent("writer"), agent("critic")))
    recording = run(window)
    timeline = panel(window, "run")
    pump(10)
    waterfall, progress = timeline.timeline, recording.progress
    middle = sum(progress.times[index] for index in progress.extents["demo>writer"]) / 2
    drag(waterfall, QPoint(waterfall.viewport().width() - 12, 10), QPoint(int(waterfall.scale.x(middle)), 10))
    pump(10)
    assert statuses(session) == {"writer": "running"}
    assert session.overlay.fired == {("demo", 0)}
    press("Alt+Right")
    assert statuses(session) == {"writer": "done", "critic": "running"}
    part(timeline.step, "Input")
    assert timeline.step.input.tree.values == {"topic": "tea", "writer": "one"}
    press("Alt+Left")
    assert session.selection.nodes == ("writer",)
    push(timeline, "Back to the Present")
    assert statuses(session) == {"writer": "done", "critic": "done"}


def test_a_fork_with_a_changed_value_repeats_only_what_follows(server, window, open_graph):
    open_graph(**line(agent("writer"), agent("critic", "{writer}")))
    original = run(window)
    click_node(window, "critic")
    step = panel(window, "run").step
    part(step, "Input")
    choose_field(step.input, "writer")
    fill(step.input.box, "mine")
    push(step, "Fork with this value")
    fork = next_run(window, original)
    assert [said(request, "user") for request in server.requests[2:]] == ["mine"]
    pick(context_menu(window.canvas, point_at(window, "writer")), "Fork from This Step")
    next_run(window, fork)
    assert [said(request, "user") for request in server.requests[3:]] == ["tea"]


def test_one_node_runs_alone_and_a_pin_stands_in_until_it_goes_stale(server, window, open_graph):
    server.script = ["draft", "ok", "again"]
    session = open_graph(**line(agent("writer"), agent("critic", "{writer}")))
    run(window)
    pick(context_menu(window.canvas, point_at(window, "writer")), "Pin or Unpin Output")
    click_node(window, "critic")
    run(window, key="Ctrl+Shift+F5")
    assert (statuses(session), server.said(2, "user")) == ({"critic": "done"}, "draft")
    assert "again" in part(panel(window, "run").step, "Output")
    run(window)
    assert [said(request, "user") for request in server.requests[3:]] == ["draft"]
    assert session.overlay.pins == {"demo>writer": False}
    assert not session.modified
    click_node(window, "writer")
    enter(row(page(window), "instructions"), "Other.")
    session.commit_pending()
    assert session.overlay.pins == {"demo>writer": True}
    push(panel(window, "run"), "Remove 1 pin")
    assert not session.overlay.pins


def test_every_control_of_the_run_panels_has_a_name(server, window, open_graph):
    open_graph(**line(agent("writer")))
    click_node(window, "writer")
    press("F9")
    stop_after(window, "F5")
    for name in ("run", "chat", "runs"):
        shown = panel(window, name)
        pump(20)
        for widget in shown.findChildren(QWidget):
            takes_keys = widget.isVisible() and widget.focusPolicy().value & 1 and not widget.focusProxy()
            named = widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text())
            assert named or not takes_keys, (name, widget)
    assert QApplication.activeModalWidget() is None
