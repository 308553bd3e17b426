"""What indexing and searching tell their caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from studio.sdk import FileReport as FileReport, Usage


class Passage(TypedDict):
    text: str
    source: str
    page: int | None
    score: float
    sheet: NotRequired[str]


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Reporter:
    """Each of these is called on the caller's loop."""

    progress: Callable[[str, int, int], None] = _ignore
    """What is being done, how many are done, and how many there are (0 if that is unknown)."""
    warn: Callable[[str], None] = _ignore
    spend: Callable[[Usage, str], None] = _ignore
