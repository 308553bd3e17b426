"""The waterfall, and beside it the step at its cursor."""

from PySide6.QtWidgets import QToolButton, QWidget

from studio.editor.kit.widgets import ICON_SIZE, row, split
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.steps.panel import RunningPanel
from studio.editor.steps.step_view import OUTPUT, StepView
from studio.editor.timeline.painting import RULER
from studio.editor.timeline.waterfall import Waterfall

_BUTTONS = ("run.back", "run.forward", "run.present")


class TimelinePanel(RunningPanel):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.waterfall, self.step = Waterfall(), StepView(launcher, OUTPUT)
        self._buttons = QWidget(self.waterfall)  # They stand in the ruler, over the column of names.
        self._buttons.setLayout(row(*map(self._button, _BUTTONS), spacing=0))
        self._buttons.setGeometry(4, 0, RULER * len(_BUTTONS), RULER)
        self.setLayout(row(split((self.waterfall, 1), (self.step, 1))))
        self.follow_workspace()

    def draw(self, controller: RunController) -> None:
        self._buttons.setVisible(controller.recording is not None)
        self.waterfall.draw(controller)
        self.step.draw()

    def _button(self, command: str) -> QToolButton:
        button, action = QToolButton(), self.launcher.window.commands[command]
        button.setIconSize(ICON_SIZE)
        button.setAutoRepeat(True)
        button.setDefaultAction(action)
        button.setAccessibleName(action.text())
        return button
