"""What can be said of an experiment before it runs. It reads every row, so it belongs on a thread. Uses no Qt."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from studio.base.file_values import by_name
from studio.base.problems import StudioError, counted
from studio.base.values import Json
from studio.base.variables import as_text
from studio.document.document import Document
from studio.rows.conversations import CONVERSATION, messages_of
from studio.rows.experiments.experiment import Experiment, id_of_row
from studio.rows.experiments.file import ExperimentFile, results_of
from studio.rows.runner import Options
from studio.rows.table import table_rows
from studio.runs.recordings import Replay
from studio.sdk.plan import Plan

Mode = Literal["real", "live", "dry", "replay"]
_LONGEST_TEXT = 300


@dataclass(frozen=True)
class Subject:
    """An experiment and its graph, as the window has them at one moment."""

    file: ExperimentFile
    graph: Document
    modules: Mapping[Path, Document]
    inputs: Sequence[str]
    options: Options
    plan: Plan

    def experiment(self, mode: Mode) -> Experiment:
        replay = Replay(self.file.recording) if mode == "replay" else None
        options = replace(self.options, dry_run=mode == "dry", live=mode == "live", replay=replay)
        options = replace(options, model=None) if replay else options
        return Experiment(self.file, options, self.graph, self.modules)

    def rows(self) -> Iterator[dict[str, Json]]:
        if "rows" in self.file.data:
            yield from table_rows(
                self.file.beside(self.file.spec.rows), self.plan, [*self.file.spec.expect, *self.inputs]
            )


class Preview(NamedTuple):
    given: str
    expected: str


@dataclass(frozen=True)
class Survey:
    rows: Sequence[Preview] = ()
    numbers: Mapping[str, int] = field(default_factory=dict)
    """A row's id → its number, from 1."""
    columns: Sequence[str] = ()
    fault: str = ""
    warnings: Sequence[str] = ()
    withheld: Sequence[str] = ()
    """Columns that are kept from the graph without being listed as expected."""
    setups: Mapping[str, str] = field(default_factory=dict)
    """What the cells on show would name if they were up to date. Empty if that is unknown."""


def survey(subject: Subject, mode: Mode) -> Survey:
    if "rows" not in subject.file.data:
        return Survey()
    try:
        experiment = subject.experiment(mode)
    except StudioError as error:
        with suppress(StudioError):
            return replace(_of_rows(subject.file.spec.expect, subject.rows()), fault=str(error))
        return Survey(fault=str(error))
    setups = experiment.setups
    with suppress(StudioError):
        if (shown := _mode_of_results(subject.file) or mode) != mode:
            setups = {}
            setups = subject.experiment(shown).setups
    found = _of_rows(experiment.table.expect, (row.cells for row in experiment.table))
    return replace(found, warnings=experiment.warnings, withheld=experiment.table.withheld, setups=setups)


def one_line(fields: Mapping[str, Json]) -> str:
    """A lone field needs no name."""
    texts = (
        f"{name}: " * (len(fields) > 1) + as_text(by_name(value))[:_LONGEST_TEXT] for name, value in fields.items()
    )
    return re.sub(r"\s+", " ", " · ".join(texts))[:_LONGEST_TEXT]


def _of_rows(expect: Sequence[str], rows: Iterator[dict[str, Json]]) -> Survey:
    seen: Counter[str] = Counter()
    previews, numbers = [], {}
    columns: dict[str, None] = {}
    for number, cells in enumerate(rows, 1):
        given = {name: value for name, value in cells.items() if name not in (*expect, CONVERSATION)}
        before = len(messages_of(cells.get(CONVERSATION)))
        text = one_line(given) + f" · after {counted(before, 'message')}" * bool(before)
        previews.append(Preview(text, one_line({name: cells[name] for name in expect if name in cells})))
        numbers[id_of_row(cells, seen)] = number
        columns |= dict.fromkeys(cells)
    return Survey(previews, numbers, list(columns))


def _mode_of_results(file: ExperimentFile) -> Mode | None:
    cell = next(results_of(file.path, "cells").lines(), None)
    marks: dict[str, Mode] = {"dry_run": "dry", "replayed": "replay", "live": "live"}
    return (cell and next((mode for mark, mode in marks.items() if cell.get(mark)), "real")) or None
