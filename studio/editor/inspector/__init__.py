"""The Inspector: each setting of what is selected, with where its value came from."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.editor.window.window import Window


def install(window: Window) -> None:
    from studio.editor.inspector.panel import NAME, Inspector

    panel = Inspector(window)
    window.add_dock(NAME, "Inspector", panel, "right", 10).visibilityChanged.connect(panel.set_in_view)
