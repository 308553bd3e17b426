"""What the editor remembers between starts. A damaged or read-only file must not keep anyone from working."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.base.files import read_json, write_atomically
from studio.base.problems import StudioError
from studio.user.settings import Settings, home, load_settings, locked, update_settings

MAX_RECENT, _MOST_ENTRIES = 12, 50
VERSION = 1
_RECENT = "recent_files"
_IN_SETTINGS = ("editor", _RECENT)
"""The keys under which releases before 0.3 kept all this in the settings."""


State = dict[str, Any]
_states: dict[Path, State] = {}
_writer = ThreadPoolExecutor(1, thread_name_prefix="preferences")


def recall(key: str) -> Any:
    return _known().get(key)


def remember(**values: Any) -> None:
    _change(lambda state: state.update(values))


def remember_entry(key: str, name: str, value: Any) -> None:
    """Set one entry of a table, which keeps the latest ones. Those that other windows have set stay."""

    def put(state: State) -> None:
        others = [each for each in state[key].items() if each[0] != name] if isinstance(state.get(key), dict) else []
        state[key] = dict([*others[1 - _MOST_ENTRIES :], (name, value)])

    _change(put)


def settle() -> None:
    """Wait until all is written. The next `recall` reads the file anew."""
    _writer.submit(bool).result()
    _states.clear()


def _known() -> State:
    return _states[file] if (file := _file()) in _states else _states.setdefault(file, _read(file))


def _change(change: Callable[[State], None]) -> None:
    """The window's copy changes at once, and the file on a thread."""

    def write(file: Path) -> None:
        with suppress(StudioError):
            with locked(file):
                change(state := {"version": VERSION, **_read(file)})
                write_atomically(file, (json.dumps(state, indent=2) + "\n").encode())
            if _left_in(load_settings()):
                update_settings(_take_out)

    change(_known())
    _writer.submit(write, _file())


def recent_files(state: State | None = None) -> list[Path]:
    names = (_known() if state is None else state).get(_RECENT)
    return [Path(name) for name in names if isinstance(name, str)] if isinstance(names, list) else []


def add_recent_file(path: Path) -> None:
    _change_recent(lambda paths: [path, *paths])


def forget_recent_file(path: Path) -> None:
    _change_recent(lambda paths: [each for each in paths if each != path])


def _change_recent(change: Callable[[list[Path]], list[Path]]) -> None:
    def put(state: State) -> None:
        state[_RECENT] = list(dict.fromkeys(map(str, change(recent_files(state)))))[:MAX_RECENT]

    _change(put)


def _file() -> Path:
    return home() / "window.json"


def _read(file: Path) -> State:
    with suppress(StudioError):
        if isinstance(state := read_json(file), dict):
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
