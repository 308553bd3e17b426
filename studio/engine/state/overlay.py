"""Lets a node change a few of very many fields without copying them all."""

from collections.abc import ItemsView, Iterator, Mapping
from typing import Any, TypeVar

_Value = TypeVar("_Value")

_WIDE = 200
"""Up to this many entries, a copy is quicker than an overlay."""
_TOP_FACTOR = 4
"""The top is copied at each change and the base only when they are merged, so the top may grow to some square roots."""


class Overlay(Mapping[str, _Value]):
    """Reads as `{**base, **top}`. Neither is ever changed."""

    __slots__ = ("base", "top")

    def __init__(self, base: Mapping[str, _Value], top: Mapping[str, _Value]) -> None:
        self.base = base
        self.top = top

    def __getitem__(self, key: str) -> _Value:
        return self.top[key] if key in self.top else self.base[key]

    def get(self, key: str, default: Any = None, /) -> Any:
        return self.top[key] if key in self.top else self.base.get(key, default)

    def __contains__(self, key: object) -> bool:
        return key in self.top or key in self.base

    def __iter__(self) -> Iterator[str]:
        return iter({**self.base, **self.top})

    def items(self) -> ItemsView[str, _Value]:
        return {**self.base, **self.top}.items()

    def __len__(self) -> int:
        return len(self.base) + sum(key not in self.base for key in self.top)


def layers(entries: Mapping[str, _Value]) -> tuple[Mapping[str, _Value], Mapping[str, _Value]]:
    """The base and the top. Two mappings with the same base differ only in the keys of their tops."""
    return (entries.base, entries.top) if type(entries) is Overlay else (entries, {})


def overlaid(entries: Mapping[str, _Value], changes: Mapping[str, _Value]) -> Mapping[str, _Value]:
    """The same as `{**entries, **changes}`."""
    if not changes:
        return entries
    if type(entries) is dict and len(entries) <= _WIDE:
        return {**entries, **changes}
    base, top = layers(entries)
    top = {**top, **changes}
    return Overlay(base, top) if len(top) <= _TOP_FACTOR * len(base) ** 0.5 else {**base, **top}


def changed_from(old: Mapping[str, _Value], new: Mapping[str, _Value]) -> dict[str, _Value]:
    """The entries of `new` that `old` does not hold as the very same object."""
    (old_base, old_top), (base, top) = layers(old), layers(new)
    candidates = {key: base[key] for key in old_top if key in base} | dict(top) if base is old_base else new
    return {key: value for key, value in candidates.items() if value is not old.get(key)}
