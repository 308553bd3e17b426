"""Reads runs from the store. All of it blocks, so it belongs on a thread."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from studio.base.values import Json
from studio.cluster.tickets import is_with_workers
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.editor.runs.controller import RunController
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.editor.sessions.buffers import DRAWING_KEYS
from studio.editor.sessions.session import Session
from studio.engine.log.reuse import digest
from studio.runs.assembly import Setup, setup_of
from studio.store.journal import Journal
from studio.store.reader import RunReader
from studio.store.summary import RunSummary
from studio.user.settings import home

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
        recording.has_pins, recording.thread = summary.partial, setup.thread or ""
        recording.is_with_workers = alive and is_with_workers(store, run_id)
        events = progress.trace.events
        if summary.partial and len(events) > 1 and events[1].path != events[0].path:  # The root's body never began.
            recording.only = events[1].span
        return cls(summary, setup, recording, reader, store)

    def poll(self) -> str:
        """Hand the recording what another process has added, and give the run's status."""
        status = self.store.summary(self.summary.id).status
        self.recording.is_with_workers = status == "running" and is_with_workers(self.store, self.summary.id)
        self.recording.incoming.extend(self.reader.new_events())
        return status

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


@dataclass(frozen=True)
class RunsOf:
    """Tells the runs of one tab's graph from the others."""

    file: str
    name: str
    unfiled: Collection[str] = ()

    @classmethod
    def tab(cls, controller: RunController) -> "RunsOf":
        return cls(str(controller.session.path or ""), controller.session.document.name, controller.unfiled_runs)

    def __contains__(self, run: RunSummary) -> bool:
        return run.file == self.file or run.id in self.unfiled or (run.name == self.name and is_elsewhere(run))


def _contents(sources: Mapping[str, Json]) -> list[str]:
    """Without the paths that they are known by."""
    return sorted(map(digest, sources.values()))


def _meaning(document: Document) -> dict[str, Json]:
    return {key: value for key, value in document.data.items() if key not in DRAWING_KEYS}


def latest_run_of(store: Journal, file: Path) -> RunSummary | None:
    return next((each for each in islice(store.summaries(), _MOST_SEARCHED) if each.file == str(file)), None)
