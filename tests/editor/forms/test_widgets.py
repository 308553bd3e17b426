"""Each kind of setting, edited through the inspector."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLabel, QWidget

from studio.editor.forms.row import PAUSE_MS
from studio.editor.forms.schema import UNSET
from studio.sdk import registry
from studio.sdk.node import Node
from studio.sdk.settings import NodeConfig
from tests.support.editor import dialog, press, pump, type_text, wait_until
from tests.support.inspector import (
    agent,
    boxes,
    chain,
    choose,
    enter,
    menu_item,
    page,
    press_button,
    row,
    said,
    select,
    tap,
    write,
)  # fmt: skip


@pytest.fixture
def inspect(window, open_graph):
    """Opens a graph whose first node is `n`, and selects that."""

    def opened(kind, config=None, others=(), **graph):
        nodes = [{"name": "n", "type": kind, **({"config": config} if config else {})}, *others]
        session = open_graph(nodes=nodes, **{"edges": chain("n"), **graph})
        return session, select(window, session, "n")

    return opened


def config(session, key="n"):
    return session.document.config(key)


class Corner(BaseModel):
    x: int = 0
    label: str = ""


class Opaque:
    pass


class PluginConfig(NodeConfig):
    greeting: str = Field("hi", description="<b>What</b> to say")
    times: int = Field(1, ge=1)
    loud: bool = False
    mood: Literal["calm", "cross"] = "calm"
    tags: list[str] = Field([])
    weights: dict[str, float] = Field({})
    corner: Corner | None = None
    pair: tuple[int, str] | None = None
    handle: Opaque | None = None
    prefix: str = ""


class Plugin(Node):
    type_name = "greeter"
    Config = PluginConfig


def test_a_plugins_type_gets_a_form_with_no_editor_code(inspect, monkeypatch):
    monkeypatch.setitem(registry.node_types(), "greeter", Plugin)
    session, form = inspect("greeter")
    enter(row(form, "greeting"), "你好")
    enter(row(form, "times"), "3")
    tap(row(form, "loud").editor.box)
    choose(row(form, "mood").editor.box, "cross")
    press_button(form, "Add to tags")
    type_text("a")
    press_button(form, "Add to weights")
    type_text("w")
    press("Tab")
    type_text("0.5")
    assert not boxes(row(form, "corner"))
    press_button(form, "Add to corner")
    type_text("7")
    enter(row(form, "pair"), '[1, "b"]')
    assert config(session) == {
        "greeting": "你好", "times": 3, "loud": True, "mood": "cross", "tags": ["a"], "weights": {"w": 0.5},
        "corner": {"x": 7}, "pair": [1, "b"],
    }  # fmt: skip
    assert not session.plan.errors


def test_a_plugins_setting_is_not_folded_for_sharing_its_name_with_a_built_in_one(inspect, monkeypatch):
    monkeypatch.setitem(registry.node_types(), "greeter", Plugin)
    _, page = inspect("greeter")
    shown = {key for form in page.forms for key in form.rows}
    assert "prefix" in shown
    assert "retries" not in shown


def test_looking_at_every_setting_of_every_type_changes_nothing(window, open_graph):
    kinds = list(registry.node_types())
    session = open_graph(nodes=[{"name": name, "type": name} for name in kinds])
    for name in kinds:
        form = select(window, session, name)
        assert row(form, "retries").isVisible()
        assert form.minimumSizeHint().width() <= 300, name
        controls = [
            each for each in form.findChildren(QWidget) if each.isVisible() and each.focusPolicy() & Qt.TabFocus
        ]
        unnamed = [each for each in controls if not each.accessibleName() and not isinstance(each, QAbstractButton)]
        assert not [each for each in unnamed if not each.focusProxy()]
        assert all(each.accessibleName() or each.text() for each in controls if isinstance(each, QAbstractButton))
        assert all(each.textFormat() == Qt.PlainText for each in form.findChildren(QLabel))
    assert len(session.undo_stack.done) == 0


@pytest.mark.parametrize(
    ("typed", "kept", "cause"),
    [("1,5", "1,5", "decimals with a point"), ("0", 0, "at least 1"), ("2.5", 2.5, "whole number")],
)
def test_a_bad_number_is_marked_with_its_cause_and_kept(window, inspect, typed, kept, cause):
    session, form = inspect("loop")
    write(row(form, "max_iterations"), typed)
    assert cause in said(form)
    select(window, session)
    assert config(session) == {"max_iterations": kept}
    assert boxes(row(select(window, session, "n"), "max_iterations"))[0].text() == typed


def test_a_var_can_stand_for_a_number_or_a_flag(inspect):
    session, form = inspect("agent", vars={"HEAT": 0.2, "HIDE": True})
    box = write(row(form, "model_settings.temperature"), "${HE")
    assert box.options() == ["HEAT"]
    press("Return", "Return")
    assert "= 0.2" in said(form)
    tap(row(form, "hide_unused_fields").more_button)
    menu_item("Use a var", "HIDE")
    assert config(session) == {"model_settings.temperature": "${HEAT}", "hide_unused_fields": "${HIDE}"}
    assert boxes(row(form, "hide_unused_fields"))[0].text() == "${HIDE}"
    assert session.plan.nodes["demo>n"].settings.hide_unused_fields is True


def test_typing_keeps_focus_and_cursor_while_the_plan_refreshes_and_is_one_undo_step(inspect):
    session, form = inspect("agent", {"instructions": "Be ."})
    box = boxes(row(form, "instructions"))[0]
    tap(box)
    press("Ctrl+End", "Left")
    for piece in ("very", " ", "brief"):
        type_text(piece)
        wait_until(lambda: config(session)["instructions"] == box.text())
        pump(5)
    assert box.hasFocus()
    assert config(session) == {"instructions": "Be very brief."}
    assert len(session.undo_stack.done) == 1
    press("Ctrl+Z")
    pump(5)
    assert (box.text(), config(session)) == ("Be .", {"instructions": "Be ."})


def test_pending_text_is_saved(inspect):
    session, form = inspect("agent")
    write(row(form, "instructions"), "last words")
    press("Ctrl+S")
    wait_until(lambda: "last words" in session.path.read_text())


def test_pending_text_goes_to_the_node_that_it_was_typed_for(window, inspect):
    session, form = inspect("agent", others=[agent("other")])
    write(row(form, "instructions"), "mine")
    select(window, session, "other")
    pump(PAUSE_MS + 50)
    assert (config(session), config(session, "other")) == ({"instructions": "mine"}, {})


def test_a_table_that_cannot_be_written_says_why_and_is_still_there_later(window, inspect):
    session, form = inspect("set", {"values": {"a": 1}})
    press_button(form, "Add to values")
    type_text("a")
    press("Tab")
    type_text('{"deep": [1]}')
    select(window, session)
    form = select(window, session, "n")
    assert "'a' is listed twice" in said(form)
    enter(boxes(row(form, "values"))[2], "b")
    assert config(session) == {"values": {"a": 1, "b": {"deep": [1]}}}
    assert "twice" not in said(form)


def test_a_value_of_the_wrong_shape_is_shown_as_json_and_bad_json_is_kept(inspect):
    session, form = inspect("barrier", {"choices": {"a": 1}})
    assert json.loads(boxes(row(form, "choices"))[0].text()) == {"a": 1}
    enter(row(form, "choices"), '["yes", ')
    assert "line 1" in said(row(form, "choices"))
    assert config(session) == {"choices": '["yes", '}


def test_routes_complete_their_targets_and_can_be_reordered(inspect):
    edges = [*chain("n", "good"), {"from": "n", "to": "bad"}]
    routes = [{"to": "bad", "when": "True"}]
    session, form = inspect("switch", {"routes": routes}, [agent("good"), agent("bad")], edges=edges)
    press_button(form, "Add to routes")
    type_text("g")
    press("Return", "Tab")
    type_text("score >")
    assert row(form, "routes").editor.complains()
    type_text(" 7")
    assert not row(form, "routes").editor.complains()
    tap(row(form, "routes").editor.rows[1].findChildren(QAbstractButton)[0])
    assert config(session)["routes"] == [{"to": "good", "when": "score > 7"}, *routes]


def test_outputs_stay_a_list_until_one_gets_a_type(inspect):
    session, form = inspect("agent", {"outputs": ["review"]})
    press_button(form, "Add to outputs")
    type_text("score\n")
    assert config(session) == {"outputs": ["review", "score"]}
    choose(row(form, "outputs").findChildren(QComboBox)[1], "number")
    assert config(session) == {"outputs": {"review": {"type": "string"}, "score": {"type": "number"}}}


def test_model_settings_are_edited_entry_by_entry(inspect):
    session, form = inspect("agent", {"model_settings": {"temperature": 1, "top_k": 5}})
    enter(row(form, "model_settings.temperature"), "0.3")
    press_button(form, "Add to model settings")
    menu_item("model_settings.seed")
    type_text("7\n")
    press_button(form, "Reset model_settings.top_k")
    assert config(session) == {"model_settings": {"temperature": 0.3}, "model_settings.seed": 7}
    assert "model_settings.top_k" not in form.form.rows


def test_a_model_is_created_in_place_and_made_one_per_node(inspect):
    session, form = inspect("agent")
    choose(row(form, "model").editor.names, "OpenAI-compatible model…")
    assert len(session.undo_stack.done) == 1
    type_text("tiny")
    enter(row(dialog(), "api_key"), "sk-0123456789abcdef")
    assert "never holds a secret" in said(dialog())
    enter(row(dialog(), "api_key"), "${KEY}")
    enter(row(dialog(), "@name"), "local")
    press_button(dialog(), "Done")
    choose(row(form, "model").editor.lifecycle, "one per node")
    assert session.document.resources() == {"local": {"type": "openai", "model_name": "tiny", "api_key": "${KEY}"}}
    assert config(session) == {"model": {"$factory": "local"}}


def test_functions_are_listed_without_running_their_file(inspect, tmp_path):
    source = (
        'open(__file__ + ".ran", "w")\ndef search(q):\n    """Look it up."""\nasync def fetch(): ...\ndef _own(): ...'
    )
    (tmp_path / "kit.py").write_text(source)
    session, form = inspect("agent", resources={"disk": {"type": "files"}})
    press_button(form, "Add to tools")
    menu_item("kit.py", "search")
    press_button(form, "Add to tools")
    menu_item("disk")
    assert config(session) == {"tools": ["kit.py:search", {"$shared": "disk"}]}
    box = write(row(form, "tools"), "kit.py:")
    assert box.options() == ["search", "fetch"]
    type_text("serch")
    assert "did you mean 'search'" in said(form)
    assert not list(tmp_path.glob("*.ran"))


SERVER = '''
from pathlib import Path
from mcp.server import MCPServer
Path(__file__).with_suffix(".started").touch()
server = MCPServer("test")
@server.tool()
def look_up(word: str) -> str:
    """Finds a word."""
    return word
@server.tool()
def spell(word: str) -> str:
    return word
server.run()
'''


def test_an_mcp_server_is_started_only_to_list_its_tools_on_request(window, open_graph, tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    session = open_graph(resources={"words": {"type": "mcp", "script": "server.py"}})
    press_button(page(window), "words")
    assert not (tmp_path / "server.started").exists()
    tap(row(dialog(), "only").editor.list_link)
    wait_until(QApplication.activePopupWidget, 90)
    menu_item("look_up")
    menu_item("spell")
    press("Escape")
    press_button(dialog(), "Done")
    assert session.document.resources()["words"]["only"] == ["look_up", "spell"]


def test_a_registered_source_gets_the_form_of_its_config_class(inspect):
    session, form = inspect("graph")
    source = row(form, "source").editor
    choose(source.types, "sqlite")
    for name, part in source.fields.parts.items():
        if part.setting.schema.get("default") is None:
            enter(part, f"my-{name}")
    written = config(session)["source"]
    assert written.pop("type") == "sqlite"
    assert written and all(value == f"my-{name}" for name, value in written.items())


def prompt_graph(inspect):
    edges = [{"from": "ENTRY", "to": "w"}, {"from": "w", "to": "n", "keys": ["draft"]}, {"from": "n", "to": "EXIT"}]
    return inspect("agent", others=[agent("w")], edges=edges, attributes={"tone": "dry"}, vars={"WHO": "{Ann}"})


def test_a_prompt_completes_the_fields_that_arrive_and_warns_of_others(inspect):
    _session, form = prompt_graph(inspect)
    box = write(row(form, "prompt_template"), "🙂 {")
    assert set(box.options()) == {"draft", "tone", "role_name"}
    type_text("dr\n {drafts} {maybe?}")
    assert box.text() == "🙂 {draft} {drafts} {maybe?}"
    assert "'drafts' cannot arrive here; did you mean 'draft'?" in said(form)
    assert "maybe" not in said(form)
    formats = box.document().firstBlock().layout().formats()
    marked = [(each.start, bool(each.format.underlineStyle().value)) for each in formats]
    assert marked == [(3, False), (11, True), (20, False)]


def test_a_prompt_is_previewed_and_edited_large(inspect):
    session, form = prompt_graph(inspect)
    press_button(form, "Edit instructions in a large window")
    large = dialog()
    type_text("<b>${WHO}, be {tone} about {draft.title}")
    assert large.preview.toPlainText() == "<b>{Ann}, be dry about ‹draft.title›"
    press("Escape")
    assert config(session) == {"instructions": "<b>${WHO}, be {tone} about {draft.title}"}
    press_button(form, "Preview instructions")
    assert "be dry about ‹draft.title›" in said(form)


def test_a_flag_whose_default_depends_on_other_things_is_shown_as_neither(inspect):
    session, form = inspect("http", {"side_effects": False})
    editor = row(form, "side_effects").editor
    assert editor.box.checkState() == Qt.CheckState.Unchecked
    editor.set_value(UNSET)
    assert editor.box.checkState() == Qt.CheckState.PartiallyChecked
    tap(editor.box)
    assert config(session)["side_effects"] is True
