"""Runs each variant on each row, and scores the results."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from studio.base.problems import GraphError, StudioError, counted, missing_name, writing
from studio.base.values import Json
from studio.document.document import Document
from studio.document.storage import load_document
from studio.engine.log.reuse import digest
from studio.materialize.field_use import fields_written
from studio.materialize.flow import input_fields
from studio.rows.experiments.file import ExperimentFile, results_of
from studio.rows.experiments.scores import Score, make_score
from studio.rows.experiments.summary import Summary
from studio.rows.experiments.variants import planned
from studio.rows.results import VERSION, Line
from studio.rows.runner import HaltedError, Job, Options, RowRunner, Task
from studio.rows.table import Row, Table
from studio.rows.withholding import WHOLES
from studio.runs.calls import Case
from studio.runs.trials import assumed_answers, ready_trial
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.sdk.resource import Need
from studio.user.needs import needs_of
from studio.user.plans import plan_of
from studio.user.trust import Uses


class Experiment:
    """Making one checks the file, the graph, every variant, every score and every row. It runs none of their code."""

    def __init__(
        self,
        file: ExperimentFile,
        options: Options,
        graph: Document | None = None,
        modules: Mapping[Path, Document] | None = None,
    ) -> None:
        """`graph` and `modules` stand in for those on disk."""
        self._modules = modules or {}
        self.file, spec = file, file.spec
        if spec.answers and not callable(options.answers):
            options = replace(options, answers={**spec.answers, **(options.answers or {})})
        # A replay is a check of the graph against the recording as they are today.
        options = replace(options, fresh=options.fresh or bool(options.replay))
        mode = "dry" if options.dry_run else "replay" if options.replay else "live" if options.live else "real"
        self.runner = (options.make_runner or RowRunner)(options, results_of(file.path, mode), True)
        self.cells = results_of(file.path, "cells")
        """A line for each variant, row and repeat of the last execution."""
        self.warnings: list[str] = []
        with self._blaming("graph"):
            self.graph = graph or load_document(file.beside(spec.graph))
        self.jobs = {name: self.job(name, variant) for name, variant in file.variants.items()}
        twins: dict[str, str] = {}
        for name, job in self.jobs.items():
            if (first := twins.setdefault(job.recipe, name)) != name:
                self.warnings.append(f"the variant {name} runs exactly as {first} does")
        self.scores: dict[str, Score] = {}
        for name, score in spec.scores.items():
            with self._blaming(f"scores.{name}"):
                self.scores[name] = make_score(score, file, self.graph, self.runner)
        plans = [job.plan for job in self.jobs.values()]
        self.table = Table(file.beside(spec.rows), plans, spec.expect, [each.reading for each in self.scores.values()])
        for name, job in self.jobs.items():
            self._check_columns(job.plan, f" in the variant {name}" if len(plans) > 1 else "")
            scored = {field for score in self.scores.values() for field in score.reading.fields}
            ready_trial(job.plan, job.host, self.table.columns, scored)
        self._warn_of_blanks()
        self._assumed = (
            {} if options.live else {k: v for plan in plans for k, v in assumed_answers(plan, options.answers)}
        )
        self.summary = Summary(list(self.jobs), list(self.scores), self.table.count, spec.repeats, spec.require)
        scoring = [(name, score.digest) for name, score in self.scores.items()]
        self.setups = {
            name: digest([job.recipe, scoring, self.table.expect, *spec.answers.items()])
            for name, job in self.jobs.items()
        }
        """A variant → a digest of all that decides its cells, besides their rows."""

    def added_to(self, graph: Uses, more: Iterable[Need] = ()) -> Uses:
        """What its variants and scores use beyond the graph. The user trusts the experiment's file with that."""
        needs = [need for job in self.jobs.values() for need in needs_of(job.plan)]
        needs += [need for score in self.scores.values() for need in score.needs()]
        known = {(need, need.file) for need in graph.needs}
        added = sorted({(need, need.file): need for need in needs}.values())
        return Uses(self.file.path, [need for need in (*added, *more) if (need, need.file) not in known])

    def job(self, name: str, variant: Mapping[str, Json]) -> Job:
        given = self.runner.options.vars
        try:
            document, plan, warnings = planned(self.graph, variant, given, self._modules)
            job = self.runner.job(document, plan, {**given, **variant.get("vars", {})})
        except StudioError as error:
            own_vars = {**given, **variant.get("vars", {})}
            if errors := plan_of(self.graph, vars=own_vars, open_documents=self._modules).errors:
                raise GraphError(*errors) from None
            raise self.file.fault(f"variants.{name}", error) if variant else error from None
        self.warnings += [f"variant {name}, {warning}" for warning in warnings]
        return job

    async def execute(self, on_cell: Callable[[Line, int], None] = lambda _cell, _offset: None) -> Summary:
        """`on_cell` is given each line of `cells` and its offset. After a stop or a spent budget, some are missing."""

        async def run_row(unit: tuple[str, Row, int]) -> None:
            row_id, row, repeat = unit
            # One after the other, so that each variant finds what the earlier ones paid for.
            for name, job in self.jobs.items():
                cell = await self.cell(name, job, row, repeat, self.scores)
                cell |= {"row_id": row_id, "setup": self.setups[name]}
                self.summary.add(cell)
                on_cell(cell, self.cells.append(self.runner.secrets.dumps(cell)))

        await self.load_scores()
        async with self.opened():
            self.cells.replace(())
            repeats = range(1, self.file.spec.repeats + 1)
            cases = ((row, repeat) for row in self.table for repeat in repeats)
            ahead = ([_task(*variant, *case) for variant in self.jobs.items()] for case in cases)
            await self.runner.send_ahead(ahead, self.table.count * len(repeats))
            seen: Counter[str] = Counter()
            rows = ((id_of_row(row.cells, seen), row) for row in self.table)
            await self.runner.for_each(((*row, repeat) for row in rows for repeat in repeats), run_row)
        return self.summary

    async def load_scores(self) -> None:
        for name, score in self.scores.items():
            with self._blaming(f"scores.{name}"):
                await score.load()

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        with writing(self.cells.path):
            self.cells.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        name, first = self.file.path.name, next(iter(self.jobs.values()))
        with self.cells.locked(f"{name} is already running in another process or window"):
            async with self.runner.opened(first, f"experiment {name}", lambda line: line["key"]):
                yield

    async def cell(self, variant: str, job: Job, row: Row, repeat: int, scores: Mapping[str, Score]) -> Line:
        if self.runner.is_halted:
            raise HaltedError
        line = await self.runner.result(task := _task(variant, job, row, repeat))
        cell = {"row": row.number, "variant": variant, "repeat": repeat, "status": line["status"], "input": row.cells}
        cell |= {key: line[key] for key in ("output", "run", "usage", "seconds") if key in line}
        marks, faults, judging = dict.fromkeys(scores, 0.0), [line.get("error")], Usage()
        reasons: dict[str, str] = {}
        for name, score in scores.items() if line["status"] == "done" else ():
            try:
                marks[name], reason, usage = await score.mark(self._values(row, line["output"], score), task.case)
                reasons |= {name: reason} if reason else {}
                judging += usage
            except StudioError as error:
                faults.append(f"the score {name}: {error}")
        cell |= {"scores": marks, "reasons": reasons, "judging": asdict(judging), "version": VERSION}
        if fault := "\n".join(filter(None, faults)):
            cell |= {"status": "failed", "error": fault}
        cell |= {"dry_run": True} if self.runner.options.dry_run else {}
        cell |= {"live": True} if self.runner.options.live else {"assumed": self._assumed} if self._assumed else {}
        cell |= {"replayed": True} if self.runner.options.replay else {}
        return self.runner.secrets.scrub_value(cell)  # type: ignore[no-any-return]

    def _values(self, row: Row, output: Mapping[str, Json], score: Score) -> dict[str, Json]:
        for name in self.file.spec.expect:
            if name in output and name in score.reads:
                raise StudioError(_ambiguity(name))
        return self.table.scored_values(row.cells, output)

    def _warn_of_blanks(self) -> None:
        """A check such as `expected in answer` passes on a blank."""
        expect = self.table.expect
        rows = self.table if expect else ()
        if blank := [row.number for row in rows if all(row.cells.get(name, "") == "" for name in expect)]:
            self.warnings.append(f"nothing is expected of {counted(len(blank), 'row')}, such as row {blank[0]}")

    def _check_columns(self, plan: Plan, where: str) -> None:
        columns, (written, is_open) = self.table.columns, _written(plan)
        sent = [name for name in columns if name not in self.table.expect]
        for name in input_fields(plan) if plan.inputs is None else ():
            needs = (node for node in plan.nodes.values() if node.kind and name in node.kind.reads(node))
            if name not in sent and (node := next(needs, None)):
                lack = f"'{name}' is kept from the graph" if name in columns else missing_name("column", name, columns)
                raise StudioError(f"{self.table.path.name}: {node.path} needs '{name}'{where}, but {lack}")
        known = dict.fromkeys([*columns, *written, *(plan.inputs or ())])
        for key, score in self.scores.items():
            for name in sorted(score.reads):
                if name in self.file.spec.expect and name in written:
                    raise self.file.fault(f"scores.{key}", _ambiguity(name))
                if name not in known and name not in WHOLES and not is_open:
                    raise self.file.fault(f"scores.{key}", missing_name("column or output field", name, known, where))

    @contextlib.contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except StudioError as error:
            raise self.file.fault(key, error) from None


def _task(variant: str, job: Job, row: Row, repeat: int) -> Task:
    return Task(job, row.fields, Case(row.key, repeat, variant))


def id_of_row(cells: Mapping[str, Json], seen: Counter[str]) -> str:
    """Stays when rows move. Unlike a row's key, it changes with an expected cell."""
    seen[content := digest(cells)] += 1
    return f"{content}_{seen[content]}"


def _ambiguity(name: str) -> str:
    return f"'{name}' is both an expected column and a field of the output: write input.{name} or output.{name}"


def _written(plan: Plan) -> tuple[list[str], bool]:
    """The fields that its nodes write, and whether some may write others."""
    nodes = plan.nodes.values()
    is_open = any(node.kind and not node.is_container and node.kind.writes(node) is None for node in nodes)
    names = [name for node in nodes for name in fields_written(plan, node)]
    edges = [edge for node in nodes for edge in node.outgoing]
    return names + ["error"] * any(edge.on_error for edge in edges), is_open
