"""Keeps secret values out of messages, events and the run store."""

import json
import re
from typing import Any
from urllib.parse import quote

from studio.base.values import Json

MASK = "[secret]"
_SHORTEST = 6  # Masking a placeholder key such as "x" would shred ordinary text.
_STAND_INS = re.compile(
    r"(sk[-_])?(ollama|lm[-_ ]?studio|llama[-_.]?cpp|localhost|local|unused|placeholder|anything|whatever"
    r"|default|example|required|ignored|disabled|enabled|dummy|empty|not[-_ ]?(needed|required|used)"
    r"|no[-_ ]?key([-_ ](needed|required))?)",
    re.I,
)
"""What guides tell people to give as the key of a server that needs none."""


def _described(live: object) -> str:
    return f"<{type(live).__name__}>"  # Its repr might show a secret.


class Secrets:
    def __init__(self) -> None:
        self._spellings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, value: str | None) -> None:
        value = re.sub(r"^(Bearer|Basic|Token)\s+", "", (value or "").strip(), flags=re.I)
        if len(value) >= _SHORTEST and not _STAND_INS.fullmatch(value) and value not in self._spellings:
            spellings = {value, quote(value, safe=""), json.dumps(value)[1:-1], *self._spellings}
            self._spellings = tuple(sorted(spellings, key=len, reverse=True))

    def include(self, other: "Secrets") -> None:
        self._spellings = tuple(sorted({*self._spellings, *other._spellings}, key=len, reverse=True))

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def scrub_unfinished(self, text: str) -> str:
        """Text that was cut off, without an end that could be the start of a secret."""
        text = self.scrub(text)
        starts = (each[:length] for each in self._spellings for length in range(_SHORTEST, len(each)))
        return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))

    def scrub_value(self, value: Json) -> Json:
        """`value` with every string in it scrubbed, keys included."""
        if not self._spellings:
            return value
        if isinstance(value, str):
            return self.scrub(value)
        if isinstance(value, dict):
            return {self.scrub_value(key): self.scrub_value(item) for key, item in value.items()}
        return [self.scrub_value(item) for item in value] if isinstance(value, list | tuple) else value

    def dumps(self, value: Json, **options: Any) -> str:
        """JSON without secrets. Scrubbing the text itself could break its syntax, say for a secret of digits."""
        text = json.dumps(value, ensure_ascii=False, default=_described, **options)
        if any(spelling in text for spelling in self._spellings):
            return json.dumps(self.scrub_value(value), ensure_ascii=False, default=_described, **options)
        return text
