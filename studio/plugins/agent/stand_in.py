"""The model of a dry run. It contacts nothing. The only tools that it is offered are delegates and hand-offs."""

import asyncio
import json
from collections.abc import Callable

from studio.plugins.agent.samples import LABEL
from studio.sdk import ChatModel, Json, Message, Prompt, Reply, Usage, Watcher

_PIECES = 5
_SECONDS_PER_PIECE = 0.01


class StandIn(ChatModel):
    """Streams what `make_up` gives."""

    def __init__(self, make_up: Callable[[], str]) -> None:
        super().__init__()
        self._make_up = make_up

    def identity(self) -> Json:
        return "dry run"

    def request(self, prompt: Prompt) -> dict[str, Json]:
        return {"model": "dry run", **super().request(prompt)}

    async def complete(self, request: dict[str, Json], watcher: Watcher) -> Reply:
        if request.get("tools") and request["messages"][-1]["role"] != "tool":
            calls = [_call(tool["function"]) for tool in request["tools"]]
            message: Message = {"role": "assistant", "content": "", "tool_calls": calls}
            return Reply("", Usage(), message, raw={"model": "dry run", "message": message})
        text = self._make_up()
        size = len(text) // _PIECES + 1
        for start in range(0, len(text), size):
            watcher.text(text[start : start + size])
            await asyncio.sleep(_SECONDS_PER_PIECE)
        message = {"role": "assistant", "content": text}
        return Reply(text, Usage(), message, raw={"model": "dry run", "message": message, "finish_reason": "stop"})


def _call(function: Json) -> Json:
    name = function["name"]
    arguments = json.dumps({key: f"{LABEL} A {key} for {name}." for key in function["parameters"]["properties"]})
    return {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}}
