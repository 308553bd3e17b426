"""A read-only page of headings, values and differences. All text goes in as characters, never as markup."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtGui import QFont, QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.editor.kit import theme
from studio.editor.runs.progress import streamed

LONGEST_SHOWN = 20_000
_LONGEST_PAGE = 100_000
"""Qt lays out a page on the window's thread."""
_MOST_WORDS_COMPARED = 1500
_LEAST_ALIKE = 0.5
_WORDS = re.compile(r"\s+|\w+|\W")


class Piece(NamedTuple):
    text: str
    look: str = "text"
    """A colour of the theme, or `heading`, `code`, `aside`, `added` or `removed`."""


def as_text(value: Json, secrets: Secrets) -> str:
    return secrets.scrub(value) if isinstance(value, str) else secrets.dumps(value, indent=2)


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
        if self._room > 0:
            text = clipped(as_text(value, self._secrets)) or '""'
            self._add(Piece(text, look or ("text" if isinstance(value, str) and value else "code")))

    def stream(self, text: str) -> None:
        self.say(streamed(text, self._secrets), "text")

    def thinking(self, text: str, *, streaming: bool = False) -> None:
        self.heading("Thinking", "not part of the output")
        self.say(streamed(text, self._secrets) if streaming else text, "aside")

    def difference(self, before: Json, after: Json) -> None:
        if self._room <= 0:
            return
        old, new = (_WORDS.findall(clipped(as_text(each, self._secrets))) for each in (before, after))
        matcher = difflib.SequenceMatcher(None, old, new) if len(old) + len(new) <= 2 * _MOST_WORDS_COMPARED else None
        if matcher and _likeness(matcher, old, new) >= _LEAST_ALIKE:
            self._add(*_changes(matcher, old, new))
        else:
            self.value(before, "removed")
            self.value(after, "added")

    def _add(self, *pieces: Piece) -> None:
        if self._room > 0:
            self.lines.append(list(pieces))
            self._room -= sum(len(piece.text) for piece in pieces) + 100
            if self._room <= 0:
                self.lines.append([Piece("The rest is too long to show here. Copy takes all of it.", "muted")])


def _likeness(matcher: difflib.SequenceMatcher[str], old: list[str], new: list[str]) -> float:
    """Spaces alone make any two texts look alike, so they do not count."""
    kept = sum(len(word.strip()) for at, _, size in matcher.get_matching_blocks() for word in old[at : at + size])
    return kept / max(1, min(sum(len(word.strip()) for word in words) for words in (old, new)))


def _changes(matcher: difflib.SequenceMatcher[str], old: list[str], new: list[str]) -> Iterator[Piece]:
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if kind != "equal":
            yield Piece("".join(old[old_from:old_to]), "removed")
        yield Piece("".join(new[new_from:new_to]), "text" if kind == "equal" else "added")


class Report(QTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setAccessibleName(name)
        self.setStyleSheet("QTextEdit { border: none; border-radius: 0; background: palette(base); }")
        self.setMinimumSize(60, 30)
        self._lines: list[list[Piece]] = []
        self._subject: object = None
        theme.changed.connect(self._write)

    def show_page(self, page: Page, subject: object = None, *, grows: bool = False) -> None:
        """The scroll position stays as long as the `subject` does. At the end of a page that `grows`, it follows."""
        if page.lines == self._lines:
            return
        bar = self.verticalScrollBar()
        position, follows = bar.value(), grows and bar.value() == bar.maximum()
        added, self._lines = _added_text(self._lines, page.lines), page.lines
        if added:
            cursor = QTextCursor(self.document())
            cursor.movePosition(QTextCursor.MoveOperation.End)
            cursor.insertText(added, _format(page.lines[-1][-1].look))
        else:
            self._write()
        if subject == self._subject:
            self.document().size()  # Lays it out now, so that the scroll bar knows the new length.
            bar.setValue(bar.maximum() if follows else position)
        self._subject = subject

    def _write(self) -> None:
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for number, line in enumerate(self._lines):
            block = QTextBlockFormat()
            block.setTopMargin(8 if number and line[0].look == "heading" else 0)
            block.setLeftMargin(12 if line[0].look == "aside" else 0)
            (cursor.insertBlock if number else cursor.setBlockFormat)(block)
            for text, look in line:
                cursor.insertText(text, _format(look))
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)


def _added_text(before: list[list[Piece]], after: list[list[Piece]]) -> str:
    """What was added at the very end, if nothing else changed, as when a reply streams in."""
    if not before or not after or before[:-1] != after[:-1] or len(before[-1]) != 1 or len(after[-1]) != 1:
        return ""
    (old,), (new,) = before[-1], after[-1]
    return new.text[len(old.text) :] if new.look == old.look and new.text.startswith(old.text) else ""


def _format(look: str) -> QTextCharFormat:
    made = QTextCharFormat()
    color = "text" if look in ("heading", "code", "added", "removed") else "muted" if look == "aside" else look
    made.setForeground(theme.color(color))
    made.setFontItalic(look == "aside")
    if look == "heading":
        made.setFontWeight(QFont.Weight.DemiBold)
    elif look == "code":
        made.setFont(theme.mono_font())
    elif look in ("added", "removed"):
        tint = theme.color("success" if look == "added" else "error")
        tint.setAlpha(48)
        made.setBackground(tint)
        made.setFontStrikeOut(look == "removed")
    return made
