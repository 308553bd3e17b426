"""Edits that only change where things are: move, align, distribute and lay out."""

from collections.abc import Mapping
from typing import Literal

from studio import edits
from studio.editor.canvas.commands import pinned, subject, with_ports_clear
from studio.editor.canvas.items import NodeItem, NoteItem, Placed
from studio.editor.canvas.stage import Stage
from studio.exchange.layout import Point, arrange, flow_pairs

Axis = Literal[0, 1]

_LEAST_GAP = 20


def shift(stage: Stage, across: float, down: float, merge: str = "") -> None:
    what, scene = subject(list(stage.picked)) if stage.picked else "note", stage.scene
    frame = next((node for node in stage.nodes if node.frame), None)
    if frame is None:
        _move(stage, f"Move {what}", {item: (item.x + across, item.y + down) for item in stage.selected}, merge)
    elif across or down:  # The room that a frame makes goes along with it, so all else moves as far as its card.
        (x, y), (new_x, new_y) = scene.stored(frame.name), scene.to_file(frame, (frame.x + across, frame.y + down))
        stored = {item: _stored(stage, item) for item in stage.selected if not _is_docked(item)}
        _write(
            stage, f"Move {what}", {item: (at[0] + new_x - x, at[1] + new_y - y) for item, at in stored.items()}, merge
        )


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


def lay_out(stage: Stage, aspect: float) -> None:
    """Lay out the selection where it is, or all of its container if at most one node is selected."""
    scene = stage.scene
    nodes = stage.nodes if len(stage.nodes) > 1 else list(scene.nodes.values())
    # The file's order, so that the result does not depend on the order of past edits.
    order = stage.contents.document.node_indexes(stage.contents.scope)
    names = sorted((node.name for node in nodes), key=lambda name: (order.get(name, -1), name))
    pairs = flow_pairs((edge.source.name, edge.target.name, edge.triggers) for edge in scene.edges)
    opened = {node.name: (node.width, node.height) for node in nodes if node.frame}
    positions = arrange(names, pairs, aspect=aspect, opened=opened)
    corners = [scene.stored(node.name) for node in nodes if not node.docked]
    left, top = (min((corner[axis] for corner in corners), default=0) for axis in (0, 1))
    _write(stage, "Lay out", {scene.nodes[name]: (left + x, top + y) for name, (x, y) in positions.items()})


def _move(stage: Stage, label: str, moves: Mapping[Placed, Point], merge: str = "") -> None:
    """To where they are to be shown."""
    moved = ((item, point) for item, point in moves.items() if point != (item.x, item.y) and not _is_docked(item))
    _write(stage, label, {item: stage.scene.to_file(item, point) for item, point in moved}, merge)


def _write(stage: Stage, label: str, moves: Mapping[Placed, Point], merge: str = "") -> None:
    if all(_is_docked(item) or point == _stored(stage, item) for item, point in moves.items()):
        return
    document, positions = pinned(stage), {}
    for item, point in moves.items():
        if isinstance(item, NoteItem):
            document = edits.update_note(document, item.key, {"at": point})
        elif isinstance(item, NodeItem) and item.role == "missing":
            stage.scene.implied[item.name] = point
            stage.scene.put_back([item.name])
            stage.changed.emit()
        elif isinstance(item, NodeItem):
            positions[stage.contents.key(item.name)] = point
    stage.session.apply(label, with_ports_clear(stage.scene, edits.move_nodes(document, positions)), merge=merge)


def _stored(stage: Stage, item: Placed) -> Point:
    scene = stage.scene
    return scene.stored(item.name) if isinstance(item, NodeItem) else scene.room.stored((item.x, item.y))


def _is_docked(item: Placed) -> bool:
    return isinstance(item, NodeItem) and item.docked


def _extent(item: Placed, axis: Axis) -> float:
    return item.height if axis else item.width


def _at(item: Placed, axis: Axis, value: float) -> Point:
    return (item.x, value) if axis else (value, item.y)
