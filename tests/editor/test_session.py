import gc
import random
import threading
import weakref

import pytest
from PySide6.QtCore import Qt

from studio.base.problems import Place
from studio.document.storage import dump_document
from studio.document.tree import with_root
from studio.editor.kit.picker import Picker
from studio.editor.sessions import planner
from studio.editor.sessions.builds import Location
from studio.editor.sessions.session import Selection
from tests.support.editor import answer, press, pump, settle, wait_until, write_graph
from tests.support.shell import chain, group, module, set_text, step, text_of

PHASES = {
    "templates": {"Phase": {"type": "graph", "config": chain(step("inner"))}},
    **chain({"name": "one", "template": "Phase"}, {"name": "two", "template": "Phase"}),
}


def test_keys_undo_and_redo_an_edit_and_the_title_follows(window, open_graph):
    session = open_graph(**chain(step("a", "old")))
    set_text(session, "a", "new")
    assert window.isWindowModified()
    assert "demo.graph.json" in window.windowTitle()
    press("Ctrl+Z")
    assert (text_of(session, "demo>a"), window.isWindowModified()) == ("old", False)
    press("Ctrl+Shift+Z")
    assert (text_of(session, "demo>a"), window.isWindowModified()) == ("new", True)


def test_edits_with_one_merge_key_are_one_step(open_graph):
    session = open_graph(**chain(step("a", "old")))
    for text in ("n", "ne", "new"):
        set_text(session, "a", text, merge="typing")
    session.undo()
    assert text_of(session, "demo>a") == "old"
    assert not session.undo_stack.done


def test_undo_returns_to_where_the_edit_was_made(open_graph):
    session = open_graph(**chain(group("sub", step("a"))))
    session.reveal("demo>sub>a")
    set_text(session, "sub>a", "new")
    session.leave()
    session.undo()
    assert (session.container.path, session.selection) == ("demo>sub", Selection(("a",)))


def test_a_move_does_not_rebuild_the_plan(open_graph):
    session = open_graph(**chain(step("a")))
    plan = session.plan
    session.apply("Move", with_root(session.document, {"layout": {"a": [1, 2]}}))
    assert session.plan is plan
    assert session.modified


def test_removing_the_shown_container_goes_out_to_the_one_around_it(open_graph):
    session = open_graph(**chain(group("outer", group("inner", step("a")))))
    session.reveal("demo>outer>inner>a")
    session.apply("Remove", with_root(session.document, chain(group("outer", step("b")))))
    assert (session.location, session.selection) == (Location(("outer",)), Selection())


def test_a_place_in_a_template_is_revealed_in_the_instance_named_or_else_in_the_template(open_graph):
    session = open_graph(**PHASES)
    place = Place(session.path, "@Phase>inner")
    session.reveal(place, "demo>two>inner")
    assert (session.location, session.selection.nodes) == (Location(("two",)), ("inner",))
    session.reveal(place)
    assert (session.location, session.selection.nodes) == (Location(template="Phase"), ("inner",))


def test_an_edge_is_revealed_inside_the_container_that_declares_it(open_graph):
    session = open_graph(**chain(group("sub", step("a"))))
    session.reveal(Place(session.path, "sub", edge=1))
    assert (session.container.path, session.selection) == ("demo>sub", Selection(edges=(1,)))


def test_a_module_edited_in_place_changes_every_use_and_not_yet_its_file(open_graph, tmp_path):
    part = write_graph(tmp_path / "part.graph.json", **chain(step("a", "old")))
    before = part.read_bytes()
    session = open_graph(**chain(module("one", part.name), module("two", part.name)))
    set_text(session, "a", "new", file=part)
    assert [text_of(session, f"demo>{name}>a") for name in ("one", "two")] == ["new", "new"]
    assert session.modified
    assert part.read_bytes() == before


def test_a_large_file_is_planned_off_the_window_thread_once_edits_pause(open_graph, monkeypatch):
    session = open_graph(**chain(*(step(f"n{index}") for index in range(planner.AT_ONCE_NODES + 1))))
    settle(session)
    threads, build = [], planner.build_ahead
    monkeypatch.setattr(planner, "build_ahead", lambda *given: threads.append(threading.get_ident()) or build(*given))
    for text in "abc":
        set_text(session, "n0", text)
    assert not session.plan_is_current
    settle(session)
    assert session.plan.nodes["demo>n0"].config["values"] == {"text": "c"}
    assert len(threads) == 1
    assert threads != [threading.get_ident()]


def test_an_open_template_follows_its_edits_and_closes_when_it_is_removed(open_graph):
    session = open_graph(**PHASES)
    session.open_template("Phase")
    set_text(session, "@Phase>inner", "new")
    assert session.container.body.nodes["inner"].config["values"] == {"text": "new"}
    session.apply("Remove", with_root(session.document, {"templates": {}}))
    assert session.location == Location()
    session.undo()
    assert session.location == Location(template="Phase")


def test_a_large_template_is_planned_in_the_background_even_if_unused(open_graph):
    nodes = [step(f"n{index}") for index in range(planner.AT_ONCE_NODES + 1)]
    session = open_graph(templates={"Big": {"type": "graph", "config": chain(*nodes)}})
    session.open_template("Big")
    set_text(session, "@Big>n0", "new")
    assert not session.plan_is_current
    settle(session)
    assert session.container.body.nodes["n0"].config["values"] == {"text": "new"}


def test_random_edits_undos_and_redos_follow_a_plain_history(open_graph):
    session, rng = open_graph(**chain(step("a"), group("sub", step("b")))), random.Random(7)
    history, at = [dump_document(session.document)], 0
    for turn in range(150):
        move = rng.choice(("edit", "undo", "redo"))
        if move == "edit":
            set_text(session, rng.choice(("a", "sub>b")), str(turn))
            history[at + 1 :], at = [dump_document(session.document)], at + 1
        else:
            getattr(session, move)()
            at = max(at - 1, 0) if move == "undo" else min(at + 1, len(history) - 1)
        assert dump_document(session.document) == history[at]
        assert session.modified == (at > 0)


def test_a_closed_tab_is_freed(window, open_graph):
    session = open_graph(**PHASES)
    session.reveal("demo>one>inner")
    set_text(session, "@Phase>inner", "new")
    open_graph("other.graph.json", **chain(step("a"))).select(["a"])
    gone = weakref.ref(session)
    window.workspace.discard(session)
    del session
    pump(20)
    gc.collect()
    assert gone() is None, gc.get_referrers(gone())


def test_an_edit_made_in_answer_to_another_is_undone_first(open_graph):
    session = open_graph(**chain(step("a", "old"), step("b", "old")))
    start = session.document
    session.document_changed.connect(lambda: set_text(session, "b", "second"), Qt.ConnectionType.SingleShotConnection)
    set_text(session, "a", "first")
    session.undo()
    assert (text_of(session, "demo>a"), text_of(session, "demo>b")) == ("first", "old")
    session.undo()
    assert session.document is start


def test_an_edit_that_meets_a_fault_can_be_undone(open_graph, monkeypatch):
    session = open_graph(**chain(step("a", "old")))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(planner, "build_plan", lambda _: 1 / 0)
        set_text(session, "a", "new")
    press("Ctrl+Z")
    assert text_of(session, "demo>a") == "old"


@pytest.mark.parametrize("is_modified", [False, True])
def test_closing_a_tab_twice_at_once_asks_and_closes_once(window, open_graph, is_modified):
    session = open_graph(**chain(step("a")))
    if is_modified:
        set_text(session, "a", "new")
    tasks = [window.workspace.spawn(window.workspace.close(session)) for _ in range(2)]
    if is_modified:
        answer("Don’t Save")
    wait_until(lambda: all(task.done() for task in tasks))
    assert window.workspace.sessions == []


def test_a_search_box_does_not_outlive_its_tab(window, open_graph):
    session = open_graph(**chain(step("a")))
    press("Ctrl+F")
    picker = window.findChild(Picker)
    picker.field.removeEventFilter(picker)  # In a window that is not active, it hears nothing of the focus.
    window.workspace.discard(session)
    pump()
    assert not window.findChildren(Picker)
