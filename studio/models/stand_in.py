"""The model of a dry run. It contacts nothing and calls no tool."""

import asyncio
import json
from collections.abc import Callable

from studio.document.values import Json
from studio.engine.output import Usage
from studio.models.chat import ChatModel, Prompt, Reply
from studio.models.samples import LABEL, sample

_PIECES = 5
_SECONDS_PER_PIECE = 0.01


class StandIn(ChatModel):
    """Answers for the agent called `speaker`: an object that fits `schemas` (key → JSON Schema), else text."""

    def __init__(self, speaker: str, schemas: dict[str, Json] | None) -> None:
        super().__init__()
        self._speaker = speaker
        self._schemas = schemas

    def identity(self) -> Json:
        return "dry run"

    def request(self, prompt: Prompt) -> dict[str, Json]:
        return {"model": "dry run", "messages": list(prompt.messages), **prompt.settings}

    async def complete(self, request: dict[str, Json], on_text: Callable[[str], None]) -> Reply:
        if self._schemas is None:
            text = f"{LABEL} A stand-in for the reply of {self._speaker}. No model was asked."
        else:
            text = json.dumps({key: sample(schema, key) for key, schema in self._schemas.items()}, ensure_ascii=False)
        size = len(text) // _PIECES + 1
        for start in range(0, len(text), size):
            on_text(text[start : start + size])
            await asyncio.sleep(_SECONDS_PER_PIECE)
        message = {"role": "assistant", "content": text}
        return Reply(message, "stop", Usage(), {"model": "dry run", "message": message, "finish_reason": "stop"})
