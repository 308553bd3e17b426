"""What agents remember within one run, or one thread."""

from collections import deque
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self

from pydantic import Field

from studio.sdk import Host, Memory, Message, Settings, Sink


class HistoryConfig(Settings):
    of: Literal["agents", "conversation"] = Field(
        "agents",
        title="Holds the messages of",
        description="The prompts and replies of the agents that have it; or what the caller said and was answered.",
    )
    top_k: int = Field(
        10, ge=0, title="Messages to send", description="How many of the latest messages are sent. An exchange is two."
    )
    memory_size: int = Field(1000, ge=1, title="Messages to keep", description="How many messages are kept.")


class HistoryMemory(Memory):
    """The latest messages of the agents that hold it, or of the conversation."""

    type_name = "history_memory"
    label = "history"
    summary = "The latest messages of the conversation, or of the agents that hold it"
    conversation_config = MappingProxyType({"of": "conversation"})
    Config = HistoryConfig
    config: HistoryConfig

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._messages: deque[Message] = deque(maxlen=min(self.config.top_k, self.config.memory_size))

    async def open(self, host: Host, folder: Path) -> Self:
        return type(self)(**self.config.model_dump(exclude_unset=True))  # Every run starts empty.

    async def remember(self, messages: Iterable[Message]) -> None:
        self._messages.extend(messages)

    def carried(self) -> list[Message]:
        return list(self._messages)

    async def recall(self, query: str, reader: str, sink: Sink) -> list[Message]:
        return await self.fingerprint(reader)

    async def fingerprint(self, reader: str) -> list[Message]:
        """The latest messages, oldest first. Those of another speaker than `reader` start with its name."""
        # Many servers refuse a conversation that starts with a reply.
        messages = dropwhile(lambda message: message["role"] != "user", self._messages)
        return [{"role": message["role"], "content": _signed(message, reader)} for message in messages]


def _signed(message: Message, reader: str) -> str:
    speaker = message.get("speaker")
    return f"{speaker}: {message['content']}" if speaker and speaker != reader else str(message["content"])
