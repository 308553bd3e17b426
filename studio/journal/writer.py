"""Writes a run's events to its file, with adaptive checkpoints."""

import asyncio
import contextlib
from dataclasses import replace

from studio.document.values import Json
from studio.engine.events import Event
from studio.engine.secrets import Secrets
from studio.journal.codec import encode
from studio.journal.database import Database, StoreError
from studio.journal.lock import RunLock
from studio.journal.packing import Packer
from studio.journal.summary import RunSummary

BATCH_SECONDS = 0.1
"""Cheap results wait this long for company. It is also how far a watching window lags."""


class RunWriter:
    """A run's listener. A durable event is on disk, with all before it, when `record` returns."""

    def __init__(
        self, database: Database, lock: RunLock, summary: RunSummary, secrets: Secrets, definitions: int = 0
    ) -> None:
        self.summary = summary
        self._database = database
        self._lock = lock
        self._secrets = secrets
        self._packer = Packer(definitions)
        self._pending: list[Json] = []
        self._timer: asyncio.TimerHandle | None = None
        self._failure: StoreError | None = None

    def record(self, event: Event) -> None:
        if self._failure:
            raise self._failure
        if event.event == "text":
            return
        self._pending.append(encode(event, self._packer))
        if event.event == "run_started":
            self._flush(replace(self.summary, status="running", ended=None, error=""), durable=False)
        elif event.event == "run_finished":
            status, usage, error = event.data["status"], event.data["usage"], event.data.get("error", "")
            # Closing the file, which follows, puts it on disk.
            self._flush(replace(self.summary, status=status, ended=event.time, usage=usage, error=error), durable=False)
        elif event.durable:
            self._flush(None, durable=True)
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush_batch)

    def close(self) -> None:
        self._cancel_timer()
        self._database.close()
        self._lock.release()
        if self.summary.status == "done":
            with contextlib.suppress(OSError):
                self._database.path.with_suffix(".lock").unlink()

    def _flush_batch(self) -> None:
        try:
            self._flush(None, durable=False)
        except StoreError as error:
            self._failure = error  # A timer has no caller, so the next event reports it.

    def _flush(self, summary: RunSummary | None, *, durable: bool) -> None:
        self._cancel_timer()
        batch, self._pending = [self._packer.take_definitions(), self._pending], []
        facts = {"summary": self._secrets.dumps(summary.to_json())} if summary else {}
        self._database.write(facts, self._secrets.dumps(batch, separators=(",", ":")), durable=durable)
        self.summary = summary or self.summary

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
