"""Text that is as tall as it needs to be, so that only the conversation scrolls."""

from math import ceil

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame

from studio.editor.steps.report import Report


class FittedText(Report):
    clicked = Signal()
    """But not on a link, nor to select text."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_writing = False
        self.setStyleSheet("QTextEdit { border: none; padding: 0; background: transparent; }")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(1, 1)
        self.document().setDocumentMargin(1)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.horizontalScrollBar().rangeChanged.connect(self._fit)

    def write(self) -> None:
        self._is_writing = True  # The empty text in between would make the conversation jump.
        super().write()
        self._is_writing = False
        self._fit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        is_plain = not self.textCursor().hasSelection() and not self.anchorAt(event.position().toPoint())
        if is_plain and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()

    def _fit(self) -> None:
        if not self._is_writing:
            bar = self.horizontalScrollBar()
            self.setFixedHeight(
                ceil(self.document().size().height()) + (bar.sizeHint().height() if bar.maximum() else 0)
            )
