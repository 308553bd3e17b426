"""Getting around without a mouse."""

from math import dist

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from studio.editor.canvas import arranging
from studio.editor.canvas.items import NodeItem, NoteItem, Placed
from studio.editor.canvas.stage import Stage
from studio.editor.canvas.viewport import Viewport
from studio.exchange.layout import GRID, Point

DIRECTIONS: dict[int, Point] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


def press_arrow(view: Viewport, event: QKeyEvent) -> None:
    """An arrow selects the next node that way; with Shift it adds it; with Ctrl it moves the selection."""
    stage, (across, down) = view.stage, DIRECTIONS[event.key()]
    adding = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
    if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
        step = GRID * (5 if adding else 1)
        arranging.shift(stage, across * step, down * step, merge=f"nudge {hash((*stage.picked, *stage.picked_notes))}")
    elif item := _next_item(stage, (across, down), stage.lens.to_scene(view.middle)):
        nodes, notes = (list(stage.picked), list(stage.picked_notes)) if adding else ([], [])
        if isinstance(item, NodeItem):
            nodes = [*(name for name in nodes if name != item.name), item.name]
        elif isinstance(item, NoteItem):
            notes.append(item.key)
        stage.select(nodes, notes=dict.fromkeys(notes))
    view.show_selection()


def select_next_edge(stage: Stage) -> None:
    """Go round the edges of the selected node, those that leave it first."""
    if stage.nodes:
        stage.pivot = stage.nodes[-1].name
    current = next(iter(stage.edges), None)
    node = stage.scene.nodes.get(stage.pivot)
    if current and (node is None or current not in node.edges):
        node = current.source
        stage.pivot = node.name
    if node and node.edges:
        edges = sorted(node.edges, key=lambda edge: (edge.source is not node, edge.index))
        following = edges.index(current) + 1 if current in edges else 0
        stage.select(edges=[edges[following % len(edges)].index])


def _next_item(stage: Stage, direction: Point, middle: Point) -> Placed | None:
    items: list[Placed] = [*stage.scene.nodes.values(), *stage.scene.notes.values()]
    if not stage.selected:
        for edge in stage.edges:
            return edge.source if sum(direction) < 0 else edge.target
        return min(items, key=lambda item: dist(item.centre, middle), default=None)
    x, y = stage.selected[-1].centre
    costs = {}
    for item in items:
        across, down = item.centre[0] - x, item.centre[1] - y
        ahead, aside = across * direction[0] + down * direction[1], abs(across * direction[1] + down * direction[0])
        if ahead > 0:
            costs[item] = ahead + 2.5 * aside
    return min(costs, key=costs.__getitem__, default=None)
