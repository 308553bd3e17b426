"""What starts a served graph unasked: a schedule, a timer or a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from studio.base.schedules import interval_in_words, next_time, schedule_in_words
from studio.base.values import Json

ANY_TEXT = "\0"
"""No real name holds it, as one may hold a star."""
_HIDDEN_STARTS = (".", "~$", "~wr", "__macosx")
_UNFINISHED_ENDS = (
    *(".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload", ".aria2", ".!qb", ".!ut"),
    *(".tmp", ".temp", ".swp", ".lock", ".lck", ".laccdb", "~", "#", "thumbs.db", "desktop.ini"),
)


@dataclass(frozen=True)
class Trigger:
    number: int
    """Its place among the root's `triggers`, from 1."""
    schedule: str = ""
    timezone: str = ""
    every: float = 0
    folder: Path | None = None
    pattern: str = "*"
    into: str = ""
    create: bool = False
    input: Mapping[str, Json] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        if self.folder:
            return f"for each new {'file' if self.pattern == '*' else self.pattern} in {self.folder}"
        if self.every:
            return interval_in_words(self.every)
        return schedule_in_words(self.schedule) + f" ({self.timezone})" * bool(self.timezone)

    def next_after(self, time: float) -> float:
        return time + self.every if self.every else next_time(self.schedule, self.timezone, time)

    @cached_property
    def globs(self) -> list[list[str]]:
        """Each of the patterns, cut at its slashes."""
        written = (each.strip().removeprefix("./") for each in self.pattern.lower().replace("\\", "/").split(","))
        return [each.split("/") for each in written if each] or [["*"]]

    def takes(self, name: str) -> bool:
        """`name` is a path within the folder. With `ANY_TEXT` in it, whether any such name would be taken."""
        parts = name.lower().split("/")
        return not any(map(is_passed_over, parts)) and any(_meet(glob, parts) for glob in self.globs)


def is_passed_over(name: str) -> bool:
    """Whether a file or folder is hidden, a lock, or one that a program is still filling."""
    return (name := name.lower()).startswith(_HIDDEN_STARTS) or name.endswith(_UNFINISHED_ENDS)


def _meet(glob: Sequence[str], parts: Sequence[str]) -> bool:
    if not glob or not parts:
        return not glob and not parts
    if glob[0] == "**":
        return len(glob) == 1 or any(_meet(glob[1:], parts[skipped:]) for skipped in range(len(parts)))
    return _names_meet(glob[0], parts[0]) and _meet(glob[1:], parts[1:])


def _names_meet(glob: str, name: str) -> bool:
    if ANY_TEXT not in name:
        return fnmatchcase(name, glob)
    starts = zip(glob.partition("*")[0], name.partition(ANY_TEXT)[0], strict=False)
    ends = zip(reversed(glob.rpartition("*")[2]), reversed(name.rpartition(ANY_TEXT)[2]), strict=False)
    return "[" in glob or all(wanted in ("?", letter) for wanted, letter in (*starts, *ends))
