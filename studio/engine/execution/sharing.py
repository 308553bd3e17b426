"""What the runs on one event loop have in common: connections, programs and scans, but never a caller's state."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

_shared: dict[asyncio.AbstractEventLoop, dict[Any, Any]] = {}
_holders: Counter[asyncio.AbstractEventLoop] = Counter()


@contextlib.asynccontextmanager
async def sharing() -> AsyncIterator[dict[Any, Any]]:
    """Gives `Host.shared`. Each run holds it; so does whatever starts many, to keep it from one run to the next."""
    loop = asyncio.get_running_loop()
    _holders[loop] += 1
    try:
        yield _shared.setdefault(loop, {})
    finally:
        _holders[loop] -= 1
        if not _holders[loop]:
            del _holders[loop]
            if closing := [each.close() for each in _shared.pop(loop).values()]:
                await asyncio.gather(*closing, return_exceptions=True)
