"""Widgets made of other widgets: lists, key → value tables, and objects with fixed keys."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QVBoxLayout, QWidget

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.forms.base import MIXED, Editor, is_blank
from studio.editor.forms.context import FormContext
from studio.editor.forms.notation import same, summary
from studio.editor.forms.scalars import FieldEditor, TextEditor
from studio.editor.forms.schema import UNSET, Setting, item_schema, kind_of, properties_of
from studio.editor.forms.widgets import IconButton, Link
from studio.editor.kit.widgets import column, discard, label, plain_tooltip, row as side_by_side
from studio.materialize.config_schema import Schema

MakeEditor = Callable[[Setting, FormContext], Editor]
TEXT_OUTPUT = {"type": "string"}
_TOP = Qt.AlignmentFlag.AlignTop


class _Row(QWidget):
    def __init__(self, editors: Sequence[Editor], buttons: Sequence[QWidget]) -> None:
        super().__init__()
        self.editors, self._buttons = editors, buttons
        line = side_by_side(spacing=3)
        for editor, stretch in zip(editors, (2, 3), strict=False):
            editor.setMinimumWidth(40)
            line.addWidget(editor, stretch, _TOP)
        for button in buttons:
            line.addWidget(button, 0, _TOP)
        self.setLayout(column(line, *(part for editor in editors for part in editor.below), spacing=3))

    def tab_stops(self, in_reading_order: Sequence[QWidget]) -> list[QWidget]:
        """Its buttons come last, or typing after Tab would remove the row at the first space."""
        return sorted(in_reading_order, key=self._buttons.__contains__)


class Rows(Editor):
    """Rows that can be added and removed."""

    ordered = False
    is_mixed = False

    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(setting, context)
        self.make = make
        self.rows: list[_Row] = []
        self._stack = QVBoxLayout()
        self._stack.setSpacing(4)
        self.column.addLayout(self._stack)
        self.add_button = IconButton("plus", f"Add to {setting.title}", self.add_blank)
        self.tools = (self.add_button,)
        self._empty = Link()
        self._say_empty(setting.schema.get("x-empty", "None"))
        self._empty.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.column.addWidget(self._empty)

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        """The widgets of a row that will hold `values`; without any, of a blank row."""
        raise NotImplementedError

    def part(self, schema: Schema, label: str) -> Setting:
        return Setting(self.setting.key, schema, required=True, label=f"{self.setting.title} {label}")

    def add_blank(self) -> None:
        self.add_row().editors[0].setFocus()

    def add_row(self, *values: Json) -> _Row:
        buttons = [IconButton("close", f"Remove from {self.setting.title}", lambda: self._remove(row))]
        if self.ordered:
            buttons.insert(0, IconButton("arrow-up", f"Move up in {self.setting.title}", lambda: self._raise(row)))
        row = _Row(self.new_editors(*values), buttons)
        for editor, value in zip(row.editors, values or (UNSET, UNSET), strict=False):
            editor.set_value(value)
            self.forward(editor)
        self.rows.append(row)
        self._stack.addWidget(row)
        row.show()
        self._empty.hide()
        return row

    def show_rows(self, values: Sequence[Sequence[Json]]) -> None:
        """Rows are kept where they can be, so that an undo leaves the focus where it is."""
        while len(self.rows) > len(values):
            discard(self.rows.pop())
        for row, parts in zip(self.rows, values, strict=False):
            for editor, part in zip(row.editors, parts, strict=True):
                editor.set_value(part)
        for parts in values[len(self.rows) :]:
            self.add_row(*parts)
        self._say_empty(self.setting.schema.get("x-empty", "None"))
        self._empty.setVisible(not self.rows)
        self._show_mixed(False)

    def set_mixed(self) -> None:
        """A new row would become the whole value, and take from each node what it had."""
        super().set_mixed()
        self._say_empty(f"{MIXED}: select one node")
        self._show_mixed(True)

    def _show_mixed(self, is_mixed: bool) -> None:
        self.is_mixed = is_mixed
        self.add_button.setDisabled(is_mixed)
        self._empty.setDisabled(is_mixed)

    def _say_empty(self, text: str) -> None:
        self._empty.point(text, self.add_button.click, tone="muted")

    def refresh(self) -> None:
        for row in self.rows:
            for editor in row.editors:
                editor.refresh()

    def _remove(self, row: _Row) -> None:
        self.add_button.setFocus()
        self.rows.remove(row)
        discard(row)
        self._empty.setVisible(not self.rows)
        self.choose()

    def _raise(self, row: _Row) -> None:
        if index := self.rows.index(row):
            self.rows.insert(index - 1, self.rows.pop(index))
            self._stack.insertWidget(index - 1, row)
            self.choose()


class ListEditor(Rows):
    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(setting, context, make)
        self.ordered = kind_of(item_schema(setting.schema)) == "object"
        if self.ordered:
            self._stack.setSpacing(10)

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        schema = item_schema(self.setting.schema)
        if kind_of(schema) == "prompt":
            schema = {**schema, "x-editor": "prompt-line"}
        return [self.make(self.part(schema, "item"), self.context)]

    def value(self) -> Json:
        return [value for row in self.rows if not is_blank(value := row.editors[0].value())]

    def set_value(self, value: Json) -> None:
        self.show_rows([] if value is UNSET else [[item] for item in value])


class TableEditor(Rows):
    """A setting with `x-unset` tells an empty table from none, and shows that text for none."""

    _is_unset = False

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        name = TextEditor(self.part({"x-placeholder": "name"}, "name"), self.context)
        return [name, self.make(self.part(item_schema(self.setting.schema), "value"), self.context)]

    def value(self) -> Json:
        table: dict[str, Json] = {}
        for row in self.rows:
            name, value = row.editors[0].value().strip(), row.editors[1].value()
            if name in table:
                raise StudioError(f"'{name}' is listed twice")
            if name:
                table[name] = "" if value is UNSET else value
            elif not is_blank(value) and not same(value, TEXT_OUTPUT):
                raise StudioError(f"'{summary(value, 20)}' needs a name")
        self._is_unset &= not table
        return UNSET if self._is_unset else table

    def is_empty(self, value: Json) -> bool:
        return value is UNSET if "x-unset" in self.setting.schema else super().is_empty(value)

    def set_value(self, value: Json) -> None:
        self.show_rows([] if value is UNSET else list(value.items()))
        self._is_unset = value is UNSET and "x-unset" in self.setting.schema
        if self._is_unset:
            self._say_empty(self.setting.schema["x-unset"])


class NamesOrTable(TableEditor):
    """Written as a list of names for as long as no name has more to it than `plain`."""

    plain: Json
    _as_table = False

    def value(self) -> Json:
        table = super().value()
        return table if self._as_table or any(value != self.plain for value in table.values()) else list(table)

    def set_value(self, value: Json) -> None:
        self._as_table = isinstance(value, dict) and all(part == self.plain for part in value.values())
        super().set_value(dict.fromkeys(value, self.plain) if isinstance(value, list) else value)


class KeysEditor(NamesOrTable):
    """The fields that an edge carries, each with an optional description."""

    plain = ""

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        return [
            FieldEditor(self.part({"x-placeholder": "field"}, "name"), self.context),
            TextEditor(self.part({"x-placeholder": "description"}, "description"), self.context),
        ]


class OptionalEditor(Rows):
    """An object that may be left out, so that its defaults do not look as if they were in effect."""

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        return [ObjectEditor(self.setting, self.context, self.make)]

    def add_blank(self) -> None:
        if not self.rows:
            self.add_row({})
            self.choose()
        self.rows[0].editors[0].setFocus()

    def value(self) -> Json:
        return self.rows[0].editors[0].value() if self.rows else UNSET

    def set_value(self, value: Json) -> None:
        self.show_rows([] if value is UNSET else [[value]])

    def is_empty(self, value: Json) -> bool:
        return value is UNSET


class ObjectEditor(Editor):
    """A nested config, such as one route of a switch. Keys that it does not know are kept."""

    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(setting, context)
        self.parts: dict[str, Editor] = {}
        self._given: dict[str, Json] = {}
        form = QFormLayout()
        form.setSpacing(3)
        form.setHorizontalSpacing(6)
        self.column.addLayout(form)
        for each in properties_of(setting.schema):
            part = self.parts[each.key] = make(
                replace(each, key=setting.key, label=f"{setting.title} {each.key}"), context
            )
            self.forward(part)
            title = label(each.caption, "muted")
            title.setToolTip(plain_tooltip(each.tooltip))
            if part.tools:  # A list or table needs the whole width, and a place for its buttons.
                form.addRow(side_by_side(title, None, *part.tools))
                form.addRow(part)
            else:
                form.addRow(title, part)
        if self.parts:
            self.setFocusProxy(next(iter(self.parts.values())))

    def value(self) -> Json:
        merged = {**self._given, **{key: part.value() for key, part in self.parts.items()}}
        return {
            key: value
            for key, value in merged.items()
            if key not in self.parts
            or not self.parts[key].is_empty(value)
            or (key in self._given and same(value, self._given[key]))
        }

    def set_value(self, value: Json) -> None:
        self._given = {} if value is UNSET else dict(value)
        for key, part in self.parts.items():
            given = self._given.get(key, UNSET)
            part.set_value(UNSET if given is None and part.setting.nullable else given)

    def refresh(self) -> None:
        for part in self.parts.values():
            part.refresh()
