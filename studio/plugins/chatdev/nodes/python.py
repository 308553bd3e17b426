"""Runs the Python code in a chat message, with the user's consent."""

import os
import re
import tempfile
import textwrap
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field, field_validator

from studio.plugins.agent import APPROVE, REJECT
from studio.plugins.chatdev.code_tools import python_in
from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import Turn
from studio.plugins.shell import Confinement, run_program
from studio.sdk import Answer, Host, Need, PlannedNode, Question, Sink, StudioError
from studio.sdk.helpers import in_thread

FAILURE_LINE = "==CODE EXECUTION FAILED=="
MAX_OUTPUT_BYTES = 1_000_000
_FENCE = re.compile(r"```[\w+-]*[^\S\n]*\n(.*?)```", re.DOTALL)


class PythonConfig(Confinement, ChatConfig):
    approval: bool = Field(True, description="Show the code and ask before each run.")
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
    pace = 1

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        text = queue[-1].text if queue else ""
        fenced = _FENCE.search(text)
        code = textwrap.dedent(fenced[1] if fenced else text).strip()
        if sink.host.dry_run:
            return [turn.say("[dry run] The code was not run.")]
        if not code:
            return [turn.say(f"{FAILURE_LINE}\nNo executable code segment found")]
        must_ask = await in_thread(lambda: self.config.must_ask)
        if (self.config.approval or must_ask) and (answer := await self._ask(code, sink, step)).value != APPROVE:
            reason = f". They said: {answer.reason}" if answer.reason else ""
            return [turn.say(f"{FAILURE_LINE}\nThe user did not allow this code to run{reason}")]
        acts = not (sink.host.trial and self.config.stays_inside)
        return [turn.say(await sink.step(f"{step} script", lambda: self._run(code, sink.host), side_effects=acts))]

    async def _ask(self, code: str, sink: Sink, step: str) -> Answer:
        prompt = f"Run this Python code on your computer, in {self._workspace}?\n\n{code}"
        return await sink.ask(f"{step} approval", Question(prompt, (APPROVE, REJECT), purpose="approval"))

    @property
    def _workspace(self) -> Path:
        return (self.planned.folder_of("workspace") / str(self.config.workspace)).resolve()

    async def _run(self, code: str, host: Host) -> str:
        config, workspace = self.config, await in_thread(lambda: host.working_folder(self._workspace, True))
        try:
            workspace.mkdir(parents=True, exist_ok=True)
            # In the workspace, so that it can import its neighbours; named apart, so that parallel runs do not clash.
            handle, name = tempfile.mkstemp(".py", f"{self.planned.name}_", workspace)
            with os.fdopen(handle, "w", encoding="utf-8") as script:
                script.write(code + "\n")
        except OSError as error:
            raise StudioError(f"cannot run the code: {error.strerror}: {error.filename}") from error
        ended = await run_program(
            [config.interpreter or python_in(workspace), *config.args, name],
            workspace,
            config.timeout_seconds,
            host,
            config,
            variables={"PYTHONIOENCODING": config.encoding},
            errors_apart=True,
            encoding=config.encoding,
            kept_bytes=MAX_OUTPUT_BYTES,
        )
        if ended.status == 0:
            return ended.output
        reason = f"Script execution failed\nexit_code={ended.status}"
        if ended.stopped:
            reason = (
                ended.stopped
                if "limit" in ended.stopped
                else f"Script did not finish within {config.timeout_seconds:g}s"
            )
        return f"{FAILURE_LINE}\n{reason}" + (f"\nstderr:\n{ended.errors}{ended.remark}" if ended.errors else "")

    @classmethod
    def needs(cls, node: PlannedNode) -> Iterable[Need]:
        yield from super().needs(node)
        config = node.settings
        command = " ".join([config.interpreter or "python", *config.args])
        yield Need("command", f"{command} on the code that reaches {node.name}, {config.reach(config.approval)}")
        yield Need("folder", config.workspace, writes="**")
