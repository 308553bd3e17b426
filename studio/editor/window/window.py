"""The main window: a frame into which each feature installs its panels and commands."""

from typing import Literal

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAction, QCloseEvent
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QFrame,
    QMainWindow,
    QMenu,
    QMenuBar,
    QSizePolicy,
    QStackedWidget,
    QToolBar,
    QToolButton,
    QWidget,
)

from studio.editor.kit.picker import Picker
from studio.editor.kit.widgets import ICON_SIZE, column, holding, row, split
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.actions import MENUS, Action, ActionTable
from studio.editor.window.breadcrumb import Breadcrumb
from studio.editor.window.docks import Docks, Side, focus_inside
from studio.editor.window.notice import Notice
from studio.editor.window.tabs import FileTabs

APP_NAME = "Agent Graph Studio"


class Window(QMainWindow):
    quitting = Signal(bool)
    """The tabs are about to close. False if the user was not asked about unsaved changes."""
    finished = Signal()
    """Everything has been shut down."""

    def __init__(self) -> None:
        super().__init__()
        self.workspace = Workspace(self)
        self.commands = ActionTable(self.workspace, self)
        self.docks = Docks(self)
        self.canvas = QWidget()
        self.menus: dict[str, QMenu] = {}
        self.toolbar = QToolBar(iconSize=ICON_SIZE)
        self.tabs = FileTabs(self.workspace)
        self.breadcrumb = Breadcrumb(self.workspace)
        self._tail = row()
        self._header = QFrame()
        self._stage = split()
        self._pages = QStackedWidget()
        self._pages.addWidget(
            holding(column(row(self.tabs, (self.breadcrumb, 1), spacing=0), (self._stage, 1), spacing=0))
        )
        self.setCentralWidget(self._pages)
        self.notice = Notice(self._pages, self.workspace)
        self._phase: Literal["open", "asking", "closing", "closed"] = "open"
        self._arranging = QTimer(self, singleShot=True, interval=0)
        self._arranging.timeout.connect(self.arrange_commands)
        self._build_header()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.commands.added.connect(lambda _: self._arranging.start())
        self.workspace.opened.connect(lambda session: session.file_changed.connect(self._show_title))
        self.workspace.current_changed.connect(self._show_session)
        self._show_title()

    def set_canvas(self, canvas: QWidget) -> None:
        """Put the widget that draws the current tab under the breadcrumb."""
        self.canvas = canvas
        self._stage.insertWidget(0, canvas)
        self._stage.setStretchFactor(0, 1)

    def add_beside_canvas(self, widget: QWidget) -> None:
        """For the list that goes with a mode of the canvas. It shows and hides itself."""
        self._stage.addWidget(widget)

    def set_start_page(self, page: QWidget) -> None:
        self._pages.addWidget(page)
        self._pages.setCurrentWidget(page)

    def add_dock(self, name: str, title: str, widget: QWidget, side: Side, order: int = 0) -> QDockWidget:
        """Add a panel, and its row in the View menu. On one side, panels stand by `order` and then as added."""
        dock = self.docks.add(name, title, widget, side, order)
        self.commands.add(
            Action(f"view.{name}", title, lambda _: self.show_dock(name, focus=True), "View/Panels", "2 panels")
        )
        return dock

    def show_dock(self, name: str, *, focus: bool = False) -> None:
        dock = self.docks[name]
        self.docks.reveal(dock)
        if focus:
            focus_inside(dock)

    def add_toolbar_widget(self, widget: QWidget) -> None:
        """Put a widget, such as the model picker, at the right end of the toolbar."""
        self._tail.addWidget(widget)

    def focus_canvas(self) -> None:
        focus_inside(self.canvas if self.workspace.current else self._pages.currentWidget() or self)

    def cycle_focus(self, step: int) -> None:
        """Move the focus to the next or the previous of the canvas, the panels in view and the toolbar."""
        stops = [self.canvas, *(dock for dock in self.docks if not dock.visibleRegion().isEmpty()), self._header]
        focused = QApplication.focusWidget()
        at = next((index for index, stop in enumerate(stops) if focused and stop.isAncestorOf(focused)), 0)
        for offset in range(1, len(stops) + 1):
            if focus_inside(stops[(at + step * offset) % len(stops)]):
                return

    def arrange_commands(self) -> None:
        """Fill the menus and the toolbar from the action table."""
        self._arranging.stop()
        for name, menu in self.menus.items():
            menu.clear()
            for submenu in menu.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
                submenu.deleteLater()
            self.commands.fill(menu, [each for each in self.commands if each.menu.partition("/")[0] == name])
            menu.menuAction().setVisible(not menu.isEmpty())
        self.toolbar.clear()
        for group in self.commands.grouped(each for each in self.commands if each.toolbar):
            self.toolbar.addSeparator()
            for each in group:
                self._add_tool(self.commands[each.id], labelled=each.labelled)

    def _add_tool(self, action: QAction, *, labelled: bool) -> None:
        self.toolbar.addAction(action)
        button = self.toolbar.widgetForAction(action)
        if labelled and isinstance(button, QToolButton):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def _build_header(self) -> None:
        """The menus and the toolbar share one row, which leaves more height for the canvas."""
        bar = QMenuBar()
        bar.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        for name in MENUS:
            self.menus[name] = bar.addMenu(f"&{name}")
            self.menus[name].aboutToShow.connect(self.commands.refresh)
        self.toolbar.setAccessibleName("Toolbar")
        self._header.setObjectName("header")
        self._header.setLayout(row(bar, self.toolbar, None, self._tail, margin=(0, 1, 8, 2), spacing=0))
        self.setMenuWidget(self._header)

    def _show_session(self, session: Session | None) -> None:
        for picker in self.findChildren(Picker):  # Its choices are of the tab before, which may be gone.
            picker.dismiss()
        if session is None:
            self.docks.put_away()
        else:
            self.docks.bring_back()
        self._pages.setCurrentIndex(0 if session else self._pages.count() - 1)
        self._show_title()
        if not self.tabs.hasFocus():
            self.focus_canvas()

    def _show_title(self) -> None:
        session = self.workspace.current
        self.setWindowTitle(f"{session.title}[*] — {APP_NAME}" if session else APP_NAME)
        if (modified := bool(session and session.modified)) != self.isWindowModified():
            self.setWindowModified(modified)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self._phase == "closed")
        if self._phase == "open":
            self.workspace.spawn(self.quit())

    async def quit(self, *, ask: bool = True) -> bool:
        """Ask each tab's guards, shut everything down and close. False if a guard objected."""
        if ask and not await self._may_quit():
            return False
        if self._phase in ("closing", "closed"):
            return False
        self._phase = "closing"
        self.quitting.emit(ask)
        self.hide()
        await self.workspace.shut_down()
        self._phase = "closed"
        self.close()
        self.finished.emit()
        return True

    async def _may_quit(self) -> bool:
        if self._phase != "open":
            return False
        self._phase = "asking"
        try:
            for session in list(self.workspace.sessions):
                if not await self.workspace.may_close(session):
                    return False
            return True
        finally:
            if self._phase == "asking":
                self._phase = "open"
