"""Declared inputs: on the ENTRY card, and in the Run panel's form."""

from PySide6.QtWidgets import QComboBox

from studio.editor.forms.textbox import TextBox
from tests.support.canvas import look
from tests.support.editor import fill, find, press, texts, type_text, wait_until
from tests.support.graphs import node
from tests.support.inspector import boxes, choose, enter, page, panel, press_button, row, said
from tests.support.running import click_node, line, run, tab

TYPED = {"n": "integer", "code": "string", "loud": {"type": "boolean", "default": False}}


def copy(**values):
    return node("copy", "set", values=values)


def test_inputs_and_keep_are_written_on_the_entry_card(window, open_graph):
    session = open_graph(**line(copy(out="{count}")))
    click_node(window, "ENTRY")
    press_button(page(window), "Add to inputs")
    type_text("count")
    choose(find(page(window), QComboBox, "inputs type"), "whole number")
    press("Tab")
    type_text("How many")
    press("Tab")
    type_text("1,234\n")
    assert "could mean 1234 or 1.234" in said(page(window))
    enter(find(page(window), TextBox, "field default"), "3")
    press_button(page(window), "Add to kept between turns")
    type_text("out")
    session.commit_pending()
    assert session.document.data["inputs"] == {"count": {"type": "integer", "description": "How many", "default": 3}}
    assert session.document.data["keep"] == ["out"]
    assert look(window.canvas, "ENTRY").subtitle == "count"
    assert run(window).trace.output["out"] == 3


def test_the_fields_that_nodes_need_are_declared_with_one_click(window, open_graph):
    session = open_graph(**line(copy(out="{topic}")))
    click_node(window, "ENTRY")
    press_button(page(window), "Declare topic")
    assert list(session.plan.inputs) == ["topic"]
    press("Ctrl+Z")
    assert session.plan.inputs is None and "What a run takes" in said(page(window))


def test_renaming_an_input_renames_its_readers_and_leaves_the_others_as_written(window, open_graph):
    inputs = {"topic": "What to write about", "n": "integer"}
    session = open_graph(**line(copy(out="On {topic}"), inputs=inputs))
    before = session.document
    click_node(window, "ENTRY")
    enter(boxes(row(page(window), "inputs"))[0], "subject")
    assert session.document.data["inputs"] == {"subject": "What to write about", "n": "integer"}
    assert session.document.config("copy") == {"values": {"out": "On {subject}"}}
    assert session.document.data["x-example-input"] == {"subject": "tea"}
    session.undo()
    assert session.document is before


def test_the_run_form_gives_each_field_its_type(window, open_graph):
    open_graph(**line(copy(out=1), inputs=TYPED))
    form = panel(window, "run").form
    fill(find(form, TextBox, "n"), "1 200")
    fill(find(form, TextBox, "code"), "007")
    choose(find(form, QComboBox, "loud"), "true")
    assert "Add a field" not in said(form)
    assert run(window).trace.input == {"n": 1200, "code": "007", "loud": True}


def test_a_wrong_or_missing_input_starts_no_run_and_its_message_goes_with_the_cause(window, open_graph):
    open_graph(**line(copy(out=1), inputs=TYPED))
    run_panel = panel(window, "run")
    fill(find(run_panel.form, TextBox, "n"), "many")
    assert "'many' is not a whole number" in texts(run_panel.form)
    press("F5")
    wait_until(lambda: "the input 'n'" in texts(run_panel.notice))
    fill(find(run_panel.form, TextBox, "n"), "2")
    wait_until(lambda: not texts(run_panel.notice))
    press("F5")
    wait_until(lambda: "'code' is missing" in texts(run_panel.notice))
    assert not tab(window).live
