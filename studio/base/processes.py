"""Starts a program so that neither it nor its children outlive their use, or this process."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Iterator
from typing import Any

_REAPING_SECONDS = 1.0
_POLL_SECONDS = 0.01


@contextlib.asynccontextmanager
async def child_process(*command: str, grace: float = 0.0, **options: Any) -> AsyncIterator[Process]:
    """Takes the options of `create_subprocess_exec`. Leaving kills the program's whole process group.

    With `grace`, the program first has that many seconds to end when its input closes, and again after SIGTERM.
    """
    process = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    with contextlib.ExitStack() as guard:
        try:
            guard.enter_context(_killed_if_we_die(process))
            yield process
        finally:
            try:
                if process.stdin:
                    process.stdin.close()
                if grace and not await _has_ended(process, grace):
                    _end_group(process, gently=True)
                    await _has_ended(process, grace)
            finally:
                _end_group(process, gently=False)
                with contextlib.suppress(TimeoutError):  # A daemon that left the group may hold the pipes open.
                    await asyncio.wait_for(process.wait(), _REAPING_SECONDS)


async def _has_ended(process: Process, seconds: float) -> bool:
    """`wait` would also wait for the children that hold its pipes."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while process.returncode is None and clock() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return process.returncode is not None


def _end_group(process: Process, *, gently: bool) -> None:
    with contextlib.suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGTERM if gently else signal.SIGKILL)
        elif process.returncode is None:
            force = [] if gently else ["/F"]
            subprocess.run(["taskkill", "/T", *force, "/PID", str(process.pid)], capture_output=True, check=False)


@contextlib.contextmanager
def _killed_if_we_die(process: Process) -> Iterator[None]:
    """A shell waits on a pipe that closes however this process ends, which no signal handler could promise."""
    if sys.platform == "win32":
        yield
        return
    command = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{process.pid}"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as watch:
        try:
            yield
        finally:
            watch.kill()


def own_command() -> list[str]:
    """What starts this very program, whatever `PATH` holds."""
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "studio"]


def allow_many_files() -> None:
    """A run holds two connections, and the usual limit is 1,024."""
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (65_536 if most == resource.RLIM_INFINITY else most, most))
