"""Keeps secret values out of messages, events and the run store."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from studio.document.values import Json

MASK = "[secret]"
_SHORTEST = 6  # Masking a placeholder key such as "x" would shred ordinary text.
_SECRET_NAME = re.compile(r"key$|key[^a-z]|token$|token[^s]|secret|passw|credential|auth(?!or$)|cookie|^sig", re.I)


def names_a_secret(name: str) -> bool:
    """Whether a variable, header or parameter of this name is likely to hold a secret."""
    return not name.lower().endswith("_env") and _SECRET_NAME.search(name) is not None


def url_secrets(url: str) -> list[str]:
    """The password and key-like parameters of a URL."""
    try:
        parts = urlsplit(url)
        login = parts.password or parts.username
    except ValueError:
        return []
    found = [login, unquote(login)] if login else []
    return found + [value for name, value in parse_qsl(parts.query) if names_a_secret(name)]


class Secrets:
    def __init__(self) -> None:
        self._spellings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, value: str | None) -> None:
        value = re.sub(r"^(Bearer|Basic|Token)\s+", "", (value or "").strip(), flags=re.I)
        if len(value) >= _SHORTEST and value not in self._spellings:
            spellings = {value, quote(value, safe=""), json.dumps(value)[1:-1], *self._spellings}
            self._spellings = tuple(sorted(spellings, key=len, reverse=True))

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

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
        text = json.dumps(value, ensure_ascii=False, **options)
        if any(spelling in text for spelling in self._spellings):
            return json.dumps(self.scrub_value(value), ensure_ascii=False, **options)
        return text
