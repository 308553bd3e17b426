"""Carries results from one materialization of a file to the next, so that an edit pays only for what it changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_Entries = dict[object, tuple[Any, tuple[object, ...]]]


class Memo:
    """Keys may hold the `id` of an immutable document part, if that part is among the arguments.

    An entry keeps its arguments alive, so such an id is never reused. What one round does not ask for is dropped.
    """

    def __init__(self, earlier: _Entries | None = None) -> None:
        self._earlier = earlier or {}
        self._entries: _Entries = {}
        self._types: object = None

    def next_round(self, types: object) -> Memo:
        """A memo of its own for one materialization, so that two may run at once. Other `types` start afresh."""
        round = Memo(self._entries if types == self._types else None)
        self._entries, self._types = round._entries, types
        return round

    def get(self, key: object, make: Callable[..., T], *arguments: Any) -> T:
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = self._earlier.get(key) or (make(*arguments), arguments)
        return entry[0]
