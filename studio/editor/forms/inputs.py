"""The widget for the fields that a run takes: each with a type, a description and a default."""

from collections.abc import Sequence
from dataclasses import replace

from studio.base.problems import StudioError
from studio.base.schemas import as_schema
from studio.base.typed_text import from_text
from studio.base.values import Json
from studio.base.variables import as_text
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import JsonEditor, TextEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.tables import FIELD_TYPES, TEXT_OUTPUT, TableEditor
from studio.editor.forms.widgets import Combo
from studio.editor.kit.widgets import column, holding

_TYPES: dict[str, Json] = {**FIELD_TYPES, "date": {"type": "string", "format": "date"}, "anything": {}}
_CHOICE, _CUSTOM = "one of…", "custom…"
_PARTS = ("description", "default")


class InputsEditor(TableEditor):
    def new_editors(self, *values: Json) -> Sequence[Editor]:
        name = TextEditor(self.part({"x-placeholder": "field"}, "name"), self.context)
        return [name, _InputType(self.part({}, "type"), self.context)]

    def set_value(self, value: Json) -> None:
        super().set_value(dict.fromkeys(value, "") if isinstance(value, list) else value)


class _InputType(Editor):
    """What is not changed stays as it was written, be that a type's name or a description alone."""

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.box = Combo(setting.title, [*_TYPES, _CHOICE, _CUSTOM])
        self.box.activated.connect(self._chosen)
        self.column.addWidget(self.box)
        self._choices = self._part(TextEditor, "choices", "choices, with commas between")
        self._custom = self._part(JsonEditor, "schema", "")
        self._about = self._part(TextEditor, "description", "description")
        self._default = self._part(TextEditor, "default", "default; without one it is required")
        details = holding(column(self._choices, self._custom, self._about, self._default, spacing=3))
        details.setContentsMargins(12, 0, 25, 4)
        self.below = (details,)
        self._written: Json = TEXT_OUTPUT

    def value(self) -> Json:
        schema, was = self._type(), as_schema(self._written)
        if about := self._about.text().strip():
            schema["description"] = about
        if (text := self._default.text()) == self._default_text(was) and self._bare(was) == self._bare(schema):
            schema |= {key: was[key] for key in was.keys() & {"default"}}
        elif text:
            try:
                schema["default"] = "" if text == '""' else from_text(text, schema)
            except StudioError as error:
                raise StudioError(f"The default {error}") from None
        return self._written if schema == was else schema

    def set_value(self, value: Json) -> None:
        self._written = TEXT_OUTPUT if value is UNSET else value
        schema = as_schema(self._written)
        bare = self._bare(schema)
        choices = bare.get("enum") if bare.keys() == {"enum"} and isinstance(bare["enum"], list) else None
        is_listed = choices and all(isinstance(each, str) and [each] == _split(each) for each in choices)
        kind = next((name for name, each in _TYPES.items() if each == bare), _CHOICE if is_listed else _CUSTOM)
        self.box.setCurrentText(kind)
        self._choices.set_value(", ".join(choices) if choices and is_listed else UNSET)
        self._custom.set_value(bare)
        self._about.set_value(schema.get("description", UNSET))
        self._default.set_value(self._default_text(schema))
        self._show_parts()

    def _type(self) -> dict[str, Json]:
        kind = self.box.currentText()
        if kind == _CHOICE:
            return {"enum": choices} if (choices := _split(self._choices.text())) else dict(TEXT_OUTPUT)
        schema = _TYPES.get(kind, self._custom.value())
        if not isinstance(schema, dict):
            raise StudioError('A custom type is a JSON Schema, such as {"type": "integer", "minimum": 1}')
        return dict(schema)

    @staticmethod
    def _bare(schema: dict[str, Json]) -> dict[str, Json]:
        return {key: part for key, part in schema.items() if key not in _PARTS}

    @staticmethod
    def _default_text(schema: dict[str, Json]) -> str:
        return (as_text(schema["default"]) or '""') if "default" in schema else ""

    def _part(self, kind: type[TextEditor], name: str, hint: str) -> TextEditor:
        part = kind(replace(self.setting, schema={"x-placeholder": hint}, label=f"input {name}"), self.context)
        self.forward(part)
        return part

    def _show_parts(self) -> None:
        self._choices.setVisible(self.box.currentText() == _CHOICE)
        self._custom.setVisible(self.box.currentText() == _CUSTOM)

    def _chosen(self) -> None:
        self._show_parts()
        if part := {_CHOICE: self._choices, _CUSTOM: self._custom}.get(self.box.currentText()):
            part.setFocus()
        else:
            self._custom.set_value(self._type())
            self.choose()


def _split(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
