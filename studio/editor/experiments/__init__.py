"""The Experiments panel: variants of the graph, run on rows and scored."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.editor.window.window import Window


def install(window: Window) -> None:
    from studio.editor.experiments.panel import ExperimentsPanel

    ExperimentsPanel(window).install()
