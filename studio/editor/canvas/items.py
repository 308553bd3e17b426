"""What the canvas shows, as plain records. None is a Qt object, so thousands cost little to make or keep."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from PySide6.QtGui import QPainterPath

from studio.editor.canvas.spatial import Box
from studio.edits import ERROR, Exit, exit_taken
from studio.exchange.layout import NODE_SIZE, Point

Role = Literal["node", "port", "missing"]
"""`missing` stands in for a name that only an edge mentions, so that the edge can be seen and mended."""

_LEAST_SPAN = 44


def exit_height(exits: tuple[Exit, ...], way: Exit | None) -> float:
    """Below a card's top. Named exits are rows, with the error last, and they push the plain one up."""
    if way is None:
        return 21 if exits else NODE_SIZE[1] / 2
    return NODE_SIZE[1] / 2 + 16 * (max(len(exits), 2) if way == ERROR else exits.index(way))


def _below(socket: Point) -> Point:
    return socket[0], socket[1] + 16


class Extent(NamedTuple):
    """The size of a frame, and how far below its top the edges arrive and leave."""

    width: float
    height: float
    inlet: float
    outlet: float


@dataclass(eq=False, slots=True)
class Placed:
    x: float
    y: float
    width: float
    height: float

    @property
    def box(self) -> Box:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2


@dataclass(eq=False, slots=True)
class NodeItem(Placed):
    name: str
    role: Role
    spec: Mapping[str, Any] | None = None
    takes: bool = True
    gives: bool = True
    edges: list[EdgeItem] = field(default_factory=list)
    frame: Extent | None = None
    """Set while it is open in place."""
    docked: bool = False
    """A port that sits on the side of its frame."""
    exits: tuple[Exit, ...] = ()
    is_member: bool = False
    """Of a team, which has no edges for errors."""

    @property
    def inlet(self) -> Point:
        if self.docked and self.gives:  # Its left is the frame's side, so a loop's edges come back from below.
            return self.x + self.width / 2, self.y + self.height
        return self.x, self.y + (self.frame.inlet if self.frame else min(self.height, NODE_SIZE[1]) / 2)

    @property
    def outlet(self) -> Point:
        return self.socket(None)

    @property
    def ways_out(self) -> tuple[Exit | None, ...]:
        return (None, *self.exits, ERROR) if self.role == "node" and not (self.frame or self.is_member) else (None,)

    def socket(self, way: Exit | None) -> Point:
        plain = self.frame.outlet if self.frame else self.height / 2
        return self.x + self.width, self.y + (
            plain if self.frame or self.role != "node" else exit_height(self.exits, way)
        )

    def fit_size(self) -> None:
        self.width, self.height = self.frame[:2] if self.frame else (NODE_SIZE[0], exit_height(self.exits, ERROR) + 13)


@dataclass(eq=False, slots=True)
class EdgeItem:
    spec: Mapping[str, Any]
    index: int
    source: NodeItem
    target: NodeItem
    hands_off: bool = False
    route: Route | None = None
    """Worked out when first drawn, and dropped when something near it moves."""

    @property
    def way(self) -> Exit | None:
        return exit_taken(self.source.exits, self.spec) if self.source.exits or "on" in self.spec else None

    @property
    def start(self) -> Point:
        return _below(self.source.inlet) if self.runs_left else self.source.socket(self.way)

    @property
    def runs_left(self) -> bool:
        """A hand-off back joins the sides that face each other, just below the edge that it answers."""
        return self.hands_off and self.target.x + self.target.width + _LEAST_SPAN <= self.source.x

    @property
    def tip(self) -> Point:
        """Where its arrow points."""
        return _below(self.target.outlet) if self.runs_left else self.target.inlet

    @property
    def on_error(self) -> bool:
        return "on" in self.spec and self.way is ERROR

    @property
    def triggers(self) -> bool:
        return self.spec.get("trigger") is not False

    @property
    def breaks(self) -> bool:
        return bool(self.spec.get("break"))

    @property
    def is_memory(self) -> bool:
        """A node's data-only edge to itself, which is drawn as a badge."""
        return self.source is self.target and not self.triggers


@dataclass(eq=False, slots=True)
class NoteItem(Placed):
    key: str
    text: str


class Route:
    __slots__ = ("_trace", "box", "label_at", "label_room", "long", "path")

    def __init__(self, path: QPainterPath, label_at: Point, label_room: float, long: bool) -> None:
        self.path, self.label_at, self.label_room, self.long = path, label_at, label_room, long
        rect = path.controlPointRect()
        self.box: Box = rect.left(), rect.top(), rect.right(), rect.bottom()
        self._trace: QPainterPath | None = None

    @property
    def trace(self) -> QPainterPath:
        """The path there and back. It encloses nothing, so it intersects only what the line itself crosses."""
        if self._trace is None:
            self._trace = QPainterPath(self.path)
            self._trace.connectPath(self.path.toReversed())
        return self._trace

    def shift(self, across: float, down: float) -> None:
        left, top, right, bottom = self.box
        self.box = left + across, top + down, right + across, bottom + down
        self.label_at = self.label_at[0] + across, self.label_at[1] + down
        self.path.translate(across, down)
        self._trace = None
