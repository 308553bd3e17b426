"""Reads runs from the store. All of it blocks, so it belongs on a thread."""

import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from studio.base.code import in_thread
from studio.base.values import Json
from studio.cluster.tickets import is_with_workers
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.editor.sessions.buffers import DRAWING_KEYS
from studio.editor.sessions.session import Session
from studio.engine.log.reuse import digest
from studio.runs.following import follow
from studio.runs.identity import Identity
from studio.runs.origin import Origin
from studio.store.reader import RunReader
from studio.store.store import Filter, Store
from studio.store.summary import RunSummary
from studio.user.settings import home


@dataclass(frozen=True)
class StoredRun:
    summary: RunSummary
    setup: Origin
    recording: Recording
    reader: RunReader
    store: Store

    @classmethod
    def load(cls, store: Store, run_id: str) -> "StoredRun":
        setup, summary, reader = Origin.load(store, run_id), store.summary(run_id), store.reader(run_id)
        progress, alive = Progress(reader.new_events()), summary.status == "running"
        recording = Recording(run_id, progress, vars=setup.vars, forked_from=summary.forked_from, alive=alive)
        recording.has_pins, recording.thread = summary.partial, setup.thread or ""
        recording.is_with_workers = alive and is_with_workers(store, run_id)
        events = progress.trace.events
        if summary.partial and len(events) > 1 and events[1].path != events[0].path:  # The root's body never began.
            recording.only = events[1].span
        return cls(summary, setup, recording, reader, store)

    async def follow(self) -> AsyncIterator[str]:
        """Hand the recording what another process adds, and give the run's status."""
        async for status, events in follow(self.store, self.reader):
            is_sent = status == "running" and await in_thread(partial(is_with_workers, self.store, self.summary.id))
            self.recording.is_with_workers = is_sent
            self.recording.incoming.extend(events)
            yield status or "interrupted"

    def was_made_from(self, session: Session) -> bool:
        """Whether a tab still says what the run's documents did. Moving nodes changes nothing."""
        document = self.setup.document
        if document is None or (document.path not in (session.path, None) and not is_elsewhere(self.summary)):
            return False
        now, then = dict(session.plan.sources), dict(self.setup.sources)
        same_sources = now == then or (is_elsewhere(self.summary) and _contents(now) == _contents(then))
        return same_sources and _meaning(without_secrets(session.document)[0]) == _meaning(document)


def is_elsewhere(run: RunSummary) -> bool:
    """Its file is none that could be open here: it lay on another machine or in a bundle, or has been moved."""
    return bool(run.file) and (not os.path.exists(run.file) or Path(run.file).is_relative_to(home() / "bundles"))  # noqa: PTH110


def _contents(sources: Mapping[str, Json]) -> list[str]:
    """Without the paths that they are known by."""
    return sorted(map(digest, sources.values()))


def _meaning(document: Document) -> dict[str, Json]:
    return {key: value for key, value in document.data.items() if key not in DRAWING_KEYS}


def latest_run_of(store: Store, graph: Identity) -> RunSummary | None:
    return next((run for run in store.find(Filter(graph.keys)) if run.rows is None), None)
