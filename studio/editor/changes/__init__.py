"""Compares a tab with its saved file, git's HEAD or another file."""

from dataclasses import replace
from functools import partial

from studio.editor.changes.panel import KINDS, ChangesPanel
from studio.editor.changes.watch import HEAD, OTHER, SAVED, can_compare, watch_of
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(window: Window) -> None:
    panel = ChangesPanel(window)
    window.add_beside_canvas(panel)
    row = partial(Action, menu="File/Compare", group="2")
    for name, kind in KINDS.items():
        compare, enabled = partial(panel.compare, kind), partial(can_compare, kind)
        window.commands.add(row(f"file.compare_{name}", f"Compare with {kind}", compare, enabled=enabled))
    stop = row(
        "file.compare_stop", "Stop Comparing", lambda tab: watch_of(tab).stop(), enabled=lambda tab: watch_of(tab).title
    )

    async def toggle(session: Session) -> None:
        if watch_of(session).title:
            watch_of(session).stop()
        else:
            await panel.compare(SAVED if can_compare(SAVED, session) else OTHER, session)

    mode = Action("view.changes", "Show Changes", toggle, "View", "2 changes", icon="file-compare", toolbar=True)
    window.commands.add(stop, replace(mode, checked=lambda: not panel.isHidden()))
