"""The waterfall, and beside it the step at its cursor."""

from PySide6.QtWidgets import QToolButton, QWidget

from studio.editor.running.base import RunningPanel
from studio.editor.running.control.controller import RunController
from studio.editor.running.runner import Runner
from studio.editor.running.timeline.painting import RULER
from studio.editor.running.timeline.waterfall import Waterfall
from studio.editor.running.views.step_view import OUTPUT, StepView
from studio.editor.widgets import ICON_SIZE, row, split

_BUTTONS = ("run.back", "run.forward", "run.present")


class TimelinePanel(RunningPanel):
    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        self.waterfall, self.step = Waterfall(), StepView(runner, OUTPUT)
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
        button, action = QToolButton(), self.runner.window.commands[command]
        button.setIconSize(ICON_SIZE)
        button.setAutoRepeat(True)
        button.setDefaultAction(action)
        button.setAccessibleName(action.text())
        return button
