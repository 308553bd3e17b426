"""A caller by chat or MCP. It cannot come back for a result, so its run stops when it leaves."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.requests import Request

from studio.engine.run import Run


class Caller:
    def __init__(self) -> None:
        self.run: Run | None = None
        self.has_left = False

    def waits_for(self, run: Run) -> None:
        self.run = run
        if self.has_left:
            run.stop()

    def leave(self) -> None:
        self.has_left = True
        if self.run:
            self.run.stop()

    @contextlib.asynccontextmanager
    async def connected_by(self, request: Request | None) -> AsyncIterator[None]:
        """It has left if the connection closes, or the block is cancelled. The request's body must have been read."""

        async def watch(request: Request) -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            self.leave()

        watching = None if request is None else asyncio.create_task(watch(request))
        try:
            yield
        except asyncio.CancelledError:
            self.leave()
            raise
        finally:
            if watching:
                watching.cancel()
