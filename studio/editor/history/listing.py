"""Lists the store again and again without reading what has not changed."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import takewhile

from studio.base.problems import StudioError
from studio.editor.runs.progress import Progress
from studio.journal.journal import Journal
from studio.journal.summary import RunSummary

_MEASURING_SECONDS = 0.2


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

    def read(self, store: Journal, file: str | None, most: int, also: Collection[str] = ()) -> list[RunSummary]:
        """The newest runs; if a file is given, only its own and those whose id is in `also`. It blocks."""
        found: list[RunSummary] = []
        for run_id in store.store.ids():
            wanted = None if run_id in also else file
            if (summary := self._summary(store, run_id, wanted)) and wanted in (None, summary.file):
                found.append(summary)
                if len(found) == most:
                    break
        return found

    def _summary(self, store: Journal, run_id: str, file: str | None) -> RunSummary | None:
        known = self._known.get(run_id)
        # Any run but a finished one may be resumed, here or elsewhere.
        if known and (known.status == "done" or (known.name and file not in (None, known.file))):
            return known
        with suppress(StudioError):  # It was deleted meanwhile.
            self._known[run_id] = store.summary(run_id)
            return self._known[run_id]
        return None
