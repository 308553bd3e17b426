import signal
import subprocess
import sys

import pytest

from tests.support.editor import answer, dialog, finish, press, pump, wait_until, write_graph
from tests.support.shell import chain, module, set_text, step, text_of, text_on_disk

# The real entry point, with one edit made as soon as the file is open.
EDITOR = """
import sys
from studio.editor import app
from tests.support.shell import set_text

def build_and_edit(paths, build=app.build_window):
    window = build(paths)
    window.workspace.opened.connect(lambda session: set_text(session, "a", "未保存"))
    return window

app.build_window = build_and_edit
sys.exit(app.main(sys.argv[1:]))
"""


def copies(home):
    return list(home.glob("recovery/*/*.json"))


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
@pytest.mark.parametrize(("how", "status"), [("SIGKILL", -9), ("SIGTERM", 143)])
def test_work_comes_back_after_the_process_is_killed(make_window, studio_home, tmp_path, pytestconfig, how, status):
    file = write_graph(tmp_path / "demo.graph.json", **chain(step("a", "old")))
    with subprocess.Popen([sys.executable, "-c", EDITOR, file], cwd=pytestconfig.rootpath) as editor:
        try:
            wait_until(lambda: copies(studio_home), 90)
            bystander = make_window()
            pump(20)
            assert bystander.workspace.sessions == [], "it took the work of an editor that is still running"
            editor.send_signal(getattr(signal, how))
            assert editor.wait(60) == status
        finally:
            editor.kill()
    window = make_window()
    session = wait_until(lambda: window.workspace.current)
    assert (session.path, text_of(session, "demo>a"), text_on_disk(file)) == (file, "未保存", "old")
    assert len(copies(studio_home)) == 1
    session.undo()
    assert not session.modified


def test_new_graphs_and_edited_modules_come_back_too(make_window, window, open_graph, tmp_path):
    part = write_graph(tmp_path / "part.graph.json", **chain(step("a", "old")))
    set_text(open_graph(**chain(module("sub", part.name))), "a", "new", file=part)
    draft = window.workspace.new()
    draft.apply("Add", type(draft.document)({**draft.document.data, **chain(step("b", "draft"))}))
    finish(window, window.quit(ask=False))
    again = make_window().workspace
    wait_until(lambda: len(again.sessions) == 2)
    saved, unsaved = sorted(again.sessions, key=lambda session: session.path is None)
    assert (text_of(saved, "demo>sub>a"), text_of(unsaved, "untitled>b")) == ("new", "draft")


def test_being_told_to_end_while_asking_to_save_keeps_the_work(window, open_graph, studio_home):
    set_text(open_graph(**chain(step("a"))), "a", "new")
    press("Ctrl+Q")
    dialog()
    assert finish(window, window.quit(ask=False))
    assert len(copies(studio_home)) == 1


def test_saving_recovered_work_notices_that_the_file_changed_meanwhile(make_window, window, open_graph):
    session = open_graph(**chain(step("a", "old")))
    file = session.path
    set_text(session, "a", "mine")
    finish(window, window.quit(ask=False))
    write_graph(file, **chain(step("a", "from outside")))
    again = make_window()
    wait_until(lambda: again.workspace.current)
    press("Ctrl+S")
    assert "changed on disk" in answer("Cancel")


@pytest.mark.parametrize("ending", [("Ctrl+S",), ("Ctrl+Z",), ("Ctrl+W", "Don’t Save"), ("Ctrl+Q", "Don’t Save")])
def test_the_copy_goes_once_the_user_has_decided(open_graph, studio_home, ending):
    set_text(open_graph(**chain(step("a"))), "a", "new")
    wait_until(lambda: copies(studio_home))
    press(ending[0])
    for button in ending[1:]:
        answer(button)
    wait_until(lambda: not copies(studio_home))


@pytest.mark.parametrize("content", ['{"version": 2, "documents": []}', "{"])
def test_a_copy_that_cannot_be_read_is_named_and_kept(make_window, studio_home, content):
    (file := studio_home / "recovery/gone/tab.json").parent.mkdir(parents=True)
    file.write_text(content)
    window = make_window()
    wait_until(lambda: str(file) in window.notice.message.text())
    assert file.read_text() == content
