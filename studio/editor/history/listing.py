"""Lists the store again and again without reading what has not changed."""

import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from studio.base.problems import StudioError
from studio.editor.forms.notation import summary
from studio.editor.runs.progress import Progress
from studio.editor.runs.stored import RunsOf
from studio.store.journal import Journal
from studio.store.summary import RunSummary

_MEASURING_SECONDS = 0.2
_SECONDS_FOR_EACH_ROW = 0.1
_LONGEST_INPUT = 40
_LOOKS_FOR_EACH_RUN = 25
"""A server may have stored very many runs of other graphs."""


class Listing:
    def __init__(self) -> None:
        self._known: dict[str, RunSummary] = {}
        self._read_at: dict[str, float] = {}
        self.worked: dict[RunSummary, float] = {}
        """The seconds that each run worked, as the Run panel counts them: without the waits for a person."""
        self.inputs: dict[str, str] = {}
        """By a run's id, the start of its input, which tells one request from the next."""

    def measure(self, store: Journal, runs: Iterable[RunSummary]) -> bool:
        """Fill in `worked` and `inputs` for a short while, since that reads whole logs. True if there was any to do."""
        due = [run for run in runs if (run not in self.worked if run.ended else run.id not in self.inputs)]
        deadline = time.monotonic() + _MEASURING_SECONDS
        for run in takewhile(lambda _: time.monotonic() < deadline, due):
            progress = None
            with suppress(StudioError):
                progress = Progress(store.reader(run.id).new_events())
            if run.ended:
                self.worked[run] = progress.clock() if progress else run.ended - run.started
            if run.status != "running" or (progress and progress.trace.events):
                given = progress.trace.events[0].data["input"] if progress and progress.trace.events else {}
                self.inputs[run.id] = summary(list(given.values()), _LONGEST_INPUT) if given else ""
        return bool(due)

    def read(self, store: Journal, graph: RunsOf | None, most: int, shown: str = "") -> tuple[list[RunSummary], bool]:
        """The newest runs, of one graph or of all, and whether there may be more. It blocks."""
        found: list[RunSummary] = []
        for looked_at, run_id in enumerate(store.store.ids()):
            if len(found) == most or looked_at == most * _LOOKS_FOR_EACH_RUN:
                return found, True
            if run := self._summary(store, run_id, graph, 0 if run_id == shown else len(found)):
                found.append(run)
        return found, False

    def _summary(self, store: Journal, run_id: str, graph: RunsOf | None, row: int) -> RunSummary | None:
        run = self._known.get(run_id)
        if run and run.name and graph and run not in graph:
            return None
        # Any run but a finished one may be resumed, here or elsewhere. Those far down the list are asked less often.
        is_due = time.monotonic() - self._read_at.get(run_id, 0) >= row * _SECONDS_FOR_EACH_ROW
        if not run or run.status == "running" or (run.status != "done" and is_due):
            self._read_at[run_id] = time.monotonic()
            try:
                run = self._known[run_id] = store.summary(run_id)
            except StudioError:  # It was deleted meanwhile.
                return None
        return run if graph is None or run in graph else None
