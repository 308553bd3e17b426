"""Expressions that are evaluated on whichever step is looked at."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QListWidgetItem, QWidget

from studio.base.expressions import parse_expression
from studio.base.file_values import by_name
from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.debugger.known_fields import KnownFields
from studio.editor.forms.scalars import ExpressionEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.widgets import IconButton
from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import column, plain_tooltip, row
from studio.editor.runs.controller import RunController
from studio.editor.steps.page import as_text, clipped
from studio.editor.steps.step_view import values_of
from studio.editor.steps.value_tree import one_line

_KEY = "watches"


class Watches(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setMinimumWidth(120)
        self._controller: RunController | None = None
        self._values: Mapping[str, Json] | None = None
        self._drawn: object = None
        self.list = RowList("Watches")
        self.list.setMinimumHeight(24)
        fields = KnownFields(lambda: dict.fromkeys(self._values or (), ""))
        self.entry = ExpressionEditor(Setting("Watch", {"x-placeholder": "Watch…"}), fields)
        self._remove = IconButton("minus", "Remove the watch", self._remove_current)
        self._remove.setEnabled(False)
        top = row(self.entry, self._remove, margin=3, spacing=2)
        top.setAlignment(self._remove, Qt.AlignmentFlag.AlignTop)
        self.setLayout(column(top, self.list, spacing=0))
        self.entry.finished.connect(self._add)
        self.list.currentRowChanged.connect(lambda index: self._remove.setEnabled(index >= 0))
        self.list.itemActivated.connect(self._take_for_editing)

    @property
    def _texts(self) -> list[str]:
        return [str(text) for text in self._controller.memory.get(_KEY, [])] if self._controller else []

    def draw(self, controller: RunController) -> None:
        self._controller, record, stop = controller, controller.focused, controller.focused_stop
        if (state := (self._texts, record, record and record.status, stop and dict(stop.edits))) == self._drawn:
            return
        self._drawn = state
        self._values = {**values_of(record, stop), **(record.output if record.has_result else {})} if record else None
        self.entry.refresh()
        secrets, current = controller.recording.secrets if controller.recording else Secrets(), self.list.currentRow()
        self.list.clear()
        for text in self._texts:
            self._add_row(text, secrets)
        self.list.setCurrentRow(min(current, self.list.count() - 1))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._remove_current()
        else:
            super().keyPressEvent(event)

    def _add_row(self, text: str, secrets: Secrets) -> None:
        if self._values is None:
            self.list.add_row(Row(text))
            return
        try:
            # Scrubbed first, or an expression could spell out a secret in pieces.
            expression = parse_expression(text)
            named = {name: self._values[name] for name in expression.names if name in self._values}
            value = expression.evaluate({**self._values, **secrets.scrub_value(named)})
        except StudioError as error:
            whole = secrets.scrub(str(error))
            shown = Row(text, whole, mark_icon=theme.icon("alert-outline", "warning"))
        else:
            shown, whole = Row(text, one_line(value, secrets)), clipped(as_text(by_name(value), secrets), 1500)
        self.list.add_row(shown).setToolTip(plain_tooltip(whole))

    def _add(self) -> None:
        if (text := self.entry.text().strip()) and not self.entry.problem():
            self.entry.set_value(UNSET)
            self._keep([*(each for each in self._texts if each != text), text])

    def _remove_current(self) -> None:
        self._keep([text for index, text in enumerate(self._texts) if index != self.list.currentRow()])

    def _take_for_editing(self, item: QListWidgetItem) -> None:
        self.entry.set_value(item.text())
        self._remove_current()
        self.entry.setFocus()

    def _keep(self, texts: list[str]) -> None:
        if self._controller and not self._controller.is_closed:
            self._controller.memory.keep(**{_KEY: texts})
            self.draw(self._controller)
