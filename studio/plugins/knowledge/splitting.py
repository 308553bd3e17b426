"""Cuts sections into passages."""

import re
from collections.abc import Iterable, Iterator

from semantic_text_splitter import TextSplitter

from studio.plugins.knowledge.reading import Section

PASSAGE_CHARACTERS = 1600
"""About 350 tokens: five fit a small model's context, and one fits an embedding model's."""
_OVERLAP = 200
_LONGEST_TRAIL = 300
_PORTION = 20_000
"""The splitter's time grows with the square of a line's length, so it gets no more than this at once."""
_splitter = TextSplitter(PASSAGE_CHARACTERS, overlap=_OVERLAP)
_TABLE = re.compile(r"^([^\n|]*\|.*\n[ :-]*\|[ :|-]*\n(?:[^\n|]*\|.*(?:\n|\Z))+)", re.M)
_MOST_ABOVE_HEADER = 6


def passages_of(sections: Iterable[Section]) -> Iterator[tuple[str, Section]]:
    """None crosses a section, and each starts with the headings above it."""
    for section in sections:
        text, trail = section.text, " > ".join(filter(None, [section.sheet, *section.headings]))
        if len(trail) > _LONGEST_TRAIL:  # A paragraph in a heading's style is still to be found.
            text, trail = f"{trail}\n\n{text}", f"{trail[:_LONGEST_TRAIL]}…"
        for chunk in list(_chunks(text)) or [""]:
            if passage := f"{trail}\n\n{chunk}".strip():
                yield passage, section


def _chunks(text: str) -> Iterator[str]:
    pieces = _TABLE.split(text) if len(text) > PASSAGE_CHARACTERS and "|" in text else [text]
    for number, piece in enumerate(pieces):
        yield from _rows(piece.strip().split("\n")) if number % 2 else _prose(piece)


def _prose(text: str) -> Iterator[str]:
    return (chunk for portion in _portions(text) for chunk in _splitter.chunks(portion))


def _rows(lines: list[str]) -> Iterator[str]:
    """Whole rows under the table's header: its first row of which over half is filled, as a title may be above."""

    def filled(line: str) -> int:
        return sum(bool(cell.strip()) for cell in line.split("|"))

    full = (n for n, line in enumerate(lines[:_MOST_ABOVE_HEADER]) if n != 1 and 2 * filled(line) > filled(lines[1]))
    start = max(next(full, 0), 1) + 1
    if len(header := "\n".join(lines[:start])) > PASSAGE_CHARACTERS or start == len(lines):
        yield from _prose("\n".join(lines))
        return
    room, rows = max(PASSAGE_CHARACTERS - len(header), PASSAGE_CHARACTERS // 2), ""
    for row in (piece for line in lines[start:] for piece in ([line] if len(line) <= room else _prose(line))):
        if rows and len(rows) + len(row) >= room:
            yield header + rows
            rows = ""
        rows += f"\n{row}"
    yield header + rows


def _portions(text: str) -> Iterator[str]:
    start = 0
    while len(text) > (limit := start + _PORTION):
        breaks = (text.rfind(mark, limit - _PORTION // 2, limit) + 1 for mark in ("\n\n", ". ", "。", "\n", " "))
        end = next(filter(None, breaks), limit)
        yield text[start:end]
        start = end
    yield text[start:]
