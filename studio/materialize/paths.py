"""Path filters: `segment > segment`, where `*` is one segment and `**` is any number."""

from collections.abc import Iterable, Sequence

from studio.base.names import is_name
from studio.base.problems import StudioError

ONE, ANY = "*", "**"


class PathFilterError(StudioError, ValueError):
    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position
        """The index of the character at fault."""


def parse_path_filter(text: str) -> tuple[str, ...]:
    segments = []
    start = 0
    for written in text.split(">"):
        segment = written.strip()
        position = start + len(written) - len(written.lstrip())
        if not segment:
            raise PathFilterError(f"the path filter '{text}' lacks a name at character {position + 1}", position)
        if segment not in (ONE, ANY) and not is_name(segment):
            _check_segment(segment, position, text)
        segments.append(segment)
        start += len(written) + 1
    return tuple(segments)


def _check_segment(segment: str, position: int, text: str) -> None:
    for offset, character in enumerate(segment):
        if not is_name(character):
            hint = "* and ** stand for whole names" if character == "*" else "names are separated by >"
            raise PathFilterError(f"the path filter '{text}' cannot hold '{character}': {hint}", position + offset)


class PathAutomaton:
    """Matches many filters at once, one segment at a time and without backtracking.

    A state is an integer with one bit for each position in each filter, so a step is a few bit operations.
    """

    def __init__(self) -> None:
        self._width = 0
        self._named: dict[str, int] = {}
        self._one = self._any = self._from_root = self._from_owner = 0

    def add(self, segments: Sequence[str], *, exact: bool) -> int:
        """Add a filter, and return the bit that is set in the state of each path that it matches."""
        if exact:
            self._from_owner |= 1 << self._width
        else:
            self._from_root |= 1 << self._width
            segments = (ANY, *segments, ANY)
        previous = None
        for segment in segments:
            if segment == ANY == previous:
                continue  # With runs of ** made one, a single shift skips them.
            bit = 1 << self._width
            if segment == ANY:
                self._any |= bit
            elif segment == ONE:
                self._one |= bit
            else:
                self._named[segment] = self._named.get(segment, 0) | bit
            self._width += 1
            previous = segment
        self._width += 1
        return 1 << (self._width - 1)

    def start(self, owner: Iterable[str]) -> int:
        """The state at the container that owns the filters, given the segments of its path."""
        state = self._skip(self._from_root)
        for name in owner:
            state = self.step(state, name)
        return self._skip(state | self._from_owner)

    def step(self, state: int, name: str) -> int:
        state = (state & (self._one | self._named.get(name, 0))) << 1 | state & self._any
        return state | (state & self._any) << 1

    def _skip(self, state: int) -> int:
        return state | (state & self._any) << 1
