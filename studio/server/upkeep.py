"""What a server does unasked: it takes up unfinished runs, reloads, prunes, and ends in order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from studio.base.problems import StudioError
from studio.runs.outcomes import open_questions
from studio.server.graphs import log
from studio.server.job import SHUT_DOWN
from studio.server.ledger import Ledger, prune
from studio.server.service import Service

_NOTE_SECONDS, _PRUNE_SECONDS = 10, 3600


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._ledgers: dict[str, Ledger] = {}
        self._to_take_up: set[str] = set()
        self._at_closing: set[str] = set()
        self._writing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        service, options = self._service, self._service.options
        self._ledgers = {name: Ledger(service.journal, name) for name in service.graphs.by_name}
        self._to_take_up = {run_id for ledger in self._ledgers.values() for run_id in ledger.left_behind()}
        await service.rejoin_workers()
        self._to_take_up -= service.jobs.keys()
        chores = [self._take_up_all(), _every(_NOTE_SECONDS, self._note)]
        chores += [service.graphs.follow_changes()] if options.reload else []
        chores += [_every(_PRUNE_SECONDS, self._prune)] if options.keep_days else []
        tasks = list(map(asyncio.create_task, chores))
        try:
            yield
        finally:
            await self.drain()
            await self._note()
            async with self._writing:
                for task in (*tasks, *service.timers.values()):
                    task.cancel()
                for ledger in self._ledgers.values():
                    ledger.close()
            for each in service.shared.values():
                await each.close()

    async def drain(self) -> None:
        """Start no more calls, and wait for those in flight. After the grace, they are left as a crash would."""
        service = self._service
        service.is_closing = True
        self._at_closing |= service.jobs.keys()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(service.options.grace):
                await self._all_ended()
        for job in service.jobs.values():
            job.run.stop(SHUT_DOWN)
        await self._all_ended()

    async def _all_ended(self) -> None:
        while self._service.jobs:
            await next(iter(self._service.jobs.values())).ended()

    async def _note(self) -> None:
        open_runs = {*self._service.jobs, *self._service.timers, *self._to_take_up, *self._at_closing}
        async with self._writing:
            for ledger in self._ledgers.values():
                await asyncio.to_thread(ledger.write, open_runs)

    async def _prune(self) -> None:
        service = self._service
        days = service.options.keep_days or 0
        if deleted := await asyncio.to_thread(prune, service.journal, service.graphs.by_name, days):
            log.info("old runs deleted: %d", deleted)

    async def _take_up_all(self) -> None:
        service = self._service
        for run_id in sorted(self._to_take_up):
            while len(service.jobs) >= service.options.max_runs + service.options.max_queue:
                await asyncio.sleep(0.1)
            if service.is_closing:
                return
            try:
                async with service.exclusive(run_id):
                    await self._take_up(run_id)
            except StudioError as error:
                log.warning("the run %s cannot go on: %s", run_id, error)
            self._to_take_up.remove(run_id)

    async def _take_up(self, run_id: str) -> None:
        service = self._service
        summary = await asyncio.to_thread(lambda: service.journal.has(run_id) and service.journal.summary(run_id))
        if not (summary and summary.served and summary.name in service.graphs.by_name):
            return
        if summary.status == "interrupted" or (summary.resumable and summary.error == SHUT_DOWN):
            await service.resume(run_id)
        elif summary.status == "waiting" and run_id not in service.timers:
            service.watch_timeouts(run_id, open_questions((await service.stored(run_id))[1]))


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except StudioError as error:
            log.warning("%s", error)
        await asyncio.sleep(seconds)
