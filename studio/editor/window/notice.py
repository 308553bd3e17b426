"""A message that floats over the canvas for a while, in the tab that it is about."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import ICON_SIZE, MINIMAP_SIZE, label, row, tool_button
from studio.editor.sessions.workspace import Workspace

_MAX_WIDTH, _MARGIN, _MAX_CHARACTERS = 560, 16, 700
_MIN_WIDTH, _MINIMAP_ROOM = 280, MINIMAP_SIZE.width() + 2 * _MARGIN
_BASE_MS, _MS_PER_CHARACTER = 3000, 50


class Notice(QFrame):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self._host, self._workspace, self._tab = parent, workspace, workspace.current
        workspace.notified.connect(self.show_text)
        workspace.closed.connect(self._forget_tab)
        workspace.current_changed.connect(self._follow_tab)
        self._icon, self.message = QLabel(), label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        close = tool_button("close", "Dismiss", self._dismiss)
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setProperty("role", "card")
        self.setLayout(row(self._icon, (self.message, 1), close, margin=(12, 6, 6, 6), spacing=8))
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._expire)
        self._same_turn, self._is_error = QTimer(self, singleShot=True, interval=0), False
        parent.installEventFilter(self)
        self.hide()

    def show_text(self, text: str, is_error: bool) -> None:
        if self._same_turn.isActive() and text not in self.message.text():  # One edit may have several consequences.
            text, is_error = f"{self.message.text()}\n{text}", is_error or self._is_error
        self._is_error, self._tab = is_error, self._workspace.current
        self._same_turn.start()
        text = text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "…"
        icon = theme.icon("alert-circle", "error") if is_error else theme.icon("information-outline", "accent")
        self._icon.setPixmap(icon.pixmap(ICON_SIZE, self.devicePixelRatioF()))
        self.message.setText(text)
        self.setAccessibleName(text)
        self.show()
        self.raise_()
        self._place()
        self._timer.start((_BASE_MS + _MS_PER_CHARACTER * len(text)) * (2 if is_error else 1))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.isVisible():
            self._place()
        return False

    def _expire(self) -> None:
        if self.underMouse():
            self._timer.start(_BASE_MS)
        else:
            self._dismiss()

    def _dismiss(self) -> None:
        self._timer.stop()
        self.hide()

    def _follow_tab(self) -> None:
        """What was said in the very act of changing tabs is about the new one."""
        if self._same_turn.isActive() or self._tab is None:
            self._tab = self._workspace.current
        self.setVisible(self._timer.isActive() and self._tab is self._workspace.current)

    def _forget_tab(self, closed: object) -> None:
        if closed is self._tab:
            self._tab = self._workspace.current
            if not self._same_turn.isActive():
                self._dismiss()

    def _place(self) -> None:
        natural = self.message.fontMetrics().size(0, self.message.text()).width() + 84
        room = self._host.width() - _MARGIN - _MINIMAP_ROOM
        width = min(natural, _MAX_WIDTH, max(room, _MIN_WIDTH), self._host.width() - 2 * _MARGIN)
        left = max(_MARGIN, min((self._host.width() - width) // 2, _MARGIN + room - width))
        height = self.heightForWidth(width)
        self.setGeometry(left, self._host.height() - height - _MARGIN, width, height)
