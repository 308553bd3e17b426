"""What the settings keep about one file. None of it is ever written to the graph."""

from copy import deepcopy
from typing import Any

from studio.editor.kit import preferences
from studio.editor.sessions.session import Session

UNFILED_KEY = "unfiled_key"


class FileMemory:
    """A tab without a file keeps its values until it is saved."""

    def __init__(self, session: Session, subject: str = "runs") -> None:
        self._session, self._subject = session, subject
        self._path = session.path
        kept = files.get(str(session.path)) if isinstance(files := preferences.recall(subject), dict) else None
        self._values: dict[str, Any] = deepcopy(kept) if isinstance(kept, dict) else {}
        session.file_changed.connect(self._follow_file)

    def get(self, key: str, like: Any) -> Any:
        """The value, or `like` if there is none of its type: people edit the settings by hand."""
        value = self._values.get(key)
        return value if isinstance(value, type(like)) else like

    def keep(self, **values: Any) -> None:
        if any(self._values.get(key) != value for key, value in values.items()):
            self._values.update(values)
            self._store()

    def _follow_file(self) -> None:
        if self._session.path != self._path:
            if self._path:  # A copy has its own runs and conversations.
                self._values.pop(UNFILED_KEY, None)
            self._path = self._session.path
            self._store()

    def _store(self) -> None:
        if self._path and self._values and not self._session.is_draft:
            preferences.remember_entry(self._subject, str(self._path), deepcopy(self._values))
