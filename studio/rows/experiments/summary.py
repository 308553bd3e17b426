"""An experiment's figures. It keeps a few numbers for each row, and one reason for each score."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from studio.base.values import Json
from studio.rows.experiments.statistics import Difference, Estimate, corrected, difference, estimate
from studio.rows.results import Line, usage_of
from studio.sdk.output import Usage


@dataclass
class Tally:
    """One variant's."""

    cells: int = 0
    failed: int = 0
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    repeats: Counter[int] = field(default_factory=Counter)
    """Row → how many of its repeats have ended."""
    sums: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    """Score → row → the sum over its repeats."""

    def means(self, score: str) -> dict[int, float]:
        return {row: total / self.repeats[row] for row, total in self.sums[score].items()}

    def row_means(self, row: int) -> dict[str, float]:
        return {score: sums[row] / self.repeats[row] for score, sums in self.sums.items() if row in sums}

    @property
    def mean_seconds(self) -> float:
        return self.seconds / (self.cells or 1)


def change(first: Mapping[str, float], second: Mapping[str, float]) -> str:
    """Of a row's scores: `worse`, `better`, `mixed` if some fell and some rose, or nothing."""
    steps = [second[score] - first[score] for score in first if score in second]
    has_fallen, has_risen = min(steps, default=0) < -1e-12, max(steps, default=0) > 1e-12
    return "mixed" if has_fallen and has_risen else "worse" if has_fallen else "better" if has_risen else ""


class Summary:
    def __init__(
        self, variants: Sequence[str], scores: Sequence[str], rows: int, repeats: int, require: Mapping[str, float]
    ) -> None:
        self.variants = {name: Tally() for name in variants}
        self.first, self.scores, self.rows, self.repeats, self.require = variants[0], scores, rows, repeats, require
        self.total = len(variants) * rows * repeats
        self.judging = Usage()
        self.dry_run = self.replayed = self.live = False
        self.assumed: dict[str, Json] = {}
        """A barrier's path → the answer that it took for want of a person."""
        self._misses: dict[str, str] = {}
        """A score → why one row got none of it."""
        self._differences: dict[str, dict[str, Difference]] = {}

    @property
    def ended(self) -> int:
        return sum(tally.cells for tally in self.variants.values())

    @property
    def is_complete(self) -> bool:
        return self.ended == self.total

    def add(self, cell: Line) -> None:
        tally, row = self.variants[cell["variant"]], cell["row"]
        tally.cells += 1
        tally.failed += cell["status"] != "done"
        tally.seconds += cell.get("seconds", 0)
        tally.usage += usage_of(cell)
        tally.repeats[row] += 1
        self.judging += Usage(**cell["judging"])
        self.dry_run, self.replayed = bool(cell.get("dry_run")), bool(cell.get("replayed"))
        self.live, self.assumed = bool(cell.get("live")), cell.get("assumed", {})
        for score, value in cell["scores"].items():
            tally.sums[score][row] = tally.sums[score].get(row, 0.0) + value
            if not value and score not in self._misses and (reason := cell.get("reasons", {}).get(score)):
                self._misses[score] = f" In row {row}, {reason}"
        self._differences = {}

    def estimate(self, variant: str, score: str) -> Estimate | None:
        """The row is the unit: its repeats are averaged first, since they are not independent."""
        means = self.variants[variant].means(score)
        return estimate(list(means.values())) if means else None

    def always(self, variant: str, score: str) -> float:
        """The share of rows with the full score in every repeat."""
        means = self.variants[variant].means(score)
        return sum(mean == 1 for mean in means.values()) / (len(means) or 1)

    def difference(self, variant: str, score: str) -> Difference | None:
        """From the first variant, over the rows that both have, and corrected for the number of variants."""
        known = self._differences
        if score not in known:
            first, steps = self.variants[self.first].means(score), {}
            for name, tally in list(self.variants.items())[1:]:
                second = tally.means(score)
                if rows := [row for row in first if row in second]:
                    steps[name] = difference([first[row] for row in rows], [second[row] for row in rows])
            known[score] = corrected(steps, len(self.variants) - 1)
        return known[score].get(variant)

    def change(self, variant: str, row: int) -> str:
        first, own = (self.variants[name].row_means(row) for name in (self.first, variant))
        return change(first, own)

    def miss(self, variant: str, score: str) -> str:
        """How the variant misses what is required of this score; nothing if it does not."""
        found, least = self.estimate(variant, score), self.require.get(score)
        if found is None or least is None or found.mean >= least - 1e-12:
            return ""
        return f"{variant} misses the requirement on {score}: its mean is {found.mean:.4g}, and {least:g} is required"

    def never_held(self) -> Iterator[str]:
        """Such a score tells the variants apart no better than none, and is most often written wrongly."""
        for score in self.scores if self.is_complete else ():
            sums = [tally.sums[score] for tally in self.variants.values()]
            if any(sums) and not any(any(each.values()) for each in sums):
                yield f"The score {score} never held, on any row.{self._misses.get(score, '')}"

    def faults(self) -> Iterator[str]:
        """Why the experiment fails."""
        for name, tally in self.variants.items():
            yield from filter(None, (self.miss(name, score) for score in self.require))
            if tally.cells and tally.failed == tally.cells:
                yield f"{name} failed on every row"

    def to_json(self) -> dict[str, Json]:
        variants = {
            name: {
                "scores": {score: self._score_json(name, score) for score in self.scores},
                "cells": tally.cells,
                "failed": tally.failed,
                "cost": tally.usage.cost,
                "usage": asdict(tally.usage),
                "seconds": round(tally.mean_seconds, 3),
            }
            for name, tally in self.variants.items()
        }
        head: dict[str, Json] = {"format": 1, "rows": self.rows, "repeats": self.repeats, "complete": self.is_complete}
        head |= {"live": self.live, "assumed_answers": self.assumed}
        return {**head, "dry_run": self.dry_run, "variants": variants, "judging": asdict(self.judging)}

    def _score_json(self, variant: str, score: str) -> dict[str, Json]:
        found = self.estimate(variant, score)
        entry = {**asdict(found), "always": self.always(variant, score)} if found else dict.fromkeys(Estimate.__slots__)
        if step := self.difference(variant, score):
            entry["difference"] = {**asdict(step), "significant": step.significant}
        if found and score in self.require:
            entry["meets"] = not self.miss(variant, score)
        return entry
