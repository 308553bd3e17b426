"""What a report says: headings, values and differences. Only a result is read as Markdown."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from studio.base.file_values import BLOB, by_name, files_shown, is_file, without_mentions
from studio.base.masking import Secrets
from studio.base.values import Json
from studio.editor.forms.notation import read_loose
from studio.editor.kit.file_view import file_address, file_size
from studio.editor.kit.widgets import short_path
from studio.editor.runs.progress import streamed

LONGEST_SHOWN = 20_000
_LONGEST_PAGE = 100_000
"""Qt lays out a page on the window's thread."""
_MOST_WORDS_COMPARED = 1500
_LEAST_ALIKE = 0.6
_MOST_BRANCHES = 300
_CODE_BLOCK = re.compile(r"[:{(\[>]\n(?: {2,}|\t+)(?![-*+] |\d+[.)] )\S")
"""Markdown would take the indentation, stars and underscores out of code that has no fence."""
_WORDS = re.compile(r"\s+|\w+|\W")


class Piece(NamedTuple):
    text: str
    look: str = "text"
    """A colour of the theme, or `heading`, `code`, `aside`, `added`, `removed`, `markdown`, `file` or `indent`."""
    address: str = ""
    """What a click on it opens."""


DIVIDER = Piece("", "divider")
"""What follows it in a line stands in a second column."""


def as_text(value: Json, secrets: Secrets) -> str:
    return secrets.scrub(value) if isinstance(value, str) else secrets.dumps(value, indent=2)


def has_files(text: str) -> bool:
    """Whether the value that `as_text` gave this for may hold any. It spares a walk through most values."""
    return f'"{BLOB}"' in text or "](file:" in text


def clipped(text: str, length: int = LONGEST_SHOWN) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text) - length:,} more characters)"


class Page:
    """Lines of pieces, without secrets."""

    def __init__(self, secrets: Secrets | None = None) -> None:
        self.lines: list[list[Piece]] = []
        self._secrets = secrets or Secrets()
        self._room = _LONGEST_PAGE

    def heading(self, text: str, detail: str = "", tone: str = "muted") -> None:
        self._add(Piece(self._secrets.scrub(text), "heading"), Piece(f"   {self._secrets.scrub(detail)}", tone))

    def say(self, text: str, tone: str = "muted") -> None:
        self._add(Piece(clipped(self._secrets.scrub(text)), tone))

    def value(self, value: Json, look: str = "") -> None:
        if self._room <= 0:
            return
        files = files_shown(value) if has_files(text := as_text(value, self._secrets)) else []
        if files:
            text = as_text(without_mentions(value) if isinstance(value, str) else by_name(value), self._secrets)
        if not files or (text and not is_file(value)):
            self._add(Piece(clipped(text) or '""', look or ("text" if isinstance(value, str) and value else "code")))
        self.files(files)

    def files(self, files: Iterable[Mapping[str, Json]]) -> None:
        for file in files:
            self._add(*self._chip(file))

    def file_on_disk(self, path: Path) -> None:
        folder = Piece(short_path(path.parent), "muted", path.parent.as_uri())
        self._add(Piece(self._secrets.scrub(path.name), "file", file_address(path)), Piece("  in ", "muted"), folder)

    def _chip(self, file: Mapping[str, Json]) -> tuple[Piece, Piece]:
        file = {**file, "name": self._secrets.scrub(file["name"])}
        return Piece(file["name"], "file", file_address(file)), Piece(f"  {file_size(file)}", "muted")

    def link(self, text: str, address: str, detail: str = "") -> None:
        self._add(Piece(self._secrets.scrub(text), "accent", address), Piece(f"   {detail}", "muted"))

    def stream(self, text: str) -> None:
        self.say(streamed(text, self._secrets), "text")

    def thinking(self, text: str, *, streaming: bool = False) -> None:
        self.heading("Thinking", "not part of the output")
        self.say(streamed(text, self._secrets) if streaming else text, "aside")

    def result(self, value: Json) -> None:
        """Text as Markdown, and JSON as a tree."""
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            value = read_loose(value)
        if isinstance(value, str) and value.strip():
            self.value(value, "code" if "```" not in value and _CODE_BLOCK.search(value) else "markdown")
        elif isinstance(value, Mapping | list | tuple) and value and not is_file(value):
            branches = _branches(value, 0)
            for depth, name, leaf in islice(branches, _MOST_BRANCHES):
                text = "" if leaf is _BRANCH else clipped(as_text(leaf, self._secrets)) or '""'
                title = Piece(f"{self._secrets.scrub(name)}  ", "muted")
                shown = (
                    self._chip(leaf) if is_file(leaf) else [Piece(text, "text" if isinstance(leaf, str) else "code")]
                )
                self._add(Piece("\t" * depth, "indent"), title, *shown)
            if next(branches, None):
                self.say("There is more. Copy takes all of it.")
        else:
            self.value(value)

    def difference(self, before: Json, after: Json) -> None:
        if changes := self._changes(before, after):
            self._add(*_spaced(changes))
        else:
            self.value(before, "removed")
            self.value(after, "added")

    def side_by_side(self, first: Json, second: Json) -> None:
        """Both whole. If they are alike, the words that differ are marked."""
        if changes := self._changes(first, second):
            left, right = ([each for each in changes if each.look != other] for other in ("added", "removed"))
        else:
            left, right = ([Piece(clipped(as_text(by_name(each), self._secrets)))] for each in (first, second))
        self._add(*left, DIVIDER, *right)

    def columns(self, first: str, second: str, tone: str = "muted") -> None:
        self._add(Piece(self._secrets.scrub(first), tone), DIVIDER, Piece(self._secrets.scrub(second), tone))

    def _changes(self, before: Json, after: Json) -> list[Piece]:
        """Word by word; none if the two have too little in common for that to be read."""
        if self._room <= 0:
            return []
        texts = [clipped(as_text(each, self._secrets)) for each in (before, after)]
        if any(map(has_files, texts)):
            return []
        old, new = map(_WORDS.findall, texts)
        matcher = difflib.SequenceMatcher(None, old, new) if len(old) + len(new) <= 2 * _MOST_WORDS_COMPARED else None
        return list(_changes(matcher, old, new)) if matcher and _likeness(matcher, old, new) >= _LEAST_ALIKE else []

    def _add(self, *pieces: Piece) -> None:
        if self._room > 0:
            self.lines.append(list(pieces))
            self._room -= sum(len(piece.text) for piece in pieces) + 100
            if self._room <= 0:
                self.lines.append([Piece("The rest is too long to show here. Copy takes all of it.", "muted")])


_BRANCH = object()


def _branches(value: Json, depth: int) -> Iterator[tuple[int, str, Json]]:
    named = value.items() if isinstance(value, Mapping) else ((f"{n}.", each) for n, each in enumerate(value, 1))
    for name, inner in named:
        has_parts = isinstance(inner, Mapping | list | tuple) and bool(inner) and not is_file(inner)
        yield depth, str(name), _BRANCH if has_parts else inner
        if has_parts:
            yield from _branches(inner, depth + 1)


def _likeness(matcher: difflib.SequenceMatcher[str], old: list[str], new: list[str]) -> float:
    """Spaces and punctuation make any two texts look alike, so only words count. One may also just extend the other."""
    kept = sum(word.isalnum() for at, _, size in matcher.get_matching_blocks() for word in old[at : at + size])
    counts = [sum(map(str.isalnum, words)) for words in (old, new)]
    return 1 if kept == min(counts) > 0 else 2 * kept / max(1, sum(counts))


def _spaced(changes: list[Piece]) -> Iterator[Piece]:
    for previous, piece in pairwise([Piece(""), *changes]):
        if previous.look == "removed" and previous.text and piece.text:
            yield Piece(" " if piece.look == "added" else "")
        yield piece


def _changes(matcher: difflib.SequenceMatcher[str], old: list[str], new: list[str]) -> Iterator[Piece]:
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if kind != "equal":
            yield Piece("".join(old[old_from:old_to]), "removed")
        yield Piece("".join(new[new_from:new_to]), "text" if kind == "equal" else "added")
