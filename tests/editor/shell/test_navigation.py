import random

import pytest
from PySide6.QtWidgets import QToolButton

from studio.document.tree import with_root
from studio.editor.kit import theme
from studio.editor.kit.picker import Picker
from studio.editor.sessions.builds import Location
from studio.editor.sessions.run_marks import NodeView
from tests.support.editor import click, click_row, find, press, type_text, write_graph
from tests.support.shell import chain, group, module, step


@pytest.fixture
def nested(open_graph, tmp_path):
    write_graph(tmp_path / "part.graph.json", **chain(step("leaf", "Look for the Needle here")))
    return open_graph(
        templates={"Phase": {"type": "graph", "config": chain(step("critic"))}},
        **chain(
            {"name": "one", "template": "Phase"},
            {"name": "two", "template": "Phase"},
            group("deep", module("part", "part.graph.json"), step("judge", title="最终 <b>评审</b>")),
        ),
    )


@pytest.fixture
def outline(window):
    return window.docks["outline"].widget()


def names(item):
    return [item.child(index).text(0) for index in range(item.childCount())]


def test_the_breadcrumb_says_what_is_shared_and_leads_back_out(window, nested):
    nested.enter("demo>two")
    assert window.breadcrumb.note.text() == "template Phase, used 2×"
    nested.enter("demo>deep>part")
    assert window.breadcrumb.note.text() == "module part.graph.json, used 1×"
    click(find(window.breadcrumb, QToolButton, "deep"))
    assert (nested.container.path, window.breadcrumb.note.text()) == ("demo>deep", "")


def test_the_outline_of_a_small_graph_starts_open_and_selects_on_click(nested, outline):
    tree = outline.tree
    assert names(tree.topLevelItem(1)) == ["critic"]
    click_row(tree, tree.model().index(1, 0))
    press("Down")
    assert (nested.location, nested.selection.nodes) == (Location(("two",)), ("critic",))
    click_row(tree, tree.model().index(2, 0), double=True)
    assert nested.container.path == "demo>deep"


def test_the_outline_follows_the_flow_and_stays_as_it_was_across_tabs(window, nested, outline, open_graph):
    outline.tree.topLevelItem(0).setExpanded(False)
    edges = [{"from": "ENTRY", "to": "c"}, {"from": "c", "to": "b"}]
    open_graph("other.graph.json", nodes=[{"name": name, "type": "set"} for name in "abc"], edges=edges)
    assert names(outline.tree.invisibleRootItem()) == ["c", "b", "a"]
    window.workspace.activate(nested)
    assert [outline.tree.topLevelItem(index).isExpanded() for index in range(3)] == [False, True, True]


def test_delete_in_the_outline_removes_the_node(nested, outline):
    click_row(outline.tree, outline.tree.model().index(0, 0))
    press("Delete")
    assert names(outline.tree.invisibleRootItem()) == list(nested.plan.root.body.nodes) == ["two", "deep"]


def test_the_outline_follows_the_selection_into_containers(nested, outline):
    nested.reveal("demo>deep>part>leaf")
    (index,) = outline.tree.selectedIndexes()
    assert outline.node_at(index).path == "demo>deep>part>leaf"
    assert outline.tree.visualRect(index).isValid()


def test_the_outline_shows_matches_and_run_status(nested, outline):
    nested.highlight(["demo>one", "demo>deep>part>leaf", "demo>deep>judge"])
    nested.overlay.update({"demo>two": NodeView("failed")})
    one, two, deep = (outline.row_at(outline.tree.model().index(row, 0)) for row in range(3))
    assert (bool(one.fill), bool(two.fill), deep.mark) == (True, False, "2")
    assert (one.mark_icon, two.mark_icon) == (None, theme.status_icon("failed"))
    nested.overlay.update({"demo>one": NodeView("done")})
    assert outline.row_at(outline.tree.model().index(0, 0)).mark_icon == theme.status_icon("done")


def test_the_outline_agrees_with_the_plan_through_random_changes(open_graph, outline):
    session, rng = open_graph(), random.Random(3)

    def some(make):
        return [make(name) for name in rng.sample("abcdef", rng.randrange(7))]

    for _ in range(40):
        nodes = some(lambda name: group(name, *some(step)) if rng.random() < 0.5 else step(name))
        session.apply("Change", with_root(session.document, chain(*nodes)))
        root = outline.tree.invisibleRootItem()
        assert names(root) == [node["name"] for node in nodes]
        for index, node in enumerate(nodes):
            root.child(index).setExpanded(True)
            assert names(root.child(index)) == [inner["name"] for inner in node["config"].get("nodes", [])]


def test_a_problem_leads_to_its_node_and_goes_when_mended(window, open_graph):
    wrong = {"name": "bad", "type": "set", "config": {"valeus": {}}}
    session = open_graph(**chain(group("sub", wrong)))
    window.show_dock("problems")
    panel = window.docks["problems"].widget()
    assert window.docks["problems"].windowTitle() == "Problems (1)"
    click_row(panel.list, panel.list.model().index(0))
    assert (session.container.path, session.selection.nodes) == ("demo>sub", ("bad",))
    session.apply("Mend", with_root(session.document, chain(step("good"))))


def test_a_field_that_cannot_arrive_is_a_warning_that_f8_leads_to(window, open_graph):
    graph = chain(step("a"), step("b", "{missing}"))
    graph["edges"][1]["keys"] = ["text"]
    session = open_graph(**graph)
    assert window.docks["problems"].windowTitle() == "Problems (1)"
    press("F8")
    assert session.selection.nodes == ("b",)


@pytest.mark.parametrize(
    ("typed", "path"),
    [("judge", "demo>deep>judge"), ("评审", "demo>deep>judge"), ("the needle", "demo>deep>part>leaf")],
)
def test_find_reaches_names_titles_and_text_at_any_depth(nested, typed, path):
    press("Ctrl+F")
    type_text(typed + "\n")
    assert [node.path for node in nested.selected_nodes] == [path]


def test_find_moves_by_arrow_and_escape_leaves_all_as_it_was(window, nested):
    press("Ctrl+F")
    type_text("critic")
    press("Down", "Return")
    assert nested.container.path == "demo>two"
    press("Ctrl+F")
    type_text("(no such thing\n")
    press("Esc")
    assert (nested.container.path, window.findChildren(Picker)) == ("demo>two", [])
