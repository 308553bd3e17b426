"""What to paint, and in how much detail."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum

from PySide6.QtCore import QSize

from studio.editor.canvas.camera import Camera
from studio.editor.canvas.items import EdgeItem
from studio.editor.canvas.levels import Level
from studio.exchange.layout import COLUMN_GAP, NODE_SIZE, ROW_GAP

_FULL_ZOOM = 0.62
_BRIEF_ZOOM = 0.08
_MOST_CARDS = 320
_CROWD = 80
_MOST_STRESSED = 12
_ROOM_PER_NODE = (NODE_SIZE[0] + COLUMN_GAP) * (NODE_SIZE[1] + ROW_GAP)


class Detail(IntEnum):
    BLOCKS = 0
    BRIEF = 1
    FULL = 2


@dataclass(slots=True)
class Moment:
    """What is the same for every level."""

    camera: Camera
    detail: Detail
    active: Level
    nodes: Collection[str] = ()
    edges: Collection[int] = ()
    notes: Collection[str] = ()
    """With `nodes` and `edges`, what is selected in the `active` level."""
    hovered: object = None
    hidden: EdgeItem | None = None
    data_edges: bool = True
    crowded: bool = False
    dragging: bool = False
    hurried: bool = False
    """True while the view moves. What would take too long is then drawn roughly, and mended when it rests."""
    sketchy: bool = False
    """True for the one frame after a container opens or closes, in which edges too may be rough."""


class Sight:
    """One level at one moment."""

    def __init__(self, level: Level, moment: Moment) -> None:
        self.level, self.scene, self.looks, self._moment = level, level.scene, level.looks, moment
        self.camera = level.lens(moment.camera)
        self.nodes, self.edges, self.notes = (
            (moment.nodes, moment.edges, moment.notes) if level is moment.active else ((), (), ())
        )
        self.detail, self.active = moment.detail, moment.active
        self.hovered, self.hidden = moment.hovered, moment.hidden
        self.crowded, self.dragging, self.hurried = moment.crowded, moment.dragging, moment.hurried
        self.sketchy = moment.sketchy

    def of(self, level: Level) -> Sight:
        return Sight(level, self._moment)

    def stresses(self, edge: EdgeItem) -> bool:
        """The edges of a few selected nodes stand out."""
        nodes = self.nodes
        return 0 < len(nodes) <= _MOST_STRESSED and (edge.source.name in nodes or edge.target.name in nodes)

    def shows(self, edge: EdgeItem) -> bool:
        if self._moment.data_edges or edge.triggers:
            return True
        return self.stresses(edge) or edge.index in self.edges or self.looks.of_edge(edge).carries


def detail_for(zoom: float, view: QSize, node_count: int) -> Detail:
    if zoom >= _FULL_ZOOM:
        return Detail.FULL
    few = _most_in_view(zoom, view, node_count) <= _MOST_CARDS
    return Detail.BRIEF if zoom >= _BRIEF_ZOOM and few else Detail.BLOCKS


def is_crowded(zoom: float, view: QSize, node_count: int) -> bool:
    return _most_in_view(zoom, view, node_count) > _CROWD


def _most_in_view(zoom: float, view: QSize, node_count: int) -> float:
    """An estimate and not a count, so that panning never changes the way in which things are drawn."""
    return min(view.width() * view.height() / zoom**2 / _ROOM_PER_NODE, node_count)
