"""Carries results from one materialization of a file to the next, so that an edit pays only for what it changed."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_Entries = dict[object, tuple[Any, tuple[object, ...]]]

_FILES_KEPT = 6
_latest: dict[object, _Entries] = {}
_lock = threading.Lock()


class Memo:
    """Keys may hold the `id` of an immutable document part, if that part is among the arguments.

    An entry keeps its arguments alive, so such an id is never reused. What one round does not ask for is dropped.
    """

    def __init__(self, file: object) -> None:
        self._file = file
        self._earlier = _latest.get(file, {})
        self._entries: _Entries = {}

    def get(self, key: object, make: Callable[..., T], *arguments: Any) -> T:
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = self._earlier.get(key) or (make(*arguments), arguments)
        return entry[0]

    def keep(self) -> None:
        with _lock:
            _latest.pop(self._file, None)
            _latest[self._file] = self._entries
            if len(_latest) > _FILES_KEPT:
                del _latest[next(iter(_latest))]
