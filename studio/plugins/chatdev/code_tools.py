"""ChatDev's tools for running Python, under the names that its prompts use. They need no uv."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from studio.plugins.shell import Shell, run_program
from studio.sdk import ToolError
from studio.sdk.helpers import python_program

_ENVIRONMENT = ".venv"


def python_in(workspace: Path) -> str:
    """That of the workspace's own environment, once it has one."""
    own = workspace.absolute() / _ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    return str(own) if own.exists() else python_program()


class CodeTools(Shell):
    type_name = "chat_code"
    summary = "ChatDev's tools that run Python and install packages in a folder"

    def functions(self) -> Sequence[Callable[..., object]]:
        return [self.init_python_env, self.install_python_packages, self.uv_run, self.execute_code]

    async def init_python_env(self) -> str:
        """Give the workspace a Python environment of its own."""
        return await self._python([python_program(), "-m", "venv", _ENVIRONMENT])

    async def install_python_packages(self, packages: list[str], upgrade: bool = False) -> str:
        """Install packages in the workspace's Python environment.

        Args:
            packages: Such as ["pygame", "numpy>=2"].
        """
        if not packages or any(each.lstrip().startswith("-") for each in packages):
            raise ToolError("give the names of packages, and no options")
        if self.config.stays_inside:
            raise ToolError('no package can be installed without the network, which the user allows by "network": true')
        if python_in(await self.workspace()) == python_program():
            made = await self.init_python_env()
            if python_in(await self.workspace()) == python_program():
                return made
        options = ["--upgrade"] if upgrade else []
        return await self._python(
            [python_in(await self.workspace()), "-m", "pip", "install", "-q", *options, *packages]
        )

    async def uv_run(
        self,
        script: str | None = None,
        module: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] = {},
        timeout_seconds: float | None = None,
    ) -> str:
        """Run a Python script or module in the workspace. Gives its exit status and output.

        Args:
            script: A file, relative to the workspace. Give this or a module.
        """
        if bool(script) == bool(module):
            raise ToolError("give either a script or a module")
        target = ["-m", module] if module else ["--", script or ""]
        return await self._python([python_in(await self.workspace()), *target, *args], timeout_seconds, env)

    async def execute_code(self, code: str, time_out: float | None = None) -> str:
        """Run Python code in the workspace. Gives its exit status and what it printed."""
        return await self._python([python_in(await self.workspace()), "-c", code], time_out)

    async def _python(self, command: list[str], seconds: float | None = None, more: Mapping[str, str] = {}) -> str:
        timeout = min(seconds or self.config.timeout, self.config.timeout)
        variables = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", **more}
        folder = await self.workspace()
        return (await run_program(command, folder, timeout, self.host, self.config, variables=variables)).report()
