"""The built-in file tools, as a resource."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field

from studio.plugins.files.workspace import Workspace
from studio.sdk import Host, Need, PlannedResource, Tool, ToolSource, ToolSourceConfig, function_tool

DEFAULT_WORKSPACE = "workspace"


class FileToolsConfig(ToolSourceConfig):
    workspace: str = Field(
        DEFAULT_WORKSPACE, min_length=1, description="The only folder that the tools can reach, relative to this file."
    )
    read_only: bool = Field(False, description="Offer only the tools that change nothing.")


class FileTools(ToolSource):
    """Tools that read, write, edit, list, search and delete files in one folder."""

    type_name = "files"
    summary = "Read, write, edit, list, search and delete files in one folder"
    Config = FileToolsConfig
    config: FileToolsConfig
    _tools: Sequence[Tool] = ()

    async def open(self, host: Host, folder: Path) -> Self:
        space = Workspace(folder / Path(self.config.workspace).expanduser())
        reading = (space.read_file, space.list_files, space.search_files)
        writing: Sequence[Callable[..., str]] = (
            () if self.config.read_only else (space.write_file, space.edit_file, space.delete_file)
        )
        opened = copy.copy(self)
        opened._tools = [
            *(replace(function_tool(each), read_only=True) for each in reading),
            *map(function_tool, writing),
        ]
        return opened

    async def all_tools(self) -> Sequence[Tool]:
        return self._tools

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        yield Need("folder", str(resource.folder / str(resource.config.get("workspace", DEFAULT_WORKSPACE))))
