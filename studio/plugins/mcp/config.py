"""The settings of an MCP server."""

from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from studio.sdk import ToolSourceConfig, folded
from studio.sdk.helpers import python_program


class McpConfig(ToolSourceConfig):
    model_config = ConfigDict(hide_input_in_errors=True)

    command: str | None = Field(None, description="The program to start, which speaks MCP on its standard streams.")
    script: str | None = Field(None, description="Or a Python file to start, with the Python that runs this graph.")
    url: str | None = Field(None, description="Or the address of a server that speaks streamable HTTP.")
    args: list[str] = Field([], description="Arguments for the command or script.")
    cwd: str = folded(".", description="The folder to start it in, relative to this file.")
    env: dict[str, str] = folded({}, repr=False, description="Its variables. It inherits only PATH, HOME and the like.")
    headers: dict[str, str] = folded({}, repr=False, description="HTTP headers. Write a secret as ${NAME}.")
    timeout: float = folded(120, gt=0, description="Seconds that one tool call may take.")
    startup_timeout: float = folded(60, gt=0, description="Seconds that the server may take to list its tools.")
    share: bool | None = folded(
        None,
        description="Whether runs may use one server, and see its state. By default, if all its tools are read-only.",
    )

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if sum(map(bool, (self.command, self.script, self.url))) != 1:
            raise ValueError("give exactly one of command, script and url")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("url must start with http:// or https://")
        return self

    def command_line(self, folder: Path) -> list[str]:
        if self.script:
            return [python_program(), str(folder / self.script), *self.args]
        return [self.command or "", *self.args]
