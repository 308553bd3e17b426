"""The node canvas: what is shown (`scene`), where (`geometry`), how it looks (`cards`), and how it is edited."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.editor.window.window import Window


def install(window: Window) -> None:
    from studio.editor.canvas.menu import actions_for
    from studio.editor.canvas.stage import prepare_stage
    from studio.editor.canvas.view import Canvas

    window.workspace.preparers.append(prepare_stage)
    canvas = Canvas(window.workspace, window.commands)
    window.set_canvas(canvas)
    window.commands.add(*actions_for(canvas, window))
