"""Does one run's work on the disk in order, off its event loop."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from studio.engine.execution.scope import Saving

_THREADS = 4
"""More would spend their time handing Python's lock to each other."""


def store_threads() -> ThreadPoolExecutor:
    """All runs share these, as starting a thread costs more than a write."""
    return _pool(os.getpid())  # A forked process has none of its parent's.


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "run-store")


class Lane:
    """It takes at most one of the threads, however much work waits."""

    def __init__(self) -> None:
        self._unfinished: deque[tuple[Callable[[], Exception | None], Saving]] = deque()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], Exception | None]) -> Saving:
        saving: Saving = Future()
        saving.set_running_or_notify_cancel()  # From now on it cannot be cancelled.
        with self._lock:
            if not self._unfinished:
                store_threads().submit(self._work_off)
            self._unfinished.append((work, saving))
        return saving

    def _work_off(self) -> None:
        while True:
            with self._lock:
                work, saving = self._unfinished[0]
            try:
                saving.set_result(work())
            except BaseException as error:
                saving.set_exception(error)
            with self._lock:
                self._unfinished.popleft()
                if not self._unfinished:
                    return
