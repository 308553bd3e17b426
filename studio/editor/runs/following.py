"""Puts a graph's runs on its canvas as other processes start them, such as a server for its callers."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from itertools import takewhile

from PySide6.QtCore import QObject, Signal

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.editor.runs.archive import Archive
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.stored import RunsOf
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.store.journal import Journal, new_run_id

_POLL_SECONDS = 0.2
_REST_FOR_EACH_LOOK = 10
"""A store that is slow to list is asked less often."""
_SLACK_SECONDS = 60
"""An id is drawn a little before its run is stored, and another machine's clock may be behind."""
_MOST_READ = 50


class _Arrivals:
    def __init__(self, store: Journal) -> None:
        self._store, self._known = store, set[str]()
        self._fresh()

    def newest(self, graph: RunsOf) -> str:
        """The newest of its runs that have come since the last call."""
        for run_id in self._fresh()[:_MOST_READ]:
            with suppress(StudioError):
                run = self._store.summary(run_id)
                if run in graph:
                    return run_id
                if not run.name:  # It is still being made.
                    self._known.discard(run_id)
        return ""

    def _fresh(self) -> list[str]:
        recent = list(takewhile(new_run_id(time.time() - _SLACK_SECONDS).__le__, self._store.store.ids()))
        known, self._known = self._known, set(recent)
        return [run_id for run_id in recent if run_id not in known]


class Following(QObject):
    changed = Signal()

    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        super().__init__(launcher.window)
        self._launcher, self._archive, self._workspace = launcher, archive, launcher.workspace
        self._tasks: dict[Session, asyncio.Task[None]] = {}
        self._workspace.closed.connect(lambda session: self.turn(session, False))
        self.changed.connect(launcher.window.commands.refresh)
        launcher.window.commands.add(
            Action(
                "run.follow",
                "Follow New Runs",
                lambda session: self.turn(session, session not in self),
                "Run",
                "9 serve",
                checked=lambda: self._workspace.current in self,
            )
        )

    def __contains__(self, session: Session | None) -> bool:
        return session in self._tasks

    def turn(self, session: Session, on: bool) -> None:
        if on and session not in self:
            self._tasks[session] = self._workspace.spawn(self._follow(self._launcher[session]))
        elif not on and session in self:
            self._tasks.pop(session).cancel()
        self.changed.emit()

    async def _follow(self, controller: RunController) -> None:
        arrivals: _Arrivals | None = None
        waiting = ""
        while True:
            began = time.monotonic()
            with suppress(StudioError):  # The store is out of reach for now, or the run was deleted.
                arrivals = arrivals or await in_thread(partial(_Arrivals, self._workspace.store))
                waiting = await in_thread(partial(arrivals.newest, RunsOf.tab(controller))) or waiting
                if controller.live or waiting in controller.own_runs:  # The result of one's own run stays in view.
                    waiting = ""
                elif waiting and not _is_in_use(controller):
                    run_id, waiting = waiting, ""
                    await self._show(controller, run_id)
            await asyncio.sleep(max(_POLL_SECONDS, min(5, _REST_FOR_EACH_LOOK * (time.monotonic() - began))))

    async def _show(self, controller: RunController, run_id: str) -> None:
        if await self._archive.show_on(controller, run_id):
            controller.home = "run"


def _is_in_use(controller: RunController) -> bool:
    """A question must not be swapped for another under the hand that is about to answer it."""
    shown = controller.recording
    return bool(shown and (shown.alive or shown.draft or controller.cursor is not None or controller.questions))
