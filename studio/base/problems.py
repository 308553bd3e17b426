"""Problems that name their place."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal


@dataclass(frozen=True, slots=True)
class Place:
    """Where something is written. Parts that do not apply stay empty."""

    file: Path | None = None
    declaration: str = ""
    """A node or template as `layout` keys it (`sub>node`, `@Template`); empty for the root."""
    key: str = ""
    """A config key of that declaration, or of the rule or resource."""
    edge: int | None = None
    """An index into the `edges` of that declaration."""
    rule: int | None = None
    """An index into the `rules` of that declaration."""
    resource: str = ""
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    place: Place = Place()
    path: str = ""
    """The materialized node that it concerns, if any."""
    severity: Literal["error", "warning"] = "error"

    @property
    def where(self) -> str:
        place = self.place
        parts = [
            place.file.name if place.file else "",
            f"line {place.line}" if place.line is not None else "",
            self.path or place.declaration,
            f"edge {place.edge + 1}" if place.edge is not None else "",
            f"rule {place.rule + 1}" if place.rule is not None else "",
            f"resource {place.resource}" if place.resource else "",
            place.key,
        ]
        return ", ".join(part for part in parts if part)

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class StudioError(Exception):
    """An error whose message is complete and meant for the user, so it is shown without a traceback."""

    retry_after: float | None = None
    """Seconds to wait before trying again; infinite if no further try may be made."""
    longest_wait: ClassVar[float] = 300.0
    """Told to wait longer than this, a node fails, so that its run can be resumed later."""


class GraphError(StudioError):
    """A file or graph cannot be used. Nothing ran."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def suggestion(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message about an unknown `word`, or nothing if no known one is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.strip().casefold(), by_folded, n=1)
    return f"; did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def missing_name(what: str, name: object, known: Iterable[object], where: str = "") -> str:
    """Says that there is no field, key or var of this name, and which there are."""
    names = [str(other) for other in known]
    there = f"there are: {', '.join(names[:12])}{', …' if len(names) > 12 else ''}" if names else "there are none"
    return f"there is no {what} '{name}'{where} ({there}){suggestion(str(name), names[:1000])}"


def choices_hint(word: str, known: Collection[str]) -> str:
    """As `suggestion`, but if none is near it lists them all. For short lists, such as the types."""
    return suggestion(word, known) or f"; there are: {', '.join(known)}"


def objection(check: Callable[..., object], *args: object) -> str:
    """Why `check` refuses these arguments; empty if it does not."""
    try:
        check(*args)
    except StudioError as error:
        return str(error)
    return ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cut(text: str, width: int) -> str:
    """At most `width` characters, of which the last shows that there were more."""
    return text if len(text) <= width else f"{text[: width - 1]}…"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Words a failure to write `path` for the user."""
    try:
        yield
    except OSError as error:
        raise StudioError(f"cannot write {path}: {error.strerror or error}") from error
