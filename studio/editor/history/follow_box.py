"""The tick that has the current tab follow new runs."""

from PySide6.QtWidgets import QCheckBox

from studio.editor.runs.following import Following
from studio.editor.sessions.workspace import Workspace


class FollowBox(QCheckBox):
    def __init__(self, workspace: Workspace, following: Following) -> None:
        super().__init__("Follow new runs")
        self._workspace, self._following = workspace, following
        self.setToolTip(
            "Show each run of this graph on the canvas as a server, a command or another machine starts it."
        )
        workspace.current_changed.connect(self._show)
        following.changed.connect(self._show)
        self.clicked.connect(self._turn)

    def _show(self) -> None:
        self.setChecked(self._workspace.current in self._following)

    def _turn(self) -> None:
        if session := self._workspace.current:
            self._following.turn(session, self.isChecked())
