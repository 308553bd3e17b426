"""The served runs that wait for their owner's answer."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from studio.runs.outcomes import open_questions
from studio.sdk.store import StoreError
from studio.store.store import Filter, Store
from studio.store.summary import RunSummary

_MOST = 500


class Inbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._asks = lru_cache(8 * _MOST)(self._asks_the_owner)  # It is asked every few seconds.

    def read(self, graphs: Sequence[str]) -> list[RunSummary]:
        """The one that has waited longest comes first. It blocks."""
        waiting = self._store.find(Filter(graphs, status="waiting"))
        return list(islice((run for run in waiting if run.served and self._asks(run)), _MOST))[::-1]

    def _asks_the_owner(self, run: RunSummary) -> bool:
        """A question for the caller is the owner's too if no person started the run."""
        with suppress(StoreError):  # One damaged run must not hide the others.
            asks = open_questions(self._store.trace(run.id))
            return any(not (ask.question.for_caller and run.visitor) for ask in asks)
        return True
