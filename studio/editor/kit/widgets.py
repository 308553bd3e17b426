"""Small widgets that every panel needs. Text from a file or a model is always shown as it is, never as markup."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QTextDocument
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QToolButton,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from studio.editor.kit import theme

ICON_SIZE = QSize(16, 16)
MINIMAP_SIZE = QSize(168, 104)
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
Part = QWidget | QBoxLayout | tuple[QWidget | QBoxLayout, int] | None
"""With a number, it takes that share of the spare room. None is a stretch."""
Margin = int | tuple[int, int, int, int]
Index = QModelIndex | QPersistentModelIndex
_LONGEST_LINE = 400


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def line_edit(name: str, placeholder: str = "") -> QLineEdit:
    field = QLineEdit(placeholderText=placeholder)
    field.setAccessibleName(name)
    return field


def exact_text(document: QTextDocument) -> str:
    """`toPlainText` would turn no-break spaces plain."""
    return document.toRawText().replace("\u2029", "\n")


def write_line(
    painter: QPainter, area: QRect | QRectF, text: str, color: str, side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft
) -> int:
    """Draw one line, cut short to fit `area`, and return its width."""
    metrics = painter.fontMetrics()
    line = metrics.elidedText(" ".join(text[:_LONGEST_LINE].split()), Qt.TextElideMode.ElideRight, int(area.width()))
    painter.setPen(theme.color(color))
    painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, line)
    return metrics.horizontalAdvance(line)


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup. This makes it show `text` as written, and wrap it."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def plain_caption(text: str) -> str:
    """Keep a `&` in the text of a button, tab or menu row from being read as a mnemonic."""
    return text.replace("&", "&&")


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def push_button(text: str, command: Callable[[], object], role: str = "") -> QPushButton:
    """In a dialog, it does not take Enter from the default button."""
    button = QPushButton(text, autoDefault=False)
    button.setProperty("role", role)
    button.clicked.connect(lambda: command())
    return button


def tool_button(icon: str, name: str, command: Callable[[], object]) -> QToolButton:
    button = QToolButton()
    button.clicked.connect(command)
    button.setIcon(theme.icon(icon))
    button.setIconSize(ICON_SIZE)
    button.setToolTip(name)
    button.setAccessibleName(name)
    return button


def row(*parts: Part, margin: Margin = 0, spacing: int = 6) -> QBoxLayout:
    """Parts side by side."""
    return _fill(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: Margin = 0, spacing: int = 6) -> QBoxLayout:
    """Parts one under another."""
    return _fill(QVBoxLayout(), parts, margin, spacing)


def _fill(box: QBoxLayout, parts: Sequence[Part], margin: Margin, spacing: int) -> QBoxLayout:
    box.setContentsMargins(*(margin,) * 4 if isinstance(margin, int) else margin)
    box.setSpacing(spacing)
    for part, share in (each if isinstance(each, tuple) else (each, 0) for each in parts):
        if part is None:
            box.addStretch(1)
        elif isinstance(part, QWidget):
            box.addWidget(part, share)
        else:
            box.addLayout(part, share)
    return box


def holding(layout: QBoxLayout) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    return holder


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


def table(name: str, columns: Sequence[str]) -> QTreeWidget:
    made = QTreeWidget()
    made.setAccessibleName(name)
    made.setHeaderLabels(columns)
    made.setRootIsDecorated(False)
    made.setUniformRowHeights(True)
    made.setAllColumnsShowFocus(True)
    made.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    return made


def split(*parts: tuple[QWidget, int]) -> QSplitter:
    """Widgets side by side, each with its share of the width."""
    splitter = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False, handleWidth=1)
    for widget, _ in parts:
        splitter.addWidget(widget)
    splitter.setSizes([share * 1000 for _, share in parts])
    return splitter


def discard(widget: QWidget) -> None:
    """Take a widget away now, and delete it once the event that is being handled is over."""
    widget.hide()
    if (parent := widget.parentWidget()) and (layout := parent.layout()):
        layout.removeWidget(widget)
    widget.deleteLater()


def discard_all(widgets: list[QWidget]) -> None:
    while widgets:
        discard(widgets.pop())


def holds_focus(widget: QWidget) -> bool:
    """Also while one of its popups or dialogs is open, or the window is not active."""
    focused = (widget.window().focusWidget(), QApplication.focusWidget())
    return any(each is not None and (each is widget or widget.isAncestorOf(each)) for each in focused)
