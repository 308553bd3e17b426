"""The Chat panel: a conversation with the open graph, each turn of which is a run on the canvas."""

from PySide6.QtCore import Qt

from studio.editor.chat.panel import ChatPanel
from studio.editor.runs.archive import Archive
from studio.editor.runs.launcher import Launcher
from studio.editor.window.actions import Action
from studio.editor.window.window import Window

_LEAST_SHARE = 0.42
"""Of the window's height. A conversation needs more than the other panels."""


def install(launcher: Launcher, archive: Archive) -> None:
    window = launcher.window
    panel = ChatPanel(launcher, archive)
    dock = window.add_dock("chat", "Chat", panel, "bottom", 15)
    dock.visibilityChanged.connect(panel.set_in_front)

    def chat(_: object) -> None:
        window.show_dock("chat", focus=True)
        if dock.height() < (height := int(window.height() * _LEAST_SHARE)):
            window.resizeDocks([dock], [height], Qt.Orientation.Vertical)

    window.commands.add(
        Action("run.chat", "Chat with This Graph", chat, "Run", "7 chat", "Ctrl+L", "chat-outline", toolbar=True)
    )
