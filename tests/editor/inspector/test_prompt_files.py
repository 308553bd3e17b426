import pytest

from studio.editor.shell.recovery import Recovery
from tests.support.editor import answer, finish, press, wait_until
from tests.support.inspector import boxes, enter, page, press_button, row, said, select
from tests.support.running import agent, line, run

IN_FILE = {"$file": "prompts/critic.md"}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "prompts").mkdir()
    (made := tmp_path / "prompts" / "critic.md").write_bytes(b"Judge {writer}.\r\nBe brief.\r\n")
    return made


@pytest.fixture
def opened(open_graph, file):
    return open_graph(**line(agent("writer"), agent("critic", instructions=IN_FILE)))


def instructions(window, name="critic"):
    return row(select(window, window.workspace.current, name), "instructions")


def test_the_text_is_edited_run_undone_and_saved_to_its_file(server, default_model, window, opened, file):
    assert boxes(instructions(window))[0].text() == "Judge {writer}.\nBe brief."
    enter(instructions(window), "Be kind.\nBe long.")
    run(window)
    assert "Be kind." in server.said(1, "system") and b"Judge" in file.read_bytes()
    opened.undo()
    assert not opened.modified and boxes(instructions(window))[0].text().startswith("Judge")
    opened.redo()
    press("Ctrl+S")
    wait_until(lambda: not opened.modified)
    assert file.read_bytes() == b"Be kind.\r\nBe long.\r\n"
    assert opened.document.config("critic")["instructions"] == IN_FILE


def test_a_change_on_disk_is_followed_and_asked_about_if_both_sides_changed(window, opened, file):
    box = boxes(instructions(window))[0]
    file.write_text("From outside.")
    wait_until(lambda: box.text() == "From outside.")
    enter(box, "Mine.")
    file.write_text("From outside, again.")
    assert "critic.md changed on disk" in answer("Load from Disk")
    wait_until(lambda: box.text() == "From outside, again.")
    assert not opened.modified


def test_a_file_that_goes_and_comes_back_is_followed(window, opened, file):
    file.unlink()
    wait_until(lambda: opened.plan.errors)
    assert "critic.md" in said(instructions(window))
    file.write_text("Back.")
    wait_until(lambda: boxes(instructions(window))[0].text() == "Back.")


def test_an_unsaved_text_comes_back_after_a_crash(make_window, window, opened, file):
    enter(instructions(window), "Not saved.")
    window.findChild(Recovery).flush()
    finish(window, window.quit(ask=False))
    window = make_window()
    session = wait_until(lambda: window.workspace.current)
    assert boxes(instructions(window))[0].text() == "Not saved."
    press("Ctrl+S")
    wait_until(lambda: not session.modified)
    assert file.read_text() == "Not saved.\n"


def test_a_long_prompt_moves_to_a_file_and_back(window, open_graph, tmp_path):
    text = "Write well. " * 20
    session = open_graph(**line(agent("writer", instructions=text)))
    press_button(instructions(window, "writer"), "Keep it in a file")
    assert (tmp_path / session.document.config("writer")["instructions"]["$file"]).read_text() == f"{text}\n"
    press_button(page(window), "Write it into the graph")
    assert session.document.config("writer")["instructions"] == text


def test_an_edit_of_one_instance_leaves_the_templates_file_alone(window, open_graph, file):
    templates = {"Critic": {"type": "agent", "config": {"instructions": IN_FILE}}}
    session = open_graph(**line(*({"name": name, "template": "Critic"} for name in "ab"), templates=templates))
    enter(instructions(window, "a"), "Only a.")
    assert [each.config["instructions"][:5] for each in session.plan.nodes.values()] == ["Only ", "Judge"]


def test_renaming_an_output_reaches_into_the_file(window, opened):
    enter(row(select(window, opened, "writer"), "outputs"), "draft")
    assert opened.plan.nodes["demo>critic"].config["instructions"] == "Judge {draft}.\nBe brief."
    opened.undo()
    assert not opened.modified
