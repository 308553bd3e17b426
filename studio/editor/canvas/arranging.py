"""Edits that only change where things are: move, align, distribute and lay out."""

from collections.abc import Mapping
from typing import Literal

from studio import edits
from studio.editor.canvas.commands import pinned, subject
from studio.editor.canvas.items import NodeItem, NoteItem, Placed
from studio.editor.canvas.stage import Stage
from studio.exchange.layout import Point, arrange

Axis = Literal[0, 1]

_LEAST_GAP = 20


def shift(stage: Stage, across: float, down: float, merge: str = "") -> None:
    what = subject(list(stage.picked)) if stage.picked else "note"
    _move(stage, f"Move {what}", {item: (item.x + across, item.y + down) for item in stage.selected}, merge)


def align(stage: Stage, axis: Axis, share: float) -> None:
    """Line up the selection's near sides (`share` 0), middles (0.5) or far sides (1)."""
    items = stage.selected
    low, high = min(item.box[axis] for item in items), max(item.box[axis + 2] for item in items)
    line = low + (high - low) * share
    _move(stage, "Align", {item: _at(item, axis, line - _extent(item, axis) * share) for item in items})


def distribute(stage: Stage, axis: Axis) -> None:
    """Make the gaps equal. The outer two stay, unless the others would overlap."""
    items = sorted(stage.selected, key=lambda item: item.centre[axis])
    edge = items[0].box[axis]
    free = items[-1].box[axis + 2] - edge - sum(_extent(item, axis) for item in items)
    gap, moves = max(free / (len(items) - 1), _LEAST_GAP), {}
    for item in items:
        moves[item] = _at(item, axis, edge)
        edge += _extent(item, axis) + gap
    _move(stage, "Distribute", moves)


def lay_out(stage: Stage) -> None:
    """Lay out the selection where it is, or everything if at most one node is selected."""
    scene = stage.scene
    nodes = stage.nodes if len(stage.nodes) > 1 else list(scene.nodes.values())
    # The file's order, so that the result does not depend on the order of past edits.
    order = stage.contents.document.node_indexes(stage.contents.scope)
    names = sorted((node.name for node in nodes), key=lambda name: (order.get(name, -1), name))
    positions = arrange(names, [(edge.source.name, edge.target.name) for edge in scene.edges])
    left, top = min((node.x for node in nodes), default=0), min((node.y for node in nodes), default=0)
    _move(stage, "Lay out", {scene.nodes[name]: (left + x, top + y) for name, (x, y) in positions.items()})


def _move(stage: Stage, label: str, moves: Mapping[Placed, Point], merge: str = "") -> None:
    moves = {item: point for item, point in moves.items() if point != (item.x, item.y)}
    if not moves:
        return
    document, positions = pinned(stage), {}
    for item, point in moves.items():
        if isinstance(item, NoteItem):
            document = edits.update_note(document, item.key, {"at": point})
        elif isinstance(item, NodeItem) and item.role == "missing":
            stage.scene.implied[item.name] = point
            stage.scene.put_back([item.name])
        elif isinstance(item, NodeItem):
            positions[stage.contents.key(item.name)] = point
    stage.session.apply(label, edits.move_nodes(document, positions), merge=merge)
    stage.changed.emit()


def _extent(item: Placed, axis: Axis) -> float:
    return item.height if axis else item.width


def _at(item: Placed, axis: Axis, value: float) -> Point:
    return (item.x, value) if axis else (value, item.y)
