import json
import sqlite3
from contextlib import closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from studio import edits
from studio.document.storage import load_document
from studio.editor.window.breadcrumb import describe_scope
from tests.support.canvas import assert_agrees, body
from tests.support.documents import box, calc, ends, in_a_row, line, result_of
from tests.support.editor import (
    choose_file,
    click,
    context_menu,
    dialog,
    double_click,
    fill,
    pick,
    press,
    pump,
    settle,
    texts,
)
from tests.support.inspector import page, said

ROW = in_a_row(calc("critic", n="n + 1"), calc("critic2", n="n * 2"), calc("last", n="n - 3"))
PHASE = {"type": "graph", "config": box("", [calc("a", n="n + 1"), calc("b", n="n * 2")])["config"]}


def select(window, *names):
    for index, name in enumerate(names):
        modifiers = Qt.KeyboardModifier.ShiftModifier if index else Qt.KeyboardModifier.NoModifier
        click(window.canvas, body(window.canvas, name), modifiers=modifiers)


def choose(window, name, command):
    pick(context_menu(window.canvas, body(window.canvas, name)), command)
    pump(10)


def name_it(text):
    fill(dialog().findChild(QLineEdit), text)
    press("Return")
    pump(10)


def rule(**select):
    return {"mode": "override", "select": select, "set": {"retries": len(str(select))}}


def test_keys_group_and_ungroup_without_changing_the_result(window, opened):
    session = opened(ROW)
    select(window, "critic", "critic2")
    press("Ctrl+G")
    assert (list(session.document.node_indexes()), session.selection.nodes) == (["group", "last"], ("group",))
    assert result_of(session.document, n=4) == {"n": 7}
    assert_agrees(window.canvas)
    press("Ctrl+Shift+G")
    assert (ends(session.document), session.selection.nodes) == (ends(ROW), ("critic", "critic2"))
    assert_agrees(window.canvas)


def test_ungrouping_pushes_aside_what_would_be_covered(window, opened):
    layout = {"one": [0, 0], "last": [280, 0], "one>a": [100, 50], "one>b": [380, 50]}
    session = opened(in_a_row({"name": "one", **PHASE}, calc("last"), layout=layout))
    choose(window, "one", "Ungroup")
    assert [session.document.position(name) for name in ("a", "b")] == [(0, 0), (280, 0)]
    assert session.document.position("last")[0] > 500


def test_a_refused_group_says_why_and_changes_nothing(window, opened):
    session = opened(ROW)
    select(window, "critic", "last")
    choose(window, "last", "Group Into Loop")
    assert "'critic2' lies between" in window.notice.message.text() and not session.modified


def test_a_rename_is_one_undo_step_and_warns_of_a_wildcard(window, opened):
    session = opened(edits.set_field(ROW, "", "rules", [rule(path="critic"), rule(name_regex="crit")]))
    before = session.document
    select(window, "critic")
    press("F2")
    fill(dialog().findChild(QLineEdit), "critic2")
    assert "already a node named 'critic2'" in texts(dialog())
    name_it("judge")
    assert (session.selection.nodes, session.document.rules()[0]["select"]) == (("judge",), {"path": "judge"})
    assert window.notice.message.text() == "Rule 2 no longer matches critic."
    press("Ctrl+Z")
    assert session.document.data is before.data


@pytest.mark.parametrize("reader, outputs", [
    (calc("next", n="agent2"), ["writer"]), (calc("next", n="len(agent)"), ["agent"]),
    ({"name": "next", "type": "agent", "config": {"instructions": "Judge {agent}."}}, ["agent"]),
])  # fmt: skip
def test_a_new_agents_field_follows_its_name_until_something_reads_it(window, opened, reader, outputs):
    session = opened(in_a_row({"name": "agent", "type": "agent", "config": {"outputs": ["agent"]}}, reader))
    select(window, "agent")
    press("F2")
    name_it("writer")
    assert (session.document.config("writer")["outputs"], len(session.undo_stack.done)) == (outputs, 1)


def test_renaming_the_container_that_is_shown_stays_inside_it(window, opened):
    session = opened(in_a_row({"name": "one", **PHASE}))
    double_click(window.canvas, body(window.canvas, "one"))
    press("F2")
    name_it("first")
    assert (session.container.path, window.notice.isVisible()) == ("g>first", False)


def test_a_selection_becomes_a_template_that_can_be_edited_and_detached(window, opened):
    session = opened(ROW)
    select(window, "critic", "critic2")
    choose(window, "critic", "Save as Template…")
    name_it("CodeReview")
    assert (session.document.nodes()[0], len(session.undo_stack.done)) == (
        {"name": "code_review", "template": "CodeReview"},
        1,
    )
    choose(window, "code_review", "Edit Template")
    assert session.scope.declaration == "@CodeReview"
    press("Escape")
    choose(window, "code_review", "Detach From Template")
    assert list(session.document.node_indexes("code_review")) == ["critic", "critic2"]
    assert result_of(session.document, n=4) == {"n": 7}


def test_a_template_edit_that_breaks_edges_lists_them_and_drops_none(window, opened):
    own = line("ENTRY", "b", "EXIT")
    session = opened(
        in_a_row({"name": "one", "template": "Phase", "config": {"edges": own}}, templates={"Phase": PHASE})
    )
    choose(window, "one", "Edit Template")
    select(window, "b")
    press("Delete")
    settle(session)
    said = window.notice.message.text()
    assert "Phase breaks 2 edges" in said and "one: ENTRY → b" in said and "one: b → EXIT" in said
    assert session.document.edges("one") == own


def test_a_container_is_extracted_to_a_module_and_inlined_again(window, opened, tmp_path):
    session = opened(in_a_row({"name": "one", **PHASE}))
    (tmp_path / "lib").mkdir()
    choose(window, "one", "Extract to Module…")
    choose_file(tmp_path / "lib" / "phase")
    settle(session)
    assert list(load_document(tmp_path / "lib" / "phase.graph.json").node_indexes()) == ["a", "b"]
    assert session.document.config("one") == {"source": {"type": "file", "path": "lib/phase.graph.json"}}
    assert result_of(session.document, n=1) == {"n": 4}
    choose(window, "one", "Inline Module")
    assert session.document.config("one") == PHASE["config"]


def test_a_module_from_a_database_is_shown_as_fixed_and_can_be_inlined(window, opened, tmp_path):
    with closing(sqlite3.connect(tmp_path / "modules.db")) as database, database:
        database.execute("CREATE TABLE subgraphs (name, definition)")
        database.execute("INSERT INTO subgraphs VALUES ('m', ?)", [json.dumps(ROW.data)])
    source = {"type": "sqlite", "path": "modules.db", "name": "m"}
    session = opened(in_a_row({"name": "one", "type": "graph", "config": {"source": source}}))
    session.enter(f"{session.plan.root.path}>one")
    assert "only rules can change it" in describe_scope(session)
    select(window, "last")
    assert "← its source" in said(page(window))
    session.leave()
    choose(window, "one", "Inline Module")
    assert "source" not in session.document.config("one")
    assert result_of(session.document, n=1) == {"n": 1}
