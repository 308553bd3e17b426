"""Reads a stored run, also while another process writes it."""

from collections.abc import Callable

from studio.base.masking import Secrets, unsealed
from studio.base.values import Json
from studio.engine.log.events import Event
from studio.engine.log.trace import Trace
from studio.store.blobs import damaged
from studio.store.codec import decode
from studio.store.unpacking import Unpacker


class RunReader:
    def __init__(self, run_id: str, batches: Callable[[str, int], list[Json]], secrets: Secrets | None = None) -> None:
        """With `secrets`, their values are put back in place of the masks."""
        self.run_id = run_id
        self.unpacker = Unpacker()
        self._batches, self._secrets, self._read = batches, secrets, 0

    def new_events(self) -> list[Event]:
        """The events since the last call."""
        events: list[Event] = []
        try:
            for batch in self._batches(self.run_id, self._read):
                definitions, records = unsealed(batch, self._secrets)
                self.unpacker.definitions += definitions
                events += (decode(record, self.unpacker) for record in records)
                self._read += 1
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(self.run_id, error) from error
        return events

    def trace(self) -> Trace:
        """The whole run. Call it in place of the first `new_events`."""
        return Trace(self.new_events())
