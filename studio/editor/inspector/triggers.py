"""The form for the root's `triggers`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from PySide6.QtCore import QTimer, QTimeZone
from PySide6.QtWidgets import QFormLayout

from studio.base.names import CALLER
from studio.base.problems import objection
from studio.base.schedules import moment_in_words, zone_of
from studio.base.triggers import Trigger
from studio.base.typed_text import types_of
from studio.base.values import Json
from studio.editor.forms.base import Editor, is_blank
from studio.editor.forms.code import FileEditor
from studio.editor.forms.context import FormContext
from studio.editor.forms.factory import editor_for
from studio.editor.forms.notation import summary
from studio.editor.forms.paths import FolderEditor
from studio.editor.forms.scalars import ChoiceEditor, FlagEditor, LooseEditor, TextEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.tables import Rows
from studio.editor.forms.widgets import Menu, Message
from studio.editor.inspector.schedule import IntervalEditor, ScheduleEditor, ZoneEditor
from studio.editor.kit.widgets import label
from studio.editor.kit.wording import capitalized
from studio.engine.reply import MESSAGE
from studio.materialize.flow import input_fields
from studio.materialize.triggers import file_takers
from studio.runs.inputs import takes_file
from studio.sdk.plan import Plan

_TITLES = {"schedule": "At set times", "every": "At an interval", "folder": "For each new file in a folder"}
_PATTERN = {"x-placeholder": "all, or such as *.pdf", "examples": ["*.pdf", "*.pdf, *.jpg, *.png", "**/*"]}


class TriggersEditor(Rows):
    def __init__(self, setting: Setting, context: FormContext, plan: Callable[[], Plan]) -> None:
        super().__init__(setting, context, editor_for)
        self._plan = plan
        self._stack.setSpacing(14)
        clock = QTimer(self, interval=20_000)
        clock.timeout.connect(self.refresh)
        clock.start()

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        return [TriggerEditor(self.setting, self.context, self._plan)]

    def add_blank(self) -> None:
        zone = QTimeZone.systemTimeZoneId().toStdString()
        first: dict[str, dict[str, Json]] = {
            "schedule": {"schedule": "0 7 * * 1-5", **({} if objection(zone_of, zone) else {"timezone": zone})},
            "every": {"every": 3600},
            "folder": {"folder": "inbox", "create": True},
        }
        menu = Menu(self)
        for kind, title in _TITLES.items():
            menu.item(title, partial(self._add, first[kind]))
        menu.show_below(self.add_button)

    def value(self) -> Json:
        return [row.editors[0].value() for row in self.rows]

    def set_value(self, value: Json) -> None:
        self.show_rows([] if value is UNSET else [[each] for each in value])

    def refresh(self) -> None:
        super().refresh()
        planned = {each.number: each for each in self._plan().triggers}
        for number, row in enumerate(self.rows, 1):
            cast(TriggerEditor, row.editors[0]).say(number if len(self.rows) > 1 else 0, planned.get(number))

    def _add(self, trigger: Json) -> None:
        row = self.add_row(trigger)
        self.choose()  # First, as a field that loses the focus has the form show the document anew.
        row.editors[0].setFocus()


class TriggerEditor(Editor):
    """It has a line for each input of the graph. What is not edited stays as it was written."""

    def __init__(self, setting: Setting, context: FormContext, plan: Callable[[], Plan]) -> None:
        super().__init__(setting, context)
        self._plan, self._kind = plan, ""
        self._given: dict[str, Json] = {}
        self._shape: object = None
        self._edited: set[Editor] = set()
        self.parts: dict[str, Editor] = {}
        self.fields: dict[str, Editor] = {}
        self.title, self.words, self._form = label("", "heading"), Message(tone="muted"), QFormLayout()
        self._form.setSpacing(3)
        self._form.setHorizontalSpacing(6)
        self.column.addWidget(self.title)
        self.column.addLayout(self._form)
        self.column.addWidget(self.words)

    def value(self) -> Json:
        fields = self._merged(self._given_input(), self.fields)
        trigger = {self._kind: "", **self._merged(self._given, self.parts)}
        if isinstance(trigger.get("input"), dict):
            del trigger["input"]
        return {**trigger, "input": fields} if fields else trigger

    def set_value(self, value: Json) -> None:
        self._given = dict(value)
        self._kind = next((kind for kind in _TITLES if kind in value), "schedule")
        self._edited.clear()
        self._lay_out()
        for editors, given in ((self.parts, self._given), (self.fields, self._given_input())):
            for key, editor in editors.items():
                editor.set_value(given.get(key, UNSET))

    def refresh(self) -> None:
        if self._shape != self._wanted():
            self.set_value(self.value())

    def say(self, number: int, trigger: Trigger | None) -> None:
        self.title.setText(f"{number}. " * bool(number) + _TITLES[self._kind])
        text = f"Runs {trigger}, while the graph is served (see Share)." if trigger else ""
        if trigger and trigger.schedule:
            text += f" The next comes {moment_in_words(trigger.next_after(now := time.time()), now)}, your time."
        elif trigger and trigger.folder:
            text += " Files that are there already count too, each once."
        self.words.say(text, "muted")

    def _given_input(self) -> dict[str, Json]:
        return given if isinstance(given := self._given.get("input"), dict) else {}

    def _wanted(self) -> tuple[str, list[str], dict[str, Json]]:
        """Its kind, the inputs to choose from for the file, and the schemas of the others."""
        plan, into = self._plan(), str(self._given.get("into") or "")
        takers = file_takers(plan) if self._kind == "folder" else []
        inputs: dict[str, Json] = dict(plan.inputs or {name: {} for name in input_fields(plan) or [MESSAGE]})
        inputs = {name: schema for name, schema in inputs.items() if name not in (*takers, CALLER)}
        inputs |= {name: {} for name in self._given_input() if name not in inputs}
        choices = list(dict.fromkeys([*takers, *filter(None, [into])]))
        return self._kind, choices if len(choices) > 1 or choices != takers else [], inputs

    def _lay_out(self) -> None:
        if self._shape == (wanted := self._wanted()):
            return
        kind, choices, inputs = self._shape = wanted
        while self._form.rowCount():
            self._form.removeRow(0)
        self.parts, self.fields = {}, {}
        if kind == "schedule":
            self._add(self.parts, "schedule", "When", ScheduleEditor)
            self._add(self.parts, "timezone", "Time zone", ZoneEditor)
        elif kind == "every":
            self._add(self.parts, "every", "Every", IntervalEditor)
        else:
            self._add(self.parts, "folder", "Folder", FolderEditor)
            self._add(self.parts, "pattern", "Files", TextEditor, _PATTERN)
            self._add(self.parts, "create", "", FlagEditor).box.setText("Make the folder if it is missing")  # type: ignore[attr-defined]
            if choices:
                self._add(self.parts, "into", "Into", ChoiceEditor, {"enum": choices})
        self.setFocusProxy(self.parts[kind])
        for name, schema in inputs.items():
            is_text = set(types_of(schema) or ()) <= {"string"} and isinstance(self._given_input().get(name, ""), str)
            about = {"default": schema.get("default"), "x-placeholder": schema.get("description", "given to each run")}
            editor = FileEditor if takes_file(schema) else TextEditor if is_text else LooseEditor
            self._add(self.fields, name, capitalized(name), editor, about)

    def _add(self, among: dict[str, Editor], key: str, title: str, kind: type[Editor], schema: Json = None) -> Editor:
        editor = among[key] = kind(Setting(key, schema or {}, label=f"trigger {key}"), self.context)
        editor.changed.connect(partial(self._edited.add, editor))
        self.forward(editor)
        self._form.addRow(label(title and summary(title, 14), "muted"), editor)
        return editor

    def _merged(self, given: dict[str, Json], editors: dict[str, Editor]) -> dict[str, Json]:
        """An emptied line takes its key out."""
        edited = {key: editor.value() for key, editor in editors.items() if editor in self._edited}
        return {key: value for key, value in (given | edited).items() if key not in edited or not is_blank(value)}
