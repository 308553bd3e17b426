"""Connecting a model, and choosing which one runs use."""

from functools import partial

from studio.editor.connect.dialog import connect_model
from studio.editor.connect.picker import ModelPicker
from studio.editor.kit.widgets import label
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(window: Window) -> None:
    workspace = window.workspace
    picker = ModelPicker(workspace)
    picker.connect_requested.connect(lambda: window.commands.trigger("model.connect"))
    window.add_toolbar_widget(label("Model", "muted"))
    window.add_toolbar_widget(picker)

    def toggle_dry_run() -> None:
        workspace.dry_run = not workspace.dry_run

    def toggle_trial() -> None:
        workspace.mode = "live" if workspace.mode == "trial" else "trial"

    row = partial(Action, menu="Run", group="9 model", needs_session=False)
    window.commands.add(
        row("model.connect", "Connect a Model…", lambda: connect_model(window, workspace), icon="power-plug-outline"),
        row("model.dry_run", "Dry Run", toggle_dry_run, checked=lambda: workspace.dry_run),
        row("model.trial", "Trial", toggle_trial, checked=lambda: workspace.mode == "trial"),
    )
