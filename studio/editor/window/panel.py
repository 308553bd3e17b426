"""A base for widgets that show the current tab."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QMetaObject, QObject, SignalInstance
from PySide6.QtWidgets import QWidget

from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace


class SessionPanel(QWidget):
    """Override `attach` and `refresh`, and call `follow_workspace()` at the end of `__init__`."""

    def __init__(self, workspace: Workspace, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.workspace = workspace
        self.session: Session | None = None
        self._connections: list[QMetaObject.Connection] = []

    def follow_workspace(self) -> None:
        self.workspace.current_changed.connect(self._switch)
        self._switch(self.workspace.current)

    def attach(self, session: Session) -> None:
        """Call `listen` for each signal of the tab that just became current."""

    def refresh(self) -> None:
        """Show `self.session`, which may be None. Called after each change of tab."""

    def listen(self, signal: SignalInstance, slot: Callable[..., Any]) -> None:
        """Connect `signal` until another tab becomes current."""
        self._connections.append(signal.connect(slot))

    def _switch(self, session: Session | None) -> None:
        while self._connections:
            QObject.disconnect(self._connections.pop())
        self.session = session
        if session is not None:
            self.attach(session)
        self.refresh()
