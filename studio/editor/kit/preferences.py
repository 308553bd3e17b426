"""What the editor remembers between starts. A damaged or read-only file must not keep anyone from working."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.base.files import read_json, write_atomically
from studio.base.problems import StudioError
from studio.user.settings import Settings, home, load_settings, locked, update_settings

MAX_RECENT = 12
VERSION = 1
_RECENT = "recent_files"
_IN_SETTINGS = ("editor", _RECENT)
"""The keys under which releases before 0.3 kept all this in the settings."""


def recall(key: str) -> Any:
    return _state().get(key)


def remember(**values: Any) -> None:
    with suppress(StudioError):
        with locked(_file()):
            state = {"version": VERSION, **_state(), **values}
            write_atomically(_file(), (json.dumps(state, indent=2) + "\n").encode())
        if _left_in(load_settings()):
            update_settings(_take_out)


def recent_files() -> list[Path]:
    names = recall(_RECENT)
    return [Path(name) for name in names if isinstance(name, str)] if isinstance(names, list) else []


def add_recent_file(path: Path) -> None:
    set_recent_files([path, *recent_files()])


def set_recent_files(paths: list[Path]) -> None:
    remember(**{_RECENT: list(dict.fromkeys(map(str, paths)))[:MAX_RECENT]})


def _file() -> Path:
    return home() / "window.json"


def _state() -> dict[str, Any]:
    with suppress(StudioError):
        if isinstance(state := read_json(_file()), dict):
            return state
    with suppress(StudioError):  # Damaged settings are reported once, at the start.
        left = _left_in(load_settings())
        return {**editor, **left} if isinstance(editor := left.pop("editor", {}), dict) else left
    return {}


def _left_in(settings: Settings) -> dict[str, Any]:
    return {key: value for key, value in (settings.model_extra or {}).items() if key in _IN_SETTINGS}


def _take_out(settings: Settings) -> None:
    for key in _left_in(settings):
        delattr(settings, key)
