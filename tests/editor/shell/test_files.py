import json
import os

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QComboBox, QPlainTextEdit, QPushButton

from studio.base.shipped import shipped
from studio.document.tree import with_root
from studio.editor.kit import preferences
from studio.user.models import save_model
from tests.support import dify
from tests.support.editor import (
    answer,
    choose_file,
    click,
    dialog,
    drop_files,
    find,
    press,
    pump,
    texts,
    wait_until,
    write_graph,
)
from tests.support.shell import chain, module, set_text, step, text_of, text_on_disk

WORKFLOW = """
graph:
  id: greet
  start: [hello]
  nodes:
    - {id: hello, type: literal, config: {content: hi, role: user}}
  edges: []
"""


@pytest.fixture
def edited(open_graph):
    session = open_graph(**chain(step("a", "old")))
    set_text(session, "a", "new")
    return session


def test_a_new_graph_is_saved_where_the_user_says_and_named_after_the_file(window, tmp_path):
    press("Ctrl+N")
    session = window.workspace.current
    session.apply("Add", with_root(session.document, chain(step("a"))))
    press("Ctrl+S")
    choose_file(tmp_path / "评审")
    file = tmp_path / "评审.graph.json"
    wait_until(file.exists)
    assert json.loads(file.read_text(encoding="utf-8"))["name"] == "评审"
    assert window.tabs.tabText(0) == file.name
    assert preferences.recent_files() == [file]
    session.undo()
    assert (session.document.name, session.path, session.plan.nodes) == ("评审", file, {})


def test_the_first_file_dialog_starts_where_the_editor_was_started(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    press("Ctrl+S")
    choose_file("near.graph.json")
    assert wait_until(lambda: session.path) == tmp_path / "near.graph.json"


def test_open_shows_a_file_once_however_often_it_is_asked_for(window, tmp_path):
    file = write_graph(tmp_path / "one.graph.json")
    for _ in range(2):
        press("Ctrl+O")
        choose_file(file)
    assert [session.path for session in window.workspace.sessions] == [file]


def test_a_broken_file_is_refused_with_its_line_and_the_next_one_opens(window, tmp_path):
    (bad := tmp_path / "bad.json").write_text('{\n"name": <b>}')
    drop_files(window, bad, good := write_graph(tmp_path / "good.graph.json"))
    assert "line 2" in answer("Close")
    assert wait_until(lambda: window.workspace.current).path == good


def test_other_kinds_of_file_are_not_taken(window, tmp_path):
    drop_files(window, tmp_path / "song.mp3")
    assert window.workspace.sessions == []


@pytest.mark.parametrize(
    ("button", "stays_open", "on_disk"), [("Save", False, "new"), ("Don’t Save", False, "old"), ("Cancel", True, "old")]
)
@pytest.mark.parametrize("key", ["Ctrl+W", "Ctrl+Q"])
def test_closing_asks_before_changes_are_lost(window, edited, key, button, stays_open, on_disk):
    file = edited.path
    press(key)
    assert "demo.graph.json" in answer(button)
    wait_until(lambda: bool(window.workspace.sessions) == stays_open)
    assert text_on_disk(file) == on_disk
    assert window.isVisible() == (stays_open or key == "Ctrl+W")


def test_a_feature_can_keep_the_window_open(window, session):
    async def refuse(_):
        return False

    window.workspace.close_guards.append(refuse)
    press("Ctrl+Q")
    pump(20)
    assert window.isVisible()
    assert window.workspace.sessions == [session]


def test_tabs_switch_by_click_and_key_and_close_by_middle_click(window, open_graph):
    first, second = open_graph("a.graph.json"), open_graph("b.graph.json")
    click(window.tabs, window.tabs.tabRect(0).center())
    assert window.workspace.current is first
    press("Ctrl+Tab")
    assert window.workspace.current is second
    click(window.tabs, window.tabs.tabRect(0).center(), Qt.MouseButton.MiddleButton)
    wait_until(lambda: window.workspace.sessions == [second])
    assert window.tabs.tabText(0) == "b.graph.json"


def test_save_as_gives_a_new_id_and_keeps_relative_paths_right_even_after_an_undo(open_graph, tmp_path):
    write_graph(tmp_path / "parts/part.graph.json", **chain(step("a")))
    session = open_graph(**chain(step("first"), module("sub", "parts/part.graph.json")), id="original")
    set_text(session, "first", "new")
    (tmp_path / "elsewhere").mkdir()
    press("Ctrl+Shift+S")
    choose_file(copy := tmp_path / "elsewhere/copy.graph.json")
    wait_until(lambda: session.path == copy)
    assert "../parts/part.graph.json" in copy.read_text()
    session.undo()
    assert (session.path, session.plan.errors, session.modified) == (copy, [], True)
    assert session.document.data["id"] == json.loads(copy.read_text())["id"] != "original"
    session.redo()
    assert not session.modified


def test_save_as_asks_before_replacing_a_file(edited, tmp_path):
    other = write_graph(tmp_path / "other.graph.json", **chain(step("a", "theirs")))
    press("Ctrl+Shift+S")
    choose_file(tmp_path / "other")
    assert "Replace other.graph.json?" in answer("Cancel")
    assert text_on_disk(other) == "theirs"


def test_save_writes_edited_modules_and_leaves_the_untouched_file_alone(open_graph, tmp_path):
    part = write_graph(tmp_path / "part.graph.json", **chain(step("a", "old")))
    session = open_graph(**chain(module("sub", part.name)))
    before = session.path.read_bytes()
    set_text(session, "a", "new", file=part)
    press("Ctrl+S")
    wait_until(lambda: not session.modified)
    assert (text_on_disk(part), session.path.read_bytes()) == ("new", before)


def test_a_failed_save_leaves_the_old_file_whole_and_the_work_open(edited, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    before = edited.path.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    press("Ctrl+W")
    answer("Save")
    assert "No space left" in answer("Cancel")
    assert (edited.path.read_bytes(), edited.modified) == (before, True)
    assert list(edited.path.parent.iterdir()) == [edited.path]


def test_revert_can_be_undone(window, edited):
    window.commands.trigger("file.revert")
    wait_until(lambda: not edited.modified)
    assert text_of(edited, "demo>a") == "old"
    press("Ctrl+Z")
    assert (text_of(edited, "demo>a"), edited.modified) == ("new", True)


def test_an_example_is_saved_as_a_copy_with_its_edited_module(window, tmp_path):
    session = window.workspace.open(shipped("examples", "two-translations.graph.json"))
    (part,) = session.planner.build.files
    before = {file: file.read_bytes() for file in (session.path, part)}
    session.apply("Describe", with_root(session.buffer_of(part).document, {"description": "mine"}))
    press("Ctrl+S")
    choose_file(my_part := tmp_path / "my-part.graph.json")
    choose_file(copy := tmp_path / "mine.graph.json")
    wait_until(lambda: session.path == copy)
    assert (session.planner.build.files, session.modified) == ({my_part}, False)
    assert '"my-part.graph.json"' in copy.read_text()
    assert {file: file.read_bytes() for file in before} == before


def test_a_dropped_workflow_is_imported_and_nothing_is_written_unasked(window, tmp_path):
    (source := tmp_path / "greet.yaml").write_text(WORKFLOW)
    assert drop_files(window, source)
    session = wait_until(lambda: window.workspace.current)
    assert ("greet>hello" in session.plan.nodes, session.modified) == (True, True)
    assert list(tmp_path.iterdir()) == [source]


def test_a_dropped_app_lists_what_needs_attention_and_maps_its_models(window, tmp_path):
    save_model("local", {"model_name": "small", "base_url": "http://localhost:1"})
    tool = dify.node("paint", "tool", provider_id="maker", tool_name="draw")
    drop_files(window, dify.write_app(tmp_path, dify.app(dify.start(), dify.llm("ask", ("user", "Hi")), tool)))
    shown, session = dialog(), window.workspace.current
    assert "paint: the tool 'draw' of 'maker' is not in the file" in str(texts(shown))
    find(shown, QComboBox, "Model for gpt-4o").setFocus()
    press("Down")
    click(find(shown, QPushButton, "Show paint"))
    wait_until(lambda: session.document.resources())
    assert session.document.data["nodes"][0]["config"]["model"] == {"$shared": "local"}
    assert [node.path for node in session.selected_nodes] == ["app>paint"]


def test_an_exported_bundle_opens_when_dropped(window, edited, tmp_path):
    window.commands.trigger("file.export_bundle")
    choose_file(tmp_path / "out")
    wait_until(lambda: (shown := QApplication.activeModalWidget()) and shown.accessibleName() == "Exported out.zip")
    answer("Copy the Command")
    assert QApplication.clipboard().text().startswith(f"studio run {tmp_path / 'out.zip'}")
    drop_files(window, tmp_path / "out.zip")
    wait_until(lambda: window.workspace.current is not edited)
    assert text_of(window.workspace.current, "demo>a") == "new"
    assert preferences.recent_files()[0] == tmp_path / "out.zip"
    press("Ctrl+S")
    choose_file(copy := tmp_path / "unpacked.graph.json")
    wait_until(copy.exists)


def test_an_export_is_reported_though_a_typed_input_is_wrong(window, open_graph, tmp_path):
    session = open_graph(**chain({"name": "a", "type": "agent"}), inputs={"count": "integer", "topic": "string"})
    session.runs.inputs.type("count", "many")
    session.runs.inputs.type("topic", "bees")
    window.commands.trigger("file.export_bundle")
    choose_file(tmp_path / "out")
    wait_until(lambda: (shown := QApplication.activeModalWidget()) and shown.accessibleName() == "Exported out.zip")
    answer("Copy the Command")
    assert QApplication.clipboard().text().endswith("""--input '{"count": "…", "topic": "bees"}'""")


def test_an_export_shows_its_warnings(window, open_graph, tmp_path):
    open_graph(**chain({"name": "a", "type": "agent"}))
    window.commands.trigger("file.export_python")
    choose_file(tmp_path / "out")
    details = wait_until(lambda: dialog().findChild(QPlainTextEdit))
    assert "the default model, which is not exported" in details.toPlainText()
    assert "1 warning" in answer("Close")
    assert (tmp_path / "out.py").is_file()
