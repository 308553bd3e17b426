import pytest
import shiboken6
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QTabBar

from tests.support.editor import click, drag, press, pump
from tests.support.graphs import node
from tests.support.running import side_by_side


def tab_of(window, title):
    for bar in window.findChildren(QTabBar):
        for index in range(bar.count()):
            if bar.isVisible() and not bar.visibleRegion().isEmpty() and bar.tabText(index) == title:
                return bar, bar.tabRect(index).center()
    raise AssertionError(f"no tab is named {title}")


def test_in_a_small_window_the_canvas_has_half_and_a_tab_unfolds_its_panel(window, session):
    pump(10)
    assert window.canvas.width() * window.canvas.height() >= window.width() * window.height() / 2
    for is_folded in (False, True):
        click(*tab_of(window, "Runs"))
        pump(10)
        assert (window.docks["runs"].height() < 10) is is_folded


def test_a_tab_is_dragged_onto_another_panel_or_floated(window, session):
    pump(10)
    history, inspector = window.docks["runs"], window.docks["inspector"]
    bar, start = tab_of(window, "Runs")
    drag(bar, start, bar.mapFrom(window, inspector.geometry().center()))
    pump(10)
    assert inspector in window.tabifiedDockWidgets(history) and history.height() > 300
    assert window.width() == 1280
    bar, start = tab_of(window, "Runs")
    drag(bar, start, bar.mapFrom(window, window.centralWidget().geometry().center()))
    pump(10)
    assert history.isFloating() and history.isVisible()


@pytest.mark.parametrize("title", ["Run", "Chat", "Runs", "Experiments", "Problems"])
def test_with_any_tab_open_the_canvas_keeps_two_fifths_and_the_graph_in_view(window, open_graph, title):
    open_graph(**side_by_side(*(node(name, "set") for name in "abcde")))
    press("F")
    click(*tab_of(window, title))
    pump(20)
    canvas = window.canvas
    assert window.docks[title.lower()].height() > 150
    assert canvas.width() * canvas.height() >= 0.4 * 1280 * 720
    assert canvas.rect().toRectF().contains(canvas.stage.camera.rect_of(canvas.stage.top.scene.bounds()))


def test_a_layout_with_ten_tabs_keeps_its_sides_and_gets_the_five(window, session):
    for name in ("timeline", "state", "history"):
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, QDockWidget(window, objectName=name))
    window.docks["outline"].hide()
    window.docks["run"].hide()
    old = window.saveState(1)
    for name in ("timeline", "state", "history"):
        shiboken6.delete(window.findChild(QDockWidget, name))
    window.docks.put_away(old)
    window.docks.bring_back()
    pump(10)
    bar, _ = tab_of(window, "Run")
    assert [bar.tabText(index) for index in range(bar.count())] == ["Run", "Chat", "Runs", "Experiments", "Problems"]
    assert window.docks["outline"].isHidden()


def test_a_notice_stays_with_its_tab(window, session):
    window.workspace.notify("About the first")
    pump(10)
    window.workspace.new()
    assert window.notice.isHidden()
    window.workspace.activate(session)
    assert window.notice.isVisible()
