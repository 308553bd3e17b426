"""Cuts sections into passages."""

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


def passages_of(sections: Iterable[Section]) -> Iterator[tuple[str, int | None]]:
    """Each text and its page. None crosses a section, and each starts with the headings above it."""
    for text, headings, page in sections:
        trail = " > ".join(headings)
        if len(trail) > _LONGEST_TRAIL:  # A paragraph in a heading's style is still to be found.
            text, trail = f"{trail}\n\n{text}", f"{trail[:_LONGEST_TRAIL]}…"
        for chunk in [each for portion in _portions(text) for each in _splitter.chunks(portion)] or [""]:
            if passage := f"{trail}\n\n{chunk}".strip():
                yield passage, page


def _portions(text: str) -> Iterator[str]:
    start = 0
    while len(text) > (limit := start + _PORTION):
        breaks = (text.rfind(mark, limit - _PORTION // 2, limit) + 1 for mark in ("\n\n", ". ", "。", "\n", " "))
        end = next(filter(None, breaks), limit)
        yield text[start:end]
        start = end
    yield text[start:]
