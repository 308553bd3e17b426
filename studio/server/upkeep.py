"""What a server does unasked: it takes up unfinished runs, reloads, prunes, and ends in order."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from studio.base.problems import StudioError
from studio.engine.execution.sharing import sharing
from studio.runs.stores import take_in_earlier
from studio.sdk.store import Query, StoreError
from studio.server.graphs import log
from studio.server.service import Service
from studio.server.triggers import run_triggers
from studio.store.commits import TakenError
from studio.store.store import Filter, Store
from studio.store.summary import RUN, RunSummary

_TAKE_UP_SECONDS, _UPGRADE_SECONDS, _PRUNE_SECONDS, _SPENDING_SECONDS = 0.5, 10, 3600, 2
_REFUSED_SECONDS = 5
"""For so long, another server may still take a run that this one cannot."""


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._refused: dict[str, float] = {}

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        service, options = self._service, self._service.options
        await asyncio.to_thread(self._left_behind)  # A store that cannot be used ends the server at once.
        chores = [_every(_TAKE_UP_SECONDS, self._take_up_all), _every(_UPGRADE_SECONDS, self._upgrade)]
        chores.append(run_triggers(service))
        chores += [service.graphs.follow_changes()] if options.reload else []
        if options.guest_token:
            await self._read_spending()
            chores.append(_every(_SPENDING_SECONDS, self._read_spending))
        chores += [_every(_PRUNE_SECONDS, self._prune)] if options.keep_days else []
        async with sharing():
            tasks = list(map(asyncio.create_task, chores))
            try:
                yield
            finally:
                await self.drain()
                for task in tasks:
                    task.cancel()

    async def drain(self) -> None:
        """Start no more calls, and wait for those in flight. After the grace, they are left as a crash would."""
        service = self._service
        service.is_closing = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(service.options.grace):
                await self._all_ended()
        for job in service.jobs.values():
            job.run.hand_on()
        await self._all_ended()

    async def _all_ended(self) -> None:
        while self._service.jobs:
            await next(iter(self._service.jobs.values())).ended()

    async def _upgrade(self) -> None:
        """The server that this one replaces may be of an earlier release."""
        await asyncio.to_thread(take_in_earlier, self._service.store.backend)

    async def _read_spending(self) -> None:
        await asyncio.to_thread(self._service.allowance.read, self._service.graphs.stored_as)

    async def _prune(self) -> None:
        service = self._service
        if deleted := await asyncio.to_thread(
            prune, service.store, service.graphs.stored_as, service.options.keep_days
        ):
            log.info("old runs deleted: %d", deleted)

    def _left_behind(self) -> list[str]:
        """The runs that nobody is at, and those whose question has timed out. The oldest comes first."""
        service = self._service
        labels = ({"graph": key, "kind": RUN} for key in service.graphs.stored_as)
        due = service.store.entries(*(Query(each, due_by=time.time()) for each in labels))
        left = [RunSummary.of(entry) for entry in due if not entry.is_owned]
        is_live = not (service.options.dry_run or service.options.trial)
        return [run.id for run in reversed(left) if is_live or run.trial]

    async def _take_up_all(self) -> None:
        service = self._service
        for served in service.graphs.by_name.values():
            await service.runner.tend(served.setup.identity)
        left = await asyncio.to_thread(self._left_behind)
        self._refused = {run_id: self._refused[run_id] for run_id in left if run_id in self._refused}
        for run_id in left:
            if service.has_room and not service.is_closing and not (lock := service.exclusive(run_id)).locked():
                async with lock:
                    await self._take_up(run_id)

    async def _take_up(self, run_id: str) -> None:
        service = self._service

        def is_left() -> bool:
            entry = None if service.runner.is_sent(run_id) else service.store.entry(run_id)
            return entry is not None and not entry.is_owned and entry.due is not None and entry.due <= time.time()

        try:
            if run_id not in service.jobs and await asyncio.to_thread(is_left):
                await service.resume(run_id)
        except TakenError:  # Another server was quicker.
            pass
        except StudioError as error:
            if run_id not in self._refused:
                log.warning("the run %s cannot go on: %s", run_id, error)
            is_late = time.monotonic() - self._refused.setdefault(run_id, time.monotonic()) > _REFUSED_SECONDS
            if is_late and not isinstance(error, StoreError):
                await asyncio.to_thread(service.store.fail, run_id, f"no server could go on with it: {error}")


def prune(store: Store, graphs: Sequence[str], days: float | None) -> int:
    """Delete these graphs' served runs that ended that long ago."""
    cutoff = time.time() - (days or 0) * 86_400
    old = (run for run in store.find(Filter(graphs, until=cutoff)) if run.served and (run.ended or cutoff) < cutoff)
    return store.delete_all(run.id for run in old if run.status not in ("waiting", "interrupted"))


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    said = ""
    while True:
        try:
            await chore()
        except StudioError as error:
            if said != (said := str(error)):
                log.warning("%s", error)
        await asyncio.sleep(seconds)
