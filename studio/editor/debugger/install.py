"""Running and debugging in the window. Run control itself lives in the core."""

from studio.editor.debugger.breakpoints import BreakpointsPanel
from studio.editor.debugger.panel import StatePanel
from studio.editor.history.panel import HistoryPanel
from studio.editor.run_panel.commands import RunCommands
from studio.editor.run_panel.panel import RunPanel
from studio.editor.run_panel.spotlight import Spotlight
from studio.editor.run_panel.status import StatusBarItem
from studio.editor.runs.archive import Archive
from studio.editor.runs.following import Following
from studio.editor.runs.launcher import Launcher
from studio.editor.timeline.panel import TimelinePanel
from studio.editor.window.window import Window


def install(window: Window) -> None:
    launcher = Launcher(window)
    archive = Archive(launcher)
    RunCommands(launcher, archive).install()
    panels = {
        "Run": RunPanel(launcher),
        "Timeline": TimelinePanel(launcher),
        "State": StatePanel(launcher),
        "Breakpoints": BreakpointsPanel(launcher),
        "History": HistoryPanel(launcher, archive, Following(launcher, archive)),
    }
    for number, (title, panel) in enumerate(panels.items(), 1):
        dock = window.add_dock(title.lower(), title, panel, "bottom", 10 * number)
        dock.visibilityChanged.connect(panel.set_in_front)
    window.statusBar().addWidget(StatusBarItem(launcher), 1)
    Spotlight(launcher)


async def show_run(window: Window, run_id: str) -> None:
    """Show a stored run on the canvas. Raises `StudioError`."""
    archive = window.findChild(Archive)
    assert archive is not None
    await archive.show(run_id)
