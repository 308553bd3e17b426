"""Keeps one tab's comparison up to date as it is edited."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.storage import load_document
from studio.editor.changes.marks import marks_for
from studio.editor.sessions.change_marks import ChangeMarks
from studio.editor.sessions.session import Session
from studio.exchange.diff.changes import Change, changes_between
from studio.exchange.diff.facts import Facts, facts_of
from studio.exchange.diff.revision import at_revision
from studio.sdk.plan import Plan
from studio.user.plans import plan_of

SAVED, HEAD, OTHER = "Saved File", "Git’s HEAD", "Another File…"
_PAUSE_MS = 120
Version = tuple[Document, Facts]


def can_compare(kind: str, session: Session) -> bool:
    return kind == OTHER or (session.path is not None and not session.is_draft)


class Watch(QObject):
    changed = Signal()
    due = Signal()
    """Whoever shows it should now await `update`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.title = ""
        """Empty while nothing is compared."""
        self.changes: list[Change] | None = None
        self.fault = ""
        self._session = session
        self._read: Callable[[], Version] | None = None
        self._version: Version | None = None
        self._reading = 0
        """Counts the times that the other version was dropped, so that a late result of one is not taken."""
        self._turn = asyncio.Lock()
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self.due)
        self._saved = self._files()
        session.plan_changed.connect(self._soon)
        session.file_changed.connect(self._follow_saving)
        session.closing.connect(self.stop)

    def start(self, kind: str, other: Path | None = None) -> None:
        title = other.name if other else {SAVED: "the saved file", HEAD: "git’s HEAD"}[kind]
        self.start_against(title, partial(self._read_version, kind, other))

    def start_against(self, title: str, read: Callable[[], Version]) -> None:
        """`read` is called on a thread."""
        self.stop()
        self.title, self._read = title, read
        self.changed.emit()
        self.due.emit()

    def stop(self) -> None:
        self._pause.stop()
        self.title = self.fault = ""
        self._read = self._version = self.changes = None
        self._session.mark_changes(ChangeMarks())
        self.changed.emit()

    def read_again(self) -> None:
        """The other version may have changed, as by a commit."""
        self._version = None
        self._reading += 1
        self._soon()

    async def update(self) -> None:
        async with self._turn:
            read, reading, plan = self._read, self._reading, self._session.plan
            if read is None:
                return
            try:
                version, changes, marks = await in_thread(partial(_compare, self._version, read, plan))
                errors = version[1].plan.errors
                fault = f"In {self.title}, so it may not be compared whole: {errors[0].message}" if errors else ""
            except StudioError as error:
                version, changes, marks, fault = None, None, ChangeMarks(), str(error)
            if (read, reading) == (self._read, self._reading):
                self._version, self.changes, self.fault = version, changes, fault
                if plan is self._session.plan:  # Else another update follows.
                    self._session.mark_changes(marks)
                self.changed.emit()

    def _soon(self) -> None:
        if self._read:
            self._pause.start()

    def _files(self) -> list[object]:
        return [(buffer.document.path, buffer.stamp) for buffer in self._session.buffers]

    def _follow_saving(self) -> None:
        if (files := self._files()) != self._saved:
            self._saved = files
            self.read_again()

    def _read_version(self, kind: str, other: Path | None) -> Version:
        file = other or self._session.path
        assert file
        if kind == HEAD:
            return at_revision(file, "HEAD")
        return version_of(load_document(file))


def version_of(document: Document) -> Version:
    return document, facts_of(plan_of(document))


def _compare(
    known: Version | None, read: Callable[[], Version], plan: Plan
) -> tuple[Version, list[Change], ChangeMarks]:
    (document, before), after = known or read(), facts_of(plan)
    changes = changes_between(before, after)
    return (document, before), changes, marks_for(changes, document, before, after)


def watch_of(session: Session) -> Watch:
    return session.findChild(Watch, options=Qt.FindChildOption.FindDirectChildrenOnly) or Watch(session)
