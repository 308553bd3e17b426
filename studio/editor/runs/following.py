"""Puts a graph's runs on its canvas as other processes start them, such as a server for its callers.

Trials, such as those of a coding agent, show on the current tab unasked.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.editor.runs.archive import Archive
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.stored import latest_run_of
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action

_POLL_SECONDS, _UNASKED_SECONDS = 0.2, 0.5
_KEPT = "The run that you opened stays in view. To see new ones again, choose Run › Follow New Runs."


class Following(QObject):
    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        super().__init__(launcher.window)
        self._launcher, self._archive, self._workspace = launcher, archive, launcher.workspace
        self._tasks: dict[Session, asyncio.Task[None]] = {}
        self._wanted: set[Session] = set()
        self._workspace.opened.connect(self._open)
        self._workspace.closed.connect(self._close)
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
        return session in self._wanted

    def turn(self, session: Session, on: bool) -> None:
        if on != (session in self) and session in self._tasks:
            (self._wanted.add if on else self._wanted.discard)(session)
            self._tasks[session].cancel()
            self._open(session)
        self._launcher.window.commands.refresh()

    def _open(self, session: Session) -> None:
        self._tasks[session] = self._workspace.spawn(self._follow(self._launcher[session]))

    def _close(self, session: Session) -> None:
        self._wanted.discard(session)
        self._tasks.pop(session).cancel()

    async def _follow(self, controller: RunController) -> None:
        seen, waiting, session = time.time(), "", controller.session
        replaceable = controller.recording and controller.recording.id
        while True:
            await asyncio.sleep(_POLL_SECONDS if session in self else _UNASKED_SECONDS)
            if session not in self and (session is not self._workspace.current or session.is_draft or not session.path):
                continue
            with suppress(StudioError):  # The store is out of reach for now, or the run was deleted.
                latest = await in_thread(partial(latest_run_of, self._workspace.store, controller.identity))
                if latest and latest.started > seen:
                    is_wanted = session in self or (latest.trial and not latest.served)
                    seen, waiting = latest.started, latest.id if is_wanted else waiting
                shown = controller.recording and controller.recording.id
                if controller.live or waiting in controller.own_runs:  # The result of one's own run stays in view.
                    waiting = ""
                elif waiting and session in self and shown not in (None, replaceable, waiting, *controller.own_runs):
                    self._workspace.notify(_KEPT)
                    self.turn(session, False)
                elif waiting and not _is_in_use(controller):
                    run_id, waiting = waiting, ""
                    if await self._archive.show_on(controller, run_id):
                        controller.home, replaceable = "run", run_id


def _is_in_use(controller: RunController) -> bool:
    """A question must not be swapped for another under the hand that is about to answer it."""
    shown = controller.recording
    return bool(shown and (shown.alive or shown.draft or controller.cursor is not None or controller.questions))
