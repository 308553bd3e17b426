"""Chat nodes that say a fixed text, or pass on what they got."""

from typing import Literal

from pydantic import Field

from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import Turn
from studio.sdk import Json, Sink


class LiteralConfig(ChatConfig):
    content: str = Field(
        min_length=1, description="Sent exactly as typed.", json_schema_extra={"x-editor": "multiline"}
    )
    role: Literal["user", "assistant"] = Field("user", description="The message keeps it wherever it goes.")


class ChatLiteral(ChatNode):
    type_name = "chat_literal"
    summary = "Sends a fixed chat message."
    icon = "format-quote-close"
    Config = LiteralConfig

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        return [Message(self.config.content, self.config.role, turn.source, fixed_role=True)]

    @classmethod
    def initial_config(cls, name: str) -> dict[str, Json]:
        return {"content": "Go on."}


class PassthroughConfig(ChatConfig):
    only_last_message: bool = Field(True, description="Pass on the newest message, and not the whole queue.")


class ChatPassthrough(ChatNode):
    type_name = "chat_passthrough"
    summary = "Passes on the chat messages that it received."
    icon = "arrow-right-thin"
    Config = PassthroughConfig

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        return (queue[-1:] if self.config.only_last_message else queue) or [turn.say("")]
