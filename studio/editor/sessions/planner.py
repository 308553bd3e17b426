"""Keeps a plan up to date with its documents without making the window wait."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from studio.base.problems import Problem
from studio.editor.sessions.builds import Build, Inputs, all_problems, build_ahead, build_plan

AT_ONCE_NODES = 300
"""A plan up to this size is rebuilt within the edit; a larger one on a thread, when edits pause."""
CHECKED_AT_ONCE_NODES = 60
"""Up to this size its problems are found within the edit too."""
PAUSE_MS = 150


class Planner(QObject):
    built = Signal()
    checked = Signal()
    _finished = Signal(int, object, object)

    def __init__(self, inputs: Callable[[], Inputs], parent: QObject, build: Build | None = None) -> None:
        super().__init__(parent)
        self._inputs = inputs
        self._revision = 0
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="planner")
        self._job: Future[Any] | None = None
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._start)
        self._finished.connect(self._deliver)
        self.stale = False
        self.problems: list[Problem] = []
        self._adopt(build or build_plan(inputs()))

    @property
    def busy(self) -> bool:
        """True until both the plan and its problems are those of the present documents."""
        return self.stale or self._job is not None or self._pause.isActive()

    def invalidate(self, *, only_edges: bool = False) -> None:
        """The canvas draws edges from the document, so a change to them need not wait for the plan."""
        self._revision += 1
        self.stale = True
        if self._is_small(CHECKED_AT_ONCE_NODES if only_edges else AT_ONCE_NODES):
            self.settle()
        else:
            self._pause.start()

    def settle(self) -> None:
        """Bring the plan up to date now, whatever its size."""
        if self.stale:
            self._pause.stop()
            self._revision += 1
            self._adopt(build_plan(self._inputs()))

    def close(self) -> None:
        self._pause.stop()
        self._revision += 1
        self._pool.shutdown(cancel_futures=True)

    def _is_small(self, most_nodes: int) -> bool:
        plans = (self.build.plan, *self.build.previews.values())
        return all(len(plan.nodes) <= most_nodes for plan in plans if plan)

    def _start(self) -> None:
        inputs, plan = self._inputs(), self.build.plan
        if self.stale:
            self._submit(lambda: build_ahead(inputs), self._adopt)
        else:
            self._submit(lambda: all_problems(plan), self._adopt_problems)

    def _adopt(self, build: Build) -> None:
        self.build, self.stale, self._job = build, False, None
        if is_small := self._is_small(CHECKED_AT_ONCE_NODES):
            self.problems = all_problems(build.plan)
        else:
            self._pause.start()  # A busy thread would slow the panels that are about to redraw.
        self.built.emit()
        if is_small:
            self.checked.emit()

    def _adopt_problems(self, problems: list[Problem]) -> None:
        self.problems = problems
        self.checked.emit()

    def _submit(self, work: Callable[[], Any], adopt: Callable[[Any], None]) -> None:
        if self._job is not None:
            self._job.cancel()
        revision = self._revision
        self._job = self._pool.submit(work)
        self._job.add_done_callback(lambda job: self._finished.emit(revision, job, adopt))

    def _deliver(self, revision: int, job: Future[Any], adopt: Callable[[Any], None]) -> None:
        if revision == self._revision and not job.cancelled():
            self._job = None
            adopt(job.result())
