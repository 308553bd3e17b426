"""Reads runs from the store. All of it blocks, so it belongs on a thread."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from studio.api.runs import Setup, setup_of
from studio.base.values import Json
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.editor.sessions.buffers import DRAWING_KEYS
from studio.editor.sessions.session import Session
from studio.journal.journal import Journal
from studio.journal.reader import RunReader
from studio.journal.summary import RunSummary

_MOST_SEARCHED = 200


@dataclass(frozen=True)
class StoredRun:
    summary: RunSummary
    setup: Setup
    recording: Recording
    reader: RunReader
    store: Journal

    @classmethod
    def load(cls, store: Journal, run_id: str) -> "StoredRun":
        setup, summary, reader = setup_of(run_id, store), store.summary(run_id), store.reader(run_id)
        progress, alive = Progress(reader.new_events()), summary.status == "running"
        recording = Recording(run_id, progress, vars=setup.vars, forked_from=summary.forked_from, alive=alive)
        recording.has_pins = summary.partial
        events = progress.trace.events
        if summary.partial and len(events) > 1 and events[1].path != events[0].path:  # The root's body never began.
            recording.only = events[1].span
        return cls(summary, setup, recording, reader, store)

    def poll(self) -> bool:
        """Hand the recording what another process has added. False once that has ended."""
        is_running = self.store.summary(self.summary.id).status == "running"
        self.recording.incoming.extend(self.reader.new_events())
        return is_running

    def was_made_from(self, session: Session) -> bool:
        """Whether a tab still says what the run's documents did. Moving nodes changes nothing."""
        document = self.setup.document
        if document is None or document.path not in (session.path, None):
            return False
        same_sources = dict(session.plan.sources) == dict(self.setup.sources)
        return same_sources and _meaning(without_secrets(session.document)[0]) == _meaning(document)


def _meaning(document: Document) -> dict[str, Json]:
    return {key: value for key, value in document.data.items() if key not in DRAWING_KEYS}


def latest_run_of(store: Journal, file: Path) -> RunSummary | None:
    return next((each for each in islice(store.summaries(), _MOST_SEARCHED) if each.file == str(file)), None)
