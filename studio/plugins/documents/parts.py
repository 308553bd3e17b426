"""What reading a document gives."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from studio.sdk import StudioError

MAX_TEXT_BYTES = 20_000_000
_RAISED = str.maketrans("0123456789+-\N{MINUS SIGN}", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")


class Part(NamedTuple):
    text: str
    """Markdown."""
    page: int | None = None
    """Or a slide. It counts from 1."""
    sheet: str = ""
    picture: bytes | None = None
    """A scanned page as JPEG, if pictures were asked for in place of its text."""
    problem: str = ""
    """Why it could not be read."""
    is_plain: bool = False
    """It is not Markdown, so a `#` in it starts no heading."""


class UnreadableError(StudioError):
    def __init__(self, cause: str, name: str = "") -> None:
        super().__init__(f"{name} cannot be read: {cause}" if name else cause)
        self.cause = cause


def refuse_past(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UnreadableError(f"{what} is past the size limit of {limit // 1_000_000} MB; split it")


def with_raised_digits(markup: str, opening: str) -> str:
    """Digits that follow the pattern `opening` become ⁵ and its like, or 10⁵ would be read as 105."""
    digits = rf"(?:{opening})(?P<digits>[\d +\N{{MINUS SIGN}}-]+)"
    return re.sub(
        digits, lambda it: it[0][: -len(it["digits"])] + it["digits"].translate(_RAISED), markup, flags=re.I | re.S
    )


def as_markdown(parts: Iterable[Part]) -> str:
    """Of several pages or sheets, each is named."""
    every = list(parts)

    def label(part: Part) -> str:
        if part.page and len(every) > 1:
            return f"<!-- page {part.page} -->\n\n"
        return f"## {part.sheet}\n\n" if part.sheet and len(every) > 1 else ""

    return "\n\n".join(label(part) + part.text for part in every if part.text)
