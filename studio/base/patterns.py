"""Regular expressions that cannot run away."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

from studio.base.limits import MAX_PATTERN_SIZE, PATTERN_SECONDS
from studio.base.problems import StudioError

if TYPE_CHECKING:
    import regex

_PARTS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(\d+)(?:,\d*)?\}|.", re.S)


class PatternError(StudioError, ValueError):
    """A pattern is malformed, or past a limit."""


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    import regex

    if len(pattern) > MAX_PATTERN_SIZE or _unrolled_size(pattern) > MAX_PATTERN_SIZE:
        raise PatternError(f"the pattern '{pattern[:60]}' is past the size limit of {MAX_PATTERN_SIZE:,}")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
        raise PatternError(f"'{pattern[:60]}' is not a valid pattern: {error}") from None


def search(pattern: str, text: str, *, from_start: bool = False) -> regex.Match[str] | None:
    compiled = compile_pattern(pattern)
    with _time_limit(pattern):
        return (compiled.match if from_start else compiled.search)(text, timeout=PATTERN_SECONDS)


def search_all(pattern: str, text: str) -> Iterator[regex.Match[str]]:
    with _time_limit(pattern):
        yield from compile_pattern(pattern).finditer(text, timeout=PATTERN_SECONDS)


@contextmanager
def _time_limit(pattern: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise PatternError(f"the pattern '{pattern[:60]}' ran past the limit of {PATTERN_SECONDS:g} s") from None


def _unrolled_size(pattern: str) -> int:
    """The size with every `{n}` written out, as compiling does; no timeout covers that."""
    groups, last = [0], 0
    for part in _PARTS.finditer(pattern):
        if part[0] == "(":
            groups.append(0)
            continue
        if part[1]:
            groups[-1] -= last
            last = min(last * max(int(part[1][:12]), 1), MAX_PATTERN_SIZE + 1)
        else:
            last = groups.pop() if part[0] == ")" and len(groups) > 1 else 1
        groups[-1] += last
    return sum(groups)
