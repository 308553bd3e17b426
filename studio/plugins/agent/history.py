"""What agents remember within one run, or one thread."""

import contextlib
import hashlib
import json
from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import dropwhile
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self

from pydantic import Field

from studio.plugins.agent.attachments import Attachments
from studio.sdk import Files, Host, Json, Memory, Message, Settings, Sink, StudioError
from studio.sdk.helpers import in_thread, mentioned


class Earlier(dict[str, Json]):
    """A message of an earlier turn, which a summary may replace."""

    def __init__(self, message: Message, source: object) -> None:
        super().__init__(message)
        self.source = source


def as_summary(text: str) -> list[Message]:
    """A whole exchange, since some servers demand that the roles alternate."""
    return [
        {"role": "user", "content": f"A summary of our conversation so far:\n\n{text}"},
        {"role": "assistant", "content": "Noted."},
    ]


def replacement(messages: Sequence[Message], summary: str) -> Message:
    """What `HistoryMemory.condense` takes."""
    return {"summary": summary, "count": len(messages), "digest": _digest(messages)}


def _digest(messages: Sequence[Message]) -> str:
    return hashlib.sha256(json.dumps([each["content"] for each in messages]).encode()).hexdigest()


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
        self._verbatim = self._messages.copy()
        self._files = Files()

    async def open(self, host: Host, folder: Path) -> Self:
        opened = type(self)(**self.config.model_dump(exclude_unset=True))  # Every run starts empty.
        opened._files = host.files
        return opened

    async def remember(self, messages: Iterable[Message]) -> None:
        for message in messages:
            has_files = message["role"] == "user" and mentioned(str(message["content"]))
            self._messages.append(await in_thread(partial(self._with_documents, message)) if has_files else message)
            self._verbatim.append(self._messages[-1])

    def _with_documents(self, message: Message) -> Message:
        """A later turn can then ask about them."""
        text, documents = (attached := Attachments(self._files)).shown(message["content"]), []
        for sha, file in attached.found.items():
            with contextlib.suppress(StudioError):  # It was not meant for a model, or its node would have failed.
                documents += Attachments(self._files, {sha: file}).content(takes_pdf=False)[0]
        return {**message, "content": "\n\n".join([*documents, text])}

    def carried(self) -> list[Message]:
        return list(self._messages)

    def verbatim(self) -> list[Message]:
        return list(self._verbatim)

    async def recall(self, query: str, reader: str, sink: Sink) -> list[Message]:
        return [Earlier(message, self) for message in await self.fingerprint(reader)]

    async def condense(self, replaced: Message, reader: str) -> None:
        """Put a summary in place of the oldest messages, if those are still the ones that it was made of."""
        held, count = await self.fingerprint(reader), replaced["count"]
        if _digest(held[:count]) == replaced["digest"]:
            # Copies, since a thread stores the messages that are new, and drops the oldest of the others.
            rest = [dict(each) for each in self._messages][len(self._messages) - len(held) + count :]
            self._messages.clear()
            self._messages.extend([*as_summary(replaced["summary"]), *rest])

    async def fingerprint(self, reader: str) -> list[Message]:
        """The latest messages, oldest first. Those of another speaker than `reader` start with its name."""
        # Many servers refuse a conversation that starts with a reply.
        messages = dropwhile(lambda message: message["role"] != "user", self._messages)
        return [{"role": message["role"], "content": _signed(message, reader)} for message in messages]


def _signed(message: Message, reader: str) -> str:
    speaker = message.get("speaker")
    return f"{speaker}: {message['content']}" if speaker and speaker != reader else str(message["content"])
