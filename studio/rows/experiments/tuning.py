"""Searches for better instructions with GEPA, and tests the best on rows that it never saw."""

import asyncio
import difflib
import heapq
import math
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from studio.base.code import in_thread
from studio.base.problems import StudioError, counted, missing_name, suggestion
from studio.base.spans import stack_of
from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.materialize.selectors import select_paths
from studio.rows.earlier import logged_calls
from studio.rows.experiments import proposals
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile
from studio.rows.experiments.page import written_fields
from studio.rows.experiments.scores import Judge, lone_agent
from studio.rows.experiments.statistics import Difference, Estimate, difference, estimate
from studio.rows.experiments.variants import agents_of, instructing, instructions_key, written_instructions
from studio.rows.results import Line, usage_of
from studio.rows.runner import HaltedError, Job, Task
from studio.rows.table import Row
from studio.runs.calls import Case
from studio.sdk.plan import PlannedNode

T = TypeVar("T")
Texts = dict[str, str]
"""An agent's path → its instructions."""
_FEWEST_ROWS = 4
_HELD_OUT = 0.4
_CALLS_FOR_EACH = 3
"""The budget must cover all rows that are used this many times, so that most of it is left for the search."""
_MARGIN = 1.25
_MOST_REPEATED = 8
"""Proposals in a row that were made before. Then the teacher has run out of ideas."""


@dataclass(frozen=True)
class Tuned:
    before: Texts
    after: Texts
    variant: dict[str, Json] | None
    """None if nothing did better on the rows that it learned from."""
    learned_on: int
    tested_on: int
    tried: int
    scores: tuple[Estimate, Estimate] | None = None
    gain: Difference | None = None

    def added_to(self, file: ExperimentFile) -> tuple[ExperimentFile, str]:
        """Also gives the variant's name."""
        return file.with_variant("tuned", {"description": self.verdict, **(self.variant or {})})

    @property
    def diff(self) -> list[str]:
        pairs = ((path, old.splitlines(), self.after[path].splitlines()) for path, old in self.before.items())
        return [
            line for path, a, b in pairs for line in difflib.unified_diff(a, b, path, f"{path} (tuned)", lineterm="")
        ]

    @property
    def verdict(self) -> str:
        search = f"{counted(self.tried, 'proposal')} on {counted(self.learned_on, 'row')}"
        if self.variant is None:
            return f"It found nothing better than the present instructions, after trying {search}."
        if not (self.gain and self.scores):
            return f"It tried {search}, but ended before the best was tested on other rows, so any gain is unproven."
        meaning = {
            "better": "That gain is more than noise.",
            "worse": "It is worse there: do not adopt it.",
            "never held": "It never held there, before or after: look at the score itself.",
            "no row changed": "No row changed, so it shows no gain.",
        }.get(self.gain.verdict, "That may be only noise: it is no evidence that the proposal is better.")
        return (
            f"It tried {search}. On {counted(self.tested_on, 'row')} that it did not learn from, the score went from "
            f"{self.scores[0].mean:.2f} to {self.scores[1].mean:.2f}: {self.gain}. {meaning}"
        )


class Tuning:
    """Making one checks all that can be checked without a call. It is also GEPA's adapter."""

    def __init__(
        self, experiment: Experiment, path: str, score: str, max_calls: int, start: str = "", teacher: str = ""
    ) -> None:
        """`start` is the variant to improve, by default the first. `teacher` is the model that writes proposals."""
        self.experiment, self.max_calls, self._runner = experiment, max_calls, experiment.runner
        self._start, self._score = start or next(iter(experiment.jobs)), score
        if score not in experiment.scores:
            raise StudioError(missing_name("score", score, experiment.scores))
        if self._start not in experiment.jobs:
            raise StudioError(missing_name("variant", start, experiment.jobs))
        plan = experiment.jobs[self._start].plan
        agents = agents_of(plan)
        chosen = [agents[each] for each in select_paths(plan, {"path": path}) if each in agents]
        if not chosen:
            raise StudioError(
                f"the path '{path}' matches no agent{suggestion(path, (a.name for a in agents.values()))}"
            )
        known_vars = {*experiment.graph.vars(), *experiment.jobs[self._start].setup.vars}
        self._seed = {node.path: written_instructions(node, known_vars) for node in chosen}
        self._jobs = {digest(self._seed): experiment.jobs[self._start]}
        self._check_reach()
        self.teacher = self._teacher_job(teacher, chosen[0])
        self._learning, self._held = self._split(len(agents) + isinstance(experiment.scores[score], Judge))
        self._asked = self._repeated = 0
        self._proposed: set[str] = set()
        self._failure = ""
        self._tell: Callable[[str], None] = lambda _text: None

    async def execute(self, tell: Callable[[str], None] = lambda _text: None) -> Tuned:
        """`tell` is given a line of progress, from any thread."""
        runner, self._loop, self._tell = self._runner, asyncio.get_running_loop(), tell
        await self.experiment.load_scores()
        async with self.experiment.opened():
            runner.call_limit = self.max_calls
            tell(f"scoring the present instructions on {counted(len(self._held), 'row')} that are kept for the test")
            before = await self._cells(self._seed, self._held)
            if runner.refusal:
                raise StudioError(runner.refusal)
            if len(before) < len(self._held) and not runner.stopping:
                raise StudioError(f"{runner.over_budget} before the present instructions were scored: allow more calls")
            if before and all("error" in cell for cell in before.values()):
                raise StudioError(f"every row failed, as in: {next(iter(before.values()))['error']}")
            needed = sum(usage_of(cell).calls + cell["judging"]["calls"] for cell in before.values())
            runner.call_limit = max(self.max_calls - math.ceil(needed * _MARGIN), 0)
            best = await in_thread(self._search)
            if runner.refusal:
                raise StudioError(runner.refusal)
            if self._failure and not self._proposed:
                raise StudioError(f"the model that writes proposals failed: {self._failure}")
            runner.call_limit, runner.over_budget = self.max_calls, ""
            after = {} if best == self._seed else await self._cells(best, self._held)
        counts = len(self._learning), len(after), len(self._proposed)
        if best == self._seed or len(after) < len(self._held):
            return Tuned(self._seed, best, None if best == self._seed else self._variant(best), *counts)
        old, new = ([cells[row.key]["scores"][self._score] for row in self._held] for cells in (before, after))
        return Tuned(
            self._seed, best, self._variant(best), *counts, (estimate(old), estimate(new)), difference(old, new)
        )

    def _search(self) -> Texts:
        from gepa.api import optimize

        def is_over(gepa_state: Any) -> bool:
            best = max(gepa_state.program_full_scores_val_set)
            self._tell(f"{counted(len(self._proposed), 'proposal')} tried; the best scores {best:.2f} while learning")
            is_halted = self._runner.is_halted or self._failure or self._repeated >= _MOST_REPEATED
            return bool(is_halted or best >= 1 or gepa_state.i >= self.max_calls)

        # With rows to spare, proposals are ranked on other rows than those that they were written from.
        half = len(self._learning) // 2
        shown, ranked = (self._learning[:half], self._learning[half:]) if half >= 10 else (self._learning,) * 2
        adapter: Any = self
        result: Any = optimize(self._seed, shown, ranked, adapter=adapter, stop_callbacks=is_over, logger=self)
        return dict(result.best_candidate)

    def log(self, message: str) -> None:
        """GEPA would print its own progress."""

    def evaluate(self, batch: list[Row], candidate: Texts, capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        found = self._wait(self._cells(candidate, batch))
        cells = [found.get(row.key) for row in batch]  # One that the budget cut off counts against the proposal.
        scores = [cell["scores"][self._score] if cell else 0.0 for cell in cells]
        return EvaluationBatch([None] * len(cells), scores, cells if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Texts, eval_batch: Any, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Json]]]:
        cells = list(filter(None, eval_batch.trajectories))
        return {path: [self._example(cell, path) for cell in cells] for path in components_to_update}

    def propose_new_texts(
        self, candidate: Texts, reflective_dataset: Mapping[str, Sequence[Json]], components_to_update: list[str]
    ) -> Texts:
        texts = {path: candidate[path] for path in components_to_update}
        for path, old in texts.items():
            self._asked += 1
            asked = {"message": proposals.question(old, reflective_dataset[path])}
            try:
                line = self._wait(
                    self._runner.result(Task(self.teacher, asked, Case(digest(asked), self._asked, "teacher")))
                )
            except HaltedError:
                break
            if line["status"] != "done":
                self._failure = "" if self._proposed else line["error"]
                break
            texts[path] = proposals.fitted(line["output"]["reply"], old)
            self._repeated = self._repeated + 1 if texts[path] in self._proposed else 0
            self._proposed.add(texts[path])
        return texts

    def _example(self, cell: Line, path: str) -> dict[str, Json]:
        calls = [call for call in logged_calls(self._runner.store, cell.get("run", "")) if "reply" in call]
        own = [call for call in calls if stack_of(call["span"])[-1].path == path]
        asked = [each["content"] for each in own[-1]["request"]["messages"] if each["role"] == "user"] if own else []
        return {
            "The agent was asked": asked[0] if asked else "(it did not run)",
            "It replied": own[-1]["reply"]["text"] if own else "",
            "The final result": written_fields(cell) if len(calls) > len(own) else "",
            "Expected": {name: cell["input"].get(name) for name in self.experiment.table.expect} or "",
            "Score, from 0 to 1": cell["scores"][self._score],
            "Why": cell.get("error") or cell["reasons"].get(self._score, ""),
        }

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _cells(self, texts: Texts, rows: Sequence[Row]) -> dict[str, Line]:
        if (key := digest(texts)) not in self._jobs:
            self._jobs[key] = self.experiment.job("tuned", self._variant(texts))
        cells, scores = {}, {self._score: self.experiment.scores[self._score]}

        async def run(row: Row) -> None:
            cells[row.key] = await self.experiment.cell("tuned", self._jobs[key], row, 1, scores)

        await self._runner.for_each({row.key: row for row in rows}.values(), run)
        return cells

    def _variant(self, texts: Texts) -> dict[str, Json]:
        start = self.experiment.file.variants[self._start]
        nodes = self.experiment.jobs[self._start].plan.nodes
        rules = [instructing(nodes[path], text) for path, text in texts.items() if text != self._seed[path]]
        kept = {key: value for key, value in start.items() if key != "description"}
        return {**kept, "rules": [*start.get("rules", ()), *rules]}

    def _check_reach(self) -> None:
        probe = "Any other instructions."
        plan = self.experiment.job("tuned", self._variant(dict.fromkeys(self._seed, probe))).plan
        for path in self._seed:
            key = instructions_key(node := plan.nodes[path])
            if getattr(node.settings, key) != probe:
                cause = node.origins[key][0].label if key in node.origins else "a seal"
                raise StudioError(f"no variant can change the instructions of {path}, because of {cause}")

    def _teacher_job(self, name: str, agent: PlannedNode) -> Job:
        file, graph = self.experiment.file, self.experiment.jobs[self._start].setup.document
        try:
            return lone_agent("teacher", {"outputs": ["reply"]}, name or None, file, graph, self._runner)
        except StudioError:
            if name or not agent.kind or not (own := agent.config.get(agent.kind.model_setting)):
                raise
            return lone_agent("teacher", {"outputs": ["reply"]}, own, file, graph, self._runner)

    def _split(self, calls_a_row: int) -> tuple[list[Row], list[Row]]:
        """By the rows' digests, so that the order of the table does not matter, and twins fall on no two sides."""
        affordable = self.max_calls // (_CALLS_FOR_EACH * calls_a_row)
        if affordable < _FEWEST_ROWS:
            least = _FEWEST_ROWS * _CALLS_FOR_EACH * calls_a_row
            raise StudioError(
                f"a budget of {counted(self.max_calls, 'call')} is too small: tuning needs {least} or more"
            )
        distinct = (row for row in self.experiment.table if row.key.endswith("_1"))
        rows = heapq.nsmallest(affordable, distinct, key=lambda row: row.key)
        if len(rows) < _FEWEST_ROWS:
            raise StudioError(f"tuning needs {_FEWEST_ROWS} different rows or more: some to learn on, and some to test")
        held = round(len(rows) * _HELD_OUT)
        return rows[held:], rows[:held]
