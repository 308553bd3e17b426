"""The `shell` resource."""

import contextlib
import copy
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field

from studio.plugins.shell.programs import run_program
from studio.sdk import (
    Host,
    Need,
    PlannedResource,
    Settings,
    StudioError,
    Tool,
    ToolNames,
    ToolSource,
    ToolSourceConfig,
    function_tool,
)

_WORKSPACE = "workspace"


class ShellConfig(ToolSourceConfig):
    approve: ToolNames = Field(["*"], description="The tools that wait for a person's approval; * is all.")
    workspace: str = Field(_WORKSPACE, min_length=1, description="Where commands start. They can leave it.")
    timeout: float = Field(120, gt=0, description="Seconds after which a command is stopped.")


class Shell(ToolSource):
    """Offers `run_command`. It is no sandbox: a command has the user's rights."""

    type_name = "shell"
    summary = "Run commands in a folder, each after a person has approved it"
    Config: ClassVar[type[Settings]] = ShellConfig

    async def open(self, host: Host, folder: Path) -> Self:
        opened = copy.copy(self)
        opened.host, opened.workspace = host, folder / Path(self.config.workspace).expanduser()
        with contextlib.suppress(StudioError):  # A command can read a faulty `.env` too, and so mend it.
            host.environment(opened.workspace)  # The host then knows its secrets.
        return opened

    host: Host
    workspace: Path

    async def all_tools(self) -> Sequence[Tool]:
        return [function_tool(self.run_command)]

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
        return (await run_program([*shell, command], self.workspace, self.config.timeout, self.host)).report()

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        asks = "after asking" if "*" in resource.config.get("approve", "*") else "without always asking"
        yield Need("command", f"any command that a model writes, {asks}")
        yield Need("folder", str(resource.folder / str(resource.config.get("workspace", _WORKSPACE))))
