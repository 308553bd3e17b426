"""Lists the store again and again without reading what has not changed."""

import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from studio.base.problems import StudioError
from studio.editor.runs.progress import Progress
from studio.editor.runs.stored import RunsOf
from studio.journal.journal import Journal
from studio.journal.summary import RunSummary

_MEASURING_SECONDS = 0.2
_LOOKS_FOR_EACH_RUN = 25
"""A server may have stored very many runs of other graphs."""


class Listing:
    def __init__(self) -> None:
        self._known: dict[str, RunSummary] = {}
        self.worked: dict[RunSummary, float] = {}
        """The seconds that each run worked, as the Run panel counts them: without the waits for a person."""

    def measure(self, store: Journal, runs: Iterable[RunSummary]) -> bool:
        """Fill in `worked` for a short while, since that reads whole logs. True if there was anything to do."""
        due = [run for run in runs if run.ended and run not in self.worked]
        deadline = time.monotonic() + _MEASURING_SECONDS
        for run in takewhile(lambda _: time.monotonic() < deadline, due):
            self.worked[run] = (run.ended or 0) - run.started
            with suppress(StudioError):
                self.worked[run] = Progress(store.reader(run.id).new_events()).clock()
        return bool(due)

    def read(self, store: Journal, graph: RunsOf | None, most: int) -> tuple[list[RunSummary], bool]:
        """The newest runs, of one graph or of all, and whether there may be more. It blocks."""
        found: list[RunSummary] = []
        for looked_at, run_id in enumerate(store.store.ids()):
            if len(found) == most or looked_at == most * _LOOKS_FOR_EACH_RUN:
                return found, True
            if summary := self._summary(store, run_id, graph):
                found.append(summary)
        return found, False

    def _summary(self, store: Journal, run_id: str, graph: RunsOf | None) -> RunSummary | None:
        run = self._known.get(run_id)
        if run and run.name and graph and run not in graph:
            return None
        if not run or run.status != "done":  # Any run but a finished one may be resumed, here or elsewhere.
            try:
                run = self._known[run_id] = store.summary(run_id)
            except StudioError:  # It was deleted meanwhile.
                return None
        return run if graph is None or run in graph else None
