"""A schedule or a timer. Its record is due when its next run is."""

import asyncio
import time

from studio.base.triggers import Trigger
from studio.sdk.store import Entry
from studio.server.graphs import Served
from studio.server.service import Service
from studio.server.triggers.watch import CLAIMED, POLL_SECONDS, Watch, about_of

_LATE_SECONDS = 2
"""After a longer gap a timer counts from now, or two runs could follow each other closely."""
_CLOCKS_DIFFER_SECONDS = 60
_LONGEST_SLEEP = 5
"""The loop's clock stands still while the machine sleeps."""


class Timer(Watch):
    def __init__(self, service: Service, served: Served, trigger: Trigger, name: str) -> None:
        super().__init__(service, served, trigger)
        self._name = name

    def next_due(self) -> float:
        due = self._due(self.store.entry(self.record_id(self._name)))
        return self.trigger.next_after(time.time()) if due is None else due

    async def step(self) -> float:
        entry = await asyncio.to_thread(self.store.entry, self.record_id(self._name))
        if entry and (due := self._due(entry)) is not None:
            if (left := due - time.time()) > 0:
                return min(left, _LONGEST_SLEEP)
            if await self._is_held_up(entry):
                return POLL_SECONDS / 2
        async with self.owning(self._name) as record:
            now = time.time()
            if (due := self._due(record.entry)) is None:
                await record.write("", due=self.trigger.next_after(now))
            elif due <= now and not await self._is_held_up(record.entry):
                await self.start_once(record, "timer" if self.trigger.every else "schedule")
                keeps_step = now - due < min(_LATE_SECONDS, self.trigger.every / 2)
                await record.write("", due=self.trigger.next_after(due if keeps_step else now))
                self.warn("")
        return 0

    def _due(self, entry: Entry | None) -> float | None:
        """None if it has yet to be set, or was set by a clock that was ahead."""
        if entry is None or entry.due is None:
            return None
        return entry.due if entry.due <= self.trigger.next_after(time.time() + _CLOCKS_DIFFER_SECONDS) else None

    async def _is_held_up(self, entry: Entry) -> bool:
        """By a full server, or by its own last run."""
        last = about_of(entry).get("run", "") if entry.status != CLAIMED else ""

        def status() -> str:
            unbegun = self.service.runner.unbegun(last)
            return unbegun.status if unbegun else self.store.status(last)

        if (found := await asyncio.to_thread(status) if last else "") == "waiting":
            self.warn(f"its next run waits until the question of {last} is answered")
        return found in ("running", "interrupted", "waiting") or not self.service.has_room
