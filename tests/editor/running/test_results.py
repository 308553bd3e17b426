"""What the panels say of a run is readable, true, and still there when the run is opened again."""

import threading

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QAbstractButton

from studio import edits
from studio.editor.history.comparison import Comparison
from studio.editor.kit.markdown import MarkdownView, insert_markdown
from studio.editor.runs import figures
from studio.editor.runs.archive import Archive
from studio.editor.steps.page import Page
from tests.support.editor import fill, find, finish, press, pump, wait_until
from tests.support.graphs import calc, put
from tests.support.inspector import boxes, panel
from tests.support.model_server import Stream
from tests.support.running import (
    agent,
    cells,
    choose_field,
    line,
    log,
    next_run,
    part,
    push,
    result,
    run,
    stop_after,
    tab,
    until,
)


def type_value(window, field, text):
    view = panel(window, "run").step.input
    choose_field(view, field)
    fill(view.box, text)
    return view


def test_a_value_typed_while_paused_is_used_when_the_run_goes_on(window, open_graph):
    open_graph(**line(put("one", a="1", b="2"), calc("two", c="a + b")))
    stop_after(window, "F11")
    stop_after(window, "F11")
    type_value(window, "a", "x")
    type_value(window, "b", "y")
    press("F5")
    assert until(window, "done").trace.output["c"] == "xy"


def test_a_fork_says_which_correction_it_went_without_and_can_take_it(window, open_graph):
    session = open_graph(**line(put("one", a="old"), calc("two", b="a")))
    stop_after(window, "F11")
    stop_after(window, "F11")
    type_value(window, "a", "mine")
    press("F5")
    until(window, "done")
    session.apply("Edit", edits.set_config(session.document, "one", "values", {"a": "new"}))
    fork = run(window, key="Ctrl+F5")
    assert fork.trace.output["b"] == "new"
    assert "correction of a at two, as the value that it replaced has changed" in tab(window).notice.text
    assert all(find(panel(window, "run"), QAbstractButton, link) for link in ("Fork", "Compare"))
    push(panel(window, "run"), "Fork with it")
    assert next_run(window, fork).trace.output["b"] == "mine" and tab(window).notice is None


def test_a_banner_goes_when_its_cause_is_mended(window, open_graph):
    session = open_graph(**line(calc("one", a="critic")))
    run(window, "failed")
    assert "The input critic is empty" in tab(window).notice.text
    fill(boxes(panel(window, "run").form)[-1], "x")
    assert tab(window).notice is None

    session.apply("Break", edits.set_config(session.document, "one", "compute", {"a": "1 +"}))
    press("F5")
    wait_until(lambda: tab(window).notice)
    session.undo()
    assert tab(window).notice is None


def test_history_counts_time_as_the_run_panel_does(window, open_graph):
    open_graph(**line(put("one", a=1)))
    stop_after(window, "F11")
    pump(400)
    press("F5")
    recording, listed = until(window, "done"), log(window, 1)
    took = wait_until(lambda: cells(listed, "Took")[0])
    assert abs(float(took.removesuffix(" ms")) - float(figures.duration(recording.seconds).removesuffix(" ms"))) <= 1


def test_the_result_leads_with_the_last_write_as_markdown_and_json_as_a_tree(window, open_graph):
    open_graph(**line(put("one", plan={"steps": ["cut", "boil"]}), put("two", text="# Tea\n\n**Hot** <b>water</b>")))
    run(window)
    lines = [each.strip(" \u200b") for each in result(window).splitlines() if each.strip(" \u200b")]
    assert lines == ["text", "Tea", "Hot <b>water</b>", "plan", "steps", "1.  cut", "2.  boil", "topic", "tea"]
    push(panel(window, "run"), "Show the result as a tree of plain values")
    assert list(panel(window, "run").tree.tree.values) == ["text", "plan", "topic"]


def test_markdown_holds_no_image_and_keeps_line_breaks(window):
    view = MarkdownView("Reply")
    insert_markdown(QTextCursor(view.document()), 'one\ntwo\n\n![x](pixel.png) <img src="pixel.png">\n\n- a\n- b')
    assert "<img" not in view.document().toHtml() and view.toPlainText().startswith("one\ntwo\n")
    cursor = QTextCursor(view.document())
    cursor.movePosition(QTextCursor.MoveOperation.End)
    assert cursor.currentList().count() == 2


def test_unrelated_texts_are_shown_whole_and_alike_ones_word_by_word():
    page = Page()
    page.difference("Ice floats.", "Water's freezing.")
    page.difference("The tide is high today.", "The tide is low today.")
    assert ["".join(piece.text for piece in each) for each in page.lines] == [
        "Ice floats.",
        "Water's freezing.",
        "The tide is high low today.",
    ]


def test_compare_begins_with_the_changed_settings_side_by_side(window, open_graph):
    session = open_graph(**line(put("one", a="Ice floats.")))
    run(window)
    session.apply("Edit", edits.set_config(session.document, "one", "values", {"a": "Water's freezing."}))
    run(window, key="Ctrl+F5")
    push(panel(window, "run"), "Compare")
    report = wait_until(lambda: window.findChild(Comparison)).report
    assert report.toPlainText().startswith("one: values.a")
    last = report.document().rootFrame().childFrames()[-1]
    cells = [last.cellAt(0, column).firstCursorPosition().block().text() for column in (0, 1)]
    assert cells == ["Ice floats.", "Water's freezing."]


def test_text_that_was_streamed_before_a_stop_is_there_when_the_run_is_opened_again(server, window, open_graph):
    server.answer = lambda _: Stream(["Half of ", "a reply. "], hold=threading.Event())
    open_graph(**line(agent("writer")))
    recording = run(window, "running")
    wait_until(lambda: (record := recording.progress.current("demo>writer")) and "reply" in record.text)
    press("Shift+F5")
    until(window, "stopped")
    finish(window, window.findChild(Archive).show(recording.id))
    assert tab(window).recording is not recording
    tab(window).focus("demo>writer", "demo>writer")
    assert "Half of a reply." in part(panel(window, "run").step, "Output")


def test_code_without_a_fence_is_shown_as_it_is(window, open_graph):
    code = "# Sum\ndef __add__(a, b):\n    return a * b * 2"
    open_graph(**line(put("one", code=code)))
    run(window)
    assert code in result(window)
