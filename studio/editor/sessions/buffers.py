"""The documents of one tab: its own file, and the modules and prompt files that are edited in place. Uses no Qt."""

from dataclasses import dataclass, field
from pathlib import Path

from studio.base.files import Stamp, stamp_of
from studio.base.problems import Place, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.storage import load_document
from studio.document.text_files import load_text, text_in

DRAWING_KEYS = frozenset({"layout", "notes"})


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

    def on_disk(self) -> Document:
        """The very document that was saved, if the file is unchanged, so that undoing to it counts as unmodified."""
        if self.saved is not None and not self.changed_on_disk:
            return self.saved
        return self.read()

    def read(self) -> Document:
        return (load_document if text_in(self.document) is None else load_text)(self.document.path or Path())

    def mark_saved(self, document: Document) -> None:
        self.saved, self.stamp = document, stamp_of(document.path)


def is_editable(place: Place) -> bool:
    """A module that a plugin supplies, or that is written in place, has only a made-up file name."""
    return place.file is None or not place.file.name.endswith(")")


def module_buffer(file: Path, stored: Json | None) -> Buffer:
    """A module from its file, or as a past run stored it."""
    if not is_editable(Place(file)):
        raise StudioError("This module is not a file, so only rules can change it.")
    module = load_document(file) if stored is None else Document(stored, file)
    buffer = Buffer(module, module)
    if stored is not None:
        buffer.stamp = None  # The file may be newer, so saving over it must ask.
    return buffer


def differs_in_meaning(before: Document, after: Document) -> bool:
    """False if only the drawing changed. Edits share what they leave alone, so identity is enough."""
    keys = (before.data.keys() | after.data.keys()) - DRAWING_KEYS
    return before.path != after.path or any(before.data.get(key) is not after.data.get(key) for key in keys)
