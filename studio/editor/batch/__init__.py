"""The Batch panel: one run for each row of a table."""

from studio.editor.batch.panel import BatchPanel
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(window: Window) -> None:
    window.add_dock("batch", "Batch", BatchPanel(window), "bottom", 60)
    window.commands.add(
        Action(
            "run.batch",
            "Run a Batch…",
            lambda _: window.show_dock("batch", focus=True),
            "Run",
            "8 batch",
            icon="table-large",
        )
    )
