"""Looks at a watched folder, and notices what runs write into it."""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

from studio.base.problems import StudioError
from studio.base.triggers import Trigger, is_passed_over
from studio.engine.execution.secret import running_on


class Stamp(NamedTuple):
    """A copy may keep the size and the time of change, but not the third."""

    size: int
    modified: int
    changed: int


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def scan(trigger: Trigger, known: Mapping[str, Stamp]) -> dict[str, Stamp]:
    """The files that it takes. One that is as it was has the very stamp of `known`.

    An empty file holds the place of a download. A link could lead out of what the user has trusted.
    """
    found, pending = {}, [(str(trigger.folder), "")]
    depth = max(sys.maxsize if "**" in glob else len(glob) for glob in trigger.globs)
    for folder, prefix in pending:
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if not prefix:
                raise StudioError(f"cannot watch {folder}: {error.strerror}") from None
            continue
        for entry in entries:
            name = prefix + entry.name
            try:
                if entry.is_file(follow_symlinks=False):
                    if ((old := known.get(name)) or trigger.takes(name)) and (status := entry.stat()).st_size:
                        new = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                        found[name] = old if old and old == new else Stamp(*new)
                elif name.count("/") + 1 < depth and entry.is_dir(follow_symlinks=False):
                    pending += [] if is_passed_over(entry.name) else [(entry.path, f"{name}/")]
            except OSError:  # It has just gone.
                continue
    return found


class OwnWrites:
    """What Python code writes cannot be known before it runs."""

    def __init__(self, trigger: Trigger) -> None:
        self.by_name: dict[str, str] = {}
        """A file that the trigger takes → the run that last wrote it."""
        self._trigger, self._start = trigger, os.path.realpath(str(trigger.folder)) + os.sep
        _listeners().add(self)

    def forget_missing(self) -> None:
        for name in self.by_name.copy():
            if not stamp_of(Path(self._start + name)):
                del self.by_name[name]

    def hear(self, path: str, run_id: str) -> None:
        name = path.removeprefix(self._start).replace(os.sep, "/")
        if path.startswith(self._start) and self._trigger.takes(name):
            self.by_name[name] = run_id


@functools.cache
def _listeners() -> WeakSet[OwnWrites]:
    """A hook cannot be removed, so there is none until it is needed."""
    listeners = WeakSet[OwnWrites]()

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        is_write = arguments[2] & (os.O_WRONLY | os.O_RDWR) if event == "open" else event in ("os.rename", "os.link")
        if is_write and (host := running_on.get(None)):
            with contextlib.suppress(TypeError, ValueError, OSError, RuntimeError):  # The call itself must go on.
                path = os.path.realpath(os.fsdecode(arguments[event != "open"]))
                for listener in list(listeners):
                    listener.hear(path, host.run_id)

    sys.addaudithook(hear)
    return listeners
