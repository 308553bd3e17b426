"""Runs async work, such as the engine, away from the caller's thread."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")


async def on_own_loop(work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
    """Await `work()` on a new thread with a loop of its own. Cancelling this cancels that, without waiting for it.

    A thread for each job means that a node which blocks its loop holds up no other run, and cannot prevent quitting.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())
    ended: Future[Result] = Future()
    ended.set_running_or_notify_cancel()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            try:
                ended.set_result(runner.get_loop().run_until_complete(task))
            except BaseException as error:
                ended.set_exception(error)

    threading.Thread(target=serve, name="run", daemon=True).start()
    try:
        return await asyncio.wrap_future(ended)
    except asyncio.CancelledError:
        with contextlib.suppress(RuntimeError):  # It has just ended.
            loop.call_soon_threadsafe(task.cancel)
        raise
