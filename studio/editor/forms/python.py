"""The widgets for Python and Jinja that are written in a setting. The code is parsed here, and never run."""

import ast
import re
import warnings

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QDialog, QSizePolicy

from studio.base.expressions import parse_template
from studio.base.problems import objection
from studio.editor.forms import assist
from studio.editor.forms.assist import Completion
from studio.editor.forms.code_box import INDENT, CodeBox
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import ReadsFields
from studio.editor.forms.schema import Setting
from studio.editor.forms.widgets import IconButton, Link
from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, column, push_button, row

_STARTER = f"def run(state):\n{INDENT}return {{}}"
_AT_LINE = re.compile(r"line (\d+): ")


class _PythonText(ReadsFields):
    """Marks the line of a syntax error, or the one at which this code failed in the last run."""

    lines = (3, 24)
    multiline = True
    placeholder = "def run(state):"
    box_kind = CodeBox
    box: CodeBox

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box.marks = lambda _line: ()
        self.box.complete = self.complete
        theme.changed.connect(self.check)

    def problem(self) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):  # Else each key would print them.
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
        self.box.mark(int(found[1]) if found else 0)


class _JinjaText(_PythonText):
    placeholder = "Dear {{ name }},"

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box.language = "jinja"

    def problem(self) -> str:
        text = self.text()
        return text and (objection(parse_template, text) or self.context.last_failure(self.setting.key, text))

    def complete(self, before: str, asked: bool) -> Completion | None:
        started = re.search(r"(?:\{\{-?|\{%[^%]* (?:in|if|elif)) +(\w*)$", before)
        return started and assist.completion(started[1], self.arriving.sources, "")


class JinjaEditor(_JinjaText):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.tools = (_pop_out_button(self, _JinjaText),)


class PythonEditor(_PythonText):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self._starter = Link("Write code", self._start, icon="code-braces")
        self.tools = (self._starter, _pop_out_button(self, _PythonText))

    def check(self) -> None:
        super().check()
        self._starter.setHidden(bool(self.text()) or self._starter.parent() is None)

    def _start(self) -> None:
        self.replace_text(_STARTER)
        self.box.setFocus()
        self.box.moveCursor(QTextCursor.MoveOperation.End)
        self.box.moveCursor(QTextCursor.MoveOperation.Left)


def _pop_out_button(small: _PythonText, kind: type[_PythonText]) -> IconButton:
    return IconButton("arrow-expand", f"Edit {small.setting.title} in a large window", lambda: _pop_out(small, kind))


def _pop_out(small: _PythonText, kind: type[_PythonText]) -> None:
    """It writes through as the user types, so closing it in any way loses nothing."""
    dialog, large = QDialog(small), kind(small.setting, small.context)
    dialog.setWindowTitle(small.setting.caption)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    large.box.lines = (3, 3)  # So that it has a scroll bar whenever it needs one, at any height.
    large.box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
    large.column.setStretch(0, 1)
    large.set_value(small.text())
    large.changed.connect(lambda: small.take_typing(large.text()))
    done = push_button("Done", dialog.accept)
    dialog.finished.connect(small.finished)
    fields = ElidedLabel(f"In state: {', '.join(small.arriving.sources) or 'no known field'}", "muted")
    dialog.setLayout(column(large, row(fields, None, done), margin=10))
    dialog.resize(small.window().size() * 0.7)
    dialog.open()
    large.setFocus()
