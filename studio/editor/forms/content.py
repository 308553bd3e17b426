"""What is written to a file: a row, column by column, or a text."""

from dataclasses import replace

from studio.base.placeholders import placeholders
from studio.base.values import Json
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.prompt import PromptEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.tables import MakeEditor, TableEditor
from studio.editor.forms.widgets import Combo, Link
from studio.editor.kit.widgets import column, holding
from studio.editor.kit.wording import listing

_ROW, _TEXT = "A row, with these columns", "A text, or one {field}"


class ContentEditor(Editor):
    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(setting, context)
        cells = {"type": "object", "x-cells": "prompt-line", "x-empty": "No columns"}
        self.shape, self._offer = Combo(f"{setting.title} as", [_ROW, _TEXT]), Link()
        self.table = TableEditor(replace(setting, schema=cells, label="column"), context, make)
        self.text = PromptEditor(setting, context)
        add = Link("Add a column", self.table.add_blank, icon="plus")
        self._row = holding(column(self.table, self._offer, add, spacing=2))
        for part in (self.shape, self._row, self.text):
            self.column.addWidget(part)
        self.forward(self.table)
        self.forward(self.text)
        self.shape.activated.connect(self._reshape)

    def value(self) -> Json:
        return self.table.value() if self.shape.currentText() == _ROW else self.text.value()

    def is_empty(self, value: Json) -> bool:
        return value is UNSET or value == ""

    def set_value(self, value: Json) -> None:
        is_row = isinstance(value, dict)
        self.shape.setCurrentText(_ROW if is_row else _TEXT)
        (self.table if is_row else self.text).set_value(value)
        self.refresh()

    def refresh(self) -> None:
        self._row.setVisible(is_row := self.shape.currentText() == _ROW)
        self.text.setVisible(not is_row)
        self.table.refresh()
        self.text.refresh()
        unused = list(self._unused())
        self._offer.point(f"Add columns for {listing(unused, most=3)}", self._add_unused, icon="table-plus")
        self._offer.setVisible(bool(unused))

    def _unused(self) -> dict[str, str]:
        """Name → placeholder, for each field that arrives and is in no column."""
        arriving = self.context.arriving(self.setting.key)
        names, cells = ([str(row.editors[part].value()) for row in self.table.rows] for part in (0, 1))
        used = {*names, *(each.field for cell in cells for each in placeholders(cell))}
        return {name: f"{{{arriving.placeholder(name)}}}" for name in arriving.sources if name not in used}

    def _add_unused(self) -> None:
        for name, cell in self._unused().items():
            self.table.add_row(name, cell)
        self._offer.hide()
        self.choose()

    def _reshape(self) -> None:
        self.refresh()
        self.choose()
