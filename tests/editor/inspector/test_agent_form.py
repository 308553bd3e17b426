"""An agent's form, in the user's words."""

import json
import re

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QFileDialog

from tests.support.editor import answer, dialog, pump, type_text
from tests.support.inspector import choose, enter, menu_item, page, press_button, row, said, select, tap
from tests.support.running import agent, line


def test_memory_and_documents_need_no_word_of_resources(window, open_graph, tmp_path):
    (tmp_path / "handbook").mkdir()
    session = open_graph(**line(agent("bot")))
    form = select(window, session, "bot").form
    assert list(form.rows)[:6] == ["model", "instructions", "prompt_template", "memories", "tools", "outputs"]
    tick = row(page(window), "memories").editor.tick
    tap(tick, QPoint(8, 8))
    press_button(page(window), "Add to memories")
    menu_item("Folder")
    browser = dialog()
    browser.setDirectory(str(tmp_path / "handbook"))
    QFileDialog.accept(browser)
    pump(5)
    assert session.document.resources() == {
        "conversation": {"type": "history_memory", "of": "conversation"},
        "handbook": {"type": "knowledge", "paths": ["handbook"]},
    }
    assert tick.isChecked() and not re.search("resource|shared|factory|←", said(page(window)), re.I)
    looks, scene = window.canvas.stage.looks, window.canvas.stage.scene
    assert "conversation, handbook" in [fact.text for fact in looks.of(scene.nodes["bot"]).facts]
    tap(tick, QPoint(8, 8))
    assert session.document.config("bot")["memories"] == [{"$shared": "handbook"}]
    session.undo()
    pump(5)
    assert tick.isChecked()


def test_an_mcp_server_is_added_from_the_json_of_its_readme(window, open_graph, tmp_path):
    session = open_graph(**line(agent("bot")))
    server = {"command": "tracker", "env": {"TRACKER_TOKEN": "0a1b2c3d"}}
    QApplication.clipboard().setText(json.dumps({"mcpServers": {"tracker": server}}))
    press_button(select(window, session, "bot"), "Add to tools")
    menu_item("Paste an MCP")
    answer("Write to .env")
    assert session.document.config("bot")["tools"] == [{"$shared": "tracker"}]
    assert session.document.resources()["tracker"]["env"] == {"TRACKER_TOKEN": "${TRACKER_TOKEN}"}
    assert "0a1b2c3d" in (tmp_path / ".env").read_text()
    session.undo()
    assert not session.modified


def test_line_items_are_built_without_json(window, open_graph):
    session = open_graph(**line(agent("bot", outputs=["items"])))
    items = row(select(window, session, "bot"), "outputs").editor.rows[0].editors[1]
    tap(items.is_list, QPoint(8, 8))
    choose(items.box, "object…")
    type_text("due")
    choose(items.fields.rows[0].editors[1].box, "date")
    press_button(page(window), "Add a field")
    type_text("unit")
    unit = items.fields.rows[1].editors[1]
    choose(unit.box, "one of…")
    enter(unit.below[0].focusWidget(), "kg, piece")
    fields = {"due": {"type": "string", "format": "date"}, "unit": {"enum": ["kg", "piece"]}}
    one = {"type": "object", "properties": fields, "required": ["due", "unit"]}
    assert session.document.config("bot")["outputs"] == {"items": {"type": "array", "items": one}}


def test_the_builder_gives_back_any_schema_unharmed(window, open_graph):
    outputs = {
        "a": {"type": "object", "properties": {"x": {"type": "number"}, "y": True}, "required": ["x"]},
        "b": {"type": "array", "items": {"enum": [1, 2]}, "minItems": 1},
        "c": {"enum": ["a, b"], "default": "a, b"},
        "d": "number",
        "e": {"type": "array"},
    }
    session = open_graph(**line(agent("bot", outputs=outputs)))
    assert row(select(window, session, "bot"), "outputs").editor.value() == outputs


def test_nested_fields_do_not_widen_the_form(window, open_graph):
    schema = {"type": "string"}
    for _ in range(3):
        schema = {"type": "object", "properties": {"inner": schema}}
    session = open_graph(**line(agent("bot", outputs={"items": schema})))
    window.resize(1280, 720)
    shown = select(window, session, "bot")
    pump(5)
    assert shown.minimumSizeHint().width() <= 275
