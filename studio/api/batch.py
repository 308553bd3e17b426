"""One run for each row of a table. Results go to a JSON Lines file, from which a batch goes on."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from studio.api.answers import Answers
from studio.api.batch_results import Results, Totals
from studio.api.runs import ForkPoint, new_run, plan_of, run_store
from studio.document.document import Document
from studio.document.expressions import parse_expression
from studio.document.problems import StudioError
from studio.document.rows import read_rows
from studio.document.values import Json
from studio.engine.plan import Plan
from studio.engine.reuse import digest
from studio.engine.run import Outcome, Run
from studio.journal.database import StoreError, unwritable
from studio.journal.lock import RunLock
from studio.journal.store import new_run_id
from studio.materialize.flow import input_fields

Row = tuple[int, dict[str, Json]]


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
        concurrency: int = 8,
    ) -> None:
        if out.resolve() in (rows.resolve(), document.path and document.path.resolve()):
            raise StudioError(f"the results would overwrite {out}: choose another file")
        self._rows = rows
        self._check = parse_expression(check) if check else None
        self._concurrency = concurrency
        self._dry_run = dry_run
        self._running: set[Run] = set()
        self._stopping = False
        self._failure: StudioError | None = None
        self._document = document
        self._options: dict[str, Json] = {"vars": vars, "dry_run": dry_run, "model": model, "answers": answers}
        self._options["plan"] = plan = plan or plan_of(document, vars=vars)
        self.secrets = new_run(document, {}, **self._options).host.secrets
        self.results = Results(out)
        self._fields = list(input_fields(plan))
        self.totals = Totals(rows=sum(1 for _ in self._numbered_rows()))
        if not self.totals.rows:
            raise StudioError(f"{rows} has no rows")

    def stop(self) -> None:
        """May be called from any thread. A later batch on the same results goes on from here."""
        self._stopping = True
        for run in list(self._running):
            run.stop()

    async def execute(self, on_line: Callable[[dict[str, Json]], None] = lambda _line: None) -> Totals:
        """Run the rows that are not done yet. `on_line` is given each line of the results, the kept ones first."""

        def report(line: dict[str, Json]) -> None:
            self.totals.add(line)
            on_line(line)

        with self._group() as group:
            done = self.results.keep_done(self._numbered_rows(), self._dry_run, self._judged, report)
            self.totals.kept = len(done)
            pending = (row for row in self._numbered_rows() if row[0] not in done)
            await asyncio.gather(*(self._work(pending, group, report) for _ in range(self._concurrency)))
        if self._failure:
            raise self._failure
        return self.totals

    def _numbered_rows(self) -> Iterator[Row]:
        return enumerate(read_rows(self._rows, self._fields), 1)

    @contextlib.contextmanager
    def _group(self) -> Iterator[str]:
        """Names the rows' runs. It lasts as long as the results do, so that an interrupted row is found again."""
        store, prefix = run_store(), f"batch-{digest(str(self.results.path.resolve()))[:8]}"
        try:
            store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(store.folder, error) from error
        lock = RunLock.take(store.folder / f"{prefix}.lock")
        if lock is None:
            raise StudioError(f"another batch is writing {self.results.path}")
        try:
            earlier = store.groups(prefix) if self.results.path.exists() else []
            yield earlier[-1] if earlier else f"{prefix}-{new_run_id()}"
        finally:
            lock.release()

    async def _work(self, pending: Iterator[Row], group: str, report: Callable[[dict[str, Json]], None]) -> None:
        try:
            for number, row in pending:
                if self._stopping:
                    return
                if line := await self._run_row(number, row, group):
                    self.results.append(self.secrets.dumps(line))
                    report(line)
        except StudioError as error:  # The store or the results cannot be written, so no row could be kept.
            self._failure = self._failure or error
            self.stop()

    async def _run_row(self, number: int, row: dict[str, Json], group: str) -> dict[str, Json] | None:
        store = run_store()
        attempt = next(n for n in itertools.count(1) if not store.has(f"{group}.{number}-{n}"))
        earlier = f"{group}.{number}-{attempt - 1}"
        # A fork, unlike a resume, takes up a mended graph, and still repeats no call that is unchanged.
        fork = ForkPoint(earlier) if attempt > 1 and store.summary(earlier).status != "damaged" else None
        try:
            run = new_run(self._document, row, journal=f"{group}.{number}-{attempt}", fork=fork, **self._options)
        except StoreError:
            raise
        except StudioError as error:
            return self._line(number, row, Outcome("failed", error=str(error)), "")
        self._running.add(run)
        try:
            if self._stopping:
                run.stop()
            outcome = await run.execute()
        finally:
            self._running.discard(run)
        if outcome.status == "stopped":
            return None
        return run.host.secrets.scrub_value(self._line(number, row, outcome, run.id))  # type: ignore[no-any-return]

    def _line(self, number: int, row: dict[str, Json], outcome: Outcome, run_id: str) -> dict[str, Json]:
        line = {"row": number, "status": "done" if outcome.status == "done" else "failed", "output": outcome.output}
        line |= {"run": run_id, "usage": asdict(outcome.usage), "input": row}
        if outcome.error:
            line["error"] = outcome.error
        if self._dry_run:
            line["dry_run"] = True
        return self._judged(line)

    def _judged(self, line: dict[str, Json]) -> dict[str, Json]:
        if self._check is None:
            return line
        line = {key: value for key, value in line.items() if key != "check_error"}
        row, output = line.get("input") or {}, line.get("output") or {}
        try:
            names = {"input": row, "output": output, **row, **output}
            return {**line, "passed": line["status"] == "done" and bool(self._check.evaluate(names))}
        except StudioError as error:
            return {**line, "passed": False, "check_error": str(error)}
