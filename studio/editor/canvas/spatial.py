"""Finds what lies in a rectangle, in time that does not grow with the graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from studio.exchange.layout import Box as Box

Item = TypeVar("Item", bound=Hashable)

_SMALLEST_CELL = 511


def grown(box: Box, across: float, down: float) -> Box:
    return box[0] - across, box[1] - down, box[2] + across, box[3] + down


def union(boxes: Iterable[Box]) -> Box | None:
    sides = list(zip(*boxes, strict=True))
    return (min(sides[0]), min(sides[1]), max(sides[2]), max(sides[3])) if sides else None


def touches(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and one[2] >= other[0] and one[1] <= other[3] and one[3] >= other[1]


def holds(box: Box, point: tuple[float, float]) -> bool:
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def spanning(x1: float, y1: float, x2: float, y2: float) -> Box:
    return (x1 if x1 < x2 else x2), (y1 if y1 < y2 else y2), (x2 if x1 < x2 else x1), (y2 if y1 < y2 else y1)


class SpatialIndex(Generic[Item]):
    """Grids of doubling cell size. An item is filed by its corner, in the finest grid whose cells are as big as it.

    So a long edge costs one entry like any other, and moving anything is a constant amount of work.
    """

    def __init__(self) -> None:
        self._grids: dict[int, dict[tuple[int, int], dict[Item, Box]]] = defaultdict(lambda: defaultdict(dict))
        self._filed: dict[Item, dict[Item, Box]] = {}

    def __len__(self) -> int:
        return len(self._filed)

    def put(self, item: Item, box: Box) -> None:
        left, top, right, bottom = box
        level = (int(right - left) | int(bottom - top) | _SMALLEST_CELL).bit_length()
        cell, old = self._grids[level][int(left) >> level, int(top) >> level], self._filed.get(item)
        cell[item] = box
        if cell is not old:
            self._filed[item] = cell
            if old is not None:
                del old[item]

    def remove(self, item: Item) -> None:
        del self._filed.pop(item)[item]

    def within(self, box: Box) -> list[Item]:
        """The items that touch `box`."""
        left, top, right, bottom = box
        found = []
        for level, grid in self._grids.items():
            columns = range((int(left) >> level) - 1, (int(right) >> level) + 1)
            rows = range((int(top) >> level) - 1, (int(bottom) >> level) + 1)
            cells: Iterable[dict[Item, Box]] = grid.values()
            if (columns.stop - columns.start) * (rows.stop - rows.start) < len(grid):
                cells = [cell for column in columns for row in rows if (cell := grid.get((column, row)))]
            found += [
                item
                for cell in cells
                for item, (x1, y1, x2, y2) in cell.items()
                if x1 <= right and x2 >= left and y1 <= bottom and y2 >= top
            ]
        return found
