"""The builder for the fields that a run takes or an agent writes: a name and a type for each, nested to any depth."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox

from studio.base.problems import StudioError
from studio.base.schemas import as_schema
from studio.base.typed_text import from_text
from studio.base.values import Json
from studio.base.variables import as_text
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import JsonEditor, TextEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.tables import TEXT_OUTPUT, MakeEditor, NamesOrTable, TableEditor
from studio.editor.forms.widgets import Combo, Link
from studio.editor.kit.widgets import column, holding, row

_TYPES: dict[str, Json] = {
    "text": TEXT_OUTPUT,
    "number": {"type": "number"},
    "whole number": {"type": "integer"},
    "yes or no": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "date and time": {"type": "string", "format": "date-time"},
    "anything": {},
}
_INPUT_TYPES: dict[str, Json] = {**_TYPES, "file": {"type": "file"}}
_CHOICE, _OBJECT, _CUSTOM = "one of…", "object…", "custom…"


class FieldsEditor(TableEditor):
    def new_editors(self, *values: Json) -> Sequence[Editor]:
        name = TextEditor(self.part({"x-placeholder": "field"}, "name"), self.context)
        has_default = self.setting.schema.get("x-editor") == "inputs"
        return [name, _FieldType(self.part({}, "type"), self.context, self.make, has_default)]

    def set_value(self, value: Json) -> None:
        super().set_value(dict.fromkeys(value, "") if isinstance(value, list) else value)


class OutputsEditor(NamesOrTable, FieldsEditor):
    plain = TEXT_OUTPUT


class _FieldType(Editor):
    """What is not changed stays as it was written, be that a type's name or a description alone."""

    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor, has_default: bool) -> None:
        super().__init__(setting, context)
        self._types = _INPUT_TYPES if has_default else _TYPES
        self.box = Combo(setting.title, [*self._types, _CHOICE, _OBJECT, _CUSTOM])
        self.is_list = QCheckBox("List")
        self.is_list.setMinimumHeight(26)
        self.box.activated.connect(self._chosen)
        self.is_list.clicked.connect(self.choose)
        self.column.addWidget(self.box)
        self._choices = self._part(TextEditor, "choices", "choices, with commas between")
        self._custom = self._part(JsonEditor, "schema", "")
        self._about = self._part(TextEditor, "description", "description")
        self._default = self._part(TextEditor, "default", "default; without one it is required")
        self.fields = FieldsEditor(replace(setting, schema={"x-empty": "Any fields"}, label="field"), context, make)
        self.forward(self.fields)
        inner = holding(column(self.fields, Link("Add a field", self.fields.add_blank, icon="plus"), spacing=2))
        self._only_for = {_CHOICE: self._choices, _CUSTOM: self._custom, _OBJECT: inner}
        self._default.setHidden(not has_default)
        lines = row(column(self._about, self._default, spacing=3), self.is_list)
        lines.setAlignment(self.is_list, Qt.AlignmentFlag.AlignBottom)
        details = holding(column(self._choices, self._custom, lines, inner, spacing=3))
        details.setContentsMargins(12, 0, 0, 4)
        self.below = (details,)
        self._aside = ("description", "default") if has_default else ("description",)
        self._written: Json = TEXT_OUTPUT
        self._optional: set[str] = set()

    def value(self) -> Json:
        schema, was = self._type(), self._schema()
        is_same_type = self._bare(was) == self._bare(schema)
        if about := self._about.text().strip():
            schema["description"] = about
        if (text := self._default.text()) == self._default_text(was) and is_same_type:
            schema |= {key: was[key] for key in was.keys() & {"default"}}
        elif text:
            try:
                schema["default"] = "" if text == '""' else from_text(text, schema)
            except StudioError as error:
                raise StudioError(f"The default {error}") from None
        return self._written if schema == was else schema

    def set_value(self, value: Json) -> None:
        self._written = TEXT_OUTPUT if value is UNSET else value
        bare = self._bare(schema := self._schema())
        self._custom.set_value(bare)
        self._about.set_value(schema.get("description", UNSET))
        self._default.set_value(self._default_text(schema))
        self.is_list.setChecked(bare.get("type") == "array")
        try:
            self._show_type(bare.get("items", {}) if self.is_list.isChecked() else bare)
            is_whole = self._type() == bare
        except (StudioError, TypeError, AttributeError):  # It is no schema, or none that the builder knows.
            is_whole = False
        if not is_whole:
            self.box.setCurrentText(_CUSTOM)
        self._show_parts()

    def _schema(self) -> dict[str, Json]:
        """Among inputs, the word `file` is short for that type."""
        file = self._types.get("file")
        schema = dict(file) if file and self._written == "file" else as_schema(self._written)
        return schema | {"items": file} if file and schema.get("items") == "file" else schema

    def _show_type(self, one: Json) -> None:
        fields = one.get("properties", {})
        self._optional = fields.keys() - one.get("required", ())
        self._choices.set_value(", ".join(one.get("enum", ())))
        self.fields.set_value(fields)
        other = _CHOICE if "enum" in one else _OBJECT
        self.box.setCurrentText(next((name for name, each in self._types.items() if each == one), other))

    def _type(self) -> dict[str, Json]:
        kind = self.box.currentText()
        if kind == _CUSTOM:
            if not isinstance(schema := self._custom.value(), dict):
                raise StudioError('A custom type is a JSON Schema, such as {"type": "integer", "minimum": 1}')
            return dict(schema)
        one = dict(self._types.get(kind, TEXT_OUTPUT))
        if kind == _OBJECT:
            fields = self.fields.value()
            parts = {"properties": fields, "required": [name for name in fields if name not in self._optional]}
            one = {"type": "object"} | {key: part for key, part in parts.items() if part}
        elif kind == _CHOICE and (
            choices := dict.fromkeys(filter(None, map(str.strip, self._choices.text().split(","))))
        ):
            one = {"enum": list(choices)}
        return {"type": "array"} | ({"items": one} if one else {}) if self.is_list.isChecked() else one

    def _bare(self, schema: dict[str, Json]) -> dict[str, Json]:
        return {key: part for key, part in schema.items() if key not in self._aside}

    def _default_text(self, schema: dict[str, Json]) -> str:
        return (as_text(schema["default"]) or '""') if "default" in schema and "default" in self._aside else ""

    def _part(self, kind: type[TextEditor], name: str, hint: str) -> TextEditor:
        part = kind(replace(self.setting, schema={"x-placeholder": hint}, label=f"field {name}"), self.context)
        self.forward(part)
        return part

    def _show_parts(self) -> None:
        for kind, part in self._only_for.items():
            part.setVisible(self.box.currentText() == kind)
        self.is_list.setVisible(self.box.currentText() != _CUSTOM)

    def _chosen(self) -> None:
        self._show_parts()
        if (kind := self.box.currentText()) in (_CHOICE, _CUSTOM):
            self._only_for[kind].setFocus()
            return
        self._custom.set_value(self._type())
        self.choose()
        if kind == _OBJECT and not self.fields.rows:
            self.fields.add_blank()
