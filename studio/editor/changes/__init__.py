"""Compares a tab with its saved file, git's HEAD or another file."""

from functools import partial

from studio.editor.changes.panel import NAME, ChangesPanel
from studio.editor.changes.watch import HEAD, OTHER, SAVED, can_compare, watch_of
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(window: Window) -> None:
    panel = ChangesPanel(window)
    panel.windowTitleChanged.connect(window.add_dock(NAME, "Changes", panel, "bottom", 80).setWindowTitle)
    row = partial(Action, menu="File/Compare", group="2")
    for name, kind in (("saved", SAVED), ("head", HEAD), ("other", OTHER)):
        compare, enabled = partial(panel.compare, kind), partial(can_compare, kind)
        window.commands.add(row(f"file.compare_{name}", f"Compare with {kind}", compare, enabled=enabled))
    stop = row("file.compare_stop", "Stop Comparing", panel.stop, enabled=lambda session: watch_of(session).title)
    window.commands.add(stop)
