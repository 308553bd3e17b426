"""Sees which files the user's code and tools open, so that a result is reused only while those are the same."""

import contextlib
import functools
import hashlib
import os
import stat
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

Stamps = Mapping[str, str | None]
"""A path → a digest of what it held: empty if it was missing, and None if the run itself writes to it."""

_LARGEST_HASHED = 64_000_000
_SETTLED_SECONDS = 2
"""Within a tick of the file system's clock, a file can change and keep its time."""
_WRITES = {"os.rename": 1, "os.remove": 0, "os.mkdir": 0, "os.rmdir": 0}
"""An audit event → which of its arguments is changed."""
_EVENTS = frozenset(("open", "os.listdir", "os.scandir", "sqlite3.connect", *_WRITES))

reading: ContextVar["Reads | None"] = ContextVar("reading", default=None)
"""Those of the node that is being executed."""
_watched: ContextVar["Reads | None"] = ContextVar("watched", default=None)


class Reads:
    def __init__(self) -> None:
        self.stamps: dict[str, str | None] = {}
        self.opened: set[str] = set()
        self._suspects: set[str] = set()

    def read(self, path: str) -> None:
        if path not in self.stamps:
            self.stamps[path] = stamp_of(path)

    @contextlib.contextmanager
    def watching(self, suspects: Iterable[str] = ()) -> Iterator[None]:
        """`suspects` may be used unseen: kept from an earlier call, or opened by a library in C."""
        _listen()
        self._suspects = set(filter(_matters, suspects))
        for path in self._suspects:
            self.read(path)
        token = _watched.set(self)
        try:
            yield
        finally:
            _watched.reset(token)
            self.stamps |= {path: None for path in self._suspects if self.stamps[path] != stamp_of(path)}

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        target = arguments[_WRITES.get(event, 0)]
        if isinstance(target, int) or not _matters(path := os.path.abspath(os.fsdecode(target or "."))):  # noqa: PTH100
            return
        self.opened.add(path)
        if event in _WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            self.stamps |= dict.fromkeys((path, str(Path(path).parent)))
        elif event == "sqlite3.connect":
            for file in (path, f"{path}-wal"):
                self._suspects.add(file)
                self.read(file)
        else:
            self.read(path)


def note_read(file: Path) -> None:
    """Say that the result of the node which is being executed depends on this file."""
    if reads := reading.get():
        reads.read(str(file.absolute()))


def note_import(file: Path, source: bytes) -> None:
    """One that a function makes when it is called."""
    if (reads := _watched.get()) and file.suffix == ".py":
        reads.stamps[str(file)] = hashlib.sha256(source).hexdigest()[:16]


def merged(parts: Iterable[Stamps]) -> dict[str, str | None]:
    """The first stamp of each file counts, unless the run wrote to it."""
    whole: dict[str, str | None] = {}
    for stamps in parts:
        whole |= {path: stamp for path, stamp in stamps.items() if stamp is None or path not in whole}
    return whole


def relative_to(folder: Path, stamps: Stamps) -> dict[str, str | None]:
    """They then hold for a copy of the folder too, such as a worker's."""
    start = os.path.join(folder.absolute(), "")  # noqa: PTH118
    return {os.path.join(path, "").removeprefix(start)[:-1] or ".": stamp for path, stamp in stamps.items()}  # noqa: PTH118


def are_unchanged(stamps: Stamps, folder: Path) -> bool:
    return all(stamp is None or stamp == stamp_of(str(folder / path)) for path, stamp in stamps.items())


def stamp_of(path: str) -> str:
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            names = sorted(name for name in os.listdir(path) if not name.startswith((".", "__pycache__")))  # noqa: PTH208
            return hashlib.sha256(repr(names).encode()).hexdigest()[:16]
        if status.st_size > _LARGEST_HASHED or not stat.S_ISREG(status.st_mode):
            return f"{status.st_size} {status.st_mtime_ns}"
        is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        return (_hashed if is_settled else _hashed.__wrapped__)(path, status.st_ctime_ns, status.st_mtime_ns)
    except (OSError, ValueError):
        return ""


@functools.lru_cache(4096)
def _hashed(path: str, *_times: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _matters(path: str) -> bool:
    """Libraries and the system do not count, nor does a changed key."""
    return not (path.startswith(_listen()) or path.endswith((".pyc", ".env")) or "site-packages" in path)


@functools.cache
def _listen() -> tuple[str, ...]:
    """A hook cannot be removed, so there is none until it is needed. Gives the folders that are passed over."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and (reads := _watched.get()) and "importlib" not in sys._getframe(1).f_code.co_filename:
            token = _watched.set(None)
            with contextlib.suppress(TypeError, ValueError, OSError):  # The call itself will say so.
                reads.see(event, arguments)
            _watched.reset(token)

    sys.addaudithook(hear)
    own = (sysconfig.get_path("stdlib"), Path(__file__).parents[1], "/proc", "/sys", "/dev", "/etc/ssl", "/usr/share")
    return tuple(f"{folder}{os.sep}" for folder in own)
