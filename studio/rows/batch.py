"""A batch: one variant, live unless told otherwise, whose kept lines are the user's file of results."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from studio.base.expressions import parse_expression
from studio.base.problems import StudioError, counted
from studio.document.document import Document
from studio.engine.log.reuse import digest
from studio.engine.log.trace import mode_of
from studio.rows.results import Line, Results, Totals, mode_of_line, twin, usage_of
from studio.rows.runner import HaltedError, Options, RowRunner, Task
from studio.rows.table import Row, Table
from studio.rows.withholding import reading_of_check
from studio.runs.calls import Case
from studio.runs.inputs import file_inputs
from studio.runs.trials import ready_trial
from studio.sdk.output import Usage
from studio.user.plans import plan_of


class Batch:
    """Making one reads the graph and every row, so that a fault in either is raised before anything runs."""

    def __init__(
        self, document: Document, rows: Path, out: Path, options: Options, check: str = "", expect: Collection[str] = ()
    ) -> None:
        if out.resolve() in (rows.resolve(), document.path and document.path.resolve()):
            raise StudioError(f"the results would overwrite {out}: choose another file")
        options = replace(options, live=options.live is not False)
        self.mode = mode_of(options.dry_run, not options.live)
        self.results = Results(twin(out, self.mode) if Results(out).outranks(self.mode) else out)
        self.notices: list[str] = []
        """What the user should know of the earlier results."""
        self.runner = (options.make_runner or RowRunner)(options, self.results, False)
        self._check = parse_expression(check) if check else None
        self._job = job = self.runner.job(document, plan_of(document, vars=options.vars), options.vars)
        readings = [reading_of_check(self._check)] if self._check else []
        self.table = Table(rows, [job.plan], expect, readings)
        ready_trial(job.plan, job.host, self.table.columns, [name for each in readings for name in each.fields])
        self.totals = Totals(rows=self.table.count)
        self._earlier_usage = Usage()
        self._dropped: dict[str, str] = {}
        """A digest of a column and its value → the try of the only dropped row that held it, or nothing."""

    @property
    def usage(self) -> Usage:
        """Of the rows that have been looked at, in all their tries."""
        return self._earlier_usage + self.runner.paid

    async def execute(self, on_line: Callable[[Line], None] = lambda _line: None) -> Totals:
        """Run the rows that are not done yet. `on_line` is given each line of the results, the kept ones too."""
        runner, places, unproven = self.runner, dict[int, int](), 0

        async def run_row(row: Row) -> None:
            nonlocal unproven
            last, tries = runner.last_line(row.key), runner.tries.get(row.key, [])
            unlisted = tries[tries.index(last["run"]) + 1 :] if last.get("run") in tries else tries
            before = usage_of(last) + runner.spent(unlisted)
            self._earlier_usage += before

            def finish(line: Line, is_new: bool) -> Line:
                line = {**line, "row": row.number, "input": row.cells}
                line |= {"contents": contents} if (contents := self.table.contents(row)) else {}
                line |= {"usage": (before + usage_of(line)).to_json()} if is_new else {}
                line |= {} if self.mode == "live" else {self.mode.replace(" ", "_"): True}
                return self.table.judged(line, self._check)

            with contextlib.suppress(HaltedError):  # The later rows may still have results to keep.
                self.totals.count(line := await runner.result(self._task(row, last), finish))
                places[row.number] = [*runner.offsets[row.key].values()][-1]
                unproven += "recipe" not in line
                on_line(line)

        with self.results.locked():
            if self.results.outranks(self.mode):
                raise StudioError(f"a {self.mode} would replace the results in {self.results.path}")
            async with runner.opened(self._job, f"batch of {self.table.path.name}", self._keys()):
                if runner.options.budget:
                    every = (run_id for tries in runner.tries.values() for run_id in tries)
                    runner.spent_before = runner.spent(each for each in every if each.endswith(self._job.recipe))
                dropped = self._find_dropped()
                ahead = ([self._task(row, runner.last_line(row.key))] for row in self.table)
                await runner.send_ahead(ahead, self.table.count)
                await runner.for_each(self.table, run_row)
            self._put_aside(dropped)
            self.results.keep_only(places[number] for number in sorted(places))
        if unproven:
            self.notices.append(
                f"kept {counted(unproven, 'result')} from an unknown graph and model; "
                f"if those have changed, delete {self.results.path.name} and run again"
            )
        self.totals.kept, self.totals.usage = len(runner.kept_since), self.usage
        return self.totals

    def _keys(self) -> Callable[[Line], str | None]:
        """A line of version 1 has no key, and perhaps no input."""
        seen, in_order = Counter[str](), list[str]()

        def key_of(line: Line) -> str | None:
            if mode_of_line(line) != self.mode:
                return None
            if "key" in line or "input" in line:
                return line.get("key") or self.table.key(line["input"], seen)
            in_order.extend(() if in_order else (row.key for row in self.table))
            return in_order[line["row"] - 1] if 0 < line["row"] <= len(in_order) else f"row {line['row']}"

        return key_of

    def _find_dropped(self) -> list[Line]:
        """The results that no row of the table matches."""
        keys = sorted(self.runner.offsets.keys() - (row.key for row in self.table)) if self.runner.offsets else []
        lines = sorted(map(self.runner.last_line, keys), key=lambda line: line["row"])
        for line in lines:
            for cell in (*map(digest, (line.get("input") or {}).items()), *line.get("contents", ())):
                self._dropped[cell] = "" if cell in self._dropped else line.get("run") or ""
        return lines

    def _put_aside(self, dropped: list[Line]) -> None:
        if dropped and self.mode != "dry run":
            aside = Results(self.results.path.with_suffix(f".dropped{self.results.path.suffix}"))
            for line in dropped:
                aside.append(self.runner.secrets.dumps(line))
            count = counted(len(dropped), "result")
            self.notices.append(f"dropped {count} that no row of the table matches; see {aside.path.name}")

    def _task(self, row: Row, last: Line) -> Task:
        """An edited row, or a changed or renamed file, goes on from the dropped one that it most resembles."""
        related = [last["run"]] if last.get("run") not in (None, "", *self.runner.tries.get(row.key, ())) else []
        if self._dropped and not last:
            given = {**row.fields, **{name: row.cells.get(name, "") for name in file_inputs(self._job.plan)}}
            cells = [*(digest(cell) for cell in given.items() if cell[1] != ""), *self.table.contents(row)]
            related = [run_id for run_id, _ in Counter(filter(None, map(self._dropped.get, cells))).most_common(1)]
        return Task(self._job, row.fields, Case(row.key), related)
