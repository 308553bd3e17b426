"""Runs a program that a model chose: confined, without secrets, and within limits on its time and output."""

import asyncio
import contextlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, SubprocessError
from typing import IO, Any

from studio.plugins.shell.confinement import Confinement, confined_variables, confining
from studio.sdk import Host, ToolError
from studio.sdk.helpers import child_process, in_thread, variable_secrets

MAX_OUTPUT_BYTES = 10_000_000
_KEPT_BYTES = 40_000
_WATCH_SECONDS = 0.02
_DRAIN_SECONDS = 0.5
"""A daemon that has left the process group may hold a pipe open."""
_REFUSED = re.compile("Permission denied|Operation not permitted|Read-only file|name resolution|resolve host")


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if it was stopped."""
    output: str
    errors: str
    """Empty unless the two streams were kept apart."""
    stopped: str = ""
    """Why it was stopped."""
    remark: str = ""

    def report(self) -> str:
        """For a model. Raises `ToolError` if the program did not end by itself."""
        if self.stopped:
            raise ToolError(f"{self.stopped}, and was stopped. Its output until then:\n{self.output}{self.errors}")
        return f"exit status {self.status}\n{self.output}{self.errors}{self.remark}"


async def run_program(
    command: Sequence[str],
    folder: Path,
    timeout: float,
    host: Host,
    limits: Confinement,
    *,
    variables: Mapping[str, str] = {},
    errors_apart: bool = False,
    encoding: str = "utf-8",
    kept_bytes: int = _KEPT_BYTES,
) -> Finished:
    """When it returns, nothing that the program started is still running."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):

        def prepared() -> dict[str, Any]:
            folder.mkdir(parents=True, exist_ok=True)
            if not limits.is_confined:
                return {"env": {**_harmless(host), **variables}}
            return {
                "env": {**confined_variables(_harmless(host), Path(scratch)), **variables},
                "preexec_fn": confining(folder.resolve(), Path(scratch).resolve(), limits.network, host),
            }

        # Pipes, since `> /dev/stderr` would empty a file.
        streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE if errors_apart else STDOUT}
        copying: list[asyncio.Task[None]] = []
        try:
            options: dict[str, Any] = await in_thread(prepared) | streams
            async with child_process(*command, cwd=folder, **options) as process:
                copying += map(asyncio.create_task, [_copy(process.stdout, output), _copy(process.stderr, errors)])
                stopped = await _watch(process, timeout, (output, errors))
            await asyncio.wait(copying, timeout=_DRAIN_SECONDS)
        except SubprocessError:
            raise ToolError(f"cannot run {command[0]}: the system refused to confine it to {folder}") from None
        except (OSError, ValueError) as error:
            raise ToolError(f"cannot run {command[0]}: {error}") from None
        finally:
            for task in copying:
                task.cancel()
        said, complaints = (_ends_of(file, kept_bytes).decode(encoding, "replace") for file in (output, errors))
    remark = ""
    if limits.is_confined and _REFUSED.search(said + complaints):
        remark = "\n[Commands are confined to the workspace and $TMPDIR, and cannot open a .env file."
        remark += "]" if limits.network else ' They have no network, unless the user sets "network": true.]'
    return Finished(None if stopped else process.returncode, said, complaints, stopped, remark)


def _harmless(host: Host) -> dict[str, str]:
    def is_secret(name: str, value: str) -> bool:
        return any(variable_secrets({name: value})) or host.secrets.scrub(value) != value

    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME") or not is_secret(name, value)}
    # Git refuses to run if one of these numbered pairs is missing. Its KEY is the name of a setting.
    for key_name in (name for name in os.environ if name.startswith("GIT_CONFIG_KEY_")):
        value_name = key_name.replace("KEY", "VALUE")
        key, value = os.environ[key_name], os.environ.get(value_name, "")
        is_plain = not (is_secret(key, value) or is_secret("", key) or re.search("header|credential|://.*@", key, re.I))
        kept[key_name], kept[value_name] = (key, value) if is_plain else ("studio.withheld", "")
    return kept


async def _copy(stream: asyncio.StreamReader | None, file: IO[bytes]) -> None:
    while stream and (piece := await stream.read(1 << 16)):
        file.write(piece)


async def _watch(process: asyncio.subprocess.Process, timeout: float, files: Sequence[IO[bytes]]) -> str:
    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout
    while process.returncode is None:
        if sum(file.tell() for file in files) > MAX_OUTPUT_BYTES:
            return f"the command's output passed the limit of {MAX_OUTPUT_BYTES:,} bytes"
        if clock() > deadline:
            return f"the command timed out: it did not finish within {timeout:g} s (the timeout)"
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _WATCH_SECONDS)
    return ""


def _ends_of(file: IO[bytes], most: int) -> bytes:
    """The start and the end, where a failure is."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size <= most:
        return file.read()
    start = file.read(most // 2)
    file.seek(size - most // 2)
    return start + f"\n[{size - most:,} bytes were left out]\n".encode() + file.read(most // 2)
