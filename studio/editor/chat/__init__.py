"""The Chat panel: a conversation with the open graph, each turn of which is a run on the canvas."""

from functools import partial

from PySide6.QtCore import Qt

from studio.editor.chat.panel import ChatPanel
from studio.editor.runs.archive import Archive
from studio.editor.runs.launcher import Launcher
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(launcher: Launcher, archive: Archive) -> ChatPanel:
    window = launcher.window
    panel = ChatPanel(launcher, archive)
    window.add_dock("chat", "Chat", panel, "bottom", 20).visibilityChanged.connect(panel.set_in_front)
    row = partial(Action, menu="Run", group="7 chat", shortcut="Ctrl+L", icon="chat-outline", toolbar=True)
    window.commands.add(row("run.chat", "Chat with This Graph", lambda _: window.show_dock("chat", focus=True)))
    return panel
