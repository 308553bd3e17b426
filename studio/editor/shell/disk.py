"""Follows files that other programs change.

It polls, because notifications are lost on network drives and when a file is replaced, as most editors do.
"""

from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from studio.base.files import Stamp, stamp_of
from studio.base.problems import StudioError
from studio.editor.kit import dialogs
from studio.editor.sessions.buffers import Buffer
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window

POLL_MS = 700
_KEEP, _LOAD = "Keep My Changes", "Load from Disk"


def reload(session: Session, buffers: list[Buffer], label: str) -> None:
    """Take files as they are on disk. Undo brings back what was there before."""
    stamps = [stamp_of(buffer.document.path) for buffer in buffers]
    documents = [buffer.on_disk() for buffer in buffers]
    for buffer, document, stamp in zip(buffers, documents, stamps, strict=True):
        buffer.saved, buffer.stamp = document, stamp
    session.apply(label, *documents)


class DiskWatch(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self._seen: dict[Session, dict[Path, Stamp]] = {}
        self._is_asking = False
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self.poll)
        self._timer.start()
        self._workspace.opened.connect(self._follow)
        self._workspace.closed.connect(self._seen.pop)
        self._workspace.settings_changed.connect(self._replan_all)
        window.quitting.connect(self._timer.stop)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.applicationStateChanged.connect(self._recheck)

    def poll(self) -> None:
        session = self._workspace.current
        is_busy = QApplication.activeModalWidget() or QApplication.mouseButtons() != Qt.MouseButton.NoButton
        if session is None or is_busy or self._is_asking:
            return
        seen = self._seen[session]
        for path, stamp in list(seen.items()):
            if (now := stamp_of(path)) != stamp and not self._is_asking:
                seen[path] = now
                self._react(session, path, exists=now is not None)

    def _follow(self, session: Session) -> None:
        self._seen[session] = {}
        session.plan_changed.connect(lambda: self._track(session))
        self._track(session)

    def _track(self, session: Session) -> None:
        known = self._seen.get(session)
        if known is not None:
            paths = {
                *session.planner.build.files,
                *session.plan.text_files,
                *session.modules,
                *filter(None, [session.path]),
            }
            known.update({path: stamp_of(path) for path in paths - known.keys()})

    def _react(self, session: Session, path: Path, *, exists: bool) -> None:
        if str(path) in session.stored_sources:
            return
        buffer = session.main if path == session.path else session.modules.get(path)
        if buffer is not None and not buffer.changed_on_disk:
            return  # This editor wrote it.
        session.commit_pending()
        if buffer is None or (buffer is not session.main and not buffer.modified):
            self._follow_module(session, path, buffer)
        elif not exists:
            buffer.saved, buffer.stamp = None, None
            session.file_changed.emit()
            self._workspace.notify(f"{path.name} was deleted or moved. Save to write it again.", error=True)
        elif buffer.modified:
            self._is_asking = True
            self._workspace.spawn(self._ask(session, buffer, path))
        else:
            self._reload(session, buffer, path)

    def _follow_module(self, session: Session, path: Path, buffer: Buffer | None) -> None:
        if buffer is None:
            session.planner.invalidate()
            return
        try:
            module = buffer.read()
        except StudioError:  # The plan reads the file itself, and lists what is wrong with it.
            session.planner.invalidate()
        else:
            buffer.mark_saved(module)
            session.adopt([(buffer, module)])

    def _reload(self, session: Session, buffer: Buffer, path: Path) -> None:
        try:
            reload(session, [buffer], "Load from Disk")
        except StudioError as error:
            self._workspace.notify(f"{path.name} changed on disk, but cannot be read: {error}", error=True)
        else:
            self._workspace.notify(f"{path.name} changed on disk and was loaded again.")

    async def _ask(self, session: Session, buffer: Buffer, path: Path) -> None:
        stamp = stamp_of(path)
        text = "It also has unsaved changes here. If you load it, Undo brings them back."
        try:
            choice = await dialogs.choose(self._window, f"{path.name} changed on disk", text, (_KEEP, _LOAD))
        finally:
            self._is_asking = False
        if choice == _LOAD:
            self._reload(session, buffer, path)
        elif choice == _KEEP:
            buffer.saved, buffer.stamp = None, stamp

    def _replan_all(self) -> None:
        for session in self._workspace.sessions:
            session.planner.invalidate()

    def _recheck(self, state: Qt.ApplicationState) -> None:
        """A missing module or function may have been written while the user was in another program."""
        session = self._workspace.current
        if state == Qt.ApplicationState.ApplicationActive and session and session.plan.errors:
            session.planner.invalidate()
