"""The Templates dock, and the commands that work on templates, containers and modules."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.editor.window.window import Window


def install(window: Window) -> None:
    # Imported here, as the canvas needs only the catalog.
    from studio.editor.templates.commands import add_commands
    from studio.editor.templates.consequences import BrokenEdgeWatch
    from studio.editor.templates.palette import Palette

    window.add_dock("templates", "Templates", Palette(window), "left")
    window.workspace.opened.connect(lambda session: BrokenEdgeWatch(window.workspace, session))
    add_commands(window)
