import pytest

from studio.base.problems import Place
from studio.document.document import Document
from tests.support.editor import answer, dialog, press, wait_until, write_graph
from tests.support.shell import chain, module, set_text, step, text_of, text_on_disk


@pytest.fixture
def opened(open_graph):
    return open_graph(**chain(step("a", "old")))


def rewrite(file):
    write_graph(file, **chain(step("a", "from outside")))


def test_an_unmodified_file_is_loaded_again(opened):
    rewrite(opened.path)
    wait_until(lambda: text_of(opened, "demo>a") == "from outside")
    assert not opened.modified


@pytest.mark.parametrize(("button", "kept"), [("Keep My Changes", "mine"), ("Load from Disk", "from outside")])
def test_the_user_chooses_when_both_sides_changed(opened, button, kept):
    set_text(opened, "a", "mine")
    rewrite(opened.path)
    assert "changed on disk" in answer(button)
    press("Ctrl+S")
    wait_until(lambda: not opened.modified)
    assert text_of(opened, "demo>a") == text_on_disk(opened.path) == kept


def test_save_asks_again_if_the_choice_was_put_off(opened):
    set_text(opened, "a", "mine")
    rewrite(opened.path)
    dialog()
    press("Esc", "Ctrl+S")
    assert text_on_disk(opened.path) == "from outside"
    answer("Overwrite")
    wait_until(lambda: text_on_disk(opened.path) == "mine")


@pytest.mark.parametrize("was_entered", [False, True])
def test_a_module_is_loaded_again(open_graph, tmp_path, was_entered):
    part = write_graph(tmp_path / "part.graph.json", **chain(step("a", "old")))
    session = open_graph(**chain(module("sub", part.name)))
    if was_entered:
        session.document_of(Place(part))
    rewrite(part)
    wait_until(lambda: text_of(session, "demo>sub>a") == "from outside")
    assert (session.modified, len(session.undo_stack.done)) == (False, 0)


def test_a_tab_of_a_past_run_shows_its_stored_modules_and_asks_before_saving_over_newer_ones(window, tmp_path):
    part = write_graph(tmp_path / "part.graph.json", **chain(step("a", "newer")))
    stored = {str(part): {"format": 1, "name": "part", **chain(step("a", "older"))}}
    document = Document({"name": "demo", **chain(module("sub", part.name))}, tmp_path / "past.graph.json")
    session = window.workspace.add(document, stored_sources=stored)
    assert (text_of(session, "demo>sub>a"), session.modified) == ("older", False)
    set_text(session, "a", "edited", file=part)
    assert text_of(session, "demo>sub>a") == "edited"
    press("Ctrl+S")
    assert "part.graph.json changed on disk" in answer("Cancel")
    assert text_on_disk(part) == "newer"


def test_a_file_that_turns_unreadable_stays_as_it_was_here(window, opened):
    opened.path.write_text("{")
    wait_until(lambda: "cannot be read" in window.notice.message.text())
    assert text_of(opened, "demo>a") == "old"


def test_a_deleted_file_counts_as_unsaved_and_save_writes_it_again(opened):
    opened.path.unlink()
    wait_until(lambda: opened.modified)
    press("Ctrl+S")
    wait_until(opened.path.exists)
    assert text_on_disk(opened.path) == "old"
