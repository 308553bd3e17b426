"""Triggers on the ENTRY card."""

import pytest
from PySide6.QtWidgets import QComboBox, QTimeEdit

from studio.editor.forms.context import FormContext
from studio.editor.forms.schema import Setting
from studio.editor.forms.textbox import TextBox
from studio.editor.inspector.schedule import ScheduleEditor
from tests.support.canvas import look
from tests.support.editor import find, press, settle, texts, type_text
from tests.support.graphs import node
from tests.support.inspector import choose, enter, menu_item, page, press_button
from tests.support.running import click_node, line


def add(window, session, kind):
    click_node(window, "ENTRY")
    press_button(page(window), "Add to triggers")
    menu_item(kind)
    settle(session)


def test_a_schedule_is_made_without_cron(window, open_graph):
    session = open_graph(**line(node("a", "agent")))
    add(window, session, "At set times")
    choose(find(page(window), QComboBox, "Repeat"), "Chosen days")
    press_button(page(window), "Sunday")
    (time := find(page(window), QTimeEdit, "Time")).setFocus()
    time.setSelectedSection(QTimeEdit.Section.HourSection)
    type_text("0930\n")
    enter(find(page(window), TextBox, "trigger timezone"), "Asia/Tokyo")
    enter(find(page(window), TextBox, "trigger message"), "Sum up the week.")
    settle(session)
    written = {"schedule": "30 9 * * 1,0", "timezone": "Asia/Tokyo", "input": {"message": "Sum up the week."}}
    assert session.document.data["triggers"] == [written]
    assert look(window.canvas, "ENTRY").detail.startswith("next ")
    assert "Runs at 09:30 on Monday and Sunday (Asia/Tokyo)" in str(texts(page(window)))


def test_a_folder_gets_its_id_and_its_input(window, open_graph):
    session = open_graph(**line(node("a", "agent", prompt_template="Book {invoice}")))
    add(window, session, "For each new file in a folder")
    assert session.document.data["id"] and look(window.canvas, "ENTRY").detail == "check its trigger"
    press_button(page(window), "Add an input for the file")
    settle(session)
    assert (session.document.data["inputs"], session.problems) == ({"invoice": "file"}, [])
    assert look(window.canvas, "ENTRY").detail == "from inbox"
    press("Ctrl+Z", "Ctrl+Z")
    assert not {"id", "triggers"} & session.document.data.keys()


def test_an_edit_leaves_the_rest_of_a_trigger_as_it_was(window, open_graph):
    written = {"every": 7200, "x-why": "quota", "input": {"n": 1, "message": "7"}}
    session = open_graph(**line(node("a", "agent")), triggers=[written])
    click_node(window, "ENTRY")
    choose(find(page(window), QComboBox, "Unit"), "days")
    assert session.document.data["triggers"] == [{**written, "every": 172_800}]


@pytest.mark.parametrize(
    ("schedule", "repeat"),
    [
        ("0 7 * * *", "Every day"),
        ("5 17 * * 1-5", "Mon to Fri"),
        ("0 7 * * 2,6,0", "Chosen days"),
        ("0 7 L * *", "Monthly"),
        ("15 * * * *", "Every hour"),
        ("15 * * * 1-5", "As in cron"),
        ("0 7 31 * *", "As in cron"),
        ("${WHEN}", "As in cron"),
    ],
)
def test_a_schedule_is_shown_in_the_plainest_way_that_keeps_it(qapp, schedule, repeat):
    editor = ScheduleEditor(Setting("schedule", {}), FormContext())
    editor.set_value(schedule)
    assert (editor.repeat.currentText(), editor.value()) == (repeat, schedule)


def test_a_second_is_added_while_the_first_has_the_focus(window, open_graph):
    session = open_graph(**line(node("a", "agent")))
    add(window, session, "For each new file in a folder")
    press_button(page(window), "Add to triggers")
    menu_item("At an interval")
    settle(session)
    assert session.document.data["triggers"][1:] == [{"every": 3600}]
