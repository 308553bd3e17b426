"""Follows a stored run, whichever process runs it."""

import asyncio
from collections.abc import AsyncIterator

from studio.base.code import in_thread
from studio.engine.log.events import Event
from studio.store.reader import RunReader
from studio.store.store import Store

_QUICKEST, _SLOWEST = 0.03, 0.4


async def follow(store: Store, reader: RunReader) -> AsyncIterator[tuple[str, list[Event]]]:
    """Gives its status and its new events, at once and then a few times a second. The caller decides when to stop.

    The status is empty while there is no such run.
    """

    def look() -> tuple[str, list[Event]]:
        # In this order, so that the log is whole once the status says that it has ended.
        return store.status(reader.run_id), reader.new_events()

    pause = _QUICKEST
    while True:
        status, events = await in_thread(look)
        yield status, events
        await asyncio.sleep(pause := _QUICKEST if events else min(pause * 1.3, _SLOWEST))
