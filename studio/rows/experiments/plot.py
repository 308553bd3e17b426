"""Where each variant stands by score and cost. The page and the window draw the same points."""

import math
from typing import NamedTuple

from studio.rows.experiments.statistics import Estimate
from studio.rows.experiments.summary import Summary
from studio.user.money import money


class Point(NamedTuple):
    variant: str
    across: float
    """From 0 to 1."""
    score: Estimate


class Plot(NamedTuple):
    points: list[Point]
    unit: str
    ticks: list[tuple[float, str]]
    floor: float
    """The lowest score on show."""

    @property
    def levels(self) -> tuple[float, ...]:
        return self.floor, round((self.floor + 1) / 2, 2), 1

    def height(self, score: float) -> float:
        """From 0 to 1."""
        return (score - self.floor) / (1 - self.floor)


def plot_of(summary: Summary, score: str) -> Plot:
    """Across is the cost of a row; without prices its tokens, and without those its time."""
    tallies = {name: tally for name, tally in summary.variants.items() if tally.cells}
    measures: dict[str, list[float | None]] = {
        "cost of a row": [tally.usage.cost for tally in tallies.values()],
        "tokens for a row": [tally.usage.tokens for tally in tallies.values()],
        "seconds for a row": [tally.seconds for tally in tallies.values()],
    }
    unit = next((unit for unit, each in measures.items() if any(each) and None not in each), "seconds for a row")
    amounts = [(total or 0) / tally.cells for total, tally in zip(measures[unit], tallies.values(), strict=True)]
    end = float(f"{max(amounts, default=0) * 1.25:.2g}") or 1
    found = [(name, amount / end, summary.estimate(name, score)) for name, amount in zip(tallies, amounts, strict=True)]
    points = [Point(name, across, each) for name, across, each in found if each]
    floor = min(math.floor(min((point.score.low for point in points), default=0) * 5) / 5, 0.8)
    written = money if unit == "cost of a row" else "{:,g}".format
    return Plot(points, unit, [(share, written(share * end)) for share in (0, 0.5, 1)], floor)
