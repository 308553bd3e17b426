from PySide6.QtWidgets import QTabBar

from tests.support.editor import click, drag, pump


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
