"""Makes room for nodes that have grown. Positions keep their order, so rows stay rows and columns stay columns."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from studio.exchange.layout.measures import NODE_SIZE, Point, Size

_HALF = NODE_SIZE[1] / 2


class Growth(NamedTuple):
    at: Point
    """The corner of the node's card."""
    right: float
    up: float
    down: float


class Room:
    """Turns a position in the file into one among the grown nodes, and back."""

    def __init__(self, grown: Iterable[Growth] = ()) -> None:
        grown = list(grown)
        middles = [(each.at[1] + _HALF, each) for each in grown]
        self._across = _Stretch(((each.at[0], each.right) for each in grown), NODE_SIZE[0])
        self._down = _Stretch((ramp for y, each in middles for ramp in ((y - _HALF, each.up), (y, each.down))), _HALF)

    def shown(self, at: Point, size: Size = NODE_SIZE) -> Point:
        return at[0] + self._across.shift(at[0]), at[1] + self._down.shift(at[1] + size[1] / 2)

    def stored(self, at: Point, size: Size = NODE_SIZE) -> Point:
        return self._across.undone(at[0]), self._down.undone(at[1] + size[1] / 2) - size[1] / 2


class _Stretch:
    """Each ramp, given by its start and its rise, lengthens a stretch of `length`. Ramps side by side share."""

    def __init__(self, ramps: Iterable[tuple[float, float]], length: float) -> None:
        self._length = length
        self._starts: list[float] = []
        self._ramps: list[tuple[float, float]] = []
        """The shift at each start, and the rise from there."""
        self._after = [0.0]
        """The shift past the first so many ramps."""
        for start, rise in dict(sorted(ramps)).items():
            base = self.shift(start)
            self._starts.append(start)
            self._ramps.append((base, rise))
            self._after.append(max(self._after[-1], base + rise))

    def shift(self, value: float) -> float:
        passed = bisect_right(self._starts, value - self._length)
        shift = self._after[passed]
        for index in range(passed, bisect_left(self._starts, value)):
            base, rise = self._ramps[index]
            shift = max(shift, base + rise * (value - self._starts[index]) / self._length)
        return shift

    def undone(self, value: float) -> float:
        if not self._starts or value <= self._starts[0]:
            return value
        low, high = value - self._after[-1], value
        while high - low > 0.01:
            middle = (low + high) / 2
            low, high = (middle, high) if middle + self.shift(middle) < value else (low, middle)
        return round(high, 1)
