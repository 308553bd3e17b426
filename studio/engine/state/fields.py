"""Fields remember the write that made them. That is what lets a join tell a stale copy from a rival."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Final, TypeAlias

from studio.base.problems import StudioError
from studio.base.values import FrozenList, Json, freeze, kind_of
from studio.engine.state.appends import Appended, built
from studio.engine.state.overlay import overlaid
from studio.sdk.output import Delta

DELETED: Final = object()
"""The value of a field that was deleted. It travels on, so that a join drops older copies too."""

_FEW_RIVALS = 16
"""Only a join of so few leaves shortcuts in the history, as adding one copies those before it."""
_clock = itertools.count()


class Write:
    """One put, delete or append. It holds no value, so a long history keeps no old values alive."""

    __slots__ = ("replaces", "time")

    def __init__(self, replaces: tuple[Write, ...]) -> None:
        self.replaces = replaces
        self.time = next(_clock)  # A write is later than all that led to it. Parallel writes have no order.


class Field:
    __slots__ = ("base", "held", "rivals", "writes")

    def __init__(self, held: Json, writes: tuple[Write, ...], rivals: tuple[Field, ...] = ()) -> None:
        self.held = held
        """The value, `DELETED`, or an `Appended` list that may not have been built."""
        self.writes = writes
        self.rivals = rivals
        """For a joined value, the single writes that it stands for."""
        self.base: Field | None = None
        """The field that its appends began from."""

    @property
    def value(self) -> Json:
        return built(self.held)

    @property
    def appends(self) -> Appended | None:
        return self.held if type(self.held) is Appended else None


Fields: TypeAlias = Mapping[str, Field]
NO_FIELDS: Final[Fields] = {}


class Changes:
    """The deltas that lead to these fields. A container reports its own so, and builds no list that nobody reads."""

    __slots__ = ("_fields",)

    def __init__(self, fields: Fields) -> None:
        self._fields = fields

    def __iter__(self) -> Iterator[Delta]:
        return (Delta(op, key, built(held)) for op, key, held in self.held())

    def held(self) -> Iterator[Delta]:
        for key, field in self._fields.items():
            yield Delta.delete(key) if field.held is DELETED else Delta.put(key, field.held)


def written(value: Json, replaced: Field | None = None) -> Field:
    return Field(value, (Write(replaced.writes if replaced else ()),))


def fresh_fields(values: Mapping[str, Json]) -> Fields:
    return {key: written(freeze(value)) for key, value in values.items()}


def apply_deltas(fields: Fields, deltas: Sequence[Delta], around: Callable[[str], Field | None]) -> Fields:
    """`fields` after frozen `deltas`. `around` gives what the containers around the node received for a key."""
    result: dict[str, Field] = {}
    for op, key, value in deltas:
        old = result.get(key) or fields.get(key)
        if op == "append":
            result[key] = _appended(key, old, value, old or around(key))
        else:
            result[key] = written(value if op == "put" else DELETED, old or around(key))
    return overlaid(fields, result)


def _appended(key: str, old: Field | None, item: Json, replaced: Field | None) -> Field:
    items = freeze([]) if old is None or old.held is DELETED else old.held
    if not isinstance(items, FrozenList | Appended):
        raise StudioError(f"cannot append to '{key}': it holds {kind_of(items)}, not a list")
    write = Write(replaced.writes if replaced else ())
    field = Field(Appended(items, item, write), (write,))
    field.base = old.base if old and old.appends else old
    return field


def superseded(writes: Iterable[Write], by: Iterable[Write]) -> set[Write]:
    """Those of `writes` that one of `by` replaced, directly or not."""
    wanted = set(writes)
    earliest = min(write.time for write in wanted)
    latest_first = sorted(by, key=lambda write: -write.time)
    possible = sum(write.time < latest_first[0].time for write in wanted)
    seen: set[Write] = set()
    found: set[Write] = set()
    for origin in latest_first:
        pending, direct = list(origin.replaces), set(origin.replaces)
        while pending and len(found) < possible:
            write = pending.pop()
            if write.time < earliest or write in seen:
                continue
            seen.add(write)
            pending.extend(write.replaces)
            if write in wanted:
                found.add(write)
                if write not in direct and len(wanted) <= _FEW_RIVALS:
                    # The same stale copy may reach many later joins, and each would walk the whole history again.
                    origin.replaces += (write,)
    return found
