import asyncio

from PySide6.QtWidgets import QApplication, QPlainTextEdit

from studio.document.document import Document
from studio.editor.runs.trust import is_trusted
from studio.user.trust import Uses
from tests.support.editor import answer, choose_file, dialog, finish, press, wait_until
from tests.support.graphs import graph, node

CODE = "def f(state):\n    open(__file__ + '.ran', 'a').write('x')\n"
CALLS = graph([node("f", "function", call="f.py:f")])


def run_ended(session, marks, count):
    return marks.exists() and len(marks.read_text()) == count and session.overlay.nodes["g>f"].status == "done"


def test_a_file_from_elsewhere_runs_only_once_allowed_and_asks_again_when_its_code_changes(open_graph, tmp_path):
    code, marks = tmp_path / "f.py", tmp_path / "f.py.ran"
    code.write_text(CODE)
    session = open_graph(**CALLS)
    press("F5")
    assert "f.py:f" in dialog().findChild(QPlainTextEdit).toPlainText()
    answer("Cancel")
    assert not marks.exists()
    press("F5")
    answer("Allow and run")
    wait_until(lambda: "g>f" in session.overlay.nodes and run_ended(session, marks, 1))
    assert Uses.of(session.plan).missing() == []
    code.write_text(CODE + "# changed\n")
    wait_until(lambda: press("F5") or QApplication.activeModalWidget())
    answer("Always allow this file")
    code.write_text(CODE + "# again\n")
    assert Uses.of(session.plan).missing() == []


def test_a_graph_begun_on_an_empty_canvas_is_the_users_own(session, tmp_path):
    (tmp_path / "f.py").write_text(CODE)
    session.apply("Add", Document(CALLS))
    press("Ctrl+S")
    choose_file(tmp_path / "mine.graph.json")
    wait_until(lambda: session.path)
    wait_until(lambda: Uses.of(session.fresh_plan()).missing() == [])


def test_nothing_is_asked_about_a_tab_that_was_closed_during_the_check(window, open_graph):
    session = open_graph(**graph([node("f", "function", call="f.py:f")]))

    async def close_meanwhile():
        asyncio.get_running_loop().call_soon(window.workspace.discard, session)
        return await is_trusted(window, session)

    assert finish(window, close_meanwhile()) is False


def test_a_graph_without_a_file_is_asked_about_once_until_its_needs_change(window):
    def with_code(number):
        return Document(graph([node("f", "function", code=f"def run(state):\n    return {{'n': {number}}}\n")]))

    session = window.workspace.add(with_code(1), unsaved=True)
    asking = window.workspace.spawn(is_trusted(window, session))
    answer("Allow and run")
    wait_until(asking.done)
    assert finish(window, is_trusted(window, session))
    session.apply("Edit", with_code(2))
    asking = window.workspace.spawn(is_trusted(window, session))
    answer("Cancel")
    wait_until(asking.done)
    assert not asking.result()
