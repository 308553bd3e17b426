"""Chat nodes that decide what a graph returns."""

from collections import Counter

from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import ChatConfig, Preloaded
from studio.plugins.chatdev.nodes.turn import Turn, said_by
from studio.sdk import ENTRY, Sink, folded


class ResultConfig(ChatConfig):
    preloaded_output: dict[str, list[Preloaded]] = folded(
        {}, description="Node → messages that count as sent by it before the run."
    )


class _Choice(ChatNode):
    Config = ResultConfig

    def _candidates(self, turn: Turn) -> list[list[Message]]:
        """All that each source has said, in edge order. An edge from ENTRY only makes sure that this node runs."""
        found = []
        for source in dict.fromkeys(edge.source for edge in self.planned.incoming if edge.source != ENTRY):
            before = [preloaded.message() for preloaded in self.config.preloaded_output.get(source, ())]
            said = said_by(turn.transcript, source) or [message for message in turn.queue if message.source == source]
            found.append(before + said)
        return found


class ChatResult(_Choice):
    type_name = "chat_result"
    summary = "Passes on what the first of its sources said, or an empty message if all were silent."
    icon = "flag-checkered"

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        return next(filter(None, self._candidates(turn)), [turn.say("")])


class ChatVote(_Choice):
    type_name = "chat_vote"
    summary = "Sends the commonest of its sources' last messages; the first wins a tie."
    icon = "vote-outline"

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        votes = Counter(said[-1].text for said in self._candidates(turn) if said and said[-1].text.strip())
        return [turn.say(votes.most_common(1)[0][0] if votes else "")]
