"""A base for the panels that show the current tab's run."""

from PySide6.QtCore import QTimer

from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session
from studio.editor.window.panel import SessionPanel

_PROGRESS_MS = 250


class RunningPanel(SessionPanel):
    """Override `draw`. It is called only while the panel can be seen, and a few times a second during a run."""

    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher.workspace)
        self.launcher = launcher
        self._is_in_front = self._is_all_due = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._draw_now)

    @property
    def controller(self) -> RunController | None:
        return self.launcher.controllers.get(self.session) if self.session else None

    def draw(self, controller: RunController) -> None:
        raise NotImplementedError

    def draw_progress(self, controller: RunController) -> None:
        """Only time has passed, or events have come. Beside a busy engine, each call to Qt waits for the GIL."""
        self.draw(controller)

    def attach(self, session: Session) -> None:
        self.listen(self.launcher[session].changed, self.refresh)
        self.listen(self.launcher[session].progressed, self._draw_soon)

    def refresh(self) -> None:
        self._is_all_due = True
        self._timer.start(0)

    def set_in_front(self, is_in_front: bool) -> None:
        self._is_in_front = is_in_front
        self.refresh()

    def _draw_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start(_PROGRESS_MS)

    def _draw_now(self) -> None:
        if self._is_in_front and (controller := self.controller):
            is_all_due, self._is_all_due = self._is_all_due, False
            (self.draw if is_all_due else self.draw_progress)(controller)
            if controller.recording and controller.recording.alive and controller.status != "paused":
                self._draw_soon()  # Clocks go on between events.
