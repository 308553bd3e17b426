"""Makes all calls to one model slow down together when its server limits their rate, whatever the protocol."""

from __future__ import annotations

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Hashable

from studio.sdk import ModelError

FIRST_PAUSE_SECONDS = 0.5
PATIENCE_SECONDS = 75.0
"""How long a model that has answered may refuse every call. Most limits are counted by the minute."""
FIRST_PATIENCE_SECONDS = 15.0
"""The same for one that never has, as its limit may be none that passes."""
_LONGEST_PAUSE_SECONDS = 10.0
_SMALLEST_GAP, _LARGEST_GAP, _WIDENING, _EASING = 0.02, 5.0, 1.5, 0.98
_MEMORY_SECONDS = 120.0

# Keyed by loop and model rather than held by a run, so that the runs of a batch share one.
_pacers: weakref.WeakValueDictionary[Hashable, Pacer] = weakref.WeakValueDictionary()


def pacer_for(model: Hashable) -> Pacer:
    loop = asyncio.get_running_loop()
    if (pacer := _pacers.get((loop, model))) is None:
        pacer = _pacers[loop, model] = Pacer()
    pacer.linger(loop)
    return pacer


class Pacer:
    """A refusal pauses all calls and widens the gap between their starts. Each answer narrows the gap a little."""

    def __init__(self) -> None:
        self._slots: dict[int, asyncio.Semaphore] = {}
        self._queue = asyncio.Lock()
        self._gap = 0.0
        self._last_start = self._paused_until = self._slowed_at = self._patient_until = 0.0
        self._pauses = 0
        """How many there have been since the last answer."""
        self._has_answered = False
        self._begun: list[float] = []
        self._timer: asyncio.TimerHandle | None = None

    def linger(self, loop: asyncio.AbstractEventLoop) -> None:
        """A timer keeps it alive from one row of a batch to the next, and no longer than the loop."""
        if self._timer:
            self._timer.cancel()
        self._timer = loop.call_later(_MEMORY_SECONDS, lambda: self)

    @contextlib.asynccontextmanager
    async def turn(self, max_concurrent: int) -> AsyncIterator[None]:
        """Make one call inside. A rate limit that is worth waiting for comes out marked as `paced`."""
        async with self._slots.setdefault(max_concurrent, asyncio.Semaphore(max_concurrent)):
            async with self._queue:
                while (wait := max(self._paused_until, self._last_start + self._gap) - time.monotonic()) > 0:
                    await asyncio.sleep(min(wait, 1.0))  # Answers narrow the gap meanwhile.
                began = self._last_start = time.monotonic()
            self._begun.append(began)
            try:
                yield
            except ModelError as error:
                if error.rate_limited:
                    self._slow_down(error, began)
                raise
            else:
                self._has_answered = True
                self._pauses = 0
                self._gap = self._gap * _EASING if self._gap > _SMALLEST_GAP / 10 else 0.0
            finally:
                self._begun.remove(began)

    def _slow_down(self, error: ModelError, began: float) -> None:
        now, named = time.monotonic(), error.retry_after
        if named is not None and named > ModelError.longest_wait:
            return
        if not self._pauses or now > max(self._slowed_at, self._paused_until) + _MEMORY_SECONDS:
            patience = PATIENCE_SECONDS if self._has_answered else FIRST_PATIENCE_SECONDS
            self._pauses, self._patient_until = 0, now + (named or 0.0) + patience
        # A limit on calls at once lasts as long as the slow call that is being served.
        is_busy = self._begun[0] < began - FIRST_PATIENCE_SECONDS
        if now > self._patient_until and not is_busy:
            self._gap = 0.0  # Pacing has not helped, so it must not delay the failure.
            return
        if began > self._slowed_at:  # Calls that were already under way tell nothing new.
            if not self._pauses:
                self._gap = min(max(_WIDENING * self._gap, _SMALLEST_GAP), _LARGEST_GAP)
            self._slowed_at, self._pauses = now, self._pauses + 1
            # Even told to wait for no time, it does not hammer a server that keeps refusing.
            if named is None or self._pauses > 1:
                pause = min(FIRST_PAUSE_SECONDS * 2.0 ** min(self._pauses - 1, 10), _LONGEST_PAUSE_SECONDS)
                self._paused_until = max(self._paused_until, now + pause)
        self._paused_until = max(self._paused_until, now + (named or 0.0))
        error.paced, error.retry_after = True, self._paused_until - now
