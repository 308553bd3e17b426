"""A search box that drops over the window, for whatever is picked from a long list."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QGraphicsDropShadowEffect, QWidget
from shiboken6 import isValid

from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import ENTER_KEYS, column, label, line_edit

MOST_ROWS = 100
_WIDTH, _NEAR_WIDTH, _TOP, _MARGIN, _VISIBLE_ROWS = 640, 420, 44, 8, 14
_SHADOW = QColor(0, 0, 0, 70)
_STEPS = {Qt.Key.Key_Down: 1, Qt.Key.Key_Up: -1, Qt.Key.Key_PageDown: _VISIBLE_ROWS, Qt.Key.Key_PageUp: -_VISIBLE_ROWS}
_OWN_KEYS = {*_STEPS, Qt.Key.Key_Escape, *ENTER_KEYS}


@dataclass(frozen=True, slots=True)
class Choice:
    row: Row
    take: Callable[[], object]


Search = Callable[[str], Sequence[Choice]]


def rank(typed: str, title: str, menu: str) -> int | None:
    """Lower is better; None is no match. Words may come in any order, and initials count."""
    typed, title = typed.casefold(), title.casefold().rstrip("…")
    words = re.findall(r"\w+", f"{title} {menu.casefold()}")
    tests = (
        title == typed,
        title.startswith(typed),
        all(any(word.startswith(part) for word in words) for part in typed.split()),
        all(part in title for part in typed.split()),
        "".join(word[0] for word in words).startswith(typed),
    )
    return tests.index(True) if True in tests else None


class Picker(QFrame):
    """A child of the window and not a popup, in which input methods for Chinese do not work everywhere."""

    def __init__(self, window: QWidget, prompt: str, search: Search, *, near: QPoint | None = None) -> None:
        """`near` is a point of the window at which to open, in place of the top centre."""
        super().__init__(window)
        self._search, self._near = search, near
        self._choices: Sequence[Choice] = ()
        self._came_from = QApplication.focusWidget()
        self.field = line_edit(prompt, prompt)
        self.list = RowList("Results")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setProperty("role", "bare")
        self._footer = label(role="muted")
        self.setProperty("role", "card")
        self.setGraphicsEffect(QGraphicsDropShadowEffect(self, blurRadius=28, yOffset=6, xOffset=0, color=_SHADOW))
        self.setLayout(column(self.field, self.list, self._footer, margin=8))
        self.field.textChanged.connect(self._update)
        self.field.installEventFilter(self)
        self.list.clicked.connect(self._take)

    def drop_down(self) -> None:
        self.show()
        self.raise_()
        self._update("")
        self.field.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and not QApplication.activePopupWidget():
            self.dismiss()
        elif isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS:
            if event.type() == QEvent.Type.KeyPress:
                self._press(Qt.Key(event.key()))
            event.accept()
            return True
        return False

    def _press(self, key: Qt.Key) -> None:
        if key in _STEPS:
            self.list.setCurrentRow(max(0, min(self.list.currentRow() + _STEPS[key], self.list.count() - 1)))
        elif key == Qt.Key.Key_Escape:
            self._give_back_focus()
        elif self._choices:
            self._take()

    def _update(self, text: str) -> None:
        self._choices = self._search(text.strip())
        self.list.clear()
        for choice in self._choices[:MOST_ROWS]:
            self.list.add_row(choice.row)
        self.list.setCurrentRow(0)
        self.list.setVisible(bool(self._choices))
        self.list.setFixedHeight(min(self.list.count(), _VISIBLE_ROWS) * self.list.sizeHintForRow(0) + 2)
        too_many = f"Only the first {MOST_ROWS} are listed. Type more to narrow them."
        self._footer.setText(too_many if self._choices else "Nothing matches.")
        self._footer.setVisible(not 0 < len(self._choices) <= MOST_ROWS)
        self._place()

    def _place(self) -> None:
        if layout := self.layout():
            layout.activate()
        room, height = self.window().size(), self.sizeHint().height()
        width = min(_WIDTH if self._near is None else _NEAR_WIDTH, room.width() - 2 * _MARGIN)
        wanted = QPoint((room.width() - width) // 2, _TOP) if self._near is None else self._near
        left = max(_MARGIN, min(wanted.x(), room.width() - width - _MARGIN))
        top = max(_MARGIN, min(wanted.y(), room.height() - height - _MARGIN))
        self.setGeometry(left, top, width, height)
        if self._near is not None:
            self._near = QPoint(left, top)  # The field stays put as the list shrinks.

    def _take(self) -> None:
        choice = self._choices[self.list.currentRow()]
        self._give_back_focus()
        choice.take()

    def _give_back_focus(self) -> None:
        if self._came_from and isValid(self._came_from):  # A panel may have rebuilt its fields.
            self._came_from.setFocus()
        self.dismiss()

    def dismiss(self) -> None:
        self.field.removeEventFilter(self)
        self.hide()
        self.deleteLater()
