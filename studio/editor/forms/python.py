"""The widget for Python that is written in a setting. The code is parsed here, and never run."""

import ast
import re
from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QTextEdit

from studio.editor.forms import assist
from studio.editor.forms.assist import Completion
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import ReadsFields
from studio.editor.forms.schema import Setting
from studio.editor.forms.widgets import Link
from studio.editor.kit import theme
from studio.editor.kit.widgets import ENTER_KEYS

_INDENT = " " * 4
_STARTER = f"def run(state):\n{_INDENT}return {{}}"
_LONGEST_COLOURED = 20_000
_COLORS = {"Keyword": "violet", "String": "green", "Number": "orange", "Comment": "muted", "Builtin": "teal"}
_COLORS |= {"Function": "blue", "Class": "blue", "Word": "violet"}
_AT_LINE = re.compile(r"line (\d+): ")


class PythonEditor(ReadsFields):
    """Marks the line of a syntax error, or the one at which this code failed in the last run."""

    lines = (3, 24)
    multiline = True
    placeholder = "def run(state):"

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box.setFont(theme.mono_font())
        self.box.marks = lambda _line: ()
        self.box.complete = self.complete
        self.box.installEventFilter(self)
        self.marked_line = 0
        """From 1; 0 if there is no fault."""
        self._starter = Link("Write code", self._start, icon="code-braces")
        self.tools = (self._starter,)
        theme.changed.connect(self.check)

    def problem(self) -> str:
        try:
            ast.parse(self.text())
        except SyntaxError as error:
            return f"line {error.lineno or 1}: {error.msg}"
        except (ValueError, RecursionError, MemoryError) as error:
            return f"it is not Python that can be read: {error}"
        return self.context.last_failure(self.setting.key, self.text()) if self.text() else ""

    def complete(self, before: str, asked: bool) -> Completion | None:
        started = re.search(r"""\bstate(?:\[|\.get\()(["'])(\w*)$""", before)
        return started and assist.completion(started[2], self.arriving.sources, started[1])

    def check(self) -> None:
        super().check()
        found = _AT_LINE.search(self.message.text())
        self.marked_line = min(int(found[1]), self.box.document().blockCount()) if found else 0
        self.box.setExtraSelections([*self._line_mark(), *self._colours()])
        self._starter.setHidden(bool(self.text()) or self._starter.parent() is None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Tab and Backspace work on the indentation while the cursor is in it. Elsewhere, Tab leaves the field."""
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress or self.box.options():
            return False
        cursor = self.box.textCursor()
        if cursor.hasSelection() or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return False
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        before = cursor.selectedText()
        code = before.lstrip()
        if event.key() in ENTER_KEYS:
            self.box.insertPlainText("\n" + before.removesuffix(code) + _INDENT * code.rstrip().endswith(":"))
            self.box.ensureCursorVisible()
        elif event.key() == Qt.Key.Key_Tab and not code and cursor.blockNumber():
            self.box.insertPlainText(_INDENT)
        elif event.key() == Qt.Key.Key_Backspace and not code and before.endswith(_INDENT):
            cursor.insertText(before.removesuffix(_INDENT))
        else:
            return False
        return True

    def _start(self) -> None:
        self.replace_text(_STARTER)
        self.box.setFocus()
        self.box.moveCursor(QTextCursor.MoveOperation.End)
        self.box.moveCursor(QTextCursor.MoveOperation.Left)

    def _line_mark(self) -> Iterator[QTextEdit.ExtraSelection]:
        if self.marked_line:
            cursor, look = QTextCursor(self.box.document().findBlockByNumber(self.marked_line - 1)), QTextCharFormat()
            cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
            tint = theme.color("error")
            tint.setAlpha(56)
            look.setBackground(tint)
            look.setProperty(QTextFormat.Property.FullWidthSelection, True)
            yield _selection(cursor, look)

    def _colours(self) -> Iterator[QTextEdit.ExtraSelection]:
        if not 0 < len(self.text()) <= _LONGEST_COLOURED:
            return
        from pygments.lexers.python import PythonLexer

        end = 0
        for _, token, text in PythonLexer().get_tokens_unprocessed(self.text()):
            start, end = end, end + len(text.encode("utf-16-le", "surrogatepass")) // 2  # As Qt counts.
            if color := next((_COLORS[part] for part in token if part in _COLORS), None):
                cursor, look = QTextCursor(self.box.document()), QTextCharFormat()
                cursor.setPosition(start)
                cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
                look.setForeground(theme.color(color))
                yield _selection(cursor, look)


def _selection(cursor: QTextCursor, look: QTextCharFormat) -> QTextEdit.ExtraSelection:
    selection = QTextEdit.ExtraSelection()
    selection.cursor, selection.format = cursor, look
    return selection
