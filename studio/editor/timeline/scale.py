"""Where a run's working time lies on the screen."""

import math
from dataclasses import dataclass

_TICK_PIXELS = 80
_MOST_ZOOM = 10_000


@dataclass
class Scale:
    left: float = 0
    width: float = 1
    total: float = 1
    zoom: float = 1
    start: float = 0
    """The first second in view."""

    @property
    def seconds(self) -> float:
        return max(self.total, 0.001) / self.zoom

    def x(self, second: float) -> float:
        return self.left + (second - self.start) / self.seconds * self.width

    def second(self, x: float) -> float:
        return self.start + (x - self.left) / self.width * self.seconds

    def zoom_at(self, x: float, factor: float) -> None:
        held = self.second(x)
        self.zoom = min(max(self.zoom * factor, 1), _MOST_ZOOM)
        self.pan(self.x(held) - x)

    def pan(self, pixels: float) -> None:
        self.start = max(0, min(self.start + pixels / self.width * self.seconds, self.total - self.seconds))

    def ticks(self) -> list[tuple[float, str]]:
        least = self.seconds * _TICK_PIXELS / self.width
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        numbers = range(math.ceil(self.start / step), math.floor((self.start + self.seconds) / step) + 1)
        unit, size = ("ms", 0.001) if self.total < 1 else ("s", 1)
        return [(self.x(number * step), f"{number * step / size:.7g} {unit}") for number in numbers]
