"""One mapping of a workflow file, read by type. Its errors name file, line and key."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from studio.plugins.chatdev.conversion.variables import REFERENCE, Variables
from studio.sdk import GraphError, Place, Problem, StudioError
from studio.sdk.helpers import YamlTable, choices_hint, suggestion

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Section:
    """Keys match in any letter case. A key whose value is null counts as not given."""

    def __init__(self, table: YamlTable, file: Path, variables: Variables, owner: str = "") -> None:
        self.table = table
        self.file = file
        self.variables = variables
        self.owner = owner
        """For messages: the node or edge that it belongs to."""
        self._keys: dict[str, str] = {}
        for key in table:
            if self._keys.setdefault(key.strip().lower(), key) != key:
                self.fail(f"the key '{key}' is repeated in another spelling", key.strip().lower())

    def __contains__(self, key: str) -> bool:
        return self.written(key) is not None

    def written(self, key: str) -> Any:
        return self.table.get(self._keys.get(key, key))

    def place(self, key: str = "") -> Place:
        return Place(self.file, self.owner, key, line=self.table.lines.get(self._keys.get(key, ""), self.table.line))

    def fail(self, message: str, key: str = "") -> NoReturn:
        raise GraphError(Problem(message, self.place(key)))

    @contextmanager
    def located(self, key: str = "") -> Iterator[None]:
        """Gives this place to errors that have none."""
        try:
            yield
        except GraphError:
            raise
        except StudioError as error:
            self.fail(str(error), key)
        except ValidationError as error:
            fault = error.errors()[0]
            where = "".join(f"{part}: " for part in fault["loc"])
            self.fail(where + fault["msg"].removeprefix("Value error, "), key)

    def resolved(self, key: str) -> Any:
        """The value with its vars replaced; references to the environment stay."""
        with self.located(key):
            return self.variables.resolved(self.written(key))

    def value(self, key: str) -> Any:
        """A value that shapes the graph, and so has to be known now."""
        value = self.resolved(key)
        for item in _listed(value):
            if isinstance(item, str) and (unknown := REFERENCE.search(item)):
                self.fail(f"the var '{unknown[1]}' is not defined; add it to the file's vars", key)
        return value

    def portable_texts(self, key: str) -> list[str]:
        """A list of texts that keep their vars."""
        items = self.written(key) if isinstance(self.written(key), list) else _listed(self.resolved(key))
        with self.located(key):
            return [self.variables.portable(self._scalar(item, key)) for item in items]

    def text(self, key: str, *, prompt: bool = False) -> str:
        """Text that keeps its vars."""
        text = self._scalar(self.written(key), key)
        if REFERENCE.fullmatch(text) and not isinstance(value := self.resolved(key), str):
            return self._scalar(value, key)
        with self.located(key):
            return str(self.variables.portable(text, prompt=prompt))

    def prose(self, key: str) -> str:
        """Text that only people read."""
        return self._scalar(self.written(key), key).strip()

    def exact(self, key: str) -> str:
        return self._scalar(self.value(key), key)

    def word(self, key: str) -> str:
        return tidied(self.exact(key))

    def required(self, key: str) -> str:
        return self.word(key) or self.fail(f"'{key}' is missing")

    def texts(self, key: str) -> list[str]:
        return [self._scalar(item, key) for item in _listed(self.value(key))]

    def choice(self, key: str, known: Collection[str], default: str = "") -> str:
        word = (self.word(key) or default or self.required(key)).lower()
        if word not in known:
            self.fail(f"'{word}' is unknown{choices_hint(word, known)}", key)
        return word

    def flag(self, key: str, default: bool = False) -> bool:
        word = self.word(key).lower()
        if word and word not in _TRUTHS:
            self.fail(f"expected true or false, not '{word}'", key)
        return _TRUTHS.get(word, default)

    def number(self, key: str, default: float, least: float = 0) -> float:
        word = self.word(key)
        try:
            number = float(word or default)
        except ValueError:
            self.fail(f"expected a number, not '{word}'", key)
        if not least <= number < 1e15:
            self.fail(f"expected a number of at least {least:g}, not {word}", key)
        return int(number) if number == int(number) else number

    def integer(self, key: str, default: int, least: int = 0) -> int:
        number = self.number(key, default, least)
        return number if isinstance(number, int) else self.fail(f"expected a whole number, not {number}", key)

    def section(self, key: str) -> Section:
        return self.child(self.written(key), key)

    def sections(self, key: str) -> list[Section]:
        value = self.resolved(key) if isinstance(self.written(key), str) else self.written(key)
        return [self.child(item, key) for item in _listed(value)]

    def named(self, owner: str) -> Section:
        return Section(self.table, self.file, self.variables, owner)

    def misspellings(self, known: Collection[str]) -> Iterator[str]:
        """A warning for each key that is passed over but is close to one that is not."""
        for key in self._keys:
            if key not in known and key in self and (hint := suggestion(key, known)):
                yield f"the key '{key}' on line {self.place(key).line} of {self.file.name} is ignored{hint}"

    def child(self, value: Any, key: str) -> Section:
        if isinstance(value, str) and REFERENCE.fullmatch(value):
            value = self.variables.resolved(value)
        if not isinstance(value, YamlTable):
            if value is not None and not isinstance(value, dict):
                self.fail(f"expected keys and values, not '{str(value)[:40]}'", key)
            value = YamlTable(value or {})
            value.line, value.lines = self.place(key).line or 1, {}
        return Section(value, self.file, self.variables, self.owner)

    def _scalar(self, value: Any, key: str) -> str:
        if isinstance(value, dict | list):
            self.fail("expected text here; put it in quotes", key)
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def tidied(word: str) -> str:
    """An id or a keyword, however its accents and the spaces around it were typed."""
    return unicodedata.normalize("NFC", word).strip()


def _listed(value: Any) -> list[Any]:
    """One item may stand for a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]
