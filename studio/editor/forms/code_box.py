"""A text box for code: numbered lines that do not wrap, colours, and keys that keep the indentation."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QResizeEvent, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QTextEdit, QWidget

from studio.editor.forms.textbox import TextBox, qt_length
from studio.editor.kit import theme
from studio.editor.kit.widgets import ENTER_KEYS

INDENT = " " * 4
_LONGEST_COLOURED = 20_000
_COLORS = {
    "Keyword": "violet",
    "Word": "violet",
    "String": "green",
    "Number": "orange",
    "Comment": "muted",
    "Builtin": "teal",
    "Function": "blue",
    "Class": "blue",
    "Variable": "blue",
}
_GAP = 6


class CodeBox(TextBox):
    def __init__(self, *, lines: tuple[int, int], multiline: bool = True) -> None:
        super().__init__(lines=lines, multiline=multiline)
        self.marked_line = 0
        """From 1; 0 if there is no fault."""
        self.language = "python"
        self._drawn: object = None
        self._gutter = _Gutter(self)
        self.setFont(theme.mono_font())
        self.setLineWrapMode(QTextEdit.LineWrapMode.NoWrap)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.horizontalScrollBar().rangeChanged.connect(self._make_room)
        self.verticalScrollBar().valueChanged.connect(self._make_room)

    def mark(self, line: int) -> None:
        """Colour the text as it now is, and point at `line`."""
        self.marked_line = min(line, self.document().blockCount())
        if (wanted := (self.text(), self.marked_line, theme.color("text"))) != self._drawn:
            self._drawn = wanted
            self.setExtraSelections([*self._line_mark(), *self._colours()])
            self._make_room()
        if line and not self.hasFocus():
            self.setTextCursor(QTextCursor(self.document().findBlockByNumber(self.marked_line - 1)))

    def sizeHint(self) -> QSize:
        bar = self.horizontalScrollBar()
        return super().sizeHint() + QSize(0, bar.sizeHint().height() if bar.maximum() else 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._make_room()

    def event(self, event: QEvent) -> bool:
        is_key = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress
        return (is_key and not self.options() and self._indents(event)) or super().event(event)  # type: ignore[arg-type]

    def _indents(self, event: QKeyEvent) -> bool:
        """Tab and Backspace work on the indentation while the cursor is in it. Elsewhere, Tab leaves the field."""
        cursor = self.textCursor()
        if cursor.hasSelection() or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return False
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        before = cursor.selectedText()
        code = before.lstrip()
        if event.key() in ENTER_KEYS:
            opens = self.language == "python" and code.rstrip().endswith(":")
            self.insertPlainText("\n" + before.removesuffix(code) + INDENT * opens)
            self.ensureCursorVisible()
        elif event.key() == Qt.Key.Key_Tab and not code and cursor.blockNumber():
            self.insertPlainText(INDENT)
        elif event.key() == Qt.Key.Key_Backspace and not code and before.endswith(INDENT):
            cursor.insertText(before.removesuffix(INDENT))
        else:
            return False
        return True

    def _make_room(self) -> None:
        width = self.fontMetrics().horizontalAdvance(str(self.document().blockCount())) + _GAP
        self.setViewportMargins(width, 0, 0, 0)
        view = self.viewport().geometry()
        self._gutter.setGeometry(view.x() - width, view.y(), width, view.height())
        self._gutter.update()
        self.updateGeometry()

    def _line_mark(self) -> Iterator[QTextEdit.ExtraSelection]:
        if self.marked_line:
            look, tint = QTextCharFormat(), theme.color("error")
            tint.setAlpha(56)
            look.setBackground(tint)
            look.setProperty(QTextFormat.Property.FullWidthSelection, True)
            yield _selection(QTextCursor(self.document().findBlockByNumber(self.marked_line - 1)), look)

    def _colours(self) -> Iterator[QTextEdit.ExtraSelection]:
        if not 0 < len(self.text()) <= _LONGEST_COLOURED:
            return
        from pygments.lexers import get_lexer_by_name

        end = 0
        for _, token, text in get_lexer_by_name(self.language).get_tokens_unprocessed(self.text()):
            start, end = end, end + qt_length(text)
            if color := next((_COLORS[part] for part in token if part in _COLORS), None):
                cursor, look = QTextCursor(self.document()), QTextCharFormat()
                cursor.setPosition(start)
                cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
                look.setForeground(theme.color(color))
                yield _selection(cursor, look)


class _Gutter(QWidget):
    def paintEvent(self, event: QPaintEvent) -> None:
        box = self.parent()
        assert isinstance(box, CodeBox)
        block = box.cursorForPosition(QPoint(0, 0)).block()
        with QPainter(self) as painter:
            painter.setFont(box.font())
            while block.isValid() and (line := box.cursorRect(QTextCursor(block))).top() < self.height():
                number = block.blockNumber() + 1
                painter.setPen(theme.color("error" if number == box.marked_line else "muted"))
                area = QRect(0, line.top(), self.width() - _GAP, line.height())
                painter.drawText(area, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, str(number))
                block = block.next()


def _selection(cursor: QTextCursor, look: QTextCharFormat) -> QTextEdit.ExtraSelection:
    selection = QTextEdit.ExtraSelection()
    selection.cursor, selection.format = cursor, look
    return selection
