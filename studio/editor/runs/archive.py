"""Brings stored runs onto the canvas: to look at, to follow while another process runs them, or to resume."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.document.document import SUFFIX, Document
from studio.editor.kit import preferences
from studio.editor.runs import figures as words
from studio.editor.runs.controller import Notice, RunController
from studio.editor.runs.launcher import LEFT_WAITING, Launcher
from studio.editor.runs.live import Given
from studio.editor.runs.recording import Recording
from studio.editor.runs.stored import StoredRun, latest_run_of
from studio.editor.sessions.session import Session
from studio.sdk.plan import Plan
from studio.store.summary import RunSummary

_CATCH_UP_SECONDS, _RETRY_SECONDS = 0.05, 0.5
_UNFINISHED = {
    "waiting": "is waiting for an answer",
    "interrupted": "was interrupted",
    "stopped": "was stopped before its end",
    "over_budget": "ran out of budget",
}


class Archive(QObject):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher.window)
        self._launcher, self._workspace = launcher, launcher.workspace
        self._copies: dict[Session, tuple[str, Document]] = {}
        """The tabs that show a run's own documents."""
        self._wanted: dict[Session, str] = {}
        """The run last asked for, which one that is slower to load must not replace."""
        self.correct: Callable[[str], object] = bool
        """Makes an experiment's row of a run. The Experiments tab sets it."""
        self._workspace.opened.connect(self._open)
        self._workspace.closed.connect(self._close)
        self._workspace.spawn(self._bring_back_questions())

    async def show(self, run_id: str) -> RunController:
        """Show a run in a tab that has the graph as it was then. Raises `StudioError`."""
        for session, controller in self._launcher.controllers.items():
            if controller.live and controller.live.recording.id == run_id:
                self._workspace.activate(session)
                return controller
        stored = await in_thread(partial(StoredRun.load, self._workspace.store, run_id))
        session = self._tab_for(stored)
        self._workspace.activate(session)
        controller = self._launcher[session]
        if not stored.recording.only:
            controller.inputs.take(stored.recording.trace.input)
        self._wanted[session] = stored.summary.id
        self._put(controller, stored, session.plan)
        return controller

    async def open(self, run_id: str) -> None:
        """Show it, with the Run tab in front."""
        controller = await self.show(run_id)
        if not controller.live:
            controller.home = "run"
        controller.attention.emit("run")

    async def show_on(self, controller: RunController, run_id: str) -> bool:
        """Show a run on this tab's graph, even if that has changed since. False if the tab has become busy."""
        self._wanted[controller.session] = run_id
        stored = await in_thread(partial(StoredRun.load, self._workspace.store, run_id))
        plan = controller.session.plan
        if not stored.was_made_from(controller.session):
            with suppress(StudioError):
                plan = await in_thread(stored.setup.plan)
        if controller.is_closed or controller.live or self._wanted[controller.session] != run_id:
            return False
        self._put(controller, stored, plan)
        return True

    def _put(self, controller: RunController, stored: StoredRun, plan: Plan) -> None:
        session, recording = controller.session, stored.recording
        recording.plan = plan
        recording.is_from_elsewhere = session not in self._copies and stored.summary.file not in ("", str(session.path))
        controller.show(recording)
        controller.show_result(True)
        if (run := stored.summary).rating == "down":
            correct = partial(self._workspace.attempt, partial(self.correct, run.id))
            text = f"Rated down: {run.comment}" if run.comment else "Rated down, without a comment."
            controller.notice = Notice(text, "warning", {"Correct it in an experiment…": correct})
            controller.changed.emit()
        if stored.summary.status != "done":
            self._workspace.spawn(self._follow(controller, stored))

    async def resume(self, run_id: str, given: Given | None = None) -> None:
        controller = await self.show(run_id)
        if controller.recording and controller.recording.alive:
            raise StudioError("This run is already running.")
        if controller.recording and controller.recording.status == "done":
            raise StudioError("This run has finished meanwhile.")
        if recording := controller.recording:
            is_turn = recording.thread and recording.trace.mode == self._workspace.mode
            is_chatting = is_turn and not self._launcher.window.docks["chat"].visibleRegion().isEmpty()
            controller.home = "chat" if is_chatting else "run"
            self._launcher.resume(controller.session, recording, given)

    def _tab_for(self, stored: StoredRun) -> Session:
        workspace, document = self._workspace, stored.setup.document
        if document is None:
            raise StudioError("This run's graph held Python objects, so it cannot be drawn. See: studio runs show")
        for session in workspace.sessions:
            is_copy = self._copies.get(session) == (stored.summary.id, session.document)
            if not self._launcher[session].live and (is_copy or stored.was_made_from(session)):
                return session
        if document.path and not workspace.session_of(document.path):
            with suppress(StudioError):  # It is gone, or no longer a graph.
                session = workspace.open(document.path)
                if stored.was_made_from(session):
                    return session
                workspace.discard(session)
        return self._open_copy(stored, document)

    def _open_copy(self, stored: StoredRun, document: Document) -> Session:
        """It lies beside the original, so that relative paths hold, under a name that cannot overwrite it."""
        folder = document.path.parent if document.path else Path.cwd()
        copy = Document(document.data, folder / f"{document.name}-run-{words.short_id(stored.summary.id)}{SUFFIX}")
        session = self._workspace.add(copy, stored_sources=stored.setup.sources)
        self._copies[session] = (stored.summary.id, copy)
        self._workspace.notify("This tab is a copy of the graph as it was in that run.")
        return session

    async def _follow(self, controller: RunController, stored: StoredRun) -> None:
        """Any run but a finished one may be taken up elsewhere, for as long as it is shown."""
        recording, status = stored.recording, stored.summary.status
        while _shows(controller, recording) and status not in ("done", "damaged"):
            try:
                async for status in stored.follow():
                    await self._show_news(controller, recording, status)
                    if not _shows(controller, recording) or status in ("done", "damaged"):
                        break
            except StudioError:  # The store is out of reach for now.
                await self._show_news(controller, recording, "interrupted")
                await asyncio.sleep(_RETRY_SECONDS)
        recording.alive = False

    async def _show_news(self, controller: RunController, recording: Recording, status: str) -> None:
        has_news = bool(recording.incoming)
        recording.alive |= status == "running"
        while _shows(controller, recording) and recording.incoming:
            controller.catch_up()
            await asyncio.sleep(_CATCH_UP_SECONDS)
        was_alive, recording.alive = recording.alive, status == "running"
        if _shows(controller, recording) and not recording.alive and (has_news or was_alive):
            controller.repaint()

    def _open(self, session: Session) -> None:
        controller = self._launcher[session]

        def go_on(given: Given) -> None:
            if controller.recording:
                self._workspace.spawn(self.resume(controller.recording.id, given))

        controller.answered.connect(go_on)
        self._workspace.spawn(self._greet(session))

    def _close(self, session: Session) -> None:
        self._copies.pop(session, None)
        self._wanted.pop(session, None)

    async def _bring_back_questions(self) -> None:
        """Once only: afterwards such a run is offered when its file is opened."""
        left = preferences.recall(LEFT_WAITING)
        if not left or not isinstance(left, list):
            return
        preferences.remember(**{LEFT_WAITING: []})
        for run_id in left:
            with suppress(StudioError):  # It was deleted meanwhile.
                run = await in_thread(partial(self._workspace.store.summary, str(run_id)))
                if run.status in _UNFINISHED:
                    in_front = self._workspace.current
                    self._offer(controller := await self.show(run.id), run)
                    self._workspace.activate(in_front if in_front in self._workspace.sessions else controller.session)

    async def _greet(self, session: Session) -> None:
        controller = self._launcher.controllers.get(session)
        if controller is None or session.path is None or session.is_draft:
            return
        latest = await in_thread(partial(latest_run_of, self._workspace.store, controller.identity))
        if latest and not (controller.is_closed or controller.live or controller.recording):
            controller.previous_id = latest.id
            is_over = latest.trial and latest.status == "stopped"  # As at each breakpoint of a coding agent.
            if latest.status in _UNFINISHED and not is_over and controller.memory.get("dismissed", "") != latest.id:
                self._offer(controller, latest)
        with suppress(RuntimeError):  # The tab was closed meanwhile.
            await controller.pins.restore()

    def _offer(self, controller: RunController, run: RunSummary) -> None:
        def decline() -> None:
            controller.memory.keep(dismissed=run.id)
            controller.say(None)

        kind = "run" if run.mode == "live" else run.mode
        text = f"The {kind} of {words.clock_time(run.started)} {_UNFINISHED[run.status]}."
        resume = partial(self._workspace.attempt, partial(self.resume, run.id))
        controller.say(Notice(text, "warning", {"Resume": resume, "Leave it": decline}))


def _shows(controller: RunController, recording: Recording) -> bool:
    return not controller.is_closed and controller.recording is recording
