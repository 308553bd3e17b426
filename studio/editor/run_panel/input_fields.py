"""The widget for one field of a run's input, by its declared type."""

from pathlib import Path

from studio.base.typed_text import types_of
from studio.base.variables import as_text
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import LooseEditor
from studio.editor.forms.schema import Setting
from studio.editor.forms.widgets import Combo, Link
from studio.editor.kit.dialogs import ask_open_paths
from studio.editor.kit.file_view import Chips, while_alive
from studio.editor.runs.inputs import Inputs
from studio.editor.shell.saving import working_folder
from studio.runs.previews import File

_HINTS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "array": "a JSON list",
    "object": "a JSON object",
    "date": "a date, such as 2026-03-31",
}


class TypedField(LooseEditor):
    lines = (1, 6)
    multiline = True

    def __init__(self, setting: Setting, inputs: Inputs) -> None:
        super().__init__(setting, FormContext())
        self._inputs = inputs
        self.changed.connect(self._take)

    def problem(self) -> str:
        return self._inputs.problem(self.setting.key)

    def warning(self) -> str:
        return super().warning() if self._inputs.schemas is None else ""

    def refresh(self) -> None:
        self.box.set_text(self._inputs.text(self.setting.key))
        self.check()

    def _take(self) -> None:
        self._inputs.type(self.setting.key, self.text())
        self.check()


class ChoiceField(Editor):
    def __init__(self, setting: Setting, inputs: Inputs, choices: list[str]) -> None:
        super().__init__(setting, FormContext())
        self._inputs, self._choices = inputs, choices
        self.box = Combo(setting.key, choices)
        self.box.setPlaceholderText("Choose…")
        self.box.activated.connect(lambda index: inputs.type(setting.key, choices[index]))
        self.column.addWidget(self.box)
        self.setFocusProxy(self.box)

    def refresh(self) -> None:
        text = self._inputs.text(self.setting.key)
        self.box.setCurrentIndex(self._choices.index(text) if text in self._choices else -1)


class FileField(Editor):
    def __init__(self, setting: Setting, inputs: Inputs) -> None:
        super().__init__(setting, FormContext())
        self._inputs, self._is_list = inputs, inputs.file_fields()[setting.key]
        self._chips = Chips(self._remove)
        caption = "Drop or choose files…" if self._is_list else "Drop or choose a file…"
        choose = Link(caption, lambda: while_alive(self, self._ask()), icon="paperclip")
        self.column.addWidget(self._chips)
        self.column.addWidget(choose)
        self.setFocusProxy(choose)

    def refresh(self) -> None:
        name = self.setting.key
        self._chips.show_files(self._inputs.files(name), are_fixed=not self._inputs.typed.get(name))

    async def _ask(self) -> None:
        name = self.setting.key
        beside = (file.parent for file in self._inputs.files(name) if isinstance(file, Path))
        folder = next(beside, None) or working_folder(None)
        if paths := await ask_open_paths(self, f"Choose {name}", folder, several=self._is_list):
            self._inputs.add_files(name, paths)
            self.refresh()

    def _remove(self, file: File) -> None:
        name = self.setting.key
        self._inputs.set_files(name, [each for each in self._inputs.files(name) if each != file])
        self.refresh()


def field_for(inputs: Inputs, name: str, about: str) -> Editor:
    if inputs.schemas is None:
        return TypedField(Setting(name, {"description": about}), inputs)
    if name in inputs.file_fields():
        return FileField(Setting(name, {"description": about}), inputs)
    schema = inputs.schemas[name]
    kinds = types_of(schema)
    hint = _HINTS.get(schema.get("format")) or _HINTS.get(kinds[0] if kinds else "string", "")
    # An empty field takes its default, so that is what it shows.
    shown = {"default": schema["default"]} if schema.get("default") is not None else {}
    hint += " (required)" * ("default" not in schema)
    setting = Setting(name, {"description": about, "x-placeholder": hint, **shown})
    if choices := schema.get("enum") or ([True, False] if kinds == ["boolean"] else []):
        return ChoiceField(setting, inputs, [as_text(each) for each in choices])
    return TypedField(setting, inputs)
