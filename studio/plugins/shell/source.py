"""The `shell` resource."""

import contextlib
import copy
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field

from studio.plugins.shell.confinement import Confinement
from studio.plugins.shell.programs import run_program
from studio.sdk import (
    Host,
    Json,
    Need,
    PlannedResource,
    Settings,
    StudioError,
    Tool,
    ToolNames,
    ToolSource,
    ToolSourceConfig,
    folded,
    function_tool,
)
from studio.sdk.helpers import in_thread

_WORKSPACE = "workspace"


class ShellConfig(Confinement, ToolSourceConfig):
    approve: ToolNames = Field(["*"], description="The tools that wait for a person's approval; * is all.")
    workspace: str = Field(
        _WORKSPACE, min_length=1, description="The folder in which commands work, relative to this file."
    )
    timeout: float = Field(120, gt=0, description="Seconds after which a command is stopped.")
    guests_share: bool = folded(
        False, description="Let all guests use the workspace itself. Otherwise each has a folder in .guests there."
    )


class Shell(ToolSource):
    """Offers `run_command`. A command is confined to its workspace, unless `confine` is false."""

    type_name = "shell"
    summary = "Run commands that are confined to a folder, each after a person has approved it"
    Config: ClassVar[type[Settings]] = ShellConfig

    async def open(self, host: Host, folder: Path) -> Self:
        opened = copy.copy(self)
        opened.host, opened._folder = host, (folder / Path(self.config.workspace).expanduser()).resolve()
        with contextlib.suppress(StudioError):  # A command can read a faulty `.env` too, and so mend it.
            host.environment(opened._folder)  # The host then knows its secrets.
        return opened

    host: Host
    _folder: Path

    async def workspace(self) -> Path:
        """In a trial, the run's copy, and for a guest their own folder."""
        return await in_thread(lambda: self.host.working_folder(self._folder, True))

    def version(self) -> Json:
        """What an agent did in one trial's copy is not there in another's."""
        return self.host.run_id if self.host.trial else None

    def functions(self) -> Sequence[Callable[..., object]]:
        return [self.run_command]

    async def all_tools(self) -> Sequence[Tool]:
        must_ask, stays_inside = await in_thread(lambda: (self.config.must_ask, self.config.stays_inside))
        return [
            replace(function_tool(each), needs_approval=must_ask, confined=stays_inside) for each in self.functions()
        ]

    async def run_command(self, command: str) -> str:
        """Run a shell command in the workspace. Gives its exit status and output. Nothing it starts keeps running.

        Args:
            command: The command line. It gets no input.
        """
        shell = (
            [os.environ.get("COMSPEC", "cmd"), "/c"]
            if sys.platform == "win32"
            else [shutil.which("bash") or "sh", "-c"]
        )
        folder = await self.workspace()
        return (await run_program([*shell, command], folder, self.config.timeout, self.host, self.config)).report()

    @classmethod
    def overview(cls, resource: PlannedResource) -> str:
        return f"On this computer, a command runs {_reach(resource.config)}."

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        yield Need("command", f"any command that a model writes, {_reach(resource.config)}")
        folder = resource.folder / os.path.expanduser(str(resource.config.get("workspace", _WORKSPACE)))  # noqa: PTH111
        yield Need("folder", str(folder), writes="**")


def _reach(config: Mapping[str, Json]) -> str:
    """A `${NAME}` may turn out either way, so it counts as the wider one."""
    limits = Confinement(confine=config.get("confine", True) is True, network=bool(config.get("network")))
    return limits.reach(asks="*" in config.get("approve", "*"))
