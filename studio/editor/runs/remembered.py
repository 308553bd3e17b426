"""What the settings keep about running one file. None of it is ever written to the graph."""

from typing import Any

from studio.editor.kit import preferences
from studio.editor.sessions.session import Session

_KEY = "runs"
_MOST_FILES = 50


class FileMemory:
    """A tab without a file keeps its values until it is saved."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._path = session.path
        kept = _all_files().get(str(session.path))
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
            self._path = self._session.path
            self._store()

    def _store(self) -> None:
        if self._path and self._values and not self._session.is_draft:
            others = [each for each in _all_files().items() if each[0] != str(self._path)]
            preferences.remember(**{_KEY: dict([*others[1 - _MOST_FILES :], (str(self._path), self._values)])})


def _all_files() -> dict[str, Any]:
    kept = preferences.recall(_KEY)
    return kept if isinstance(kept, dict) else {}
