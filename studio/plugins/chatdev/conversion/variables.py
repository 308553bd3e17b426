"""ChatDev's `${NAME}`, and text rewritten so that a graph file reads it the same way."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from studio.sdk import StudioError
from studio.sdk.helpers import escape, map_strings, variable_names

REFERENCE = re.compile(r"\$\{([A-Za-z0-9_]+)\}")
_MAX_CHAIN = 100
_MAX_TEXT = 16_000_000


class Variables:
    """The vars in effect in one file. A name that none of them defines is left for the environment."""

    def __init__(self, own: Mapping[str, Any], inherited: Variables | None = None) -> None:
        self._written = own
        self._size = 0
        self._inherited = inherited.values if inherited else {}
        self.own: dict[str, Any] = {}
        for name in own:
            self._define(name, ())
        self.values: dict[str, Any] = {**self._inherited, **self.own}

    def resolved(self, value: Any) -> Any:
        """`value` with every known var replaced."""
        return self._replaced(value, self.values)

    def portable(self, value: Any, *, prompt: bool = False) -> Any:
        """`value` for a graph file: vars stay vars, and all else is escaped so that it stays as typed."""
        if isinstance(value, dict):
            return {key: self.portable(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.portable(item) for item in value]
        if not isinstance(value, str):
            return value
        # A file's vars cannot name the environment, and `$${` is an escape there.
        lent = {name: self.values[name] for name in REFERENCE.findall(value) if name in self.values}
        inlined = {name: item for name, item in lent.items() if variable_names(item) or f"$${{{name}}}" in value}
        parts = REFERENCE.split(str(self._replaced(value, inlined)))
        parts[::2] = [escape(part) if prompt else escaped(part) for part in parts[::2]]
        parts[1::2] = [f"${{{name}}}" for name in parts[1::2]]
        return "".join(parts)

    def _define(self, name: str, chain: tuple[str, ...]) -> None:
        if name in chain:
            raise StudioError(f"vars refer to each other in a circle: {' → '.join((*chain, name))}")
        if len(chain) > _MAX_CHAIN:
            raise StudioError(f"vars refer to each other past the limit of {_MAX_CHAIN} levels")
        if name in self.own:
            return
        # `KEY: ${KEY}` can only mean the inherited KEY, or the environment's.
        needed = variable_names(self._written[name])
        for other in needed:
            if other != name and other in self._written:
                self._define(other, (*chain, name))
        known = {other: source[other] for source in (self._inherited, self.own) for other in needed if other in source}
        self.own[name] = self._replaced(self._written[name], known)

    def _replaced(self, value: Any, known: Mapping[str, Any]) -> Any:
        return map_strings(value, lambda text: self._replaced_in(text, known) if "${" in text else text)

    def _replaced_in(self, value: str, known: Mapping[str, Any]) -> Any:
        self._size += sum(len(str(known.get(name, ""))) for name in REFERENCE.findall(value))
        if self._size > _MAX_TEXT:
            raise StudioError(f"vars multiply the text past the limit of {_MAX_TEXT:,} characters")
        if lone := REFERENCE.fullmatch(value):
            return known.get(lone[1], value)
        return REFERENCE.sub(lambda match: str(known.get(match[1], match[0])), value)


def escaped(value: Any) -> Any:
    """`value` with nothing in it that a graph file would take for a var."""
    return map_strings(value, lambda text: text.replace("${", "$${"))
