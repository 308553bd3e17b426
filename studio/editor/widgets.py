"""Small widgets that every panel needs. Text from a file or a model is always shown as it is, never as markup."""

import html
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from studio.editor import theme

ICON_SIZE = QSize(16, 16)


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup. This makes it show `text` as written, and wrap it."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def plain_caption(text: str) -> str:
    """Keep a `&` in the text of a button, tab or menu row from being read as a mnemonic."""
    return text.replace("&", "&&")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def tool_button(icon: str, name: str) -> QToolButton:
    button = QToolButton()
    button.setIcon(theme.icon(icon))
    button.setIconSize(ICON_SIZE)
    button.setToolTip(name)
    button.setAccessibleName(name)
    return button


def row(*parts: QWidget | QBoxLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Parts side by side. None is a stretch."""
    return _fill(QHBoxLayout(), parts, margin, spacing)


def column(*parts: QWidget | QBoxLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Parts one under another. None is a stretch."""
    return _fill(QVBoxLayout(), parts, margin, spacing)


def _fill(box: QBoxLayout, parts: tuple[QWidget | QBoxLayout | None, ...], margin: int, spacing: int) -> QBoxLayout:
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(spacing)
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, QWidget):
            box.addWidget(part)
        else:
            box.addLayout(part)
    return box


class ElidedLabel(QLabel):
    """One line that ends in … rather than widening its panel. Its tooltip has the whole text."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(" ".join(text.split()))
        self.setToolTip(plain_tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width() + 1)
        with QPainter(self) as painter:
            painter.setPen(self.palette().color(self.foregroundRole()))
            painter.drawText(area, self.alignment(), text)
