"""Brings forward the panel that a run needs, and keeps the Run button's caption true."""

from PySide6.QtCore import QObject

from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session

_WATCHING = ("run", "timeline", "state")
_CAPTIONS = {"live": "Run", "trial": "Run (trial)", "dry run": "Run (dry)"}
_ICON_AND_PADDING = 42


class Spotlight(QObject):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self._launcher, self._window, self._workspace = launcher, launcher.window, launcher.workspace
        self._workspace.opened.connect(self._follow)
        self._workspace.current_changed.connect(self._name_button)
        self._workspace.mode_changed.connect(self._name_button)

    def _follow(self, session: Session) -> None:
        self._launcher[session].attention.connect(lambda occasion: self._bring_forward(session, occasion))
        self._launcher[session].changed.connect(self._name_button)

    def _bring_forward(self, session: Session, occasion: str) -> None:
        """A panel that already shows what matters stays, so that stepping does not pull the user off the timeline."""
        if session is not self._workspace.current:
            live = self._launcher[session].live
            if occasion != "start":
                news = "waits for you" if live else "has ended"
                self._workspace.notify(f"The run of {session.title} {news}.")
            return
        good_enough = {"start": _WATCHING, "end": ("run", "timeline"), "state": ("state", "timeline")}
        home = self._launcher[session].home
        wanted = [home if name == "run" else name for name in good_enough.get(occasion, (occasion,))]
        self._window.docks.fold(False)
        if all(self._window.docks[name].visibleRegion().isEmpty() for name in wanted):
            self._window.show_dock(wanted[0])

    def _name_button(self) -> None:
        controller = self._launcher.current
        is_live = controller is not None and controller.live is not None
        action = self._window.commands["run.start"]
        action.setText("Continue" if is_live else _CAPTIONS[self._workspace.mode])
        action.setToolTip(f"{action.text()}  ({action.shortcut().toString()})")
        if button := self._window.toolbar.widgetForAction(action):  # Stop must not move from under the mouse.
            widths = map(button.fontMetrics().horizontalAdvance, ("Continue", _CAPTIONS[self._workspace.mode]))
            button.setMinimumWidth(max(widths) + _ICON_AND_PADDING)
