"""Finds room for the nodes that have no position, among those that have one."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from studio.base.names import RESERVED_NAMES, child_key, endpoint
from studio.document.document import Document
from studio.exchange.layout.arranging import arrange
from studio.exchange.layout.measures import (
    COLUMN_GAP,
    COLUMN_STEP,
    ENDS,
    ROW_GAP,
    ROW_STEP,
    STARTS,
    Pair,
    Point,
    Size,
    size_of,
    snapped,
)

_CLEARANCE = 20


def place_missing(names: Sequence[str], edges: Sequence[Pair], known: Mapping[str, Point]) -> dict[str, Point]:
    """Positions for those of `names` that `known` lacks: beside their neighbours, and on top of nothing."""
    missing = [name for name in names if name not in known]
    placed = {name: known[name] for name in names if name in known}
    if not missing or not placed:
        return arrange(missing, edges)
    if len(missing) > max(len(placed), 8):
        left, top = min(x for x, _ in placed.values()), max(y for _, y in placed.values()) + ROW_STEP + ROW_GAP
        return {name: (left + x, top + y) for name, (x, y) in arrange(missing, edges).items()}
    room = _FreeRoom(placed)
    for name, wish in _wishes(missing, edges, placed):
        placed[name] = room.take(name, wish)
    return {name: placed[name] for name in missing}


def laid_out(document: Document, *, makes_room: bool = False) -> Document:
    """`document` with a position for every node, in templates too, and for every port that an edge uses.

    If it `makes_room`, what follows a node that was put in between moves to the right.
    """
    added: dict[str, list[float]] = {}
    for scope, _ in document.walk():
        edges = flow_pairs((*edge_ends(edge), edge.get("trigger") is not False) for edge in document.edges(scope))
        used = {end for edge in edges for end in edge}
        names = [*(port for port in RESERVED_NAMES if port in used), *document.node_indexes(scope)]
        known = {name: point for name in names if (point := document.position(child_key(scope, name)))}
        moved = _pushed_aside(edges, known) if makes_room else {}
        moved |= place_missing(names, edges, known | moved)
        added |= {child_key(scope, name): list(point) for name, point in moved.items()}
    if not added:
        return document
    return Document({**document.data, "layout": {**document.layout, **added}}, document.path)


def _pushed_aside(edges: Sequence[Pair], known: Mapping[str, Point]) -> dict[str, Point]:
    places, following = dict(known), defaultdict[str, list[str]](list)
    for source, target in edges:
        following[source].append(target)
    for start in sorted(known, key=lambda name: known[name][0]):
        columns, new = 0, {name for name in following[start] if name not in known}
        seen = {*known, *new} if new else set()
        while new:
            columns += 1
            reached = {name for each in new for name in following[each]}
            ahead = [places[name][0] for name in reached & known.keys() if places[name][0] > places[start][0]]
            room = places[start][0] + size_of(start)[0] + COLUMN_GAP + columns * COLUMN_STEP
            if ahead and (edge := min(ahead)) < room:
                places = {name: (x + snapped(room - edge) * (x >= edge), y) for name, (x, y) in places.items()}
            new = reached - seen
            seen |= new
    return {name: point for name, point in places.items() if point != known[name]}


def edge_ends(edge: Mapping[str, Any]) -> Pair:
    """The names that a written edge joins, with ports in capitals."""
    return endpoint(str(edge.get("from") or "")), endpoint(str(edge.get("to") or ""))


def flow_pairs(edges: Iterable[tuple[str, str, bool]]) -> list[Pair]:
    """The edges that shape a layout: those that trigger, and a data-only one if no other reaches one of its ends."""
    edges = list(edges)
    flowing = {end for source, target, triggers in edges if triggers and source != target for end in (source, target)}
    return [(source, target) for source, target, triggers in edges if triggers or not {source, target} <= flowing]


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
            point = (snapped(wish[0]), snapped(wish[1] + rows * ROW_STEP))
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
    return int(point[0] // COLUMN_STEP), int(point[1] // ROW_STEP)


def _wishes(missing: Sequence[str], edges: Sequence[Pair], placed: Mapping[str, Point]) -> Iterator[tuple[str, Point]]:
    """Each missing node with where it would like to be. The caller adds it to `placed` before taking the next."""
    beside: dict[str, list[tuple[str, int]]] = {name: [] for name in missing}
    for source, target in edges:
        if target in beside:
            beside[target].insert(0, (source, 1))
        if source in beside:
            beside[source].append((target, -1))
    corner = (min(x for x, _ in placed.values()), max(y for _, y in placed.values()) + ROW_STEP)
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
        side = -1 if port in STARTS else 1
        others = [other for other in placed if other not in ENDS] or list(placed)
        outermost = max(others, key=lambda other: side * placed[other][0])
        yield port, _next_to(port, outermost, placed[outermost], side)


def _next_to(name: str, anchor: str, at: Point, side: int) -> Point:
    width = size_of(anchor if side > 0 else name)[0]
    return at[0] + side * (width + COLUMN_GAP), at[1] + (size_of(anchor)[1] - size_of(name)[1]) / 2
