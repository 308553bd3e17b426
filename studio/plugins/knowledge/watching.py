"""Lets runs that follow each other closely share one look at the documents."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from studio.plugins.knowledge.scanning import Scan
from studio.sdk.helpers import in_thread

_KEPT_FOR_ITS_COST, _LONGEST_KEPT_SECONDS = 20, 5
"""Scanning takes a twentieth of the time at most, and a small folder is as good as never out of date."""


def short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


@dataclass
class Look:
    scan: Scan
    warnings: list[str] | None = None
    """About the files that could not be read, once they have been indexed."""

    @cached_property
    def digest(self) -> str:
        return short_digest(sorted(self.scan.stamps.items()))

    @cached_property
    def digest_of_sizes(self) -> str:
        """The same for a copy of the documents."""
        return short_digest(sorted((name, stamp.split()[0]) for name, stamp in self.scan.stamps.items()))


class Watch:
    def __init__(self) -> None:
        self._look: Look | None = None
        self._due = 0.0
        self._looking = asyncio.Lock()

    async def look(self, scan: Callable[[], Scan]) -> Look:
        def timed() -> tuple[Scan, float]:
            began = time.thread_time()
            return scan(), time.thread_time() - began

        asked = time.monotonic()
        async with self._looking:
            if self._look is None or asked > self._due:
                found, seconds = await in_thread(timed)
                self._look = self._look if self._look and self._look.scan == found else Look(found)
                self._due = time.monotonic() + min(seconds * _KEPT_FOR_ITS_COST, _LONGEST_KEPT_SECONDS)
            return self._look

    async def close(self) -> None:
        """It holds nothing open."""
