"""The stack, the step and the watches, side by side."""

from PySide6.QtWidgets import QPushButton

from studio.editor.debugger.stack import StackView
from studio.editor.debugger.watches import Watches
from studio.editor.kit.widgets import column, holding, row, split
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.live import LiveRun
from studio.editor.steps.panel import RunningPanel
from studio.editor.steps.step_view import INPUT, StepView


class StatePanel(RunningPanel):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.stack, self.step, self.watches = StackView(), StepView(launcher, INPUT), Watches()
        retry = QPushButton("Try again")
        retry.setToolTip("Run the failed node again, and go on. Continue lets the failure stand.")
        retry.clicked.connect(self._retry)
        self._retrying = holding(row(retry, None, margin=4))
        self._left = holding(column(self.stack, self._retrying, spacing=0))
        self.setLayout(row(split((self._left, 2), (self.step, 6), (self.watches, 2))))
        self.follow_workspace()

    def draw(self, controller: RunController) -> None:
        stop = controller.live.chosen if controller.live else None
        self._retrying.setVisible(stop is not None and stop.reason == "failure")
        self._left.setVisible(controller.focused is not None or bool(controller.live and controller.live.stops))
        self.stack.draw(controller)
        self.step.draw()
        self.watches.draw(controller)

    def _retry(self) -> None:
        def again(live: LiveRun) -> None:
            live.set_draft()
            if live.chosen:
                live.chosen.retry = True
                live.debugger.resume()

        if controller := self.controller:
            self.workspace.attempt(lambda: controller.drive(again))
