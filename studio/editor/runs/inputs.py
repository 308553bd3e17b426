"""The input and the budget that one tab's next run gets."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from studio.base.file_values import files_of, is_file
from studio.base.names import CALLER
from studio.base.problems import StudioError, objection
from studio.base.schemas import schema_fault
from studio.base.typed_text import from_text
from studio.base.values import Json, thaw
from studio.document.secrets import names_a_secret
from studio.editor.forms.notation import read_loose, read_number, to_json, write_loose
from studio.editor.forms.schema import UNSET
from studio.editor.runs.remembered import FileMemory
from studio.editor.sessions.builds import EXAMPLE_KEY
from studio.editor.sessions.session import Session
from studio.engine.execution.scope import Budget
from studio.materialize.flow import input_fields
from studio.runs.inputs import OWNER, converted, file_fields
from studio.runs.previews import File
from studio.user.guests import names_a_guest

_LONGEST_KEPT = 100_000


class Inputs(QObject):
    changed = Signal()

    def __init__(self, session: Session, memory: FileMemory) -> None:
        super().__init__(session)
        self._session, self._memory = session, memory
        self.typed = _texts(memory.get("input", {}))
        """Field → its text, where the user has typed one."""
        self.added = [name for name in memory.get("added", []) if isinstance(name, str)]
        """Fields that the graph does not ask for."""
        self.limits = _texts(memory.get("budget", {}))
        """`tokens` and `cost`, as typed."""
        self.is_edited = False
        """The input was changed after the run that is shown."""

    @property
    def schemas(self) -> Mapping[str, Json] | None:
        """Of the fields that the graph declares, if it does. No other field can be given then."""
        return self._session.plan.inputs

    def fields(self) -> dict[str, str]:
        """Name → description."""
        if self.schemas is not None:
            return {name: str(schema.get("description", "")) for name, schema in self.schemas.items()}
        others = dict.fromkeys([*self._example(), *self.added], "")
        return {**others, **input_fields(self._session.plan)}

    def text(self, name: str) -> str:
        if name in self.typed:
            return self.typed[name]
        default = (self.schemas or {}).get(name, {}).get("default", OWNER if name == CALLER else None)
        return self._written(self._example().get(name, UNSET if default is None else default))

    def file_fields(self) -> dict[str, bool]:
        return file_fields(self.schemas)

    def files(self, name: str) -> list[File]:
        """Those that were chosen, or else the default, whose path starts at the graph file."""
        given = read_loose(self.typed.get(name, "")) or (self.schemas or {})[name].get("default") or []
        folder, every = self._session.plan.root.folder_of(""), given if isinstance(given, list | tuple) else [given]
        return [each if is_file(each) else folder / os.path.expanduser(str(each)) for each in every]  # noqa: PTH111 (never raises)

    def set_files(self, name: str, files: Sequence[File]) -> None:
        self.type(name, to_json([_as_json(file) for file in files]) if files else "")

    def add_files(self, name: str, paths: Sequence[Path]) -> None:
        """A folder stands for its files."""
        found = [file for path in paths for file in (files_of(path) if path.is_dir() else [path])]
        if not found:
            raise StudioError(f"{paths[0]} has no files.")
        if not (is_list := self.file_fields()[name]) and len(found) > 1:
            raise StudioError(f"{name} takes one file. For a run on each, choose their folder in Experiments.")
        kept = self.files(name) if is_list and self.typed.get(name) else []
        self.set_files(name, [*kept, *(file for file in found if file not in kept)])

    def problem(self, name: str) -> str:
        """Why what is typed for a declared field cannot be used."""
        if not self.schemas or name not in self.schemas or name in self.file_fields() or not (text := self.text(name)):
            return ""
        try:
            return schema_fault(name, self.schemas[name], from_text(text, self.schemas[name])).partition(": ")[2]
        except StudioError as error:
            return str(error)

    def _written(self, value: Json) -> str:
        """A declared type says how its text is read, so that text needs no quotes."""
        return value if isinstance(value, str) and self.schemas is not None else write_loose(thaw(value))

    def type(self, name: str, text: str) -> None:
        self.typed[name], self.is_edited = text, True
        self.changed.emit()

    def set_limit(self, unit: str, text: str) -> None:
        self.limits[unit] = text
        self.changed.emit()

    def budget_problem(self) -> str:
        return objection(self.budget)

    def add(self, name: str) -> None:
        if name not in self.fields():
            self.added.append(name)

    def remove(self, name: str) -> None:
        self.added.remove(name)
        self.typed.pop(name, None)
        self.is_edited = True

    def take(self, values: Mapping[str, Json]) -> None:
        for name, value in values.items():
            if name == CALLER and names_a_guest(value):
                continue  # Or whatever the owner tries next would read and change that guest's facts.
            if self.schemas is None:
                self.add(name)
                self.typed[name] = self._written(value) or '""'
            elif name in self.schemas:
                self.typed[name] = "" if value is None else self._written(value)

    def values(self, without: Collection[str] = ()) -> dict[str, Json]:
        """An empty field is left out, so that no model is paid to answer a prompt with a hole in it.

        Raises `InputError` if a text is not of its declared type.
        """
        texts = {name: text for name in self.fields() if name not in without and (text := self.text(name))}
        if self.schemas is None:
            return {name: read_loose(text) for name, text in texts.items()}
        files: dict[str, Json] = {}
        for name, is_list in self.file_fields().items():
            texts.pop(name, None)
            if name not in without and (chosen := [_as_json(file) for file in self.files(name)]):
                files[name] = chosen if is_list else chosen[0]
        return converted(self._session.plan, texts) | files

    def usable_values(self) -> dict[str, Json]:
        return self.values(without=[name for name in self.fields() if self.problem(name)])

    def empty_field_in(self, error: str) -> str:
        """The field that was left empty, if `error` is about the lack of one."""
        return next((name for name in self.fields() if not self.text(name) and f"field '{name}'" in error), "")

    def budget(self) -> Budget | None:
        tokens, cost = self._limit("tokens"), self._limit("cost")
        return None if tokens is None and cost is None else Budget(None if tokens is None else round(tokens), cost)

    def keep(self) -> None:
        typed = {k: text for k, text in self.typed.items() if len(text) <= _LONGEST_KEPT and not names_a_secret(k)}
        if typed or self.added or self.limits or self._memory.get("input", {}) or self._memory.get("added", []):
            self._memory.keep(input=typed, added=list(self.added), budget=dict(self.limits))

    def _limit(self, unit: str) -> float | None:
        limit = read_number(self.limits.get(unit, ""))
        if limit is UNSET:
            return None
        if isinstance(limit, str) or limit <= 0:
            raise StudioError(f"The budget for {unit} must be a number above 0, or empty; it is '{limit}'.")
        return float(limit)

    def _example(self) -> dict[str, Json]:
        example = self._session.document.data.get(EXAMPLE_KEY)
        return example if isinstance(example, dict) else {}


def _as_json(file: File) -> Json:
    return str(file) if isinstance(file, Path) else thaw(file)


def _texts(kept: dict[str, object]) -> dict[str, str]:
    return {name: text for name, text in kept.items() if isinstance(text, str)}
