"""Writes a run's events to the store, with adaptive checkpoints."""

import asyncio
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.execution.scope import Saving
from studio.engine.log.events import Event, RunEvent, Text
from studio.sdk.store import OwnedRun
from studio.store.codec import encode
from studio.store.lane import Lane
from studio.store.packing import Packer
from studio.store.summary import RunSummary

BATCH_SECONDS = 0.1
"""Cheap results wait this long for company. It is also how far a watching window lags."""


class _Flushed(NamedTuple):
    summary: RunSummary | None
    definitions: list[Json]
    records: list[Json]
    durable: bool


class RunWriter:
    """A run's listener. Another thread does the writing, so that no other run waits for the disk."""

    def __init__(self, owned: OwnedRun, summary: RunSummary, secrets: Secrets, definitions: int = 0) -> None:
        self.summary = summary
        self._owned = owned
        self._secrets = secrets
        self._packer = Packer(definitions)
        self._pending: list[Json] = []
        self._flushed: deque[_Flushed] = deque()
        self._streams: dict[str, list[str]] = {}
        """Span → the pieces that it has streamed and that are not stored yet."""
        self._timer: asyncio.TimerHandle | None = None
        self._failure: Exception | None = None
        self._lane: Lane | None = None

    def record(self, event: RunEvent) -> Saving | None:
        """A durable event is on disk, with all before it, when what this gives is done."""
        if self._failure:
            raise self._failure
        if event.event == "text":
            self._hold(event)
            return None
        self._settle_stream(event)
        self._pending.append(encode(event, self._packer))
        if event.event == "run_started":
            return self._flush(replace(self.summary, status="running", ended=None, error=""))
        if event.event == "run_finished":
            status, usage, error = event.data["status"], event.data["usage"], event.data.get("error", "")
            # Releasing the run, which follows, puts it on disk.
            return self._flush(replace(self.summary, status=status, ended=event.time, usage=usage, error=error))
        if event.durable:
            return self._flush(durable=True)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush)
        return None

    def close(self) -> Saving | None:
        self._cancel_timer()
        if self._lane is None:
            self._close()
            return None
        return self._lane.submit(self._close)

    def _hold(self, event: Event[Any, Text]) -> None:
        """Stored piece by piece, a secret could not be masked."""
        if event.data.get("restart"):
            self._streams.pop(event.span, None)
        if event.data["text"]:
            self._streams.setdefault(event.span, []).append(event.data["text"])

    def _settle_stream(self, event: RunEvent) -> None:
        """Store a node's text in one piece before its end, unless the note of a reply already holds it."""
        if event.span not in self._streams:
            return
        if event.event == "note" and event.data["kind"] == "reply":
            del self._streams[event.span]
        elif event.event in ("node_finished", "node_failed", "node_cancelled"):
            text = "".join(self._streams.pop(event.span))
            text = text if event.event == "node_finished" else self._secrets.scrub_unfinished(text)
            whole = Event("text", event.path, event.span, event.time, Text(text=text, restart=True))
            self._pending.append(encode(whole, self._packer))

    def _flush(self, summary: RunSummary | None = None, *, durable: bool = False) -> Saving:
        self._cancel_timer()
        changed = summary if summary != self.summary else None
        self._flushed.append(_Flushed(changed, self._packer.take_definitions(), self._pending, durable))
        self._pending, self.summary = [], summary or self.summary
        self._lane = self._lane or Lane()
        return self._lane.submit(self._write)

    def _write(self) -> Exception | None:
        """All that is flushed by now shares one commit, as a model's reply and its node's result mostly do."""
        parts = [self._flushed.popleft() for _ in range(len(self._flushed))]
        if parts and self._failure is None:  # Later batches would refer to the lost one.
            try:
                summaries = [part.summary for part in parts if part.summary]
                facts = {"summary": self._secrets.dumps(summaries[-1].to_json())} if summaries else {}
                definitions = [each for part in parts for each in part.definitions]
                records = [each for part in parts for each in part.records]
                batch = self._secrets.sealed([definitions, records], separators=(",", ":"))
                self._owned.write(facts, batch, durable=any(part.durable for part in parts))
            except Exception as error:
                self._failure = error
        return self._failure

    def _close(self) -> Exception | None:
        self._owned.release(finished=self.summary.status == "done" and self._failure is None)
        return self._failure

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
