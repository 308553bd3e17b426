"""Commands for undo, tabs, panels and the theme, and the window's memory of how it was left."""

from functools import partial
from typing import get_args

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QApplication

from studio.editor.kit import preferences, theme
from studio.editor.kit.widgets import plain_caption
from studio.editor.sessions.session import Session
from studio.editor.sessions.undo import UndoStack
from studio.editor.window.actions import Action
from studio.editor.window.docks import Side
from studio.editor.window.window import Window

_THEMES: dict[theme.Mode, str] = {"system": "Follow the System", "light": "Light Theme", "dark": "Dark Theme"}
_SIDE_KEYS: dict[Side, str] = {"left": "Ctrl+B", "right": "Ctrl+Alt+B", "bottom": "Ctrl+J"}
_FIRST_WIDTH, _FIRST_HEIGHT = 1500, 940


def install(window: Window) -> None:
    _add_undo(window)
    _add_movement(window)
    _add_layout(window)
    for mode, title in _THEMES.items():
        window.commands.add(
            Action(
                f"view.theme_{mode}",
                title,
                partial(_choose_theme, mode),
                "View/Theme",
                "8 theme",
                checked=partial(lambda own: theme.mode() == own, mode),
                needs_session=False,
            )
        )
    window.quitting.connect(lambda _: _remember_layout(window))


def restore_theme() -> None:
    mode = preferences.recall("theme")
    theme.set_mode(mode if mode in get_args(theme.Mode) else "system")


def restore_layout(window: Window) -> None:
    """Call once every panel has been added."""
    if not window.restoreGeometry(_recall_bytes("geometry")):
        room = QApplication.primaryScreen().availableSize()
        window.resize(min(_FIRST_WIDTH, room.width()), min(_FIRST_HEIGHT, room.height()))
        if room.width() < _FIRST_WIDTH or room.height() < _FIRST_HEIGHT:  # The frame would not fit.
            window.setWindowState(Qt.WindowState.WindowMaximized)
    window.docks.put_away(_recall_bytes("docks"))


def _recall_bytes(key: str) -> QByteArray:
    return QByteArray.fromBase64(str(preferences.recall(key) or "").encode())


def _remember_layout(window: Window) -> None:
    def as_text(data: QByteArray) -> str:
        return bytes(data.toBase64().data()).decode()

    preferences.remember(geometry=as_text(window.saveGeometry()), docks=as_text(window.docks.state()))


def _choose_theme(mode: theme.Mode) -> None:
    theme.set_mode(mode)
    preferences.remember(theme=mode)


def _add_undo(window: Window) -> None:
    def name_the_steps() -> None:
        stack = window.workspace.current.undo_stack if window.workspace.current else UndoStack()
        for verb, steps in (("Undo", stack.done), ("Redo", stack.undone)):
            text = f"{verb} {steps[-1].label}" if steps else verb
            window.commands[f"edit.{verb.lower()}"].setText(plain_caption(text[:60].strip()))

    row = partial(Action, menu="Edit", group="0 undo", toolbar=True)
    redo_keys = ("Ctrl+Shift+Z", "Ctrl+Y")
    window.commands.add(
        row("edit.undo", "Undo", Session.undo, shortcut="Ctrl+Z", icon="undo", enabled=lambda tab: tab.undo_stack.done),
        row(
            "edit.redo",
            "Redo",
            Session.redo,
            shortcut=redo_keys,
            icon="redo",
            enabled=lambda tab: tab.undo_stack.undone,
        ),
    )
    for name in ("edit.undo", "edit.redo"):
        window.commands[name].setIconText(window.commands[name].text())
    window.menus["Edit"].aboutToShow.connect(name_the_steps)


def _add_movement(window: Window) -> None:
    sessions = window.workspace.sessions

    def turn_tab(step: int, session: Session) -> None:
        window.workspace.activate(sessions[(sessions.index(session) + step) % len(sessions)])

    def turn_panel(step: int, _: Session) -> None:
        window.cycle_focus(step)

    row = partial(Action, menu="View", group="1 go")
    tab_row = partial(row, enabled=lambda _: len(sessions) > 1)
    window.commands.add(
        tab_row("view.next_tab", "Next Tab", partial(turn_tab, 1), shortcut=("Ctrl+Tab", "Ctrl+PgDown")),
        tab_row("view.previous_tab", "Previous Tab", partial(turn_tab, -1), shortcut=("Ctrl+Shift+Tab", "Ctrl+PgUp")),
        row("view.next_panel", "Focus Next Panel", partial(turn_panel, 1), shortcut="F6"),
        row("view.previous_panel", "Focus Previous Panel", partial(turn_panel, -1), shortcut="Shift+F6"),
    )


def _add_layout(window: Window) -> None:
    row = partial(Action, menu="View", group="2 panels")
    for side, key in _SIDE_KEYS.items():
        toggle = partial(lambda own, _: window.docks.toggle_side(own), side)
        window.commands.add(row(f"view.toggle_{side}", f"Toggle {side.title()} Panels", toggle, shortcut=key))
    window.commands.add(row("view.reset_layout", "Reset Layout", lambda _: window.docks.reset()))
