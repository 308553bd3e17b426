"""The toolbar's Inbox: served runs of the graph in front that wait for their owner, whichever server took them."""

import asyncio
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.editor.forms.notation import summary
from studio.editor.forms.widgets import Menu
from studio.editor.kit import theme
from studio.editor.runs import figures as words
from studio.editor.runs.archive import Archive
from studio.editor.runs.launcher import Launcher
from studio.runs.inbox import Inbox
from studio.store.summary import RunSummary

_POLL_SECONDS, _MOST_LISTED = 1, 20


class InboxButton(QToolButton):
    """It is there only while something waits."""

    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        super().__init__(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._launcher, self._archive, self._workspace = launcher, archive, launcher.workspace
        self.waiting: list[RunSummary] = []
        self._watching: asyncio.Task[None] | None = None
        self._inbox: Inbox | None = None
        self.setAccessibleName("Inbox")
        self.setToolTip("Runs that wait for your answer")
        self.clicked.connect(self.offer)
        self._workspace.current_changed.connect(self._follow_tab)
        self._show([])

    def offer(self) -> None:
        menu = Menu(self)
        for run in self.waiting[:_MOST_LISTED]:
            caption = words.joined(words.clock_time(run.started), summary(run.input, 60))
            menu.item(caption, partial(self._workspace.attempt, partial(self._archive.open, run.id)))
        if more := len(self.waiting[_MOST_LISTED:]):
            menu.item(f"and {more} later ones")
        if not self.waiting:
            menu.item("Nothing waits for your answer")
        menu.show_below(self if self.isVisible() else self.parentWidget() or self)

    def _follow_tab(self) -> None:
        if self._watching:
            self._watching.cancel()
        self._show([])
        self._watching = self._workspace.spawn(self._watch()) if self._workspace.current else None

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            session = self._workspace.current
            if session and session.path and not session.is_draft:
                with suppress(StudioError):  # The store is out of reach for now.
                    self._show(await in_thread(partial(self._read, self._launcher[session].identity.keys)))

    def _read(self, graphs: tuple[str, ...]) -> list[RunSummary]:
        self._inbox = self._inbox or Inbox(self._workspace.store)
        return self._inbox.read(graphs)

    def _show(self, waiting: list[RunSummary]) -> None:
        self.waiting = waiting
        self.setText(f"Inbox ({len(waiting)})")
        self.setIcon(theme.icon("inbox-arrow-down", "warning"))
        self.setVisible(bool(waiting))
