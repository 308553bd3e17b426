"""Keeps secret values out of messages, events and the run store, and puts them back for a run that goes on."""

import contextlib
import functools
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from studio.base.problems import StudioError
from studio.base.values import Json

MASK = "[secret]"
_HINTS = "$secrets"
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


@functools.lru_cache(256)
def _check(spelling: str) -> str:
    """Tells a run's few secrets apart. It is too short to confirm a guess."""
    return hashlib.pbkdf2_hmac("sha256", spelling.encode(errors="replace"), b"studio", 10_000).hex()[:5]


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_with_texts(key, change): _with_texts(item, change) for key, item in value.items()}
    return [_with_texts(item, change) for item in value] if isinstance(value, list | tuple) else value


def holds_mask(value: Json) -> bool:
    return MASK in json.dumps(value, default=_described)


def unsealed(data: Json, secrets: "Secrets | None" = None) -> Json:
    """What `Secrets.sealed` wrote, once parsed. It keeps its masks, but for those that `secrets` can fill."""
    holder = data[-1] if data and isinstance(data, list) else data
    if not (isinstance(holder, dict) and _HINTS in holder):
        return data
    masked = data[:-1] if isinstance(data, list) else {key: item for key, item in data.items() if key != _HINTS}
    if secrets is None:
        return masked
    hints, mask = iter(holder[_HINTS]), re.compile(re.escape(MASK))
    return _with_texts(masked, lambda text: mask.sub(lambda _: secrets.recalled(next(hints, None)), text))


class Secrets:
    def __init__(self, variable: Callable[[str], str | None] = lambda _name: None) -> None:
        """`variable` looks up a secret that an earlier part of the run read."""
        self.lost: dict[str, None] = {}
        """The names of stored secrets whose values could not be found again."""
        self._variable = variable
        self._names: dict[str, str] = {}
        self._spellings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, value: str | None, name: str = "") -> None:
        """`name` is that of the variable which holds it."""
        value = re.sub(r"^(Bearer|Basic|Token)\s+", "", (value or "").strip(), flags=re.I)
        is_news = value not in self._spellings or (name and not self._names.get(value))
        if is_news and len(value) >= _SHORTEST and not _STAND_INS.fullmatch(value):
            own = dict.fromkeys((value, quote(value, safe=""), json.dumps(value)[1:-1]), name)
            self._names |= own
            self._spellings = tuple(sorted({*own, *self._spellings}, key=len, reverse=True))

    def include(self, other: "Secrets") -> None:
        self._names = {**self._names, **{value: name for value, name in other._names.items() if name}}
        self._spellings = tuple(sorted({*self._spellings, *other._spellings}, key=len, reverse=True))

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def scrub_unfinished(self, text: str) -> str:
        """Text that was cut off, without an end that could be the start of a secret."""
        safe, rest = self.scrub_piece(text)
        return safe + rest if len(rest) < _SHORTEST else safe

    def scrub_piece(self, text: str) -> tuple[str, str]:
        """For a stream: what is safe to send, and an end that could start a secret, to put before the next piece."""
        text = self.scrub(text)
        first = max(len(text) - len(self._spellings[0]) + 1, 0) if self._spellings else len(text)
        starts = (at for at in range(first, len(text)) for each in self._spellings if each.startswith(text[at:]))
        return text[: (at := next(starts, len(text)))], text[at:]

    def scrub_value(self, value: Json) -> Json:
        """`value` with every string in it scrubbed, keys included."""
        return _with_texts(value, self.scrub) if self._spellings else value

    def dumps(self, value: Json, **options: Any) -> str:
        """JSON without secrets. Scrubbing the text itself could break its syntax, say for a secret of digits."""
        text = json.dumps(value, ensure_ascii=False, default=_described, **options)
        if any(spelling in text for spelling in self._spellings):
            return json.dumps(self.scrub_value(value), ensure_ascii=False, default=_described, **options)
        return text

    def sealed(self, value: list[Json] | dict[str, Json], **options: Any) -> str:
        """As `dumps`, with a hint for each mask of which secret stood there. Read it through `unsealed`."""
        text = json.dumps(value, ensure_ascii=False, default=_described, **options)
        if not any(spelling in text for spelling in self._spellings):
            return text
        hints: list[Json] = []

        def mask(found: re.Match[str]) -> str:
            hints.append(None if found[0] == MASK else [self._names.get(found[0], ""), _check(found[0])])
            return MASK

        pattern = re.compile("|".join(map(re.escape, (*self._spellings, MASK))))
        masked = _with_texts(value, lambda each: pattern.sub(mask, each))
        whole = [*masked, {_HINTS: hints}] if isinstance(masked, list) else {**masked, _HINTS: hints}
        return json.dumps(whole, ensure_ascii=False, default=_described, **options)

    def recalled(self, hint: Json) -> str:
        if hint is None:
            return MASK
        name, check = hint
        self.add(name and self._variable(name), name)
        if found := next((each for each in self._spellings if _check(each) == check), None):
            return found
        self.lost[name or "a key"] = None
        return MASK

    @contextlib.contextmanager
    def required_by(self, holder: str) -> Iterator[None]:
        """Surrounds reading, and refuses to go on with a mask in place of a secret."""
        self.lost.clear()
        yield
        if self.lost:
            raise StudioError(
                f"{holder} holds the value of {' and '.join(self.lost)}, which is never stored, and is now unset or "
                "different: give it its earlier value, or start anew"
            )
