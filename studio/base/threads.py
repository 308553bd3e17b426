"""Runs blocking work on threads.

Their number has no cap, as that would limit how many nodes can wait at once, and none keeps the process alive.
"""

import asyncio
import contextlib
import contextvars
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from studio.base.problems import StudioError

T = TypeVar("T")

_IDLE_SECONDS = 0.05
"""Long enough for a chain of nodes to use one thread. After it, a new one costs little beside the pause."""


class _Call:
    __slots__ = ("context", "ended", "error", "result", "waiter", "work")

    def __init__(self, work: Callable[[], Any]) -> None:
        self.work, self.context = work, contextvars.copy_context()
        self.result: Any = None
        self.error: BaseException | None = None
        self.ended = threading.Lock()
        self.ended.acquire()
        self.waiter: dict[None, asyncio.Future[None] | None] = {}
        """Whoever comes first fills it, in one step: the caller with its future, or the thread that has finished."""

    def run(self) -> None:
        try:
            self.result = self.context.run(self.work)
        except (SystemExit, StopIteration) as error:  # Neither may pass through a coroutine.
            self.error = StudioError(f"the code raised {error!r}")
        except BaseException as error:
            self.error = error

    def report(self) -> None:
        future = self.waiter.setdefault(None, None)
        if future is None:
            self.ended.release()
            return
        with contextlib.suppress(RuntimeError):  # The run was stopped and its loop is closed.
            future.get_loop().call_soon_threadsafe(_wake, future)


def _wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class _Worker:
    def __init__(self, call: _Call) -> None:
        self.calls = [call]
        self.called = threading.Lock()
        self.called.acquire()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            call = self.calls.pop()
            call.run()
            _idle[self] = True
            call.report()
            del call
            if not self.called.acquire(timeout=_IDLE_SECONDS):
                if _idle.pop(self, False):
                    return
                self.called.acquire()  # It was taken just as its time ran out.


_idle: dict[_Worker, bool] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


async def in_thread(work: Callable[[], T], *, patience: float = 0) -> T:
    """The loop stands still for up to `patience` seconds. That spares quick work the costly way back through it."""
    call = _Call(work)
    try:
        worker, _ = _idle.popitem()
    except KeyError:
        _Worker(call)
        patience = 0  # The others are all busy, so this one is likely to take long too.
    else:
        worker.calls.append(call)
        worker.called.release()
    if not (patience and call.ended.acquire(timeout=patience)):
        future = asyncio.get_running_loop().create_future()
        if call.waiter.setdefault(None, future) is future:
            await future
        elif not patience:
            await asyncio.sleep(0)  # A caller that loops must still let other tasks run.
    if call.error is not None:
        raise call.error
    return call.result  # type: ignore[no-any-return]
