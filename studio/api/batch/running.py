"""Decides which rows have a result that still counts, and runs the others."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from studio.api.answers import Answers
from studio.api.batch.answerers import Answerers
from studio.api.batch.checking import judged, leaks
from studio.api.batch.recipe import recipe_of
from studio.api.batch.results import VERSION, Line, Results, Totals, dry_twin, usage_of
from studio.api.batch.tries import Tries
from studio.api.inputs import InputError, checked, converted
from studio.api.runs import new_run, plan_of, ready_host, run_store
from studio.base.code import in_thread
from studio.base.expressions import parse_expression
from studio.base.problems import StudioError, counted, missing_name
from studio.base.rows import read_rows
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.engine.log.events import RunEvent
from studio.engine.log.reuse import digest
from studio.engine.run import Outcome, Run
from studio.journal.journal import Journal, new_run_id
from studio.materialize.flow import input_fields
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.sdk.store import StoreError


class _Row(NamedTuple):
    number: int
    key: str
    """A digest of `fields`, and which of the rows with that digest this is."""
    cells: dict[str, Json]
    fields: dict[str, Json]
    """The cells that the graph gets."""


class _Past(NamedTuple):
    """Of a row that must run: the try that its last line named, and all that it has spent."""

    run: str = ""
    usage: Usage = Usage()


@dataclass(frozen=True)
class _SharedBudget(Budget):
    """Holds each row's run to what all rows have used."""

    used_by_all: Callable[[], Usage] = field(default=Usage)

    def overrun(self, used: Usage) -> str:
        return super().overrun(self.used_by_all())


class Batch:
    """Making one reads the graph and every row, so that a fault in either is raised before anything runs."""

    def __init__(
        self,
        document: Document,
        rows: Path,
        out: Path,
        *,
        plan: Plan | None = None,
        vars: Mapping[str, Json] | None = None,
        dry_run: bool = False,
        model: str | None = None,
        answers: Answers | None = None,
        check: str = "",
        expect: Collection[str] = (),
        budget: Budget | None = None,
        concurrency: int = 8,
        store: Journal | None = None,
    ) -> None:
        self.results = Results(out)
        if out.resolve() in (rows.resolve(), document.path and document.path.resolve()):
            raise StudioError(f"the results would overwrite {out}: choose another file")
        if dry_run and self.results.has_real_lines():
            self.results = Results(dry_twin(out))
        self.notices: list[str] = []
        """What the user should know of the earlier results."""
        self.over_budget = ""
        """Why it ended early, if the budget was the reason."""
        self._rows, self._expect, self._concurrency, self._dry_run = rows, expect, concurrency, dry_run
        self._check = parse_expression(check) if check else None
        self._used = Usage()
        self._budget = budget and _SharedBudget(budget.tokens, budget.cost, lambda: self._used)
        self._running: set[Run] = set()
        self._stopping = False
        self._failure: StudioError | None = None
        self._document, self._store = document, store or run_store()
        self._options: dict[str, Json] = {"vars": vars, "dry_run": dry_run, "model": model, "answers": answers}
        self._options["plan"] = plan = plan or plan_of(document, vars=vars)
        host = ready_host(plan, dry_run, model)
        self._plan = plan
        self._secrets, self._recipe = host.secrets, recipe_of(plan, host)
        self._inputs = list(input_fields(plan) if plan.inputs is None else plan.inputs)
        self.totals = Totals()
        columns = self._read_columns()
        self.leaks = dict(leaks(plan, self._check, columns)) if self._check else {}
        """A column that the check reads → a node that sends it to a model."""

    def stop(self) -> None:
        """May be called from any thread. A later batch on the same results goes on from here."""
        self._stopping = True
        for run in list(self._running):
            run.stop()

    async def execute(self, on_line: Callable[[Line], None] = lambda _line: None) -> Totals:
        """Run the rows that are not done yet. `on_line` is given each line of the results, the kept ones first."""
        with self.results.locked():
            if self._dry_run and self.results.has_real_lines():
                raise StudioError(f"a dry run would replace the results in {self.results.path}: choose another file")
            tries = Tries(self._store, self._group(), self._recipe, self._dry_run)
            self._used = tries.spent_on_recipe() if self._budget else Usage()
            pasts: dict[str, _Past] = {}
            self.results.replace(map(self._secrets.dumps, self._kept_lines(tries, pasts, on_line)))
            pending = (row for row in self._table() if row.key in pasts)
            await asyncio.gather(*(self._work(pending, tries, pasts, on_line) for _ in range(self._concurrency)))
            if self._failure:
                raise self._failure
            self.results.sort()
        return self.totals

    def _read_columns(self) -> list[str]:
        """Count the rows, and give the columns that the graph gets."""
        columns: dict[str, None] = {}
        for row in self._table():
            self.totals.rows += 1
            try:
                checked(self._plan, converted(self._plan, row.fields))
            except InputError as error:
                raise InputError(f"{self._rows}, row {row.number}: {error}") from None
            columns |= dict.fromkeys(row.cells)
        if not self.totals.rows:
            raise StudioError(f"{self._rows} has no rows")
        for name in self._expect:
            if name not in columns:
                raise StudioError(f"{self._rows}: {missing_name('column', name, columns)}")
            if name in self._inputs:
                raise StudioError(f"the graph needs the column '{name}' as an input, so it cannot be kept from it")
        return list(self._fields(columns))

    def _table(self) -> Iterator[_Row]:
        seen: Counter[str] = Counter()
        for number, cells in enumerate(read_rows(self._rows, [*self._expect, *self._inputs]), 1):
            yield _Row(number, self._key(cells, seen), cells, self._fields(cells))

    def _fields(self, cells: Mapping[str, Json]) -> dict[str, Json]:
        if self._plan.inputs is not None:
            return {name: value for name, value in cells.items() if name in self._plan.inputs}
        return {name: value for name, value in cells.items() if name not in self._expect}

    def _key(self, cells: dict[str, Json], seen: Counter[str]) -> str:
        seen[content := digest(self._fields(cells))] += 1
        return f"{content}_{seen[content]}"

    def _group(self) -> str:
        """Names the rows' runs. It lasts as long as the results do, so that an interrupted row is found again."""
        prefix = f"batch-{digest(str(self.results.path.resolve()))[:8]}"
        earlier = self._store.groups(prefix) if self.results.path.exists() else []
        return earlier[-1] if earlier else f"{prefix}-{new_run_id()}"

    def _kept_lines(self, tries: Tries, pasts: dict[str, _Past], on_line: Callable[[Line], None]) -> Iterator[Line]:
        """The results that still count, numbered as the table is. Every other row is entered in `pasts`."""
        seen: Counter[str] = Counter()
        offsets: dict[str | int, int] = {}
        for offset, line in self.results.located():
            if bool(line.get("dry_run")) == self._dry_run:
                key = line.get("key") or (self._key(line["input"], seen) if "input" in line else line["row"])
                offsets[key] = offset
        unproven = 0
        for row in self._table():
            found = offsets.pop(row.key if row.key in offsets else row.number, None)
            line = {} if found is None else self.results.line_at(found)
            run_id = line.get("run") or ""
            # A line of version 1 names no recipe. Its run shows what is unchanged; without one, nothing can.
            is_unproven = "recipe" not in line and not self._store.has(run_id)
            if line.get("status") == "done" and (is_unproven or line.get("recipe") == self._recipe.digest):
                unproven += is_unproven
                line = judged({**line, "row": row.number, "input": row.cells}, self._check)
                self.totals.kept += 1
                self.totals.add(line)
                on_line(self._secrets.scrub_value(line))
                yield line
            else:
                earlier = tries.of(row.key, run_id)
                unrecorded = earlier[earlier.index(run_id) + 1 :] if run_id in earlier else earlier
                pasts[row.key] = past = _Past(run_id, usage_of(line) + tries.spent(unrecorded))
                self.totals.usage += past.usage
        for line in map(self.results.line_at, offsets.values()):
            tries.note_dropped(line.get("input") or {}, line.get("run") or "")
        if unproven:
            self.notices.append(
                f"kept {counted(unproven, 'result')} from an unknown graph and model; "
                f"if those have changed, delete {self.results.path.name} and run again"
            )
        if offsets:
            self.notices.append(f"dropped {counted(len(offsets), 'result')} that no row of the table matches")

    async def _work(
        self, pending: Iterator[_Row], tries: Tries, pasts: dict[str, _Past], on_line: Callable[[Line], None]
    ) -> None:
        try:
            for row in pending:
                if self._stopping or self.over_budget:
                    return
                if line := await self._run_row(row, tries, pasts[row.key]):
                    self.results.append(self._secrets.dumps(line))
                    self.totals.count(line)
                    on_line(line)
        except StudioError as error:  # The store or the results cannot be written, so no row could be kept.
            self._failure = self._failure or error
            self.stop()

    def _new_run(self, row: _Row, tries: Tries, past: _Past) -> Run:
        return new_run(
            self._document,
            converted(self._plan, row.fields),
            journal=tries.next_id(row.key, past.run),
            # A fork, unlike a resume, takes up a mended graph, and still repeats no call that is unchanged.
            fork=tries.fork(tries.of(row.key, past.run) or tries.before_edit(row.fields)),
            store=self._store,
            budget=self._budget,
            code=self._recipe.code,
            **self._options,
        )

    async def _run_row(self, row: _Row, tries: Tries, past: _Past) -> Line | None:
        try:
            run = await in_thread(lambda: self._new_run(row, tries, past))  # It waits for the disk.
        except StoreError:
            raise
        except StudioError as error:
            return self._line(row, Outcome("failed", error=str(error)), "", past)
        answers = Answerers()
        run.subscribe(answers.take)
        run.subscribe(self._count_usage)
        self._running.add(run)
        try:
            if self._stopping:
                run.stop()
            outcome = await run.execute()
        finally:
            self._running.discard(run)
        if outcome.status == "over_budget":
            self.over_budget = outcome.error
        if outcome.status in ("stopped", "over_budget"):
            return None
        line = self._line(row, outcome, run.id, past) | ({} if self._dry_run else answers.entry())
        return run.host.secrets.scrub_value(line)  # type: ignore[no-any-return]

    def _count_usage(self, event: RunEvent) -> None:
        if event.event == "usage":
            self._used += event.data["usage"]
            self.totals.usage += event.data["usage"]

    def _line(self, row: _Row, outcome: Outcome, run_id: str, past: _Past) -> Line:
        line = {"row": row.number, "status": "done" if outcome.status == "done" else "failed", "output": outcome.output}
        line |= {"run": run_id, "usage": asdict(past.usage + outcome.usage), "input": row.cells}
        line |= {"version": VERSION, "key": row.key, "recipe": self._recipe.digest}
        if outcome.error:
            line["error"] = outcome.error
        if self._dry_run:
            line["dry_run"] = True
        return judged(line, self._check)
