"""Where nodes go when the file does not say: left to right in layers, with few crossings. Needs no Qt."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count
from math import ceil, sqrt
from typing import Any

from studio.document.document import CONTROLLER, ENTRY, EXIT, RESERVED_NAMES, TERMINATE, Document
from studio.document.names import child_key, endpoint
from studio.exchange.layout_layers import Layers, forward_links, ranks

Point = tuple[float, float]
"""The top left corner of a node."""
Size = tuple[float, float]
Pair = tuple[str, str]

NODE_SIZE = (200, 90)
PORT_SIZE = (130, 50)
GRID = 10
COLUMN_GAP = 110
"""Room for an edge's label."""
ROW_GAP = 50

_COLUMN = NODE_SIZE[0] + COLUMN_GAP
_ROW = NODE_SIZE[1] + ROW_GAP
_LANE = 40
_CLEARANCE = 20
_WRAP_FROM = 40
_EMPTY_WIDTH = 680
"""Room for two nodes, yet narrow enough for a small window to show them nearly life-size."""
_STARTS, _ENDS = (ENTRY, CONTROLLER), (EXIT, TERMINATE)


def size_of(name: str) -> Size:
    return PORT_SIZE if name in RESERVED_NAMES else NODE_SIZE


def snapped(value: float) -> int:
    return int((value + GRID / 2) // GRID) * GRID


def arrange(names: Iterable[str], edges: Iterable[Pair], sizes: Mapping[str, Size] | None = None) -> dict[str, Point]:
    """A position for each of `names`, which may include ports. Edges to other names are passed over."""
    known = {name: (sizes or {}).get(name) or size_of(name) for name in names}
    links = [(a, b) for a, b in dict.fromkeys(edges) if a != b and a in known and b in known]
    linked = {name for link in links for name in link}.union(RESERVED_NAMES)
    loose = {name: size for name, size in known.items() if name not in linked}
    joined = {name: size for name, size in known.items() if name in linked}
    if not links:
        return _unconnected(loose, joined)
    positions = _layered(joined, links)
    below = snapped(max(y + known[name][1] for name, (_, y) in positions.items())) + 2 * ROW_GAP
    return positions | _in_grid(loose, (0, below))


def place_missing(names: Sequence[str], edges: Sequence[Pair], known: Mapping[str, Point]) -> dict[str, Point]:
    """Positions for those of `names` that `known` lacks: beside their neighbours, and on top of nothing."""
    missing = [name for name in names if name not in known]
    placed = {name: known[name] for name in names if name in known}
    if not missing or not placed:
        return arrange(missing, edges)
    if len(missing) > max(len(placed), 8):
        left, top = min(x for x, _ in placed.values()), max(y for _, y in placed.values()) + _ROW + ROW_GAP
        return {name: (left + x, top + y) for name, (x, y) in arrange(missing, edges).items()}
    room = _FreeRoom(placed)
    for name, wish in _wishes(missing, edges, placed):
        placed[name] = room.take(name, wish)
    return {name: placed[name] for name in missing}


def laid_out(document: Document) -> Document:
    """`document` with a position for every node, in templates too, and for every port that an edge uses."""
    added: dict[str, list[float]] = {}
    for scope, _ in document.walk():
        edges = [edge_ends(edge) for edge in document.edges(scope)]
        used = {end for edge in edges for end in edge}
        names = [*(port for port in RESERVED_NAMES if port in used), *document.node_indexes(scope)]
        known = {name: point for name in names if (point := document.position(child_key(scope, name)))}
        added |= {child_key(scope, name): list(point) for name, point in place_missing(names, edges, known).items()}
    if not added:
        return document
    return Document({**document.data, "layout": {**document.layout, **added}}, document.path)


def edge_ends(edge: Mapping[str, Any]) -> Pair:
    """The names that a written edge joins, with ports in capitals."""
    return endpoint(str(edge.get("from") or "")), endpoint(str(edge.get("to") or ""))


class _FreeRoom:
    """Finds the nearest place in a column where a node covers no other."""

    def __init__(self, taken: Mapping[str, Point]) -> None:
        self._cells: dict[tuple[int, int], list[tuple[str, Point]]] = defaultdict(list)
        self._tried: dict[tuple[Point, Size], Iterator[int]] = defaultdict(count)
        for name, point in taken.items():
            self._cells[_cell(point)].append((name, point))

    def take(self, name: str, wish: Point) -> Point:
        while True:
            step = next(self._tried[wish, size_of(name)])
            rows = (step + 1) // 2 * (1 if step % 2 else -1)
            point = (snapped(wish[0]), snapped(wish[1] + rows * _ROW))
            if self._is_free(name, point):
                self._cells[_cell(point)].append((name, point))
                return point

    def _is_free(self, name: str, point: Point) -> bool:
        column, row = _cell(point)
        return not any(
            _crowds(name, point, other, at)
            for across in (-1, 0, 1)
            for down in (-1, 0, 1)
            for other, at in self._cells.get((column + across, row + down), ())
        )


def _crowds(name: str, point: Point, other: str, at: Point) -> bool:
    size, others = size_of(name), size_of(other)
    return all(-others[axis] - _CLEARANCE < at[axis] - point[axis] < size[axis] + _CLEARANCE for axis in (0, 1))


def _cell(point: Point) -> tuple[int, int]:
    return int(point[0] // _COLUMN), int(point[1] // _ROW)


def _layered(sizes: Mapping[str, Size], edges: Iterable[Pair]) -> dict[str, Point]:
    names = sorted(sizes, key=lambda name: name not in _STARTS)
    number = {name: index for index, name in enumerate(names)}
    links = [(number[a], number[b]) for a, b in edges if b not in _STARTS and a not in _ENDS]
    links, order = forward_links(len(names), links)
    first, last = ({number[port] for port in ports if port in number} for ports in (_STARTS, _ENDS))
    rank = ranks(links, order, first, last)
    layers = Layers(rank, links)
    layers.untangle()
    centres = layers.centres([max(sizes[name][1] + ROW_GAP, _ROW) for name in names], _LANE)
    return dict(zip(names, _in_bands([sizes[name] for name in names], rank, centres), strict=True))


def _in_bands(sizes: Sequence[Size], rank: Sequence[int], centres: Sequence[float]) -> Iterator[Point]:
    """A very long graph wraps like text, since no screen shows a strip a thousand times wider than high."""
    steps = [0.0] * (max(rank) + 1)
    for (width, _), layer in zip(sizes, rank, strict=True):
        steps[layer] = max(steps[layer], width + COLUMN_GAP)
    lefts = [0, *accumulate(steps)]
    tops = [centre - height / 2 for (_, height), centre in zip(sizes, centres, strict=True)]
    top = min(tops)
    band_height = snapped(max(y + height for (_, height), y in zip(sizes, tops, strict=True)) - top) + _ROW + ROW_GAP
    per_band = max(_WRAP_FROM, ceil(sqrt(2 * len(steps) * band_height / _COLUMN)))
    for layer, y in zip(rank, tops, strict=True):
        band, column = divmod(layer, per_band)
        yield snapped(lefts[layer] - lefts[layer - column]), snapped(y - top) + band * band_height


def _in_grid(sizes: Mapping[str, Size], corner: Point) -> dict[str, Point]:
    across = ceil(sqrt(len(sizes)))
    width, height = (snapped(max((size[axis] for size in sizes.values()), default=0)) for axis in (0, 1))
    return {
        name: (corner[0] + index % across * (width + COLUMN_GAP), corner[1] + index // across * (height + ROW_GAP))
        for index, name in enumerate(sizes)
    }


def _unconnected(nodes: Mapping[str, Size], ports: Mapping[str, Size]) -> dict[str, Point]:
    """Ports stand wide apart, to leave room for what will be drawn between them."""
    left = PORT_SIZE[0] + COLUMN_GAP
    positions = _in_grid(nodes, (left, 0))
    right = max([_EMPTY_WIDTH, *(x + nodes[name][0] + COLUMN_GAP for name, (x, _) in positions.items())])
    inset = (NODE_SIZE[1] - PORT_SIZE[1]) // 2
    for x, side in ((0, _STARTS), (right, _ENDS)):
        positions |= {port: (x, inset + row * _ROW) for row, port in enumerate(p for p in ports if p in side)}
    return positions


def _wishes(missing: Sequence[str], edges: Sequence[Pair], placed: Mapping[str, Point]) -> Iterator[tuple[str, Point]]:
    """Each missing node with where it would like to be. The caller adds it to `placed` before taking the next."""
    beside: dict[str, list[tuple[str, int]]] = {name: [] for name in missing}
    for source, target in edges:
        if target in beside:
            beside[target].insert(0, (source, 1))
        if source in beside:
            beside[source].append((target, -1))
    corner = (min(x for x, _ in placed.values()), max(y for _, y in placed.values()) + _ROW)
    attached = [name for name in missing if any(other in placed for other, _ in beside[name])]
    pending = deque(name for name in (*attached, *missing) if name not in RESERVED_NAMES)
    while pending:
        name = pending.popleft()
        if name in placed:
            continue
        anchor = next(((other, side) for other, side in beside[name] if other in placed), None)
        yield name, _next_to(name, anchor[0], placed[anchor[0]], anchor[1]) if anchor else corner
        pending.extendleft(other for other, _ in beside[name] if other in beside and other not in RESERVED_NAMES)
    for port in (name for name in missing if name in RESERVED_NAMES):
        side = -1 if port in _STARTS else 1
        others = [other for other in placed if other not in _ENDS] or list(placed)
        outermost = max(others, key=lambda other: side * placed[other][0])
        yield port, _next_to(port, outermost, placed[outermost], side)


def _next_to(name: str, anchor: str, at: Point, side: int) -> Point:
    width = size_of(anchor if side > 0 else name)[0]
    return at[0] + side * (width + COLUMN_GAP), at[1] + (size_of(anchor)[1] - size_of(name)[1]) / 2
