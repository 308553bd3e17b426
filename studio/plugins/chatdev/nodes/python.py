"""Runs the Python code in a chat message, with the user's consent."""

import asyncio
import os
import re
import tempfile
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from pydantic import Field, field_validator

from studio.plugins.agent import APPROVE, REJECT
from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import Turn
from studio.sdk import Need, NodeMetadata, PlannedNode, Question, Sink, StudioError
from studio.sdk.helpers import child_process, names_a_secret, python_program

FAILURE_LINE = "==CODE EXECUTION FAILED=="
MAX_OUTPUT_BYTES = 1_000_000
_FENCE = re.compile(r"```[\w+-]*[^\S\n]*\n(.*?)```", re.DOTALL)


class PythonConfig(ChatConfig):
    approval: bool = Field(True, description="Show the code and ask before each run. It runs with your rights.")
    workspace: str = Field("workspace", description="The folder in which it runs, relative to the graph.")
    interpreter: str = Field("", description="The Python to use; by default, the one that runs the graph.")
    args: list[str] = Field([], description="Arguments for the interpreter, before the script.")
    timeout_seconds: float = Field(60, gt=0, description="After this the script is stopped, and counts as failed.")
    encoding: str = Field("utf-8", description="The encoding of what the script prints.")

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            b"a".decode(encoding, "replace")
        except LookupError as error:
            raise ValueError(f"'{encoding}' is not a text encoding") from error
        return encoding


class ChatPython(ChatNode):
    type_name = "chat_python"
    summary = "Runs the code in its last chat message, after asking, and sends what it printed."
    icon = "language-python"
    Config = PythonConfig
    kind_metadata = NodeMetadata(side_effects=True)
    pace = 1

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        text = queue[-1].text if queue else ""
        fenced = _FENCE.search(text)
        code = textwrap.dedent(fenced[1] if fenced else text).strip()
        if sink.host.dry_run:
            return [turn.say("[dry run] The code was not run.")]
        if not code:
            return [turn.say(f"{FAILURE_LINE}\nNo executable code segment found")]
        if self.config.approval and not await self._allowed(code, sink, step):
            return [turn.say(f"{FAILURE_LINE}\nThe user did not allow this code to run")]
        return [turn.say(await sink.step(f"{step} script", lambda: self._run(code), side_effects=True))]

    async def _allowed(self, code: str, sink: Sink, step: str) -> bool:
        prompt = f"Run this Python code on your computer, in {self._workspace}?\n\n{code}"
        answer = await sink.ask(f"{step} approval", Question(prompt, (APPROVE, REJECT), purpose="approval"))
        return bool(answer.value == APPROVE)

    @property
    def _workspace(self) -> Path:
        return (self.planned.folder_of("workspace") / str(self.config.workspace)).resolve()

    async def _run(self, code: str) -> str:
        try:
            self._workspace.mkdir(parents=True, exist_ok=True)
            # In the workspace, so that it can import its neighbours; named apart, so that parallel runs do not clash.
            handle, name = tempfile.mkstemp(".py", f"{self.planned.name}_", self._workspace)
            with os.fdopen(handle, "w", encoding="utf-8") as script:
                script.write(code + "\n")
            with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
                status = await self._execute(name, stdout, stderr)
                printed, complaints = self._read(stdout), self._read(stderr)
        except OSError as error:
            raise StudioError(f"cannot run the code: {error.strerror}: {error.filename}") from error
        if status == 0:
            return printed
        if status is None:
            reason = f"Script did not finish within {self.config.timeout_seconds:g}s"
        else:
            reason = f"Script execution failed\nexit_code={status}"
        return f"{FAILURE_LINE}\n{reason}" + (f"\nstderr:\n{complaints}" if complaints else "")

    async def _execute(self, script: str, stdout: IO[bytes], stderr: IO[bytes]) -> int | None:
        """The exit status, or None after a timeout."""
        environment = {name: value for name, value in os.environ.items() if not names_a_secret(name)}
        started = child_process(
            self.config.interpreter or python_program(),
            *self.config.args,
            script,
            cwd=self._workspace,
            env=environment | {"PYTHONIOENCODING": self.config.encoding},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        async with started as process:
            try:
                return await asyncio.wait_for(process.wait(), self.config.timeout_seconds)
            except TimeoutError:
                return None

    def _read(self, file: IO[bytes]) -> str:
        file.seek(0)
        text = file.read(MAX_OUTPUT_BYTES).decode(self.config.encoding, "replace")
        return text + (f"\n[cut at {MAX_OUTPUT_BYTES:,} bytes]" if file.read(1) else "")

    @classmethod
    def needs(cls, node: PlannedNode) -> Iterable[Need]:
        config = node.settings
        command = " ".join([config.interpreter or "python", *config.args])
        asks = "after asking" if config.approval else "without asking"
        yield Need("command", f"{command} on the code that reaches {node.name}, {asks}")
        yield Need("folder", config.workspace)
