"""Running and debugging in the window. Run control itself lives in the core."""

from studio.editor.running.archive import Archive
from studio.editor.running.commands import RunCommands
from studio.editor.running.history.panel import HistoryPanel
from studio.editor.running.run.panel import RunPanel
from studio.editor.running.run.status import StatusBarItem
from studio.editor.running.runner import Runner
from studio.editor.running.spotlight import Spotlight
from studio.editor.running.state.breakpoints import BreakpointsPanel
from studio.editor.running.state.panel import StatePanel
from studio.editor.running.timeline.panel import TimelinePanel
from studio.editor.window import Window


def install(window: Window) -> None:
    runner = Runner(window)
    archive = Archive(runner)
    RunCommands(runner, archive).install()
    panels = {
        "Run": RunPanel(runner),
        "Timeline": TimelinePanel(runner),
        "State": StatePanel(runner),
        "Breakpoints": BreakpointsPanel(runner),
        "History": HistoryPanel(runner, archive),
    }
    for number, (title, panel) in enumerate(panels.items(), 1):
        dock = window.add_dock(title.lower(), title, panel, "bottom", 10 * number)
        dock.visibilityChanged.connect(panel.set_in_front)
    window.statusBar().addWidget(StatusBarItem(runner), 1)
    Spotlight(runner)


async def show_run(window: Window, run_id: str) -> None:
    """Show a stored run on the canvas. Raises `StudioError`."""
    archive = window.findChild(Archive)
    assert archive is not None
    await archive.show(run_id)
