"""Decides which rows have a result that still counts, and runs the others."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from studio.base.expressions import parse_expression
from studio.base.problems import StudioError, counted
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.engine.log.reuse import digest
from studio.engine.log.trace import mode_of
from studio.rows.batch.recipe import recipe_of
from studio.rows.batch.results import VERSION, Line, Results, Totals, mode_of_line, twin, usage_of
from studio.rows.batch.runner import Job, RowRunner, Try
from studio.rows.batch.table import Row, Table
from studio.rows.batch.tries import Tries, groups_of, line_of
from studio.rows.batch.withholding import reading_of_check
from studio.runs.answers import Answers
from studio.runs.calls import Case
from studio.runs.prices import require_prices
from studio.runs.recordings import Recorder, Replay
from studio.runs.spec import Setup
from studio.runs.stores import run_store
from studio.runs.trials import ready_trial
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.store.store import Store, new_run_id
from studio.user.plans import plan_of


class _Past(NamedTuple):
    """Of a row that must run: the try that its last line named, and all that it has spent."""

    run: str = ""
    usage: Usage = Usage()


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
        trial: bool = False,
        again: bool = False,
        model: str | None = None,
        answers: Answers | None = None,
        check: str = "",
        expect: Collection[str] = (),
        budget: Budget | None = None,
        concurrency: int = 8,
        store: Store | None = None,
        recorder: Recorder | None = None,
        replay: Replay | None = None,
        make_runner: Callable[..., RowRunner] = RowRunner,
    ) -> None:
        self.results = Results(out)
        if out.resolve() in (rows.resolve(), document.path and document.path.resolve()):
            raise StudioError(f"the results would overwrite {out}: choose another file")
        self.mode = mode_of(dry_run, trial)
        if self.results.outranks(self.mode):
            self.results = Results(twin(out, self.mode))
        self.notices: list[str] = []
        """What the user should know of the earlier results."""
        self._concurrency, self._dry_run, self._store = concurrency, dry_run, store or run_store()
        self._check = parse_expression(check) if check else None
        self._failure: StudioError | None = None
        self._earlier_usage = Usage()
        self.runner = make_runner(self._store, budget, recorder, replay)
        plan = plan or plan_of(document, vars=vars)
        setup = Setup(document, plan, vars or {}, model, dry_run, trial)
        host = self.runner.host_for(setup)
        self._secrets, self._recipe = host.secrets, recipe_of(plan, host)
        self._job = Job(replace(setup, code=self._recipe.code), self._recipe, answers, again)
        self._title = f"batch of {rows.name}"
        self._table = Table(rows, [plan], expect, [reading_of_check(self._check)] if self._check else [])
        ready_trial(plan, host, self._table.columns, reading_of_check(self._check).fields if self._check else ())
        self.totals = Totals(rows=self._table.count)
        require_prices(plan, host, budget)
        self.withheld = self._table.withheld

    @property
    def over_budget(self) -> str:
        """Why it ended early, if the budget was the reason."""
        return self.runner.over_budget

    @property
    def usage(self) -> Usage:
        """Up to now. `totals` has it once the batch has ended."""
        return self._earlier_usage + self.runner.paid

    def stop(self) -> None:
        """May be called from any thread. A later batch on the same results goes on from here."""
        self.runner.stop()

    async def execute(self, on_line: Callable[[Line], None] = lambda _line: None) -> Totals:
        """Run the rows that are not done yet. `on_line` is given each line of the results, the kept ones first."""
        with self.results.locked():
            if self.results.outranks(self.mode):
                raise StudioError(
                    f"a {self.mode} would replace the results in {self.results.path}: choose another file"
                )
            prefix = f"batch-{digest(str(self.results.path.resolve()))[:8]}"
            async with self.runner.working(prefix):
                with self._store.group(group := line_of(self._job.setup, self._group(prefix), self._title)):
                    await self._run_rows(Tries(self._store, group.id, self._dry_run), on_line)
            self.results.sort()
        return self.totals

    async def _run_rows(self, tries: Tries, on_line: Callable[[Line], None]) -> None:
        self.runner.spent_before = tries.spent_on(self._recipe) if self.runner.budget else Usage()
        pasts: dict[str, _Past] = {}
        self.results.replace(map(self._secrets.dumps, self._kept_lines(tries, pasts, on_line)))
        self._earlier_usage = self.totals.usage
        ahead = ([self._next_try(row, tries, pasts[row.key])] for row in self._table if row.key in pasts)
        await self.runner.send_ahead(ahead, len(pasts))
        pending, at_once = (row for row in self._table if row.key in pasts), self.runner.at_once(self._concurrency)
        await asyncio.gather(*(self._work(pending, tries, pasts, on_line) for _ in range(at_once)))
        self.totals.usage = self.usage
        if self._failure:
            raise self._failure

    def _group(self, prefix: str) -> str:
        """Names the rows' runs. It lasts as long as the results do, so that an interrupted row is found again."""
        earlier = groups_of(self._store, prefix) if self.results.path.exists() else []
        return earlier[-1] if earlier else f"{prefix}-{new_run_id()}"

    def _kept_lines(self, tries: Tries, pasts: dict[str, _Past], on_line: Callable[[Line], None]) -> Iterator[Line]:
        """The results that still count, numbered as the table is. Every other row is entered in `pasts`."""
        seen: Counter[str] = Counter()
        offsets: dict[str | int, int] = {}
        for offset, line in self.results.located():
            if mode_of_line(line) == self.mode:
                key = line.get("key") or (self._table.key(line["input"], seen) if "input" in line else line["row"])
                offsets[key] = offset
        unproven = 0
        for row in self._table:
            found = offsets.pop(row.key if row.key in offsets else row.number, None)
            line = {} if found is None else self.results.line_at(found)
            run_id = line.get("run") or ""
            # A line of version 1 names no recipe. Its run shows what is unchanged; without one, nothing can.
            is_unproven = "recipe" not in line and not self._store.has(run_id)
            counts = line.get("status") == "done" and (is_unproven or line.get("recipe") == self._recipe.digest)
            if counts and not self.runner.replay and self.runner.is_recorded(line, Case(row.key)):
                unproven += is_unproven
                line = self._table.judged({**line, "row": row.number, "input": row.cells}, self._check)
                self.totals.kept += 1
                self.totals.add(line)
                on_line(self._secrets.scrub_value(line))
                yield line
            else:
                earlier = tries.of(row.key, run_id)
                unrecorded = earlier[earlier.index(run_id) + 1 :] if run_id in earlier else earlier
                pasts[row.key] = past = _Past(run_id, usage_of(line) + tries.spent(unrecorded))
                self.totals.usage += past.usage
        aside = Results(self.results.path.with_suffix(f".dropped{self.results.path.suffix}"))
        for line in map(self.results.line_at, offsets.values()):
            if self.mode != "dry run":
                aside.append(self._secrets.dumps(line))
            tries.note_dropped(line.get("input") or {}, line.get("run") or "")
        if unproven:
            self.notices.append(
                f"kept {counted(unproven, 'result')} from an unknown graph and model; "
                f"if those have changed, delete {self.results.path.name} and run again"
            )
        if offsets and self.mode != "dry run":
            count = counted(len(offsets), "result")
            self.notices.append(f"dropped {count} that no row of the table matches; see {aside.path.name}")

    async def _work(
        self, pending: Iterator[Row], tries: Tries, pasts: dict[str, _Past], on_line: Callable[[Line], None]
    ) -> None:
        try:
            for row in pending:
                if self.runner.is_halted:
                    return
                if line := await self._run_row(row, tries, pasts[row.key]):
                    self.results.append(self._secrets.dumps(line))
                    self.totals.count(line)
                    on_line(line)
        except StudioError as error:  # The store or the results cannot be written, so no row could be kept.
            self._failure = self._failure or error
            self.stop()

    def _next_try(self, row: Row, tries: Tries, past: _Past) -> Try:
        earlier = [] if self.runner.replay else tries.of(row.key, past.run) or tries.before_edit(row.fields)
        return Try(self._job, tries.add(row.key, self._recipe, past.run), row.fields, Case(row.key), earlier)

    async def _run_row(self, row: Row, tries: Tries, past: _Past) -> Line | None:
        if (tried := await self.runner.run(self._next_try(row, tries, past))) is None:
            return None
        line = {"row": row.number, **tried.line, "usage": asdict(past.usage + tried.paid), "input": row.cells}
        line |= {"version": VERSION, "key": row.key, "recipe": self._recipe.digest, **tried.answered_by}
        line |= {} if self.mode == "live" else {self.mode.replace(" ", "_"): True}
        return self._secrets.scrub_value(self._table.judged(line, self._check))  # type: ignore[no-any-return]
