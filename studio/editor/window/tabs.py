"""A tab for each open file."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QTabBar, QToolButton

from studio.editor.kit import theme
from studio.editor.kit.widgets import plain_caption, plain_tooltip, tool_button
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace

_MAX_TITLE_WIDTH = 220
_RIGHT = QTabBar.ButtonPosition.RightSide


class FileTabs(QTabBar):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(expanding=False, movable=True, usesScrollButtons=True)
        self._workspace = workspace
        self.setObjectName("files")
        self.setAccessibleName("Open files")
        self.setElideMode(Qt.TextElideMode.ElideNone)
        self.currentChanged.connect(lambda index: workspace.activate(workspace.sessions[index]))
        self.tabMoved.connect(lambda old, new: workspace.sessions.insert(new, workspace.sessions.pop(old)))
        workspace.opened.connect(self._add)
        workspace.closed.connect(self._update)
        workspace.current_changed.connect(self._update)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.MiddleButton:
            self._close(self.tabAt(event.position().toPoint()))
        super().mouseReleaseEvent(event)

    def _add(self, session: Session) -> None:
        session.file_changed.connect(self._update)
        self._update()

    def _close(self, index: int) -> None:
        if index >= 0:
            self._workspace.spawn(self._workspace.close(self._workspace.sessions[index]))

    def _update(self) -> None:
        sessions, current = self._workspace.sessions, self._workspace.current
        with QSignalBlocker(self):
            while self.count() > len(sessions):
                self.removeTab(self.count() - 1)
            while self.count() < len(sessions):
                self.setTabButton(self.addTab(""), _RIGHT, self._close_button())
            for index, session in enumerate(sessions):
                self._describe(index, session)
            if current in sessions:
                self.setCurrentIndex(sessions.index(current))

    def _close_button(self) -> QToolButton:
        button = tool_button("close", "Close", lambda: self._close(self.tabAt(button.geometry().center())))
        button.setIconSize(QSize(13, 13))
        button.setProperty("role", "bare")
        button.setFixedSize(18, 18)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return button

    def _describe(self, index: int, session: Session) -> None:
        title = session.title
        if session.path and sum(other.title == title for other in self._workspace.sessions) > 1:
            title = f"{session.path.parent.name}/{title}"
        text = plain_caption(self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, _MAX_TITLE_WIDTH))
        if text != self.tabText(index):
            self.setTabText(index, text)
        self.setTabToolTip(index, plain_tooltip(str(session.path or "Not saved yet")))
        if (name := f"{title}, modified" if session.modified else title) != self.accessibleTabName(index):
            self.setAccessibleTabName(index, name)
        button = self.tabButton(index, _RIGHT)
        icon = theme.icon("circle-medium", "text") if session.modified else theme.icon("close")
        if isinstance(button, QToolButton) and button.icon().cacheKey() != icon.cacheKey():
            button.setIcon(icon)
