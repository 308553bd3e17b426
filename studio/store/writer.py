"""Writes a run's events to the store, with adaptive checkpoints."""

import asyncio
from collections import deque
from typing import Any, NamedTuple

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.execution.scope import Saving
from studio.engine.log.events import Event, RunEvent, Text
from studio.store.blobs import to_bytes
from studio.store.codec import encode
from studio.store.commits import Owned, Update
from studio.store.packing import Packer
from studio.store.tally import Tally

BATCH_SECONDS = 0.1
"""Cheap results wait this long for company. It is also how far a watching window lags."""


class _Flushed(NamedTuple):
    listing: Update | None
    definitions: list[Json]
    records: list[Json]
    durable: bool


class RunWriter:
    """A run's listener. A new run is stored with its first event."""

    def __init__(self, owned: Owned, tally: Tally, secrets: Secrets, setup: Json = None, definitions: int = 0) -> None:
        self._owned, self._tally, self._secrets, self._setup = owned, tally, secrets, setup
        self._packer = Packer(definitions)
        self._pending: list[Json] = []
        self._flushed: deque[_Flushed] = deque()
        self._streams: dict[str, list[str]] = {}
        """Span → the pieces that it has streamed and that are not stored yet."""
        self._timer: asyncio.TimerHandle | None = None

    def record(self, event: RunEvent) -> Saving | None:
        """A durable event is on disk, with all before it, when what this gives is done."""
        if self._owned.failure:
            raise self._owned.failure
        if event.event == "text":
            self._hold(event)
            return None
        self._settle_stream(event)
        self._pending.append(encode(event, self._packer))
        self._tally.add(event)
        if event.event == "run_started":
            return self._flush(self._tally.update(self._secrets))
        if event.event == "run_finished":  # Closing, which follows, puts it on disk.
            self._seal(self._tally.update(self._secrets), False)
        elif event.durable:
            return self._flush(durable=True)
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush)
        return None

    def close(self) -> Saving:
        self._cancel_timer()
        return self._owned.release()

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

    def _flush(self, listing: Update | None = None, *, durable: bool = False) -> Saving:
        self._seal(listing, durable)
        return self._owned.submit(self._update)

    def _seal(self, listing: Update | None, durable: bool) -> None:
        self._cancel_timer()
        self._flushed.append(_Flushed(listing, self._packer.take_definitions(), self._pending, durable))
        self._pending = []

    def _update(self) -> Update | None:
        """All that is flushed by now shares one batch, as a model's reply and its node's result mostly do."""
        if not (parts := [self._flushed.popleft() for _ in range(len(self._flushed))]):
            return None
        definitions = [each for part in parts for each in part.definitions]
        records = [each for part in parts for each in part.records]
        batch = to_bytes(self._secrets.sealed([definitions, records], separators=(",", ":")))
        body, self._setup = None if self._setup is None else to_bytes(self._secrets.sealed(self._setup)), None
        listing = next((part.listing for part in reversed(parts) if part.listing), Update())
        return Update(listing.entry, listing.words, body, batch, any(part.durable for part in parts))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
