"""The open tabs, and what they share."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from studio.base.files import stamp_of
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.storage import load_document
from studio.editor.sessions.builds import first_build
from studio.editor.sessions.session import Session
from studio.engine.log.trace import Mode
from studio.runs.stores import run_store
from studio.store.store import Store

CloseGuard = Callable[[Session], Awaitable[bool]]
_LARGE_FILE = 100_000
"""In bytes."""


class Workspace(QObject):
    opened = Signal(object)
    closed = Signal(object)
    current_changed = Signal(object)
    """The Session now shown, or None when the last one was closed."""
    mode_changed = Signal()
    settings_changed = Signal()
    """Emit this after changing the user's settings, such as the models or the library folders."""
    notified = Signal(str, bool)
    crashed = Signal(object)
    """An exception that nobody expected."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.sessions: list[Session] = []
        self.current: Session | None = None
        self.close_guards: list[CloseGuard] = []
        """Awaited, last added first, before a tab closes or the editor quits. One that returns False keeps it open."""
        self.on_shutdown: list[Callable[[], Awaitable[None]]] = []
        """Awaited once quitting is certain, to stop threads and close clients."""
        self.preparers: list[Callable[[Session], Awaitable[None]]] = []
        """Awaited before the tab of a large file is shown, to do slow work on a thread."""
        self.openers: dict[str, Callable[[Path], Awaitable[None]]] = {}
        """The end of a file's name → what opens such a file, which is no graph."""
        self.model: str | None = None
        """The saved model picked in the toolbar; None leaves it to STUDIO_MODEL and the settings."""
        self._mode: Mode = "live"
        self._closing: set[Session] = set()
        self._tasks: set[asyncio.Task[Any]] = set()

    @cached_property
    def store(self) -> Store:
        """Raises `StudioError` if the user has chosen one that there is not."""
        return run_store()

    @property
    def mode(self) -> Mode:
        """Of the runs that are started from now on."""
        return self._mode

    @mode.setter
    def mode(self, value: Mode) -> None:
        if value != self._mode:
            self._mode = value
            self.mode_changed.emit()

    @property
    def dry_run(self) -> bool:
        return self._mode == "dry run"

    @dry_run.setter
    def dry_run(self, value: bool) -> None:
        if value != self.dry_run:
            self.mode = "dry run" if value else "live"

    def new(self) -> Session:
        taken = {session.document.name for session in self.sessions}
        names = ("untitled", *(f"untitled{number}" for number in range(2, len(taken) + 2)))
        return self.add(Document.new(next(name for name in names if name not in taken)))

    def open(self, path: Path) -> Session:
        """Show the graph file at `path`, in the tab that it already has if any. Raises `StudioError`."""
        if session := self.session_of(path):
            self.activate(session)
            return session
        return self.add(load_document(path))

    def add(
        self, document: Document, *, unsaved: bool = False, stored_sources: Mapping[str, Json] | None = None
    ) -> Session:
        """Show `document` in a new tab. `unsaved` says that closing it would lose something."""
        return self.show(Session(document, self, unsaved=unsaved, stored_sources=stored_sources))

    async def open_in_background(self, path: Path) -> Session:
        """As `open`, but a large file is read, planned and prepared on a thread while the window stays alive."""
        if self.session_of(path) or (stamp_of(path) or (0, 0))[1] < _LARGE_FILE:
            return self.open(path)
        self.notify(f"Opening {path.name}…")
        document = await asyncio.to_thread(load_document, path)
        session = Session(document, self, built=await asyncio.to_thread(first_build, document))
        for prepare in self.preparers:
            await prepare(session)
        if self.session_of(path):  # It was asked for twice.
            session.close()
            session.deleteLater()
            return self.open(path)
        return self.show(session)

    def show(self, session: Session) -> Session:
        self.sessions.append(session)
        self.opened.emit(session)
        self.activate(session)
        return session

    def session_of(self, path: Path) -> Session | None:
        wanted = path.resolve()
        return next((each for each in self.sessions if each.path and each.path.resolve() == wanted), None)

    def activate(self, session: Session | None) -> None:
        if session is not self.current:
            if self.current:
                self.current.commit_pending()
            self.current = session
            self.current_changed.emit(session)

    async def may_close(self, session: Session) -> bool:
        """False too if the user is already being asked about it."""
        if session not in self.sessions:
            return True
        if session in self._closing:
            return False
        self._closing.add(session)
        try:
            session.commit_pending()
            for guard in reversed(self.close_guards):
                if not await guard(session):
                    return False
            return True
        finally:
            self._closing.remove(session)

    async def close(self, session: Session) -> bool:
        """Close a tab unless a guard objects."""
        if not await self.may_close(session):
            return False
        self.discard(session)
        return True

    def discard(self, session: Session) -> None:
        """Close a tab without asking."""
        if session not in self.sessions:
            return
        index = self.sessions.index(session)
        self.sessions.remove(session)
        if session is self.current:
            self.activate(self.sessions[min(index, len(self.sessions) - 1)] if self.sessions else None)
        self.closed.emit(session)
        session.close()
        session.deleteLater()

    async def shut_down(self) -> None:
        for step in self.on_shutdown:
            try:
                await step()
            except Exception as error:  # One failing step must not keep the process alive.
                self.report(error)
        for session in list(self.sessions):
            self.discard(session)
        others = self._tasks - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def notify(self, text: str, *, error: bool = False) -> None:
        """Tell the user something in passing, without a dialog."""
        self.notified.emit(text, error)

    def report(self, error: BaseException) -> None:
        """Show a refusal as a notice, and anything else as the fault that it is."""
        if isinstance(error, StudioError):
            self.notify(str(error), error=True)
        else:
            self.crashed.emit(error)

    def attempt(self, command: Callable[[], object]) -> None:
        """Run a command, which may be async, and tell the user if it is refused."""
        try:
            if asyncio.iscoroutine(result := command()):
                self.spawn(result)
        except StudioError as error:
            self.report(error)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run a coroutine on the window's loop. Its errors are reported, and quitting cancels it."""
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._finish)
        return task

    def _finish(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.report(error)
