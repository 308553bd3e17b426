"""Finds what lies under the pointer, through any number of open frames."""

from math import dist
from typing import Literal, NamedTuple, get_args

from PySide6.QtCore import QPointF

from studio.editor.canvas.frames import Button, button_at
from studio.editor.canvas.items import EdgeItem, NodeItem, NoteItem
from studio.editor.canvas.levels import Level
from studio.editor.canvas.renderer import Renderer
from studio.editor.canvas.sight import Detail, Sight
from studio.edits import Exit
from studio.exchange.layout import Point

SOCKET_PIXELS = 14
BUTTONS: tuple[Button, ...] = get_args(Button)
_EDGE_PIXELS = 6
_RIM = 7


class Hit(NamedTuple):
    level: Level
    item: NodeItem | EdgeItem | NoteItem | None = None
    part: Literal["body", "inlet", "outlet", "corner"] | Button = "body"
    way: Exit | None = None


def hit_at(position: QPointF, top: Sight, renderer: Renderer) -> Hit:
    level = top.level.at(top.camera.to_scene(position), rim=_RIM)
    sight = top.of(level)
    scene, zoom, point = level.scene, sight.camera.zoom, sight.camera.to_scene(position)
    if sight.detail is Detail.BLOCKS:
        return Hit(level, scene.node_at(point) or scene.node_at(point, 2 / zoom) or scene.note_at(point))
    node = scene.node_at(point)
    if (
        node
        and (look := level.looks.of(node)).stacked
        and (button := button_at(node, point, has_picker=bool(look.picker)))
    ):
        return Hit(level, node, button)
    if (near := node or scene.node_at(point, 24)) and near.role != "missing":
        reach = min(max(SOCKET_PIXELS - 2, 9 / zoom), 12 if near.docked else 24)
        if near.gives and dist(point, near.socket(way := way_at(near, point))) <= reach:
            return Hit(level, near, "outlet", way)
        if near.takes and dist(point, near.inlet) <= reach:
            return Hit(level, near, "inlet")
    label = renderer.label_at(scene, point) if sight.detail is Detail.FULL else None
    item = scene.memory_at(point) or node or (label if label and sight.shows(label) else None)
    if item := item or scene.edge_at(point, _EDGE_PIXELS / zoom, sight.shows):
        return Hit(level, item)
    return _on_note(level, point)


def way_at(node: NodeItem, point: Point) -> Exit | None:
    return min(node.ways_out, key=lambda way: dist(point, node.socket(way)))


def _on_note(level: Level, point: Point) -> Hit:
    note = level.scene.note_at(point)
    return Hit(level, note, "corner" if note and dist(point, note.box[2:]) < 20 else "body")
