"""The model of a dry run. It contacts nothing and calls no tool."""

import asyncio
from collections.abc import Callable

from studio.sdk import ChatModel, Json, Prompt, Reply, Usage, Watcher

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
        return {"model": "dry run", "messages": list(prompt.messages), **prompt.settings}

    async def complete(self, request: dict[str, Json], watcher: Watcher) -> Reply:
        text = self._make_up()
        size = len(text) // _PIECES + 1
        for start in range(0, len(text), size):
            watcher.text(text[start : start + size])
            await asyncio.sleep(_SECONDS_PER_PIECE)
        message = {"role": "assistant", "content": text}
        return Reply(text, Usage(), message, raw={"model": "dry run", "message": message, "finish_reason": "stop"})
