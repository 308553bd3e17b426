"""Keeps the triggers of the served graphs going."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator

from studio.base.schedules import moment_in_words
from studio.engine.log.reuse import digest
from studio.server.service import Service
from studio.server.triggers.folders import Folder
from studio.server.triggers.timers import Timer
from studio.server.triggers.watch import POLL_SECONDS, Watch


async def run_triggers(service: Service) -> None:
    """A watch whose graph is reloaded ends by itself, so that it is never cut off in the middle of a claim."""
    known: dict[str, object] = {}
    async with asyncio.TaskGroup() as group:
        while True:
            for name, served in service.graphs.by_name.items():
                if known.get(name) is not served:
                    known[name] = served
                    for watch in _watches(service, name):
                        group.create_task(watch.run())
            await asyncio.sleep(POLL_SECONDS if service.options.reload else 3600)


def listing(service: Service) -> Iterator[str]:
    for name in service.graphs.by_name:
        for watch in _watches(service, name):
            due, now = watch.next_due() if isinstance(watch, Timer) else None, time.time()
            when = "" if due is None else "; one is due now" if due <= now else f"; next {moment_in_words(due, now)}"
            yield f"{name} runs {watch.trigger}{when}"


def _watches(service: Service, name: str) -> Iterator[Watch]:
    """A timer is known by its times, so a change of its input, or of the others, does not start it anew."""
    served, alike = service.graphs[name], Counter[str]()
    for trigger in served.plan.triggers:
        if trigger.folder:
            yield Folder(service, served, trigger)
        else:
            alike[times := digest([trigger.schedule, trigger.timezone, trigger.every])] += 1
            yield Timer(service, served, trigger, f"{times}-{alike[times]}")
