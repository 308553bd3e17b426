"""Adds the Run tab and its commands, brings forward the tab that a run needs, and keeps the Run button true."""

from functools import partial

from studio.editor.run_panel.commands import RunCommands
from studio.editor.run_panel.panel import RunPanel
from studio.editor.runs.archive import Archive
from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session

_CAPTIONS = {"live": "Run", "trial": "Run (trial)", "dry run": "Run (dry)"}
_ICON_AND_PADDING = 42


def install(launcher: Launcher, archive: Archive) -> None:
    window, workspace = launcher.window, launcher.workspace
    RunCommands(launcher, archive)
    panel = RunPanel(launcher)
    window.add_dock("run", "Run", panel, "bottom", 10).visibilityChanged.connect(panel.set_in_front)

    def bring_forward(session: Session, occasion: str) -> None:
        controller = launcher[session]
        if session is workspace.current:
            panel.breakpoints_button.setChecked(occasion == "breakpoints")
            window.show_dock("run" if occasion in ("stop", "breakpoints") else controller.home)
        elif occasion != "start":
            workspace.notify(f"The run of {session.title} {'waits for you' if controller.live else 'has ended'}.")

    def name_button() -> None:
        action, caption = window.commands["run.start"], _CAPTIONS[workspace.mode]
        action.setText("Continue" if launcher.current and launcher.current.live else caption)
        action.setToolTip(f"{action.text()}  ({action.shortcut().toString()})")
        if button := window.toolbar.widgetForAction(action):  # Stop must not move from under the mouse.
            widths = map(button.fontMetrics().horizontalAdvance, ("Continue", caption))
            button.setMinimumWidth(max(widths) + _ICON_AND_PADDING)

    def follow(session: Session) -> None:
        launcher[session].attention.connect(partial(bring_forward, session))
        launcher[session].changed.connect(name_button)

    workspace.opened.connect(follow)
    workspace.current_changed.connect(lambda _: name_button())
    workspace.mode_changed.connect(name_button)
