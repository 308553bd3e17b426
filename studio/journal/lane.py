"""Does one run's work on the disk in order, off its event loop."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from studio.engine.execution.scope import Saving

_THREADS = 8


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """All runs share threads, as starting one costs more than a write. A forked process has none of its parent's."""
    return ThreadPoolExecutor(_THREADS, "run-store")


class Lane:
    def __init__(self) -> None:
        self._last: Saving | None = None

    def submit(self, work: Callable[[], Exception | None]) -> Saving:
        earlier = self._last

        def in_turn() -> Exception | None:
            if earlier:
                earlier.exception()  # The pool takes jobs in order, so that one is already under way.
            return work()

        self._last = _pool(os.getpid()).submit(in_turn)
        return self._last
