"""The documents of one tab: its own file and the modules that are edited in place. Uses no Qt."""

from dataclasses import dataclass, field
from pathlib import Path

from studio.document.document import Document

_DRAWING_KEYS = frozenset({"layout", "notes"})

Stamp = tuple[int, int] | None


def stamp_of(path: Path | None) -> Stamp:
    """What changes when a file is written; None if there is no such file."""
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return (status.st_mtime_ns, status.st_size) if status else None


@dataclass(eq=False)
class Buffer:
    """One file: how it is now, and how it was when last read or written."""

    document: Document
    saved: Document | None
    """None if what is on disk is no version of this, as after an import."""
    stamp: Stamp = field(init=False)

    def __post_init__(self) -> None:
        self.stamp = stamp_of(self.document.path)

    @property
    def modified(self) -> bool:
        return self.saved is None or self.document.data is not self.saved.data

    @property
    def changed_on_disk(self) -> bool:
        return stamp_of(self.document.path) != self.stamp

    def mark_saved(self, document: Document) -> None:
        self.saved, self.stamp = document, stamp_of(document.path)


def differs_in_meaning(before: Document, after: Document) -> bool:
    """False if only the drawing changed. Edits share what they leave alone, so identity is enough."""
    keys = (before.data.keys() | after.data.keys()) - _DRAWING_KEYS
    return before.path != after.path or any(before.data.get(key) is not after.data.get(key) for key in keys)
