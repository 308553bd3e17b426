"""Counts the time and memory of one evaluation."""

import time
from itertools import repeat
from typing import Any

from studio.base.limits import EXPRESSION_SECONDS, MAX_EXPRESSION_STEPS, MAX_INTEGER_BITS, MAX_VALUE_SIZE
from studio.base.values import FrozenDict, FrozenList

ITEM_SIZE = 8
_LARGE = 10_000


class LimitError(ValueError):
    """An expression asks for more than it may."""


def check_size(size: int) -> None:
    if size > MAX_VALUE_SIZE:
        raise LimitError(f"a value would be past the size limit of {MAX_VALUE_SIZE:,} characters")


def check_items(count: int) -> None:
    if count > MAX_EXPRESSION_STEPS:
        raise LimitError(f"it is past the limit of {MAX_EXPRESSION_STEPS:,} steps")


def check_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise LimitError("a number would be past the limit of about 4,000 digits")


class Budget:
    __slots__ = ("deadline", "held", "steps")

    def __init__(self) -> None:
        self.steps = 0
        self.held = 0
        """The size of the values that were made and may still be alive."""
        self.deadline = 0.0

    def step(self, count: int = 1) -> None:
        self.steps += count
        check_items(self.steps)
        # Processor time, so that a busy machine fails nothing. Simple expressions never read the clock.
        now = time.thread_time()
        self.deadline = self.deadline or now + EXPRESSION_SECONDS
        if now > self.deadline:
            raise LimitError(f"it ran past the limit of {EXPRESSION_SECONDS:g} s")

    def made(self, value: Any, parts: tuple[Any, ...] = ()) -> Any:
        """Account for a new value, and return it. If it is `parts` end to end, they are measured in its place."""
        if isinstance(value, int):
            check_bits(value.bit_length())
        elif isinstance(value, complex):
            raise ValueError("the result is not a real number")
        else:
            size = sum(map(self.size_of, parts)) if parts else self.size_of(value)
            check_size(size)
            self.held += size if not isinstance(value, str) or value.isascii() else 3 * size  # Wide text takes more.
            check_size(self.held // 4)
            if size > _LARGE:
                self.step()
        return value

    def size_of(self, value: Any, known: dict[int, int] | None = None) -> int:
        """Roughly the characters of `value` as JSON, so a part that occurs twice counts twice."""
        if isinstance(value, str):
            return len(value)
        if isinstance(value, FrozenList | FrozenDict):
            return value.size
        if isinstance(value, int):
            return max(ITEM_SIZE, value.bit_length() // 3)
        if not isinstance(value, list | tuple | dict | frozenset):
            return ITEM_SIZE
        known = {} if known is None else known
        if id(value) not in known:
            self.step(0)
            parts = (*value, *value.values()) if isinstance(value, dict) else value
            known[id(value)] = sum(map(self.size_of, parts, repeat(known)), ITEM_SIZE + 2 * len(parts))
        return known[id(value)]
