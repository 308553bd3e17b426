"""Joins what a late turn made of a kept field with what the turns after it did."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from studio.base.values import Json
from studio.engine.log.reuse import digest

MISSING: Json = ...
_SEPARATOR = re.compile(r"[\s,;]")


def merged(start: Json, now: Json, late: Json) -> Json:
    """Both began as `start`. Where their changes cannot be joined, the `late` one holds, since it ended last."""
    if digest(late) == digest(start) or (late is MISSING and digest(now) != digest(start)):
        return now
    if digest(now) == digest(start) or type(now) is not type(late) or not isinstance(late, dict | list | str):
        return late
    start = start if type(start) is type(late) else type(late)()
    if isinstance(late, dict):
        values = {key: merged(*(each.get(key, MISSING) for each in (start, now, late))) for key in now | late}
        return {key: value for key, value in values.items() if value is not MISSING}
    if isinstance(late, list):
        return [*_without(now, list(_without(start, late))), *_without(late, start)]
    # Without a separator, "Anna" and "Annie" would pass for two additions to "Ann".
    end = late[len(start) :]
    is_added = late.startswith(start) and now.startswith(start) and _SEPARATOR.search(now[-1:] + end[:1])
    return now + end if is_added else late


def _without(items: Sequence[Json], others: Sequence[Json]) -> Iterator[Json]:
    """Each of the `others` takes out one item that equals it."""
    left = Counter(map(digest, others))
    for item in items:
        left[key := digest(item)] -= 1
        if left[key] < 0:
            yield item
