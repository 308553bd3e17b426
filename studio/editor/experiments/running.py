"""Runs the open experiment, or tunes with it: one job at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from studio.base.code import in_thread
from studio.base.own_loop import on_own_loop
from studio.base.problems import StudioError
from studio.editor.experiments.desk import Desk
from studio.editor.kit.dialogs import confirm
from studio.editor.kit.wording import capitalized
from studio.editor.runs.trust import ask_to_allow, is_trusted
from studio.editor.sessions.session import Session
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.reports import paid_words
from studio.rows.experiments.survey import Mode
from studio.rows.runner import Options
from studio.runs.recordings import Recorder
from studio.sdk.resource import Need
from studio.user.trust import Uses


class Running(QObject):
    changed = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._desk, self._window = desk, desk.window
        self.limits = Options()
        """Its budget and concurrency hold for every job."""
        self.experiment: Experiment | None = None
        self.progress: Callable[[Experiment], tuple[int, int, str]] = _progress
        """Gives how much is done, of how much, and words for that."""
        self.warnings: list[str] = []
        self.fault = self.outcome = ""
        """Of the last job."""
        self._task: asyncio.Task[None] | None = None
        self._timer = QTimer(self, interval=200)
        self._timer.timeout.connect(self.changed)
        desk.changed.connect(self._forget)
        desk.workspace.close_guards.append(self._may_close)
        desk.workspace.on_shutdown.append(self.stop)

    def run(self, mode: Mode, *, fresh: bool = False, record: bool = False) -> None:
        async def work() -> None:
            experiment = await self.prepare(mode, fresh=fresh)
            if not await self.may_run(experiment):
                return
            runner = experiment.runner
            runner.recorder = Recorder(experiment.file.recording) if record else None
            await on_own_loop(experiment.execute)
            self.outcome = (
                "; ".join(filter(None, (paid_words(runner.paid), runner.kept_words)))
                if mode in ("real", "live")
                else ""
            )
            self.warnings = runner.warnings
            if runner.refusal:
                raise StudioError(runner.refusal)
            if runner.over_budget:
                raise StudioError(f"Stopped: {runner.over_budget}. Run it again to go on.")
            if (replay := runner.options.replay) and replay.missed:
                raise StudioError("The recording lacks some requests. Connect a model, and run or record it again.")

        self.start(work)

    def start(self, work: Callable[[], Awaitable[None]]) -> None:
        self._desk.require_editable()
        self._desk.tab.fresh_plan()
        self._forget()
        self._desk.is_busy, self.progress = True, _progress
        self._task = self._desk.workspace.spawn(self._do(work))
        self._timer.start()
        self.changed.emit()

    async def prepare(self, mode: Mode, *, fresh: bool = False) -> Experiment:
        workspace = self._desk.workspace
        subject = self._desk.subject(replace(self.limits, fresh=fresh, model=workspace.model, store=workspace.store))
        return await in_thread(lambda: subject.experiment(mode))

    async def may_run(self, experiment: Experiment, more: Sequence[Need] = ()) -> bool:
        """The graph is allowed as it is for any run, and the experiment's file for what it adds."""
        session = self._desk.tab
        if not await is_trusted(self._window, session):
            return False
        plan = session.plan
        added = await in_thread(lambda: experiment.added_to(Uses.of(plan), more))
        if added.missing() and not await ask_to_allow(self._window, added):
            return False
        self.experiment = experiment
        return True

    async def stop(self) -> None:
        if task := self._task:
            self.experiment.runner.stop() if self.experiment else task.cancel()
            await self.wait()

    async def wait(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    async def _do(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            try:
                await work()
            except StudioError as error:
                self.fault = capitalized(str(error))
            await self._desk.settle()
        finally:
            self._timer.stop()
            self._task, self.experiment, self._desk.is_busy = None, None, False
            self.changed.emit()
            self._desk.follow()

    def _forget(self) -> None:
        self.fault, self.outcome, self.warnings = "", "", []

    async def _may_close(self, session: Session) -> bool:
        if session is not self._desk.session or self._task is None:
            return True
        if not await confirm(self._window, "Stop the experiment?", "It can go on from where it stops.", "Stop"):
            return False
        await self.stop()
        return True


def _progress(experiment: Experiment) -> tuple[int, int, str]:
    done, total = experiment.summary.ended, experiment.summary.total
    return done, total, f"{done:,} of {total:,} cells; {paid_words(experiment.runner.paid)}"
