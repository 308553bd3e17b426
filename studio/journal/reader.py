"""Reads a stored run, also while another process writes it."""

from pathlib import Path

from studio.base.values import Json
from studio.engine.log.events import Event
from studio.engine.log.trace import Trace
from studio.journal.codec import decode
from studio.journal.database import Database
from studio.journal.unpacking import Unpacker


class RunReader:
    """Keeps no file open between calls."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unpacker = Unpacker()
        self._sequence = 0

    def fact(self, name: str) -> Json:
        database = Database(self.path)
        try:
            return database.fact(name)
        finally:
            database.close()

    def new_events(self) -> list[Event]:
        """The events since the last call."""
        database = Database(self.path)
        events: list[Event] = []
        try:
            with database.explained():
                for sequence, (definitions, records) in database.batches_after(self._sequence):
                    if sequence != self._sequence + 1:
                        raise ValueError("part of its log is missing")
                    self.unpacker.definitions += definitions
                    events += (decode(record, self.unpacker) for record in records)
                    self._sequence = sequence
        finally:
            database.close()
        return events

    def trace(self) -> Trace:
        """The whole run. Call it in place of the first `new_events`."""
        return Trace(self.new_events())
