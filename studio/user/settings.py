"""The user's settings and stored keys."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, ConfigDict, ValidationError

from studio.base.faults import all_faults
from studio.base.files import make_folder, read_json, write_atomically
from studio.base.problems import StudioError
from studio.base.shipped import shipped

APP_NAME = "agent-graph-studio"
SETTINGS_VERSION = 1
_LOCK_SECONDS = 30
IMPLIED_MODEL_TYPE = "openai"
"""That of a saved model without a `type`, and of the one that STUDIO_MODEL names."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    version: int = SETTINGS_VERSION
    models: dict[str, dict[str, Any]] = {}
    """Name → a model resource, as a graph file would declare it. Never holds a key."""
    default_model: str | None = None
    currency: str = "$"
    """The sign or code that costs are shown with. It converts nothing."""
    library_folders: list[str] = []
    trusted: dict[str, str] = {}
    """Graph file → the marks of what the user allowed it to use, or `always`."""


def home() -> Path:
    """Where settings and runs live."""
    chosen = os.environ.get("STUDIO_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path(APP_NAME, appauthor=False)


def settings_file() -> Path:
    return home() / "settings.json"


def load_settings() -> Settings:
    path = settings_file()
    if not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it does not raise for an unreadable folder
        return Settings()
    try:
        settings = Settings.model_validate(read_json(path))
    except ValidationError as error:
        raise StudioError(f"{path}: {all_faults(error)}") from None
    except StudioError as error:
        raise StudioError(f"{error} (mend or delete {path})") from None
    if settings.version > SETTINGS_VERSION:
        raise StudioError(f"{path} was written by a newer Agent Graph Studio (settings version {settings.version})")
    return settings


def update_settings(change: Callable[[Settings], object]) -> Settings:
    """Let `change` alter the settings as they are on disk now, in place, so that another window's changes stay."""
    with locked(settings_file()):
        settings = load_settings()
        change(settings)
        kept = settings.model_dump(exclude={"currency"} - settings.model_fields_set)
        write_atomically(settings_file(), (json.dumps(kept, indent=2) + "\n").encode())
    return settings


@contextlib.contextmanager
def locked(file: Path) -> Iterator[None]:
    """Hold this from reading a file of the home to writing it, so that no other process writes in between."""
    from filelock import FileLock, Timeout

    make_folder(file.parent)
    lock = FileLock(file.with_name(f".{file.name}.lock"))
    try:
        lock.acquire(timeout=_LOCK_SECONDS, poll_interval=0.01)
    except Timeout:
        raise StudioError(f"another program has been writing {file} for {_LOCK_SECONDS} s; try again") from None
    except OSError as error:
        raise StudioError(f"cannot write {file}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def library_folders() -> list[Path]:
    """The user's folders, then the one that ships."""
    return [*(Path(folder).expanduser() for folder in load_settings().library_folders), shipped("library")]


def store_key(base_url: str, key: str) -> None:
    """Keep `key` in the system keyring for this server alone. An empty key removes it."""
    import keyring
    from keyring.errors import PasswordDeleteError

    try:
        if key:
            keyring.set_password(APP_NAME, base_url, key)
        else:
            with contextlib.suppress(PasswordDeleteError):
                keyring.delete_password(APP_NAME, base_url)
    except Exception as error:
        if key:
            raise StudioError("this system has no usable keyring: name an environment variable instead") from error
    if key and stored_key(base_url) != key:
        raise StudioError("the system keyring did not keep the key: name an environment variable instead")


def stored_key(base_url: str) -> str | None:
    if sys.platform != "darwin":  # keyring would search for Apple's libraries, with a compiler if there is one.
        sys.modules.setdefault("keyring.backends.macOS.api", None)  # type: ignore[arg-type]
    import keyring

    try:
        return keyring.get_password(APP_NAME, base_url)
    except Exception:  # Each backend has errors of its own, such as pywintypes.error.
        return None
