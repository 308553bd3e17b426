"""What a graph has learnt about somebody or something, beyond one conversation."""

from typing import NamedTuple

from studio.base.problems import StudioError


class Subject(NamedTuple):
    about: str
    """What kind of subject it is, such as `{customer}`. Customer 7 and order 7 are two."""
    values: tuple[str, ...]
    """Those of its placeholders."""


class Facts:
    """Those of the graph that is run. In a trial, a change is seen by that run alone. Its methods block."""

    def recall(self, subject: Subject, query: str, most: int) -> list[str]:
        """Oldest first: all while there are at most `most`, else those that fit `query` best."""
        raise StudioError("facts are kept only in a run")

    def change(self, subject: Subject, text: str, is_kept: bool) -> bool:
        """Add a fact, or take it away. False if there was nothing to change. Log a note `fact` of each change."""
        raise StudioError("facts are kept only in a run")
