"""A person's turn in a chat."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.messages import Message, flattened
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import Turn
from studio.plugins.flow import Barrier
from studio.sdk import Answer, PlannedNode, PromptText, Question, Sink
from studio.sdk.helpers import as_text, render, required_fields


class HumanConfig(ChatConfig):
    prompt: PromptText = Field("", description="What the person is asked. The queue is shown below it.")
    choices: list[str] = Field([], description="The answers to choose from; none for free text.")
    default: Any = Field(None, description="The answer when the timeout passes. Without one, the node fails then.")


class ChatHuman(ChatNode, Barrier):  # type: ignore[misc]  # Barrier always pauses; this may also pass its turn.
    type_name = "chat_human"
    summary = "Shows its chat messages to a person, and sends the answer."
    Config = HumanConfig  # type: ignore[assignment]
    pace = 1

    @classmethod
    def choices(cls, node: PlannedNode) -> None:
        """Its answer is a chat message, and no field."""

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        config = self.config
        prompt = "\n\n".join(filter(None, [render(config.prompt, turn.state), flattened(queue)]))
        default = Answer(config.default) if "default" in config.model_fields_set else None
        answer = await sink.ask(step, Question(prompt, tuple(config.choices), {}, config.timeout, default))
        return [Message(as_text(answer.value), "user", turn.source)]

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        return [*super().reads(node), *required_fields(node.settings.prompt)]
