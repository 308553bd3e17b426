"""Every command that can run now, by search."""

from functools import partial

from PySide6.QtGui import QIcon, QKeySequence

from studio.editor.kit import theme
from studio.editor.kit.picker import Choice, Picker, rank
from studio.editor.kit.rows import Row
from studio.editor.window.actions import Action
from studio.editor.window.window import Window

_OWN_ID = "view.commands"


def install(window: Window) -> None:
    palette = _Palette(window)
    keys = ("Ctrl+Shift+P", "Ctrl+K")
    window.commands.add(
        Action(_OWN_ID, "Commands…", palette.open, "View", "0", keys, "console-line", needs_session=False)
    )


class _Palette:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._used: list[str] = []
        """Latest first."""

    def open(self) -> None:
        commands = self._window.commands
        commands.refresh()
        rows = [row for group in commands.grouped(commands) for row in group if row.id != _OWN_ID]
        rows.sort(key=lambda row: self._used.index(row.id) if row.id in self._used else len(self._used))
        Picker(self._window, "Type a command", partial(self._search, rows)).drop_down()

    def _search(self, rows: list[Action], typed: str) -> list[Choice]:
        ranked = [(found, row) for row in rows if (found := rank(typed, row.title, row.menu)) is not None]
        matches = [row for _, row in sorted(ranked, key=lambda pair: pair[0])]
        usable = [row for row in matches if self._window.commands[row.id].isEnabled()]
        return [*map(self._choice, usable)] or [*map(self._unusable, matches)]

    def _unusable(self, row: Action) -> Choice:
        """Listed only in place of nothing, which would read as if there were no such command."""
        refusal = f"{row.title.rstrip('…')} does not apply to what is selected or going on now."
        return Choice(Row(row.title, "not available now", QIcon()), partial(self._window.workspace.notify, refusal))

    def _choice(self, row: Action) -> Choice:
        action = self._window.commands[row.id]
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        name = "check" if action.isChecked() else row.icon
        icon = theme.icon(name) if name else QIcon()
        return Choice(Row(row.title, row.menu.replace("/", " › "), icon, keys), partial(self._run, row.id))

    def _run(self, action_id: str) -> None:
        self._used = [action_id, *(other for other in self._used if other != action_id)]
        self._window.commands.trigger(action_id)
