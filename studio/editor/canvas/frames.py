"""The measures of a frame: a container that is open in place. Its ports dock on its sides."""

from collections.abc import Iterable, Sequence
from typing import Literal

from studio.editor.canvas.items import Extent, NodeItem, Placed
from studio.editor.canvas.spatial import Box, holds, union
from studio.exchange.layout import NODE_SIZE, Point

HEADER = 54
DOCK = 32
WIDEST_HEADER = 1400
FIRST_PLACE: Box = (240, 0, 240 + NODE_SIZE[0], NODE_SIZE[1])
"""Where an empty frame expects its first node."""
_SIDE, _ABOVE, _BELOW = 78, 24, 46
_LABELLED_SIDE, _NARROWEST = 130, 330
_DOCK_STEP = 50
_PICKER = 168

Button = Literal["toggle", "focus", "previous", "next", "latest"]


def box_around(items: Iterable[Placed], ports: Sequence[NodeItem]) -> Box:
    left, top, right, bottom = union(item.box for item in items) or FIRST_PLACE
    if not ports:
        return left - _ABOVE, top - _ABOVE - HEADER, max(right + _ABOVE, left + _NARROWEST), bottom + _ABOVE
    labelled = [(port, edge) for port in ports for edge in port.edges if "keys" in edge.spec or "when" in edge.spec]
    before = _LABELLED_SIDE if any(edge.source is port for port, edge in labelled) else _SIDE
    after = _LABELLED_SIDE if any(not port.gives for port, _ in labelled) else _SIDE
    return left - before, top - _ABOVE - HEADER, right + after, bottom + _BELOW


def docks(box: Box, ports: Sequence[NodeItem], nodes: Sequence[NodeItem]) -> tuple[dict[str, Point], Extent]:
    """Each port lies level with the outermost node that it is joined to. The first port is the start."""
    left, top, right, bottom = box
    if not ports:  # An agent's edges reach its header, from which its delegates hang.
        return {}, Extent(right - left, bottom - top, HEADER / 2, HEADER / 2)
    resting = top + HEADER + _ABOVE + NODE_SIZE[1] / 2
    heights: list[float] = []
    for port in ports:
        joined = [
            edge.target if port.gives else edge.source for edge in port.edges if port.gives == (edge.source is port)
        ]
        if not (others := [node for node in joined if not node.docked] or nodes):
            heights.append(resting)
        elif port.gives:
            heights.append(min(node.inlet for node in others)[1])
        else:
            heights.append(max(others, key=lambda node: (node.outlet[0], -node.y)).outlet[1])
        while heights[-1] in heights[1:-1]:
            heights[-1] += _DOCK_STEP
    points = {
        port.name: (left if port.gives else right - DOCK, y - DOCK / 2) for port, y in zip(ports, heights, strict=True)
    }
    inlet, outlet = heights[0], (heights[1:] or heights)[0]
    return points, Extent(right - left, bottom - top, inlet - top, outlet - top)


def buttons(width: float, *, is_open: bool, has_picker: bool) -> dict[Button, Box]:
    """In the coordinates of a frame, or of a container's card."""
    if not is_open:
        return {"toggle": (width - 32, NODE_SIZE[1] - 30, width - 4, NODE_SIZE[1] - 4)}
    right = min(width, WIDEST_HEADER) - 8
    found: dict[Button, Box] = {"toggle": (4, 9, 38, 45), "focus": (right - 30, 12, right, 42)}
    if has_picker:
        left, right = right - 34 - _PICKER, right - 34
        found |= {
            "previous": (left, 12, left + 28, 42),
            "latest": (left + 28, 12, right - 28, 42),
            "next": (right - 28, 12, right, 42),
        }
    return found


def button_at(node: NodeItem, point: Point, *, has_picker: bool) -> Button | None:
    inside = point[0] - node.x, point[1] - node.y
    boxes = buttons(node.width, is_open=node.frame is not None, has_picker=has_picker)
    return next((name for name, box in boxes.items() if holds(box, inside)), None)
