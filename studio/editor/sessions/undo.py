"""A tab's history: the documents before and after each edit. Uses no Qt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from studio.document.document import Document
from studio.document.tree import with_root
from studio.editor.sessions.buffers import Buffer
from studio.editor.sessions.builds import Location, moved_to, titled


@dataclass(frozen=True, slots=True)
class Selection:
    """Names of nodes and indexes of edges, in the container that is shown."""

    nodes: tuple[str, ...] = ()
    edges: tuple[int, ...] = ()
    is_entry: bool = False
    """The ENTRY card alone is selected. It is no node, so commands see an empty selection."""

    def __bool__(self) -> bool:
        return bool(self.nodes or self.edges)


@dataclass(slots=True)
class Change:
    buffer: Buffer
    before: Document
    after: Document

    def follow_file(self) -> None:
        """Keep the step usable after Save As."""
        self.before, self.after = self._moved(self.before), self._moved(self.after)

    def _moved(self, document: Document) -> Document:
        now = self.buffer.document
        if now.path is None or document.path == now.path:
            return document
        if document.path and document.data.get("id"):  # It was saved as a copy, which has another.
            document = with_root(document, {"id": now.data.get("id")})
        return moved_to(document if document.path else titled(document, now.name), now.path)


@dataclass(slots=True)
class Step:
    label: str
    changes: list[Change]
    merge: str
    location: Location
    selection: Selection
    """With `location`, where the user was."""
    followers: list[Callable[[bool], None]] = field(default_factory=list)
    """They change what lies outside the documents along with them, and are told whether it is a redo."""

    def absorb(self, later: Step) -> None:
        own = {change.buffer: change for change in self.changes}
        for change in later.changes:
            own.setdefault(change.buffer, change).after = change.after
        self.changes = list(own.values())
        self.followers += later.followers

    def continues(self, earlier: Step) -> bool:
        same_files = [change.buffer for change in self.changes] == [change.buffer for change in earlier.changes]
        return bool(self.merge) and self.merge == earlier.merge and same_files

    def forwards(self) -> list[tuple[Buffer, Document]]:
        for change in self.changes:
            change.follow_file()
        return [(change.buffer, change.after) for change in self.changes]

    def backwards(self) -> list[tuple[Buffer, Document]]:
        for change in self.changes:
            change.after = change.buffer.document  # Redo then leads back to the very document that was saved.
            change.follow_file()
        return [(change.buffer, change.before) for change in self.changes]


class UndoStack:
    """Not a QUndoStack, which runs a step before it files it: an edit made meanwhile would be filed out of order,
    and an exception would cross C++ and could crash the process.
    """

    def __init__(self) -> None:
        self.done: list[Step] = []
        self.undone: list[Step] = []
        """In both, the next one to take is last."""

    def push(self, step: Step) -> None:
        self.undone.clear()
        if self.done and step.continues(self.done[-1]):
            self.done[-1].absorb(step)
        else:
            self.done.append(step)

    def step_back(self) -> Step:
        self.undone.append(self.done.pop())
        return self.undone[-1]

    def step_forward(self) -> Step:
        self.done.append(self.undone.pop())
        return self.done[-1]

    def clear(self) -> None:
        self.done, self.undone = [], []

    @contextmanager
    def one_step(self, label: str) -> Iterator[None]:
        """Make one step of all that is pushed meanwhile."""
        start = len(self.done)
        try:
            yield
        finally:
            if steps := self.done[start:]:
                for later in steps[1:]:
                    steps[0].absorb(later)
                self.done[start:] = [replace(steps[0], label=label, merge="")]
