import pytest
from PySide6.QtWidgets import QDockWidget

from tests.support.canvas import assert_agrees, chain
from tests.support.editor import pump


@pytest.fixture
def canvas(window):
    """Whatever a test does, the canvas must end up showing the document."""
    yield window.canvas
    if window.canvas.session and not window.canvas.stage.contents.locked:
        assert_agrees(window.canvas)


@pytest.fixture
def show(window, canvas, open_graph):
    def open_and_focus(**data):
        session = open_graph(**data)
        for dock in window.findChildren(QDockWidget):
            dock.hide()
        pump()
        window.resize(1500, 900)
        pump()
        canvas.setFocus()
        return session

    return open_and_focus


@pytest.fixture
def line(show):
    """ENTRY → a → b → EXIT, and c by itself below."""
    return show(
        nodes=[{"name": name, "type": "set"} for name in "abc"],
        edges=chain("ENTRY", "a", "b", "EXIT"),
        layout={"ENTRY": [0, 20], "a": [240, 0], "b": [700, 0], "c": [240, 250], "EXIT": [1010, 20]},
    )
