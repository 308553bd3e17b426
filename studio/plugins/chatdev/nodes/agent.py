"""An agent whose request is its queue of chat messages."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from studio.plugins.agent import Agent, AgentConfig, ReplyFormat, system_messages
from studio.plugins.chatdev.nodes import boards
from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.dynamic import first_queue
from studio.plugins.chatdev.nodes.messages import Message, flattened
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import Turn
from studio.sdk import Json, PlannedNode, Problem, PromptText, ResourceRef, Sink, State, folded, resource_of
from studio.sdk.helpers import render

_REFLECTION_LEAD = "Here is a conversation between two roles:"
_Memory = Annotated[ResourceRef, resource_of("memory")]


class ChatAgentConfig(ChatConfig, AgentConfig):
    input_mode: Literal["messages", "prompt"] = Field(
        "messages", description="Send each queued message by itself, or all in one, each under its source."
    )
    reflection_prompt: PromptText = Field("", description="Asks again about its first reply, and sends the second.")
    blackboards: list[boards.Board] = folded([], description="Boards that it reads before asking, and posts to.")
    not_read: list[_Memory] = folded([], description="Those of its memories that it only writes.")
    not_written: list[_Memory] = folded([], description="Those of its memories that it only reads.")


class ChatAgent(ChatNode, Agent):  # type: ignore[misc]  # Agent never pauses; the general node may.
    type_name = "chat_agent"
    summary = "Sends its queue of chat messages to a model, and passes on the reply."
    Config = ChatAgentConfig
    pace = 1

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        talk = await self.conversation(sink)
        exchange = await talk.run(await self._request(turn, queue, sink), f"{step}, turn")
        text = exchange.text
        if self.config.reflection_prompt:
            text = (await talk.run([self._reflection(turn, queue, text)], f"{step}, reflection")).text
        posts = [board.name for board in self.config.blackboards if board.write]
        turn.notes = {
            key: value for key, value in (("boards", posts), ("used_tools", len(exchange.added) > 1)) if value
        }
        if self.config.memories:
            asked = {"role": "user", "content": queue[-1].text if queue else ""}
            turn.memo += [asked, {"role": "assistant", "content": text, "speaker": self.config.role_name}]
        return [turn.say(text)]

    async def messages(self, state: State, sink: Sink) -> list[Json]:
        turn = Turn(self.planned, state)
        return await self._request(turn, first_queue(self.config.dynamic, turn.queue), sink)

    async def recalled(self, query: str, sink: Sink, state: State | None = None) -> list[Json]:
        config = self.config
        memories = [await sink.resource(ref) for ref in dict.fromkeys(config.memories) if ref not in config.not_read]
        return [each for memory in memories for each in await memory.recall(query, config.role_name, sink)]

    def written_memories(self) -> Iterable[ResourceRef]:
        return [ref for ref in self.config.memories if ref not in self.config.not_written]

    def reply_format(self) -> ReplyFormat:
        return ReplyFormat()

    async def _request(self, turn: Turn, queue: list[Message], sink: Sink) -> list[Json]:
        config = self.config
        posts = boards.recalled(config.blackboards, turn, queue)
        if config.input_mode == "prompt":
            messages = [_user("\n\n".join(filter(None, [posts, flattened(queue)])))]
        else:
            messages = [{"role": message.role, "content": message.text} for message in queue] or [_user("")]
            messages += [_user(flattened(queue))] if config.reflection_prompt else []
            if posts:
                asking = [index for index, message in enumerate(messages) if message["role"] == "user"]
                messages.insert(asking[-1] if asking else len(messages), _user(posts))
        if config.prompt_template:
            messages.append(_user(render(config.prompt_template, turn.state)))
        return [
            *system_messages(self.planned, turn.state),
            *await self.recalled(queue[-1].text if queue else "", sink),
            *messages,
        ]

    def _reflection(self, turn: Turn, queue: list[Message], reply: str) -> Json:
        system = "".join(message["content"] for message in system_messages(self.planned, turn.state))
        conversation = f"SYSTEM: {system}\n\nUSER: {flattened(queue)}\n\nASSISTANT: {reply}"
        return _user(f"{_REFLECTION_LEAD} {conversation} {render(self.config.reflection_prompt, turn.state)}")

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        yield from super().check(node)
        for key in ("outputs", "images", "messages"):
            if getattr(node.settings, key):
                yield node.problem(
                    f"a chat agent exchanges only the texts in its queue, so '{key}' has no effect",
                    key,
                    "warning",
                )

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        return [*super().reads(node), *Agent.reads(node)]


def _user(text: str) -> Json:
    return {"role": "user", "content": text}
