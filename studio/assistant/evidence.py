"""Tries a proposal on the graph's experiment, or else on its latest runs, beside how the graph does now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from studio.assistant import experiments
from studio.assistant.outline import changes_of
from studio.assistant.trying import Trials
from studio.base.code import in_thread
from studio.base.file_values import by_name
from studio.base.problems import StudioError, counted
from studio.base.values import Json
from studio.base.variables import as_text
from studio.document.document import Document
from studio.engine.log.trace import Trace
from studio.rows.experiments import reports
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile, experiments_of, results_of
from studio.rows.experiments.summary import Summary, change
from studio.rows.recipe import fact_readers
from studio.rows.results import Line, usage_of
from studio.runs.origin import Origin
from studio.runs.spec import ForkPoint
from studio.sdk.output import Usage
from studio.store.store import Filter
from studio.store.summary import RunSummary
from studio.user.money import money

_RUNS, _MOST_SEARCHED = 5, 200
_SIDES = ("now", "proposed")
_VERDICTS = {("failed", "done"): "better", ("done", "failed"): "worse", ("failed", "failed"): "still failing"}


class Pair(NamedTuple):
    input: str
    before: str
    after: str
    verdict: str
    """`better`, `worse`, `still failing`, `mixed`, `changed` or `same`."""


class Findings(NamedTuple):
    headline: str
    pairs: Sequence[Pair]


@dataclass
class Evidence:
    """Making one may block, and calls no model. It raises `StudioError` if there is nothing to try."""

    trials: Trials
    before: Document
    after: Document

    def __post_init__(self) -> None:
        trials, path = self.trials, self.before.path
        found = islice(trials.store.find(Filter(trials.folder.identity(self.before).keys)), _MOST_SEARCHED)
        real = (run for run in found if run.rows is None and not (run.dry_run or run.partial or run.forked_from))
        ended = {run.input: run for run in reversed([run for run in real if run.status in ("done", "failed")])}
        self._runs = sorted(ended.values(), key=lambda run: -run.started)[:_RUNS]
        self._file = next(map(ExperimentFile.load, experiments_of(path) if path else ()), None)
        if not (self._file or self._runs):
            raise StudioError("there is nothing to try it on: run the graph with a model once, or make an experiment")
        self._sides = [self._experiment(each) for each in (self.before, self.after)] if self._file else []
        self._specs = [] if self._file else [trials.spec(self.after, None, run.id) for run in self._runs]
        self._fact_readers = fact_readers(trials.folder.plan(self.before))
        self._outdated = {
            run.id for run in self._runs if self._specs and (self._fact_readers or not self._is_current(run))
        }

    @property
    def offer(self) -> str:
        """What it would run, and what that would cost if no result could be reused."""
        if not self._file:
            count = len(self._runs)
            cost = _at_most(self._runs, count + len(self._outdated))
            return f"Its {counted(count, 'latest run').removeprefix('1 ')} again, as trials: {cost}."
        cells = [usage_of(cell) for cell in results_of(self._file.path, "cells").lines()]
        count = self._sides[0].summary.total
        cost = _at_most(cells or self._runs, 2 * count)
        return f"{self._file.path.name}, {counted(count, 'row')} before and after: {cost}."

    async def gather(self) -> Findings:
        headline, pairs = await (self._on_rows() if self._file else self._on_runs())
        order = ("worse", "still failing", "mixed", "better", "changed", "same")
        paid = reports.paid_words(self.trials.spent).capitalize()
        return Findings(f"{headline}\n{paid}.", sorted(pairs, key=lambda pair: order.index(pair.verdict)))

    def _is_current(self, run: RunSummary) -> bool:
        origin = Origin.load(self.trials.store, run.id)
        return bool(origin.document) and not changes_of(
            origin.plan(), self.trials.folder.plan(self.before, origin.vars)
        )

    def _experiment(self, graph: Document) -> Experiment:
        assert self._file
        experiment = experiments.prepared(self.trials, self._file.with_keys(variants=None), graph)
        experiment.cells = results_of(self._file.path, "proposal")  # The Experiments panel keeps its own.
        return experiment

    async def _on_rows(self) -> Findings:
        like, sides = self._sides[0].summary, []
        summary = Summary(_SIDES, like.scores, like.rows, like.repeats, {})
        for name, experiment in zip(_SIDES, self._sides, strict=True):
            experiment.runner.spent_before = self.trials.spent
            sides.append(
                sorted(await experiments.executed(self.trials, experiment), key=lambda c: (c["row"], c["repeat"]))
            )
            if halt := experiment.runner.over_budget or experiment.runner.refusal:
                raise StudioError(halt)
            for cell in sides[-1]:
                summary.add(cell | {"variant": name})
        lines = [
            f"{score}: {before.mean:.2f} → {after.mean:.2f}, {step.verdict}"
            for score in summary.scores
            if (before := summary.estimate(_SIDES[0], score))
            and (after := summary.estimate(_SIDES[1], score))
            and (step := summary.difference(_SIDES[1], score))
        ]
        pairs = [
            _pair(first["input"], _said(first), _said(second), change(first["scores"], second["scores"]))
            for first, second in zip(*sides, strict=True)
        ]
        return Findings("\n".join(lines) or _tally(pairs), pairs)

    async def _on_runs(self) -> Findings:
        pairs = []
        for run, spec in zip(self._runs, self._specs, strict=True):
            first = await in_thread(partial(self.trials.store.trace, run.id))
            answers = _answers_in(first)
            second, _ = await self.trials.run(replace(spec, budget=self.trials.budget()), answers)
            if run.id in self._outdated:  # Or the proposal would get the credit for what was changed since.
                now = await in_thread(partial(self.trials.spec, self.before, None, run.id))
                # These have had today's facts with the proposal, and so must have them without it.
                anew = [
                    each.span for path in self._fact_readers for each in second.by_path.get(path, ()) if not each.reused
                ]
                first, _ = await self.trials.run(replace(now, fork=ForkPoint(run.id, anew)), answers)
            verdict = _VERDICTS.get((first.status, second.status), "")
            pairs.append(_pair(first.input, _ending(first), _ending(second), verdict))
        return Findings(_tally(pairs), pairs)


def _at_most(known: Sequence[RunSummary | Usage], count: int) -> str:
    if not known:
        return "the cost is unknown, as it has never run"
    total = sum((each if isinstance(each, Usage) else each.usage for each in known), Usage())
    share = count / len(known)
    parts = [
        counted(round(total.calls * share), "call"),
        f"{round((total.tokens or 0) * share):,} tokens" * bool(total.tokens),
    ]
    parts.append(money(total.cost * share) if total.cost else "")
    return f"about {', '.join(filter(None, parts))}, less what is unchanged"


def _answers_in(trace: Trace) -> dict[str, list[Json]]:
    """Barriers get the answers that they had."""
    notes = {path: [note for each in records for note in each.notes] for path, records in trace.by_path.items()}
    return {path: [note.data["value"] for note in own if note.event == "node_answered"] for path, own in notes.items()}


def _ending(trace: Trace) -> str:
    return trace.reply if trace.output is not None else f"({trace.status}) {trace.error}"


def _said(cell: Line) -> str:
    written = {name: value for name, value in cell.get("output", {}).items() if cell["input"].get(name) != value}
    return f"(failed) {cell['error']}" if "error" in cell else _text(written)


def _text(fields: Json) -> str:
    values = by_name(dict(fields))
    return "\n".join(f"{name}: " * (len(values) > 1) + as_text(value) for name, value in values.items())


def _pair(input: Json, before: str, after: str, verdict: str) -> Pair:
    return Pair(_text(input), before, after, verdict or ("same" if before == after else "changed"))


def _tally(pairs: Sequence[Pair]) -> str:
    verdicts = [pair.verdict for pair in pairs]
    counts = (f"{verdicts.count(each)} {each}" for each in dict.fromkeys(verdicts))
    return f"Of {counted(len(pairs), 'result')}: {', '.join(counts)}"
