"""Does one run's work on the disk in order, off its event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from studio.engine.execution.scope import Saving

_THREADS = 8

_pools: dict[asyncio.AbstractEventLoop, tuple[ThreadPoolExecutor, set["Lane"]]] = {}
"""The runs on a loop share threads: starting one for each would itself stall the loop."""


class Lane:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        if self._loop not in _pools:
            _pools[self._loop] = ThreadPoolExecutor(_THREADS, "run-store"), set()
        self._pool, self._users = _pools[self._loop]
        self._users.add(self)
        self._last: list[Saving] = []

    def submit(self, work: Callable[[], Exception | None]) -> Saving:
        earlier = self._last

        def in_turn() -> Exception | None:
            wait(earlier)  # The pool takes jobs in order, so that one is already under way.
            return work()

        self._last = [self._pool.submit(in_turn)]
        return self._last[0]

    def close(self) -> None:
        """What was submitted is still done."""
        self._users.remove(self)
        if not self._users:
            del _pools[self._loop]
            self._pool.shutdown(wait=False)
