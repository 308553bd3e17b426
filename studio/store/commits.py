"""Group commit: all that a process has to write while the disk is busy goes into the next commit together."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

from studio.engine.execution.scope import Saving
from studio.sdk.store import Change, Entry, Owner, RunStore, StoreError

_MOST_CHANGES = 100
_GATHERING_SECONDS = 0.002
_RETRY_SECONDS = 1.0


class Update(NamedTuple):
    """A `Change` without what its owner knows."""

    entry: Entry | None = None
    words: list[str] | None = None
    body: bytes | None = None
    batch: bytes | None = None
    durable: bool = False


class Commits:
    """One thread does the writing, so that no event loop waits for the disk."""

    def __init__(self, backend: Callable[[], RunStore]) -> None:
        self._backend = backend
        self._thread = ThreadPoolExecutor(1, "run-store")
        self._lock = threading.Lock()
        self._waiting: dict[Owned, Saving] = {}
        self._is_working, self._last_size = False, 0

    def submit(self, owned: "Owned") -> Saving:
        with self._lock:
            if (saving := self._waiting.get(owned)) is None:
                saving = self._waiting[owned] = Future()
                saving.set_running_or_notify_cancel()  # From now on it cannot be cancelled.
            if not self._is_working:
                self._thread.submit(self._work_off)
                self._is_working = True
        return saving

    def _work_off(self) -> None:
        while group := self._next_group():
            changes = {owned: change for owned in group if (change := owned.next_change())}
            try:
                refused = self._backend().write(list(changes.values())) if changes else ()
                errors: dict[str, Exception] = {c.id: _refusal(c) for c in changes.values() if c.id in refused}
            except Exception as error:
                errors, refused = {change.id: error for change in changes.values()}, ()
            for owned, saving in group.items():
                if change := changes.get(owned):
                    owned.settle(change, errors.get(change.id), change.id in refused)
                saving.set_result(owned.failure)

    def _next_group(self) -> dict["Owned", Saving]:
        if self._waiting and self._last_size > 1:  # A commit costs far more than a change, and more are on their way.
            time.sleep(_GATHERING_SECONDS)
        with self._lock:
            one_each = {owned.id: owned for owned in reversed(list(islice(self._waiting, _MOST_CHANGES)))}
            self._is_working, self._last_size = bool(one_each), len(one_each) or self._last_size
            return {owned: self._waiting.pop(owned) for owned in reversed(one_each.values())}


class Owned:
    """The right to write to one entry. An entry that is new is made with its first update."""

    def __init__(self, commits: Commits, entry_id: str, attempt: float | None) -> None:
        self.id, self.owner = entry_id, Owner(uuid.uuid4().hex, attempt)
        self.batches: int | None = None
        """None until the entry exists."""
        self.failure: Exception | None = None
        """After one, nothing more is written, since later batches would refer to the lost one."""
        self._commits = commits
        self._make: Callable[[], Update | None] = lambda: None
        self._is_releasing = self._is_released = False

    def submit(self, make: Callable[[], Update | None]) -> Saving:
        """`make` is called when the next commit begins, on its thread, and gives all that is due by then."""
        self._make = make
        return self._commits.submit(self)

    def write(self, update: Update) -> None:
        """Blocks."""
        if error := self.submit(_once(update)).result():
            raise error

    def release(self, last: Update | None = None) -> Saving:
        """Makes all that was written durable, and lets go."""
        self._make = _once(last) if last else self._make
        self._is_releasing = True
        return self._commits.submit(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Lets go, and blocks until all is written."""
        if (error := self.release().result()) and not failure:
            raise error

    def next_change(self) -> Change | None:
        releases = self._is_releasing and not self._is_released  # Read first: all updates came before it.
        try:
            update = None if self.failure else self._make()
        except Exception as error:
            update, self.failure = None, error
        if update is None and (self.batches is None or not releases):
            return None
        entry, words, body, batch, durable = update or Update()
        number, is_new = (self.batches or 0) + (batch is not None), self.batches is None
        return Change(self.id, self.owner, is_new, entry, words, body, batch, number, durable or releases, releases)

    def settle(self, change: Change, error: Exception | None, is_refused: bool) -> None:
        self.failure = self.failure or error
        self.batches = self.batches if error else change.number
        self._is_released |= is_refused or (change.releases and not error)
        if change.releases and not self._is_released:  # Until it has let go, nobody else can go on with the run.
            again = threading.Timer(_RETRY_SECONDS, self.release)
            again.daemon = True
            again.start()


class TakenError(StoreError):
    """The id is in use, or the entry has another owner."""


def _once(update: Update) -> Callable[[], Update | None]:
    return partial(next, iter([update]), None)


def _refusal(change: Change) -> TakenError:
    if change.is_new:
        return TakenError(f"there is already a stored run '{change.id}'")
    return TakenError(f"another process has taken over the run {change.id}")
