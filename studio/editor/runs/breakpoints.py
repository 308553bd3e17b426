"""One tab's breakpoints."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError
from PySide6.QtCore import QObject, Signal

from studio.api.debugger import Breakpoint, Debugger
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.kit.wording import spaced
from studio.editor.runs.remembered import FileMemory
from studio.editor.sessions.session import Session
from studio.sdk.plan import Plan, PlannedNode


class Mark(BaseModel, frozen=True):
    """A breakpoint as it is listed and stored."""

    select: dict[str, Json] = {}
    declaration: str = ""
    """In place of `select`: every instance of the node that is written here, in the module `file` if one is named."""
    file: str = ""
    condition: str = ""
    enabled: bool = True

    @classmethod
    def at(cls, path: str) -> Mark:
        return cls(select={"path": path.partition(">")[2], "exact": True})

    @classmethod
    def everywhere(cls, node: PlannedNode, session: Session) -> Mark:
        place = node.place
        if node.templates and place.file == session.path and not place.declaration.startswith("@"):
            return cls(select={"template": node.templates[0]})
        if place.declaration.startswith("@") and ">" not in place.declaration:
            return cls(select={"template": place.declaration[1:]})
        return cls(declaration=place.declaration, file="" if place.file == session.path else str(place.file))

    @property
    def title(self) -> str:
        if self.declaration:
            return f"every {spaced(self.declaration.lstrip('@'))}"
        parts = [f"{key} {value}" for key, value in self.select.items() if key not in ("path", "exact")]
        return ", ".join(filter(None, [spaced(self.select.get("path", "")), *parts])) or "every node"

    def paths(self, plan: Plan) -> list[str]:
        """Raises `StudioError` if the selector or the condition cannot be used."""
        selected = Breakpoint(self.select, self.condition)
        if not self.declaration:
            return selected.paths(plan)
        wanted = (self.declaration, self.file or str(plan.root.place.file))
        return [path for path, node in plan.nodes.items() if (node.place.declaration, str(node.place.file)) == wanted]

    def has_target_of(self, other: Mark) -> bool:
        return (self.select, self.declaration, self.file) == (other.select, other.declaration, other.file)


class Breakpoints(QObject):
    changed = Signal()
    condition_wanted = Signal(int)
    """The index of the breakpoint whose condition the user wants to type."""

    def __init__(self, session: Session, memory: FileMemory) -> None:
        super().__init__(session)
        self._session, self._memory = session, memory
        self._plan = session.plan
        self.on_failure: bool = memory.get("break_on_failure", False)
        try:
            self.marks = [Mark.model_validate(each) for each in memory.get("breakpoints", [])]
        except ValidationError:
            self.marks = []
        session.plan_changed.connect(self._follow_plan)
        self._show()

    def matches(self, mark: Mark) -> list[str]:
        try:
            return mark.paths(self._session.plan)
        except StudioError:  # The list says why.
            return []

    def index_of(self, mark: Mark) -> int | None:
        return next((index for index, each in enumerate(self.marks) if each.has_target_of(mark)), None)

    def toggle(self, marks: list[Mark]) -> None:
        """Set all of them, or if all are set, take them off."""
        others = [each for each in self.marks if not any(each.has_target_of(mark) for mark in marks)]
        found = [next((each for each in self.marks if each.has_target_of(mark)), None) for mark in marks]
        if all(each and each.enabled for each in found):
            self.replace_all(others)
        else:
            wanted = (each or mark for each, mark in zip(found, marks, strict=True))
            self.replace_all([*others, *(each.model_copy(update={"enabled": True}) for each in wanted)])

    def update(self, index: int, **changes: object) -> None:
        marks = list(self.marks)
        marks[index] = marks[index].model_copy(update=changes)
        self.replace_all(marks)

    def replace_all(self, marks: list[Mark]) -> None:
        self.marks = marks
        self._memory.keep(breakpoints=[mark.model_dump(exclude_defaults=True) for mark in marks])
        self._show()

    def set_on_failure(self, on: bool) -> None:
        self.on_failure = on
        self._memory.keep(break_on_failure=on)
        self.changed.emit()

    def arm(self, debugger: Debugger) -> None:
        debugger.break_on_failure = self.on_failure
        wanted: list[Breakpoint] = []
        for mark in self.marks:
            if mark.enabled and (paths := self.matches(mark)):
                selectors = [Mark.at(path).select for path in paths] if mark.declaration else [mark.select]
                wanted += (Breakpoint(select, mark.condition) for select in selectors)
        debugger.set_breakpoints(wanted)

    def _follow_plan(self) -> None:
        before, self._plan = self._plan, self._session.plan
        renamed = renamed_paths(before, self._plan) if self.marks else {}
        marks = [_moved(mark, before.root.path, renamed) for mark in self.marks]
        if marks != self.marks:
            self.replace_all(marks)
        elif marks:
            self._show()

    def _show(self) -> None:
        self._session.overlay.set_breakpoints(p for mark in self.marks if mark.enabled for p in self.matches(mark))
        self.changed.emit()


def renamed_paths(before: Plan, after: Plan) -> dict[str, str]:
    """Old path → new path. A rename, or its undoing, leaves every node where it stood in the order."""
    if len(before.nodes) != len(after.nodes):
        return {}
    pairs = zip(before.nodes, after.nodes, strict=True)
    moved = {old: new for old, new in pairs if old != new}
    return {} if any(old in after.nodes for old in moved) else moved


def _moved(mark: Mark, root: str, renamed: Mapping[str, str]) -> Mark:
    new = renamed.get(f"{root}>{mark.select.get('path')}") if mark.select.get("exact") else None
    return mark.model_copy(update={"select": {**mark.select, **Mark.at(new).select}}) if new else mark
