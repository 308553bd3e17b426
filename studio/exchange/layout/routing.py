"""Finds a way for an edge between the cards: a curve if that is free, else straight lines with few bends."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from math import hypot

from studio.exchange.layout.measures import Box, Point

_MARGIN = 8
_BEND_COST = 45
_ABOVE_COST = 0.15
"""Of two equal ways, the lower one is taken."""
_HASTE = 1.02
_CORNER = 12
_STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))


def curve_is_free(start: Point, end: Point, cards: Iterable[Box]) -> bool:
    """Of an S-shaped curve from left to right."""

    def height_at(x: float) -> float:
        wanted = min(max((x - start[0]) / (end[0] - start[0]), 0), 1)
        share = wanted
        for _ in range(3):  # Newton's method finds how far along the curve is at x.
            share -= (share**3 - 1.5 * share**2 + 1.5 * share - wanted) / (3 * share**2 - 3 * share + 1.5)
        return start[1] + (end[1] - start[1]) * share * share * (3 - 2 * share)

    for left, top, right, bottom in cards:
        if right > start[0] + 1 and left < end[0] - 1:
            low, high = sorted((height_at(left - _MARGIN), height_at(right + _MARGIN)))
            if low < bottom + _MARGIN and high > top - _MARGIN:
                return False
    return True


def detour(start: Point, end: Point, cards: Sequence[Box], clearance: float, *, upward: bool = False) -> list[Point]:
    """The corners of a way that leaves `start` rightward, and reaches `end` from the left or, if `upward`, from below.

    It keeps `clearance` from the cards where it can. Edges with different clearances therefore run side by side.
    """
    for room in (clearance, _MARGIN + 2):
        first, last = (start[0] + room, start[1]), (end[0], end[1] + room) if upward else (end[0] - room / 2, end[1])
        if way := _search(first, last, cards, room):
            return _without_straight([start, *way, end])
    return plain_detour(start, end, upward=upward)


def plain_detour(start: Point, end: Point, *, upward: bool = False) -> list[Point]:
    """The same with no regard for cards."""
    right, left = start[0] + 20, end[0] if upward else end[0] - 12
    lane = (start[1] + end[1]) / 2 if abs(start[1] - end[1]) > 130 and not upward else max(start[1], end[1]) + 70
    return _without_straight([start, (right, start[1]), (right, lane), (left, lane), (left, end[1]), end])


def rounded(corners: Sequence[Point]) -> Iterator[tuple[Point, Point, Point]]:
    """For each bend, where its arc begins, the corner, and where the arc ends."""
    for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
        yield _toward(corner, before), corner, _toward(corner, after)


def label_spot(corners: Sequence[Point]) -> tuple[Point, float]:
    """The middle of the longest level stretch, and its length."""
    a, b = max(pairwise(corners), key=lambda stretch: abs(stretch[1][0] - stretch[0][0]))
    return ((a[0] + b[0]) / 2, (a[1] + b[1]) / 2), abs(b[0] - a[0])


def _search(start: Point, end: Point, cards: Sequence[Box], room: float) -> list[Point] | None:
    """A* over the lines that run along the cards' sides."""
    xs = sorted({start[0], end[0], *(card[0] - room for card in cards), *(card[2] + room for card in cards)})
    ys = sorted({start[1], end[1], *(card[1] - room for card in cards), *(card[3] + room for card in cards)})
    # A step is known by the sum of its ends' indexes, so that one set holds the level and the upright ones.
    blocked: set[tuple[int, int]] = set()
    for left, top, right, bottom in cards:
        columns = range(2 * bisect_right(xs, left - _MARGIN) - 1, 2 * bisect_left(xs, right + _MARGIN))
        rows = range(2 * bisect_right(ys, top - _MARGIN) - 1, 2 * bisect_left(ys, bottom + _MARGIN))
        blocked.update((column, row) for column in columns for row in rows if (column + row) % 2)
    goal, highest = (xs.index(end[0]), ys.index(end[1])), min(start[1], end[1])
    State = tuple[int, int, int]
    pending: list[tuple[float, float, State, State | None]] = [
        (0, 0, (xs.index(start[0]), ys.index(start[1]), 0), None)
    ]
    came_from: dict[State, State | None] = {}
    while pending:
        _, cost, state, before = heappop(pending)
        if state in came_from:
            continue
        came_from[state] = before
        column, row, heading = state
        if (column, row) == goal:
            way = [state]
            while earlier := came_from[way[-1]]:
                way.append(earlier)
            return [(xs[column], ys[row]) for column, row, _ in reversed(way)]
        for turn in (0, 1, 3):
            across, down = _STEPS[(heading + turn) % 4]
            i, j = column + across, row + down
            if 0 <= i < len(xs) and 0 <= j < len(ys) and (column + i, row + j) not in blocked:
                length = abs(xs[i] - xs[column]) + abs(ys[j] - ys[row])
                spent = cost + length * (1 + _ABOVE_COST * (ys[j] < highest)) + _BEND_COST * bool(turn)
                ahead = abs(xs[i] - end[0]) + abs(ys[j] - end[1])
                heappush(pending, (spent + _HASTE * ahead, spent, (i, j, (heading + turn) % 4), state))
    return None


def _without_straight(points: Iterable[Point]) -> list[Point]:
    kept: list[Point] = []
    for point in points:
        while len(kept) > 1 and any(kept[-2][axis] == kept[-1][axis] == point[axis] for axis in (0, 1)):
            kept.pop()
        kept.append(point)
    return kept


def _toward(corner: Point, other: Point) -> Point:
    across, down = other[0] - corner[0], other[1] - corner[1]
    share = min(_CORNER / (hypot(across, down) or 1), 0.5)
    return corner[0] + across * share, corner[1] + down * share
