"""The built-in file tools, as a resource."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field

from studio.plugins.files.workspace import Workspace
from studio.sdk import (
    Host,
    Json,
    Need,
    PlannedResource,
    StudioError,
    Tool,
    ToolSource,
    ToolSourceConfig,
    folded,
    function_tool,
)

DEFAULT_WORKSPACE = "workspace"


class FileToolsConfig(ToolSourceConfig):
    workspace: str = Field(
        DEFAULT_WORKSPACE, min_length=1, description="The only folder that the tools can reach, relative to this file."
    )
    read_only: bool = Field(False, description="Offer only the tools that change nothing.")
    guests_share: bool = folded(
        False, description="Let all guests use the workspace itself. Otherwise each has a folder in .guests there."
    )


class FileTools(ToolSource):
    """Tools that read, write, edit, list, search and delete files in one folder."""

    type_name = "files"
    summary = "Read, write, edit, list, search and delete files in one folder"
    Config = FileToolsConfig
    config: FileToolsConfig
    _tools: Sequence[Tool] = ()
    _copy_owner: str | None = None

    async def open(self, host: Host, folder: Path) -> Self:
        root = folder / Path(self.config.workspace).expanduser()
        space = Workspace(root, host.working_folder)
        with contextlib.suppress(StudioError):  # The tools can read a faulty `.env` too, and so mend it.
            host.environment(root)  # The host then knows its secrets.
        reading = (space.read_file, space.list_files, space.search_files)
        writing: Sequence[Callable[..., str]] = (
            () if self.config.read_only else (space.write_file, space.edit_file, space.delete_file)
        )
        opened = copy.copy(self)
        opened._tools = [
            *(replace(function_tool(each), read_only=True) for each in reading),
            *(replace(function_tool(each), confined=True) for each in writing),
        ]
        others = [each for each in host.plan.resources if _has_workspace(each)] if host.plan else []
        if host.trial and (writing or any(not each.config.get("read_only") for each in others)):
            opened._copy_owner = host.run_id
        return opened

    def version(self) -> Json:
        """What an agent did or saw in one trial's copy is not there in another's."""
        return self._copy_owner

    async def all_tools(self) -> Sequence[Tool]:
        return self._tools

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        folder = resource.folder / os.path.expanduser(str(resource.config.get("workspace", DEFAULT_WORKSPACE)))  # noqa: PTH111
        yield Need("folder", str(folder), writes="" if resource.config.get("read_only") is True else "**")


def _has_workspace(resource: PlannedResource) -> bool:
    return resource.kind is not None and "workspace" in resource.kind.Config.model_fields
