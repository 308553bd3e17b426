import re
from collections import Counter

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QApplication, QLineEdit, QTabBar

from studio.base.problems import StudioError
from studio.editor.kit import theme
from studio.editor.kit.rows import RowList
from studio.editor.shell.start import StartPage
from studio.editor.window.actions import Action
from studio.user.settings import settings_file
from tests.support.editor import (
    answer,
    click_row,
    dialog,
    double_click,
    finish,
    pick,
    press,
    pump,
    texts,
    type_text,
    wait_until,
)
from tests.support.shell import chain, group, step


def run_command(title):
    press("Ctrl+Shift+P")
    type_text(title + "\n")


def test_the_start_page_opens_examples_and_recent_files(window, open_graph):
    page = window.findChild(StartPage)
    click_row(page.examples, page.examples.model().index(0, 0))
    assert wait_until(lambda: window.workspace.current).plan.errors == []
    file = open_graph().path
    press("Ctrl+W", "Ctrl+W")
    wait_until(page.isVisible)
    assert page.recent.count() == 1
    assert not any(dock.isVisible() for dock in window.docks)
    click_row(page.recent, page.recent.model().index(0, 0))
    assert wait_until(lambda: window.workspace.current).path == file


def test_enter_on_the_start_page_makes_a_graph(window):
    pump()
    press("Return")
    assert window.workspace.current.title == "untitled.graph.json"


def test_one_row_gives_a_key_a_menu_entry_a_palette_entry_and_a_context_entry(window, session):
    calls = []
    window.commands.add(Action("try", "Frobnicate", calls.append, "Graph", shortcut="Ctrl+Alt+9", context=("node",)))
    press("Ctrl+Alt+9")
    run_command("frob")
    for menu in (window.menus["Graph"], window.commands.context_menu("node", window)):
        menu.popup(window.pos())
        pick(menu, "Frobnicate")
    assert calls == [session] * 4


def test_no_two_commands_share_a_key(window):
    keys = Counter(
        (key.toString(), row.widget) for row in window.commands for key in window.commands[row.id].shortcuts()
    )
    everywhere = {key for key, widget in keys if widget is None}
    assert [key for (key, widget), count in keys.items() if count > 1 or (widget and key in everywhere)] == []


def test_a_refusal_is_a_notice_in_plain_text(window):
    def refuse():
        raise StudioError("<b>no</b>")

    window.commands.add(Action("try", "Try", refuse, needs_session=False))
    window.commands.trigger("try")
    assert (window.notice.isVisible(), window.notice.message.text()) == (True, "<b>no</b>")
    assert window.notice.message.textFormat() == Qt.TextFormat.PlainText


def test_an_unexpected_error_is_shown_once_and_the_work_stays_open(window, session, crashes):
    async def fail():
        raise ZeroDivisionError("boom")

    window.workspace.spawn(fail())
    assert "ZeroDivisionError: boom" in answer("Copy Details")
    assert "Traceback" in QApplication.clipboard().text()
    window.workspace.spawn(fail())
    wait_until(lambda: "came again" in window.notice.message.text())
    assert (QApplication.activeModalWidget(), window.workspace.current) == (None, session)
    crashes.clear()


def test_the_theme_and_the_panels_are_remembered_and_can_be_reset(make_window, window, session):
    run_command("dark theme")
    window.docks["outline"].close()
    finish(window, window.quit())
    theme.set_mode("light")
    again = make_window()
    press("Ctrl+N")
    assert (theme.is_dark(), again.docks["outline"].isVisible()) == (True, False)
    run_command("reset layout")
    assert again.docks["outline"].isVisible()


def test_the_theme_follows_the_system_unless_one_was_chosen(window, monkeypatch):
    hints, light = QGuiApplication.styleHints(), window.grab().toImage()
    monkeypatch.setattr(type(hints), "colorScheme", lambda _: Qt.ColorScheme.Dark)
    hints.colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert window.grab().toImage().pixelColor(5, 300).lightness() < 100 < light.pixelColor(5, 300).lightness()
    run_command("light theme")
    assert not theme.is_dark()


@pytest.mark.parametrize("mode", ["light", "dark"])
def test_text_colours_meet_wcag_contrast(qapp, mode):
    def luminance(name):
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in theme.color(name).getRgbF()]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    theme.set_mode(mode)
    for ink in ("text", "muted", "accent", "error", "warning", "success", "highlight"):
        for paper in ("window", "panel", "field", "node"):
            darker, lighter = sorted((luminance(ink), luminance(paper)))
            assert lighter / darker >= 4.5, (ink, paper)


def test_f6_visits_each_visible_panel_and_comes_back_to_the_canvas(window, open_graph):
    open_graph(**chain(step("a"), {"name": "bad", "type": "nothing"}))
    window.show_dock("problems")
    pump()
    visible = [dock for dock in window.docks if not dock.visibleRegion().isEmpty()]
    for dock in visible:
        press("F6")
        assert dock.isAncestorOf(QApplication.focusWidget()), dock.objectName()
    press("F6")
    assert window.menuWidget().isAncestorOf(QApplication.focusWidget())
    press("F6")
    assert window.centralWidget().isAncestorOf(QApplication.focusWidget())


def test_hiding_and_showing_a_side_keeps_the_panel_that_was_in_front(window, session):
    window.show_dock("problems")
    press("Ctrl+J")
    assert not window.docks["problems"].isVisible()
    press("Ctrl+J")
    assert not window.docks["problems"].visibleRegion().isEmpty()


def test_a_double_click_on_its_tab_floats_a_panel(window, session):
    bars = [bar for bar in window.findChildren(QTabBar) if bar.isVisible() and bar.tabText(0) == "Inspector"]
    double_click(bars[0], bars[0].tabRect(0).center())
    wait_until(window.docks["inspector"].isFloating)
    window.commands.trigger("view.reset_layout")
    assert not window.docks["inspector"].isFloating()


def test_the_window_keeps_its_size_as_the_panels_go_and_come_back(window):
    size = window.size()
    press("Ctrl+N", "Ctrl+W")
    wait_until(lambda: not window.workspace.sessions)
    press("Ctrl+N")
    window.commands.trigger("view.reset_layout")
    pump(10)
    assert window.size() == size


def test_the_window_fits_a_small_screen_whatever_the_names(window, open_graph):
    long = "很长的标题 and a long title " * 20
    node = step("leaf", title=long)
    for depth in range(9):
        node = group(f"level{depth}", node, title=long)
    session = open_graph("长" * 60 + ".graph.json", **chain(node))
    session.reveal(list(session.plan.nodes)[-1])
    for dock in window.docks:
        window.show_dock(dock.objectName())
        pump()
        assert window.minimumSizeHint().width() <= 1280, dock.objectName()
        assert window.minimumSizeHint().height() <= 660, dock.objectName()


def test_every_control_has_a_name_for_screen_readers(window, open_graph):
    open_graph(**chain(step("a"))).select(["a"])
    nameless = []
    for dock in window.docks:
        window.show_dock(dock.objectName())
        pump()
        for kind in (QAbstractButton, QAbstractItemView, QLineEdit):
            for widget in window.findChildren(kind):
                is_part = widget.objectName().startswith("qt_") or widget.parent().inherits("QLineEdit")
                is_part |= widget.inherits("QHeaderView") or widget.inherits("QTableCornerButton")
                named = widget.accessibleName() or (kind is QAbstractButton and widget.text())
                if widget.isVisible() and not (named or is_part or widget.parent().accessibleName()):
                    nameless.append((dock.objectName(), widget, widget.parent()))
    assert nameless == []


def test_help_lists_the_keys_of_the_action_table(window):
    press("F1")
    rows = dialog().findChild(RowList)
    shown = [rows.item(index).data(Qt.ItemDataRole.UserRole) for index in range(rows.count())]
    assert ("Save", "Ctrl+S") in [(row.text, row.mark) for row in shown]
    answer("Close")


def test_damaged_settings_are_named_and_kept_and_files_still_open(make_window):
    settings_file().write_text("{")
    window = make_window()
    wait_until(lambda: "settings.json" in window.notice.message.text())
    press("Ctrl+N")
    assert window.workspace.current is not None
    finish(window, window.quit())
    assert settings_file().read_text() == "{"


def test_the_keys_in_the_manual_exist(window, pytestconfig):
    table = (pytestconfig.rootpath / "docs/editor.md").read_text(encoding="utf-8").partition("## Keys")[2]
    bound = {key.toString() for row in window.commands for key in window.commands[row.id].shortcuts()}
    documented = set(re.findall(r"`([^`]+)`", table))
    assert documented
    assert documented <= bound


def test_the_palette_says_so_when_the_command_asked_for_cannot_run_now(window, session):
    run_command("detach from")
    wait_until(lambda: "Detach From Template does not apply" in texts(window))


def test_every_menu_fits_a_low_screen(window, open_graph):
    open_graph().select([])
    window.arrange_commands()
    assert {
        name: menu.sizeHint().height() for name, menu in window.menus.items() if menu.sizeHint().height() > 680
    } == {}
