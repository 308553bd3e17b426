"""The part of the documents that the canvas shows: the nodes, edges, notes and positions of one container."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from studio.base.names import child_key, split_key
from studio.base.problems import Place, StudioError
from studio.document.document import Document, as_point
from studio.editor.canvas.items import NoteItem
from studio.editor.sessions.session import Session
from studio.exchange.layout import Point
from studio.sdk.container import Container
from studio.sdk.plan import PlannedBody, PlannedEdge, PlannedNode

NOTE_SIZE, SMALLEST_NOTE = (220, 110), (80, 40)

_TWO_FILES = "The nodes and the edges here are written in different files. Open the template, or detach it, to edit."


@dataclass(frozen=True, slots=True)
class Contents:
    place: Place
    """The declaration that holds the nodes. The edges may be written in another."""
    document: Document
    nodes: Sequence[Mapping[str, Any]] = ()
    edges: Sequence[Mapping[str, Any]] = ()
    start: str = ""
    ends: tuple[str, ...] = ()
    locked: str = ""
    """Why nothing here can be edited, if so."""
    owner: str = ""
    """The scope to name in edits: the holder of the nodes or of the edges, whichever inherits from the other."""
    hands_off: bool = False

    @property
    def scope(self) -> str:
        return self.place.declaration

    @property
    def ports(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.start, *self.ends))) if self.start else ()

    def is_like(self, other: Contents) -> bool:
        same_source = self.document is other.document or (bool(self.locked) and not self.document.path)
        same_lists = all(a is b or a == b for a, b in ((self.nodes, other.nodes), (self.edges, other.edges)))
        return same_source and same_lists

    def key(self, name: str) -> str:
        return child_key(self.scope, name)

    def position(self, name: str) -> Point | None:
        return self.document.position(self.key(name))

    def note_items(self) -> dict[str, NoteItem]:
        items = {}
        for key, note in self.document.notes(self.scope).items():
            (x, y), (width, height) = as_point(note.get("at")) or (0, 0), as_point(note.get("size")) or NOTE_SIZE
            items[key] = NoteItem(
                x, y, max(width, SMALLEST_NOTE[0]), max(height, SMALLEST_NOTE[1]), key, str(note.get("text", ""))
            )
        return items


class Moves:
    """Finds what an edit moved, once for all the containers that are shown."""

    def __init__(self) -> None:
        self._found: dict[tuple[Document, Document], dict[str, set[str]]] = {}

    def between(self, before: Contents, after: Contents) -> set[str]:
        old, new, pair = before.document.layout, after.document.layout, (before.document, after.document)
        if old is new:
            return set()
        if pair not in self._found:
            keys = [key for key, point in new.items() if old.get(key) is not point]
            if len(old) + sum(key not in old for key in keys) != len(new):
                keys += old.keys() - new.keys()
            self._found[pair] = defaultdict(set)
            for scope, name in map(split_key, keys):
                self._found[pair][scope].add(name)
        return self._found[pair][after.scope]


def contents_of(session: Session, container: PlannedNode) -> Contents:
    body, kind = container.body, container.kind
    place = body.nodes_place if body else container.place
    if body is None or kind is None:
        return Contents(place, Document.new(), locked="This template is a single node, so it holds no others.")
    start, ends = (kind.start, kind.ends) if issubclass(kind, Container) else ("", ())
    if container.hands_off:  # Any member may answer, so no edge has to lead out.
        ends = tuple(end for end in ends if any(edge.target == end for edge in body.edges))
    try:
        document = _document_of(session, place)
        edges = _document_of(session, body.edges_place).edges(body.edges_place.declaration)
    except StudioError:
        return _from_plan(body, start, ends)
    nodes, wiring = document.nodes(place.declaration), body.edges_place.declaration
    owner = wiring if place.declaration in document.template_chain(wiring) else place.declaration
    locked = "" if body.edges_place.file == place.file else _TWO_FILES
    return Contents(place, document, nodes, edges, start, ends, locked, owner, container.hands_off)


def file_of(session: Session, place: Place) -> Path | None:
    """None for the tab's own file, which the plan knows by its old name for a moment after Save As."""
    return None if place.file == session.plan.root.place.file else place.file


def _document_of(session: Session, place: Place) -> Document:
    return session.buffer_of(file_of(session, place)).document


def _from_plan(body: PlannedBody, start: str, ends: tuple[str, ...]) -> Contents:
    """A body that a plugin fetched has no file to read or to edit."""
    nodes = [{"name": name} for name in body.nodes]
    edges = [_as_written(edge) for edge in body.edges]
    locked = "These nodes come from a source that is not a file, so they cannot be edited here."
    return Contents(body.nodes_place, Document.new(), nodes, edges, start, ends, locked)


def _as_written(edge: PlannedEdge) -> dict[str, Any]:
    return {
        "from": edge.source,
        "to": edge.target,
        "keys": None if edge.keys is None else list(edge.keys),
        "choice": edge.choice,
        "when": edge.when and edge.when.text,
        "on": edge.on_error and "error",
        "trigger": edge.trigger,
        "break": edge.breaks,
    }
