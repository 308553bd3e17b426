"""An experiment's last results, read from their file as it grows. It keeps no text. Uses no Qt."""

import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.base.problems import StudioError
from studio.rows.experiments.file import ExperimentFile, results_of
from studio.rows.experiments.plot import Plot, plot_of
from studio.rows.experiments.statistics import Difference, Estimate
from studio.rows.experiments.summary import Summary, change
from studio.rows.experiments.survey import Survey
from studio.rows.results import Line, Results

EVERY_ROW, WORSE, BETTER, SHORT, FAILED = FILTERS = (
    "Every row",
    "Got worse",
    "Got better",
    "Lost points",
    "Failed",
)


class Spot(NamedTuple):
    """One variant on one row."""

    offsets: tuple[int, ...] = ()
    """Of its repeats. The one with the least points comes first."""
    least: float = 0.0
    means: Mapping[str, float] = {}
    failed: int = 0


class Figure(NamedTuple):
    estimate: Estimate
    difference: Difference | None
    always: float
    miss: str


@dataclass(frozen=True)
class Figures:
    """Worked out on a thread, for the window to show."""

    by_score: Mapping[tuple[str, str], Figure] = field(default_factory=dict)
    """By variant and score."""
    plots: Mapping[str, Plot] = field(default_factory=dict)
    filtered: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """A filter → the numbers of its rows."""
    outdated: frozenset[str] = frozenset()
    """The variants whose results came from other settings."""
    faults: Sequence[str] = ()


class Sheet:
    """Has the cells whose variant and row the experiment still has. `catch_up` may run beside any reader."""

    def __init__(self, file: ExperimentFile, survey: Survey) -> None:
        spec = file.draft_spec
        self.survey, self.results = survey, results_of(file.path, "cells")
        self.variants, self.scores = list(file.variants), list(spec.scores)
        self.expect = [*spec.expect, *survey.withheld]
        self.summary = Summary(self.variants, self.scores, len(survey.rows), spec.repeats, spec.require)
        self.spots: dict[tuple[int, str], Spot] = {}
        self.figures = Figures()
        self._outdated: set[str] = set()
        self._filtered: dict[str, set[int]] = {name: set() for name in FILTERS[1:]}
        self._last = -1
        self._identity = self._identity_now()

    @property
    def is_replaced(self) -> bool:
        """Another execution has begun, so this sheet's offsets mean nothing."""
        return self._identity != self._identity_now()

    def catch_up(self) -> bool:
        """Whether there was anything new."""
        before, rows = self._last, set()
        for offset, cell in itertools.islice(self.results.located(max(before, 0)), before >= 0, None):
            self._last = offset
            if cell := self._renumbered(cell):
                self._add(offset, cell)
                rows.add(cell["row"])
        for row in rows:
            self._file_under_filters(row)
        if rows:
            self.figures = self._figures()
        return bool(rows)

    def cells(self, row: int, variant: str) -> Iterator[Line]:
        for offset in self.spots.get((row, variant), Spot()).offsets:
            with suppress(StudioError, OSError, StopIteration):  # It was just replaced; the next look catches up.
                if (cell := self._renumbered(self.results.line_at(offset))).get("row") == row:
                    yield cell

    def change(self, row: int, variant: str) -> str:
        first, own = (self.spots.get((row, name), Spot()) for name in (self.variants[0], variant))
        return change(first.means, own.means)

    def write_to(self, results: Results) -> None:
        """Just the cells on show, for a report."""
        results.replace(json.dumps(cell) for line in self.results.lines() if (cell := self._renumbered(line)))

    def _identity_now(self) -> tuple[int, bytes]:
        try:
            with self.results.path.open("rb") as file:
                return os.fstat(file.fileno()).st_ino, file.readline()
        except OSError:
            return 0, b""

    def _renumbered(self, cell: Line) -> Line:
        row = self.survey.numbers.get(cell.get("row_id", ""))
        if not row or cell["variant"] not in self.variants or cell["repeat"] > self.summary.repeats:
            return {}
        return cell | {
            "row": row,
            "scores": {name: mark for name, mark in cell["scores"].items() if name in self.scores},
        }

    def _add(self, offset: int, cell: Line) -> None:
        row, variant = key = cell["row"], cell["variant"]
        self.summary.add(cell)
        has_failed, spot = cell["status"] != "done", self.spots.get(key, Spot(least=math.inf))
        points = sum(cell["scores"].values()) - has_failed
        offsets = (offset, *spot.offsets) if points < spot.least else (*spot.offsets, offset)
        means = self.summary.variants[variant].row_means(row)
        self.spots[key] = Spot(offsets, min(points, spot.least), means, spot.failed + has_failed)
        if self.survey.setups.get(variant, cell["setup"]) != cell["setup"]:
            self._outdated.add(variant)

    def _file_under_filters(self, row: int) -> None:
        spots = [spot for name in self.variants if (spot := self.spots.get((row, name)))]
        changes = {self.change(row, name) for name in self.variants[1:]}
        has_failed = any(spot.failed for spot in spots)
        is_short = has_failed or any(mean < 1 for spot in spots for mean in spot.means.values())
        has_fallen, has_risen = (bool(changes & {way, "mixed"}) for way in ("worse", "better"))
        verdicts = {WORSE: has_fallen, BETTER: has_risen, SHORT: is_short, FAILED: has_failed}
        for name, belongs in verdicts.items():
            (self._filtered[name].add if belongs else self._filtered[name].discard)(row)

    def _figures(self) -> Figures:
        summary = self.summary
        by_score = {
            key: Figure(found, summary.difference(*key), summary.always(*key), summary.miss(*key))
            for key in itertools.product(self.variants, self.scores)
            if (found := summary.estimate(*key))
        }
        plots = {score: plot_of(summary, score) for score in self.scores}
        filtered = {name: sorted(rows) for name, rows in self._filtered.items()}
        return Figures(by_score, plots, filtered, frozenset(self._outdated), [*summary.faults(), *summary.never_held()])
