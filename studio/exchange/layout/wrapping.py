"""Breaks a long flow into rows, as text is broken into lines."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from studio.exchange.layout.measures import COLUMN_GAP, ROW_GAP, Size

_READABLE_WIDTH = 1900
"""A flow no wider than this stays one row."""
_TRIES = 24
_ONE_ROW_BONUS = 1.25
_CUT_PENALTY = 0.1
_LEAST_FILL = 0.45


def rows_of(columns: Sequence[Sequence[Size]], cycles: Iterable[tuple[int, int]], aspect: float) -> list[range]:
    """The columns of each row, such that all is largest in a view of this `aspect`.

    `cycles` are the first and last column of each. A row ends inside one only where there is no better place.
    """
    widths = [max((width for width, _ in column), default=0) + COLUMN_GAP for column in columns]
    heights = [sum(height + ROW_GAP for _, height in column) + ROW_GAP for column in columns]
    lefts = [0.0, *accumulate(widths)]
    if lefts[-1] <= _READABLE_WIDTH or len(columns) < 4:
        return [range(len(columns))]
    steps = [0] * (len(columns) + 1)
    for first, last in cycles:
        steps[first + 1] += 1
        steps[last + 1] -= 1
    cuts = list(accumulate(steps))

    def merit(rows: list[range]) -> float:
        width = max(lefts[row.stop] - lefts[row.start] + (widths[0] if row.start else 0) for row in rows)
        height = sum(max(heights[row.start : row.stop]) for row in rows)
        broken = sum(cuts[row.stop] for row in rows) / len(rows)
        return min(aspect / width, 1 / height) * (_ONE_ROW_BONUS if len(rows) == 1 else 1) / (1 + _CUT_PENALTY * broken)

    limits = (max(widths) * (lefts[-1] / max(widths)) ** (step / _TRIES) + 1 for step in range(_TRIES, -1, -1))
    return max((_filled(lefts, cuts, limit) for limit in limits), key=merit)


def _filled(lefts: Sequence[float], cuts: Sequence[int], limit: float) -> list[range]:
    """Rows no wider than `limit`. The first and the last column, which hold the ports, get no row of their own."""
    rows, start, count = [], 0, len(lefts) - 1
    while start < count:
        left = lefts[start or 1]
        furthest = max(bisect_right(lefts, left + limit) - 1, (start or 1) + 1)
        if furthest >= count - 1:
            stop = count
        else:
            nearest = min(max(bisect_right(lefts, left + limit * _LEAST_FILL), (start or 1) + 1), furthest)
            stop = min(range(furthest, nearest - 1, -1), key=cuts.__getitem__)
        rows.append(range(start, stop))
        start = stop
    return rows
