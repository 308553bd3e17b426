"""One `studio serve`, as a child of the window."""

import asyncio
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from PySide6.QtCore import QObject, QProcess, Signal

from studio.base.processes import own_command

LOOPBACK, EVERY_ADDRESS = "127.0.0.1", "0.0.0.0"
_READY = re.compile(r"serving .+ at (http://\S+)")
_MOST_LINES, _LONGEST_LINE = 500, 2000


class ServerProcess(QObject):
    changed = Signal()
    logged = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.url = ""
        """As this computer reaches it. Empty unless it is listening."""
        self.problem = ""
        """Why it ended unasked."""
        self.is_stopping = False
        self.log: deque[str] = deque(maxlen=_MOST_LINES)
        self._ended = asyncio.Event()
        self._ended.set()
        self._process = QProcess(self)
        self._process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self._process.readyRead.connect(self._read)
        self._process.finished.connect(self._conclude)
        self._process.errorOccurred.connect(self._fail_to_start)

    @property
    def is_alive(self) -> bool:
        return not self._ended.is_set()

    def start(self, arguments: Sequence[str]) -> None:
        self.problem, self.is_stopping = "", False
        self.log.clear()
        self._ended.clear()
        program, *leading = own_command()
        self._process.start(program, [*leading, "serve", "--attached", *arguments])
        self.changed.emit()

    def stop(self) -> None:
        """It lets calls in flight finish. A second call does not wait, and the next server takes up their runs."""
        if self.is_stopping:
            self._process.kill()
        elif self.is_alive:
            self.is_stopping = True
            self._process.closeWriteChannel()
            self.changed.emit()

    async def end(self, grace: float | None = None) -> None:
        if not self.is_stopping:
            self.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), grace)
        if self.is_alive:
            self._process.kill()
        await self._ended.wait()

    def _read(self) -> None:
        while self._process.canReadLine():
            line = bytes(self._process.readLine().data()).decode(errors="replace").rstrip()
            self.log.append(line[:_LONGEST_LINE])
            if not self.url and (ready := _READY.fullmatch(line)):
                self.url = ready[1].replace(EVERY_ADDRESS, LOOPBACK)
                self.changed.emit()
        self.logged.emit()

    def _fail_to_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self.log.append(f"error: {self._process.errorString()}")
            self._conclude()

    def _conclude(self) -> None:
        if not self.is_stopping:
            errors = [line.removeprefix("error: ") for line in self.log if line.startswith("error: ")]
            ended = "The server has ended by itself. Its log may say why."
            self.problem = f"The server could not start: {errors[0]}" if errors and not self.url else ended
        self.url, self.is_stopping = "", False
        self._ended.set()
        self.changed.emit()
