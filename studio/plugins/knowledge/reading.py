"""Takes the text out of a file, in sections that follow its headings, pages and sheets."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from studio.plugins.documents import read_document, refuse_past

MAX_FILE_BYTES = 200_000_000
_FRONT_MATTER = re.compile(r"---\n.*?\n---\n", re.S)


class Section(NamedTuple):
    text: str
    headings: tuple[str, ...] = ()
    page: int | None = None
    sheet: str = ""


def read_sections(file: Path) -> tuple[list[Section], str]:
    """Also gives a warning, if a part was left out. Raises `UnreadableError`, or `OSError` if it cannot be opened."""
    refuse_past(file.stat().st_size, MAX_FILE_BYTES, "it")
    parts = read_document(file.read_bytes(), file.name, partly=True)
    sections = [
        section._replace(page=part.page, sheet=part.sheet)
        for part in parts
        for section in ([Section(part.text)] if part.is_plain else _sections(_markdown_blocks(part.text)))
    ]
    first, *others = [part.problem for part in parts if part.problem] or [""]
    return sections, f"{first} (and {len(others)} more)" if others else first


def _sections(blocks: Iterable[tuple[int, str]]) -> Iterator[Section]:
    """Each block is a heading's level and its title, or 0 and text."""
    trail: list[tuple[int, str]] = []
    body: list[str] = []
    for level, text in (*blocks, (1, "")):
        if not level:
            body += [text] if text.strip() else []
            continue
        if body or (trail and trail[-1][0] >= level):  # A heading with nothing under it may be all that there is.
            yield Section("\n\n".join(body), tuple(title for _, title in trail if title))
        trail, body = [*(each for each in trail if each[0] < level), (level, " ".join(text.split()))], []


@functools.cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["inline", "text_join"])


def _markdown_blocks(text: str) -> Iterator[tuple[int, str]]:
    if front := _FRONT_MATTER.match(text):  # Its closing line would make a heading of it.
        yield 0, front[0][4:-5]
        text = text[front.end() :]
    lines, tokens, start = text.split("\n"), _markdown_parser().parse(text), 0
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            yield 0, "\n".join(lines[start : token.map[0]])
            yield int(token.tag[1]), tokens[position + 1].content
            start = token.map[1]
    yield 0, "\n".join(lines[start:])
