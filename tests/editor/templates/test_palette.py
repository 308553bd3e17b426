from PySide6.QtWidgets import QApplication, QLineEdit, QToolButton

from studio.editor.templates import catalog
from studio.user.settings import load_settings
from tests.support.canvas import at, body
from tests.support.documents import calc, in_a_row
from tests.support.editor import (
    choose_file,
    click,
    click_row,
    context_menu,
    dialog,
    drop,
    fill,
    find,
    pick,
    press,
    pump,
    wait_until,
    write_graph,
)

TEMPLATES = {"Base": {"type": "set"}, "Derived": {"template": "Base"}, "Spare": {"type": "set"}}
GRAPH = in_a_row({"name": "a", "template": "Base"}, {"name": "b", "template": "Derived"}, templates=TEMPLATES)


def rows(palette, section):
    return {item.text(0): item for item in palette.tree.items_of(section) if not item.isHidden()}


def index_of(palette, title, section="This file"):
    return palette.tree.indexFromItem(rows(palette, section)[title])


def choose(palette, title, command, section="This file"):
    index = index_of(palette, title, section)
    palette.tree.scrollTo(index)
    pick(context_menu(palette.tree, palette.tree.visualRect(index).center()), command)
    pump(10)


def name_it(text):
    fill(dialog().findChild(QLineEdit), text)
    press("Return")
    pump(10)


def test_use_counts_follow_the_graph(palette, opened):
    session = opened(GRAPH)
    assert {title: item.row.mark for title, item in rows(palette, "This file").items()} == {
        "Base": "2×",
        "Derived": "1×",
        "Spare": "unused",
    }
    click_row(palette.tree, index_of(palette, "Spare"))
    press("Return")
    assert (session.selection.nodes, rows(palette, "This file")["Spare"].row.mark) == (("spare",), "1×")


def test_chat_types_are_listed_only_for_a_graph_that_uses_one(palette, opened):
    (section,) = [each for each in catalog.sections() if "Chat" in each]
    opened(GRAPH)
    assert not rows(palette, section)
    opened(in_a_row({"name": "a", "type": "chat_passthrough"}))
    assert len(wait_until(lambda: rows(palette, section))) == 10


def test_a_library_team_is_dropped_with_its_templates_in_one_undo_step(window, palette, session):
    before = session.document
    assert drop(
        window.canvas, palette.tree.mimeData([rows(palette, "Library")["MajorityVote"]]), at(window.canvas, 200, 200)
    )
    assert session.document.nodes() == [{"name": "majority_vote", "template": "MajorityVote"}]
    assert (list(rows(palette, "This file")), session.plan.errors) == (["Voter", "MajorityVote"], [])
    press("Ctrl+Z")
    assert session.document.data is before.data


def test_search_reads_descriptions_and_enter_places_the_best_match(palette, session):
    fill(palette.search, "commonest answer")
    assert [item.text(0) for item in palette.tree.matches()] == ["MajorityVote"]
    fill(palette.search, "loop")
    press("Return")
    assert session.document.type_of("loop") == "loop"
    fill(palette.search, "zzz")
    press("Return")
    assert len(session.document.nodes()) == 1


def test_a_template_is_renamed_derived_opened_and_deleted_from_the_list(window, palette, opened):
    session = opened(GRAPH)
    click_row(palette.tree, index_of(palette, "Base"))
    press("F2")
    name_it("Core")
    assert session.plan.nodes["g>b"].templates == ("Derived", "Core")
    choose(palette, "Core", "Derive Template…")
    name_it("Mine")
    assert (session.document.templates["Mine"], session.location.template) == ({"template": "Core"}, "Mine")
    click_row(palette.tree, index_of(palette, "Spare"), double=True)
    assert session.location.template == "Spare"
    choose(palette, "Spare", "Delete")
    choose(palette, "Core", "Delete")
    assert list(session.document.templates) == ["Core", "Derived", "Mine"]
    assert "still used by a" in window.notice.message.text()


def test_find_uses_lists_the_instances_and_goes_to_one(window, opened):
    session = opened(GRAPH)
    click(window.canvas, body(window.canvas, "a"))
    press("Shift+F12")
    assert session.highlighted == {"g>a", "g>b"}
    press("Down", "Return")
    assert session.selection.nodes == ("b",)
    wait_until(lambda: not session.highlighted)


def test_a_folder_of_ones_own_is_listed_watched_and_dropped_again(palette, session, tmp_path):
    folder = tmp_path / "mine"
    write_graph(folder / "pack.graph.json", templates={"Poet": {"type": "agent", "description": "Rhymes."}})
    write_graph(folder / "step.graph.json", **{**in_a_row(calc("a", n="1")).data, "name": "step"})
    (folder / "bad.graph.json").write_text("{")
    click(find(palette, QToolButton, "Library folders"))
    pick(wait_until(QApplication.activePopupWidget), "Add Library Folder…")
    choose_file(folder)
    wait_until(lambda: "Poet" in rows(palette, "Library"))
    assert "line 1" in rows(palette, "Library")["bad.graph.json"].toolTip(0)

    choose(palette, "Poet", "Add as Link to Library", "Library")
    choose(palette, "step", "Add to Canvas", "Library")
    assert (session.plan.nodes["untitled>poet"].type_name, session.plan.errors) == ("agent", [])
    assert "untitled>step>a" in session.plan.nodes and not session.document.templates

    write_graph(folder / "more.graph.json", templates={"Bard": {"type": "agent"}})
    wait_until(lambda: "Bard" in rows(palette, "Library"))
    choose(palette, "Bard", f"Stop Listing {folder}", "Library")
    assert (load_settings().library_folders, "Poet" in rows(palette, "Library")) == ([], False)


def test_a_template_copied_to_the_library_is_offered_in_other_files(window, palette, opened):
    opened(GRAPH)
    choose(palette, "Derived", "Copy to My Library")
    offered = [entry for entry in catalog.entries(window.workspace.new()) if entry.title == "Derived"]
    assert [(entry.section, list(entry.fragment()["templates"])) for entry in offered] == [
        ("Library", ["Base", "Derived"])
    ]
