"""The one table of commands that feeds the menus, the toolbar, the shortcuts and the command palette."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from studio.editor.kit import theme
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace

MENUS = ("File", "Edit", "Graph", "View", "Run", "Debug", "Help")
Context = Literal["node", "edge", "canvas"]


@dataclass(frozen=True, slots=True)
class Action:
    id: str
    """Such as `file.save`."""
    title: str
    run: Callable[..., object]
    """Takes the current Session, or nothing if not `needs_session`. It may be async, and may raise `StudioError`."""
    menu: str = ""
    """One of `MENUS`, or a submenu such as `Graph/Align`. Empty for the command palette alone."""
    group: str = ""
    """Rows of one group stand together between separators. Groups sort by name, so start it with a digit."""
    shortcut: str | tuple[str, ...] = ()
    icon: str = ""
    enabled: Callable[..., object] | None = None
    """Takes what `run` takes. It is asked after every change, so it must be quick."""
    checked: Callable[[], bool] | None = None
    needs_session: bool = True
    toolbar: bool = False
    labelled: bool = False
    """Whether its toolbar button shows the title beside the icon."""
    context: tuple[Context, ...] = ()
    """The canvas's context menus that list it."""
    widget: QWidget | None = None
    """If given, the shortcut works only while the focus is in this widget. For bare keys such as F or Delete."""


class ActionTable(QObject):
    added = Signal(object)

    def __init__(self, workspace: Workspace, window: QWidget) -> None:
        super().__init__(window)
        self._workspace, self._window = workspace, window
        self._rows: dict[str, Action] = {}
        self._actions: dict[str, QAction] = {}
        workspace.opened.connect(self._follow)
        workspace.current_changed.connect(self.refresh)
        workspace.mode_changed.connect(self.refresh)

    def __iter__(self) -> Iterator[Action]:
        return iter(self._rows.values())

    def __getitem__(self, action_id: str) -> QAction:
        return self._actions[action_id]

    def __contains__(self, action_id: str) -> bool:
        return action_id in self._rows

    def add(self, *rows: Action) -> None:
        for row in rows:
            if row.id in self._rows:
                raise ValueError(f"there is already an action '{row.id}'")
            self._rows[row.id], self._actions[row.id] = row, self._make(row)
            self._refresh(row)
            self.added.emit(row)

    def trigger(self, action_id: str) -> None:
        """Run an action if it is enabled."""
        row = self._rows[action_id]
        if not self._is_enabled(row):
            return
        self._workspace.attempt(lambda: row.run(*self._arguments(row)))
        self.refresh()

    def refresh(self) -> None:
        """Ask each row again whether it is enabled. Changes to a session do this by themselves."""
        for row in self._rows.values():
            self._refresh(row)

    def context_menu(self, context: Context, parent: QWidget) -> QMenu:
        """A menu of the enabled rows for `context`, to show with `popup()`. It deletes itself."""
        self.refresh()
        menu = QMenu(parent)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.fill(menu, [row for row in self if context in row.context and self[row.id].isEnabled()])
        return menu

    def fill(self, menu: QMenu, rows: Iterable[Action]) -> None:
        """Add `rows` to `menu` by group, and those that name a submenu to that."""
        submenus: dict[str, QMenu] = {}
        for group in self.grouped(rows):
            menu.addSeparator()
            for row in group:
                name = row.menu.partition("/")[2]
                if name and name not in submenus:
                    submenus[name] = menu.addMenu(name)
                submenus.get(name, menu).addAction(self[row.id])

    @staticmethod
    def grouped(rows: Iterable[Action]) -> list[list[Action]]:
        return [list(group) for _, group in groupby(sorted(rows, key=_section), key=_section)]

    def _make(self, row: Action) -> QAction:
        action = QAction(row.title, self)
        action.setObjectName(row.id)
        keys = (row.shortcut,) if isinstance(row.shortcut, str) else row.shortcut
        action.setShortcuts([QKeySequence(key) for key in keys if key])
        shown = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{action.iconText()}  ({shown})" if shown else action.iconText())
        action.setCheckable(row.checked is not None)
        if row.icon:
            action.setIcon(theme.icon(row.icon))
        if row.widget is not None:
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        (row.widget or self._window).addAction(action)
        action.triggered.connect(lambda: self.trigger(row.id))
        return action

    def _follow(self, session: Session) -> None:
        def refresh() -> None:
            if not session.is_adopting:
                self.refresh()

        for signal in (
            session.plan_changed,
            session.file_changed,
            session.problems_changed,
            session.location_changed,
            session.selection_changed,
        ):
            signal.connect(refresh)

    def _arguments(self, row: Action) -> tuple[Session | None, ...]:
        return (self._workspace.current,) if row.needs_session else ()

    def _is_enabled(self, row: Action) -> bool:
        if row.needs_session and self._workspace.current is None:
            return False
        return row.enabled is None or bool(row.enabled(*self._arguments(row)))

    def _refresh(self, row: Action) -> None:
        action = self._actions[row.id]
        action.setEnabled(self._is_enabled(row))
        if row.checked is not None:
            action.setChecked(row.checked())


def _section(row: Action) -> tuple[int, str]:
    top = row.menu.partition("/")[0].replace("Debug", "Run")  # In the toolbar, the steps stand beside Run.
    return (MENUS.index(top) if top in MENUS else len(MENUS), row.group)
