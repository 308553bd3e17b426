"""One tab's breakpoints."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError
from PySide6.QtCore import QObject, Signal

from studio.base.names import without_root
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.kit.wording import below_root, listing, spaced
from studio.editor.runs.remembered import FileMemory
from studio.editor.sessions.moves import moved_paths
from studio.editor.sessions.session import Session
from studio.runs.debugger import Breakpoint, Debugger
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
        return cls(select={"path": without_root(path), "exact": True})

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
    noticed = Signal(str)
    """An edit changed where a breakpoint stops."""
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
        moved = moved_paths(before, self._plan) if self.marks else {}
        marks: list[Mark] = []
        for mark in self.marks:
            followers, news = _followed(mark, before, self._plan, moved) if moved else ([mark], "")
            marks += [each for each in followers if each not in marks]
            if news:
                self.noticed.emit(news)
        if marks != self.marks:
            self.replace_all(marks)
        elif marks:
            self._show()

    def _show(self) -> None:
        self._session.overlay.set_breakpoints(p for mark in self.marks if mark.enabled for p in self.matches(mark))
        self.changed.emit()


def _followed(mark: Mark, before: Plan, after: Plan, moved: Mapping[str, str | None]) -> tuple[list[Mark], str]:
    """What stops at the same nodes in `after` as `mark` did in `before`, and what the user should know of that."""
    try:
        was, now = mark.paths(before), set(mark.paths(after))
    except StudioError:
        return [mark], ""
    wanted = [new for path in was if (new := moved.get(path, path))]
    lost = [path for path in wanted if path not in now]
    if len(was) == 1 and lost and mark.select == Mark.at(was[0]).select:
        return [mark.model_copy(update={"select": Mark.at(lost[0]).select})], ""
    if lost and mark.declaration:
        place = after.nodes[lost[0]].place
        file = "" if place.file == after.root.place.file else str(place.file)
        mark = mark.model_copy(update={"declaration": place.declaration, "file": file})
        now = set(mark.paths(after))
        lost = [path for path in wanted if path not in now]
    survivors = {moved.get(path, path) for path in before.nodes}
    gained = [path for path in sorted(now - set(wanted)) if path in survivors]
    singles = [Mark.at(path).model_copy(update={"condition": mark.condition, "enabled": mark.enabled}) for path in lost]
    news = [f"no longer matches {_names(lost)}, so each has one of its own"] if lost else []
    news += [f"now also matches {_names(gained)}"] if gained else []
    news += ["has lost a node that it stopped at"] if len(wanted) < len(was) else []
    return [mark, *singles], f"The breakpoint on {mark.title} {' and '.join(news)}." if news else ""


def _names(paths: list[str]) -> str:
    return listing([below_root(path) for path in paths])
