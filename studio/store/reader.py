"""Reads a stored run, also while another process writes it."""

from studio.base.masking import Secrets, unsealed
from studio.base.values import Json
from studio.engine.log.events import Event
from studio.engine.log.trace import Trace
from studio.sdk.store import RunStore, StoreError
from studio.store.codec import decode
from studio.store.unpacking import Unpacker


class RunReader:
    def __init__(self, store: RunStore, run_id: str, secrets: Secrets | None = None) -> None:
        """With `secrets`, their values are put back in place of the masks."""
        self._secrets = secrets
        self.run_id = run_id
        self.unpacker = Unpacker()
        self._store = store
        self._batches = 0

    def fact(self, name: str) -> Json:
        return unsealed(self._store.fact(self.run_id, name), self._secrets)

    def new_events(self) -> list[Event]:
        """The events since the last call."""
        events: list[Event] = []
        try:
            for batch in self._store.batches(self.run_id, self._batches):
                definitions, records = unsealed(batch, self._secrets)
                self.unpacker.definitions += definitions
                events += (decode(record, self.unpacker) for record in records)
                self._batches += 1
        except (ValueError, LookupError, TypeError) as error:
            remedy = f"remove it with: studio runs delete {self.run_id}"
            raise StoreError(f"the stored run {self.run_id} is damaged ({error}); {remedy}") from error
        return events

    def trace(self) -> Trace:
        """The whole run. Call it in place of the first `new_events`."""
        return Trace(self.new_events())
