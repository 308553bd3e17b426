"""Running and debugging in the window. Run control itself lives in the core."""

from studio.editor.debugger.breakpoints import BreakpointsPanel
from studio.editor.debugger.panel import StatePanel
from studio.editor.history.panel import HistoryPanel
from studio.editor.run_panel.commands import RunCommands
from studio.editor.run_panel.panel import RunPanel
from studio.editor.run_panel.spotlight import Spotlight
from studio.editor.run_panel.status import StatusBarItem
from studio.editor.runs.archive import Archive
from studio.editor.runs.launcher import Launcher
from studio.editor.timeline.panel import TimelinePanel


def install(launcher: Launcher, archive: Archive, history: HistoryPanel) -> None:
    window = launcher.window
    RunCommands(launcher, archive).install()
    panels = {
        "Run": RunPanel(launcher),
        "Timeline": TimelinePanel(launcher),
        "State": StatePanel(launcher),
        "Breakpoints": BreakpointsPanel(launcher),
        "History": history,
    }
    for number, (title, panel) in enumerate(panels.items(), 1):
        dock = window.add_dock(title.lower(), title, panel, "bottom", 10 * number)
        dock.visibilityChanged.connect(panel.set_in_front)
    window.statusBar().addWidget(StatusBarItem(launcher), 1)
    Spotlight(launcher)
