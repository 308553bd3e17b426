"""Keeps a copy of unsaved work, and brings it back if the editor did not get to ask about it.

Each window has a locked folder under `recovery/`, with a file for each modified tab. A folder whose lock can be
taken belongs to an editor that is gone.
"""

import json
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError
from PySide6.QtCore import QLockFile, QObject, QTimer, Signal

from studio.base.files import Stamp, write_atomically
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.storage import dump_document, parse_document
from studio.editor.sessions.buffers import Buffer
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.user.settings import home

AUTOSAVE_MS = 1000


class _Copy(BaseModel):
    path: Path | None
    stamp: Stamp
    """Of the file on disk when it was read, so that saving still notices a change made since."""
    text: str | None
    """None if this document had no changes."""


class _Snapshot(BaseModel):
    version: Literal[1] = 1
    documents: list[_Copy] = Field(min_length=1)
    """The tab's own file, and then its modules."""


def _lock(folder: Path) -> QLockFile | None:
    lock = QLockFile(str(folder / "lock"))
    lock.setStaleLockTime(0)  # Age proves nothing; only the owner's death does.
    return lock if lock.tryLock(0) else None


def _release(folder: Path, lock: QLockFile) -> None:
    lock.unlock()
    with suppress(OSError):  # It stays if it still holds work.
        folder.rmdir()


class Recovery(QObject):
    _failed = Signal(str)

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._workspace = workspace = window.workspace
        self._folder = home() / "recovery" / uuid.uuid4().hex
        self._own_lock: QLockFile | None = None
        self._files: dict[Session, Path] = {}
        self._due: set[Session] = set()
        self._keeps_copies = self._has_warned = False
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="autosave")
        self._timer = QTimer(self, singleShot=True, interval=AUTOSAVE_MS)
        self._timer.timeout.connect(self.flush)
        self._failed.connect(self._warn)
        workspace.opened.connect(self._follow)
        workspace.closed.connect(self._forget)
        window.quitting.connect(self._quit)
        window.finished.connect(self._finish)

    def flush(self) -> list[Future[bool]]:
        """Start writing every copy that is behind."""
        due, self._due = self._due, set()
        return [self._writer.submit(self._write, self._file_of(each), _contents(each)) for each in due if each.modified]

    def restore(self) -> None:
        """Open what other editors left unsaved."""
        titles = []
        for folder in sorted(self._folder.parent.glob("*/")):
            if folder != self._folder and (lock := _lock(folder)):
                titles += [title for file in sorted(folder.glob("*.json")) if (title := self._restore(file))]
                _release(folder, lock)
        if titles:
            self._workspace.notify(f"Recovered unsaved changes to {', '.join(titles)}. Save to keep them.")

    def _follow(self, session: Session) -> None:
        session.file_changed.connect(lambda: self._note(session))
        self._note(session)

    def _note(self, session: Session) -> None:
        if not session.modified:
            self._forget(session)
            return
        self._due.add(session)
        if not self._timer.isActive():  # Not restarted, so that steady typing is saved too.
            self._timer.start()

    def _forget(self, session: Session) -> None:
        self._due.discard(session)
        if (file := self._files.pop(session, None)) and not self._keeps_copies:
            self._writer.submit(file.unlink, missing_ok=True)

    def _file_of(self, session: Session) -> Path:
        return self._files.setdefault(session, self._folder / f"{uuid.uuid4().hex}.json")

    def _write(self, file: Path, contents: list[tuple[Document, Stamp, bool]]) -> bool:
        try:
            copies = [
                _Copy(path=each.path, stamp=stamp, text=dump_document(each) if modified else None)
                for each, stamp, modified in contents
            ]
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._own_lock = self._own_lock or _lock(self._folder)
            write_atomically(file, json.dumps(_Snapshot(documents=copies).model_dump(), default=str).encode())
        except (StudioError, OSError) as error:
            self._failed.emit(str(error))
            return False
        return True

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._workspace.notify(f"Unsaved changes are not being backed up: {cause}", error=True)

    def _restore(self, file: Path) -> str | None:
        try:
            session = self._reopen(_Snapshot.model_validate(json.loads(file.read_bytes())))
        except (ValidationError, ValueError, OSError, StudioError):
            text = f"Unsaved work in {file} is damaged or from a newer version, and was left as it is."
            self._workspace.notify(text, error=True)
            return None
        if all(job.result() for job in self.flush()):
            file.unlink()
        return session.title

    def _reopen(self, snapshot: _Snapshot) -> Session:
        own, *modules = snapshot.documents
        parsed = [(copy, parse_document(copy.text, copy.path)) for copy in snapshot.documents if copy.text is not None]
        session = self._open_base(own, parsed[0][1] if own.text is not None else None)
        for copy, document in parsed:
            if copy in modules and document.path:
                try:
                    session.buffer_of(document.path)
                except StudioError:
                    session.modules[document.path] = Buffer(document, None)
            session.buffer_of(document.path).stamp = copy.stamp
        session.apply("Recover Changes", *(document for _, document in parsed))
        self._note(session)
        return session

    def _open_base(self, own: _Copy, recovered: Document | None) -> Session:
        """The file as it is on disk, so that one undo leads back to it; else the copy alone."""
        taken = self._workspace.session_of(own.path) if own.path else None
        if own.path and not (taken and taken.modified):
            with suppress(StudioError):
                return self._workspace.open(own.path)
        return self._workspace.add(recovered or Document.new("recovered"), unsaved=True)

    def _quit(self, was_asked: bool) -> None:
        self._timer.stop()
        self._keeps_copies = not was_asked
        if self._keeps_copies:
            for session in self._workspace.sessions:
                session.commit_pending()
            self.flush()

    def _finish(self) -> None:
        self._timer.stop()
        self._writer.shutdown()
        if self._own_lock:
            _release(self._folder, self._own_lock)


def _contents(session: Session) -> list[tuple[Document, Stamp, bool]]:
    buffers = [buffer for buffer in session.buffers if buffer is session.main or buffer.modified]
    return [(buffer.document, buffer.stamp, buffer.modified) for buffer in buffers]
