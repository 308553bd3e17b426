"""What the editor remembers between starts. Damaged or read-only settings must not keep anyone from working."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.base.problems import StudioError
from studio.user.settings import Settings, load_settings, update_settings

MAX_RECENT = 12


def recall(key: str) -> Any:
    return _settings().editor.get(key)


def remember(**values: Any) -> None:
    _update(lambda settings: settings.editor.update(values))


def recent_files() -> list[Path]:
    return [Path(name) for name in _settings().recent_files]


def add_recent_file(path: Path) -> None:
    set_recent_files([path, *recent_files()])


def set_recent_files(paths: list[Path]) -> None:
    names = list(dict.fromkeys(map(str, paths)))[:MAX_RECENT]
    _update(lambda settings: setattr(settings, "recent_files", names))


def _settings() -> Settings:
    try:
        return load_settings()
    except StudioError:  # It is reported once, at the start.
        return Settings()


def _update(change: Callable[[Settings], object]) -> None:
    with suppress(StudioError):
        update_settings(change)
