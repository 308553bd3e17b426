"""A real window on a running asyncio loop. Tests are plain functions; see `tests.support.editor` for the gestures.

An exception in a slot or a task fails the test, as does a window or thread that outlives it.
"""

import asyncio
import threading

import pytest
import qasync
from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QApplication

from studio.editor.app import build_window
from studio.editor.forms import row
from tests.support.editor import pump, wait_until, write_graph


@pytest.fixture
def crashes():
    """Unexpected errors. A test that causes one on purpose takes it out."""
    found = []
    yield found
    if found:
        raise found[0]


@pytest.fixture(autouse=True)
def unhurried_typing(monkeypatch):
    """However slow the machine, one burst of typing is one undo step."""
    monkeypatch.setattr(row, "NEW_STEP_SECONDS", 600)


@pytest.fixture
def window_loop(qapp, crashes, studio_home):
    # Qt's file dialog remembers its folders there.
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(studio_home))
    qapp.setQuitOnLastWindowClosed(False)
    loop = qasync.QEventLoop(qapp, already_running=True)
    loop.set_exception_handler(lambda _, context: crashes.append(context.get("exception") or RuntimeError(context)))
    yield loop
    # `stop()` would end the application, after which Qt refuses to run any other loop.
    loop._QEventLoop__is_running = False
    asyncio.events._set_running_loop(None)
    loop.close()


@pytest.fixture
def make_window(qtbot, window_loop, crashes):
    """Opens windows; call it again after `quit()` to see what is remembered."""
    threads, made = set(threading.enumerate()), []

    def make():
        window = build_window()
        made.append(window)
        window.workspace.crashed.connect(crashes.append)
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(1280, 720)
        window.show()
        window.activateWindow()
        wait_until(window.isActiveWindow)
        return window

    yield make
    while made:
        window = made.pop()
        wait_until(window_loop.create_task(window.quit(ask=False)).done)
        window.deleteLater()
        del window
    pump()
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()], "a window was left open"
    wait_until(lambda: not [each for each in set(threading.enumerate()) - threads if _is_leak(each)])


def _is_leak(thread):
    return not thread.daemon and not thread.name.startswith(("asyncio", "run-store", "preferences"))


@pytest.fixture
def window(make_window):
    return make_window()


@pytest.fixture
def session(window):
    """A new, empty tab."""
    made = window.workspace.new()
    pump()
    return made


@pytest.fixture
def open_graph(window, tmp_path):
    """Writes a graph file from its keys, opens it, and returns its tab."""

    def write_and_open(file="demo.graph.json", **data):
        opened = window.workspace.open(write_graph(tmp_path / file, **data))
        pump()
        return opened

    return write_and_open
