"""A line at the top of the Run panel that says why a run cannot start, or offers to resume one."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QWidget

from studio.editor.forms.widgets import IconButton, Message
from studio.editor.kit import theme
from studio.editor.kit.widgets import discard_all, push_button, row
from studio.editor.runs.controller import Notice
from studio.editor.steps.glyph import Glyph
from studio.editor.steps.page import clipped

_LONGEST = 400


class NoticeBar(QFrame):
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._notice: Notice | None = None
        self._icon, self._message, self._choices = Glyph(), Message(), row()
        self._message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._buttons: list[QWidget] = []
        line = row(
            self._icon,
            (self._message, 1),
            self._choices,
            IconButton("close", "Dismiss", self.dismissed.emit),
            margin=(10, 4, 4, 4),
        )
        self.setLayout(line)
        self.hide()

    def show_notice(self, notice: Notice | None) -> None:
        if notice is self._notice:
            return
        self._notice = notice
        self.setVisible(notice is not None)
        discard_all(self._buttons)
        if notice is None:
            return
        icon = theme.icon(theme.SEVERITY_ICONS.get(notice.tone, "information-outline"), notice.tone)
        self._icon.show_icon(icon)
        self._message.say(clipped(notice.text, _LONGEST), "")
        for caption, command in notice.choices.items():
            button = push_button(caption, command, "" if self._buttons else "primary")
            self._buttons.append(button)
            self._choices.addWidget(button)
