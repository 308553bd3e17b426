"""A list that grows by appends. Its versions share their items, and a real list is built only for one that is read."""

from __future__ import annotations

from studio.base.values import FrozenList, Json, adopt


class Appended:
    """One version of a list: an earlier one, and `item`."""

    __slots__ = ("_last_built", "depth", "earlier", "item", "length", "size", "write")

    def __init__(self, before: Appended | FrozenList, item: Json, write: object) -> None:
        self.earlier = before if isinstance(before, Appended) else None
        self.length: int = len(before) + 1
        self.size: int = before.size
        self.depth: int = before.depth
        self.item = adopt(self, item)
        self.write = write
        """Tells the same append in two branches from two appends of equal items."""
        # All versions share one built list, so a trace that holds every state does not hold every list.
        self._last_built: list[tuple[Appended | None, FrozenList]] = (
            before._last_built if isinstance(before, Appended) else [(None, before)]
        )

    def __len__(self) -> int:
        return self.length

    def built(self) -> FrozenList:
        version, items = self._last_built[0]
        if version is not self:
            dropped, added = since_parting(version, self)
            items = FrozenList(items)
            list.__setitem__(items, slice(len(items) - len(dropped), None), [each.item for each in added])
            items.size, items.depth = self.size, self.depth
            self._last_built[0] = self, items  # One step, as the window reads on another thread.
        return items

    def difference_from(self, other: object) -> tuple[int, list[Json]] | None:
        """How many items of `other` it begins with, and those that follow. None unless both are of one list."""
        if not isinstance(other, Appended) or other._last_built is not self._last_built:
            return None
        _, added = since_parting(other, self)
        return self.length - len(added), [each.item for each in added]


def built(held: Json) -> Json:
    """The JSON value of what a field holds."""
    return held.built() if type(held) is Appended else held


def since_parting(first: Appended | None, second: Appended | None) -> tuple[list[Appended], list[Appended]]:
    """The appends that only each has, in order. In a loop they share a long history, which is not walked."""
    firsts, seconds = [], []
    while first is not second:
        if second and (first is None or second.length > first.length):
            seconds.append(second)
            second = second.earlier
        elif first:
            firsts.append(first)
            first = first.earlier
    return firsts[::-1], seconds[::-1]
