"""What the settings keep about one file. None of it is ever written to the graph."""

from typing import Any

from studio.editor.kit import preferences
from studio.editor.sessions.session import Session

UNFILED_KEY = "unfiled_key"
_MOST_FILES = 50


class FileMemory:
    """A tab without a file keeps its values until it is saved."""

    def __init__(self, session: Session, subject: str = "runs") -> None:
        self._session, self._subject = session, subject
        self._path = session.path
        kept = _all_files(self._subject).get(str(session.path))
        self._values: dict[str, Any] = kept if isinstance(kept, dict) else {}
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
            others = [each for each in _all_files(self._subject).items() if each[0] != str(self._path)]
            preferences.remember(**{self._subject: dict([*others[1 - _MOST_FILES :], (str(self._path), self._values)])})


def _all_files(subject: str) -> dict[str, Any]:
    kept = preferences.recall(subject)
    return kept if isinstance(kept, dict) else {}
