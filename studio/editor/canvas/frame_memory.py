"""Remembers between starts which containers of a file are open in place."""

from PySide6.QtCore import QObject, QTimer

from studio.editor.runs.remembered import FileMemory
from studio.editor.sessions.builds import SEPARATOR, Location
from studio.editor.sessions.session import Session

_PAUSE_MS = 1000


class FrameMemory(QObject):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._frames, self._memory = session.frames, FileMemory(session, "frames")
        for way, is_open in self._memory.get("open", {}).items():
            self._frames.chosen[Location(tuple(way.split(SEPARATOR)))] = bool(is_open)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self.keep)
        session.frames_changed.connect(self._pause.start)
        session.closing.connect(self.keep)

    def keep(self) -> None:
        chosen = self._frames.chosen.items()
        if ways := {SEPARATOR.join(location.names): is_open for location, is_open in chosen if not location.template}:
            self._memory.keep(open=ways)
