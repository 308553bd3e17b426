"""Cuts sections into passages."""

from collections.abc import Iterable, Iterator

from semantic_text_splitter import TextSplitter

from studio.plugins.knowledge.reading import Section

PASSAGE_CHARACTERS = 1600
"""About 350 tokens: five fit a small model's context, and one fits an embedding model's."""
_OVERLAP = 200
_LONGEST_TRAIL = 300
_splitter = TextSplitter(PASSAGE_CHARACTERS, overlap=_OVERLAP)


def passages_of(sections: Iterable[Section]) -> Iterator[tuple[str, int | None]]:
    """Each text and its page. None crosses a section, and each starts with the headings above it."""
    for text, headings, page in sections:
        trail = " > ".join(headings)
        if len(trail) > _LONGEST_TRAIL:  # A paragraph in a heading's style is still to be found.
            text, trail = f"{trail}\n\n{text}", f"{trail[:_LONGEST_TRAIL]}…"
        for chunk in _splitter.chunks(text) or [""]:
            if passage := f"{trail}\n\n{chunk}".strip():
                yield passage, page
