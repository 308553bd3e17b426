"""One undo step: the documents before and after an edit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtGui import QUndoCommand

from studio.document.document import Document
from studio.editor.buffers import Buffer
from studio.editor.planning import moved_to, titled

if TYPE_CHECKING:
    from studio.editor.session import Session


@dataclass(slots=True)
class Change:
    buffer: Buffer
    before: Document
    after: Document

    def follow_file(self) -> None:
        """Keep the step usable after Save As."""
        self.before, self.after = self._moved(self.before), self._moved(self.after)

    def _moved(self, document: Document) -> Document:
        now = self.buffer.document
        if now.path is None or document.path == now.path:
            return document
        return moved_to(document if document.path else titled(document, now.name), now.path)


class Edit(QUndoCommand):
    """Swaps documents, and takes the user back to where the edit was made."""

    def __init__(self, session: Session, label: str, changes: list[Change], merge: str) -> None:
        super().__init__(label.replace("\n", " "))
        self._session, self._changes, self._merge = session, changes, merge
        self._location, self._selection = session.location, session.selection
        self._is_new = True

    def id(self) -> int:
        return 1 if self._merge else -1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, Edit) or other._merge != self._merge:
            return False
        if [change.buffer for change in other._changes] != [change.buffer for change in self._changes]:
            return False
        for mine, theirs in zip(self._changes, other._changes, strict=True):
            mine.after = theirs.after
        return True

    def redo(self) -> None:
        for change in self._changes:
            change.follow_file()
        with self._session.swapping():
            if not self._is_new:
                self._session.go(self._location)
            self._is_new = False
            self._session.adopt([(change.buffer, change.after) for change in self._changes])

    def undo(self) -> None:
        for change in self._changes:
            change.after = change.buffer.document  # Redo then leads back to the very document that was saved.
            change.follow_file()
        with self._session.swapping():
            self._session.adopt([(change.buffer, change.before) for change in self._changes])
            self._session.go(self._location)
            if self._session.location == self._location:
                self._session.select(self._selection.nodes, self._selection.edges)
