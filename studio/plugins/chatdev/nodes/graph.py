"""A subgraph of chat nodes."""

from collections.abc import Sequence
from typing import Any

from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.dynamic import spread
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import MESSAGE, TASK, TRANSCRIPT, Turn, said_by, transcript_of
from studio.plugins.flow import Graph
from studio.sdk import EXIT, Body, BodyResult, ContainerConfig, ContainerResult, Delta, State
from studio.sdk.helpers import as_text


class ChatGraphConfig(ChatConfig, ContainerConfig):
    pass


class ChatGraph(ChatNode, Graph):
    type_name = "chat_graph"
    summary = "A subgraph that gives its chat messages to its start nodes, and sends all that its final node said."
    Config = ChatGraphConfig
    runs_once = False
    pace = 2

    async def execute_body(self, state: State, body: Body) -> ContainerResult:
        turn = Turn(self.planned, state)
        last_text = turn.queue[-1].text if turn.queue else ""
        # Each run inside starts a transcript of its own.
        inside = body.changed(state, [Delta.delete(TRANSCRIPT), Delta.put(MESSAGE, last_text)])

        async def run_all(queues: Sequence[list[Message]]) -> list[Message]:
            tasks = [{TASK: [m.to_json() for m in queue or [Message("", "user", "SUBGRAPH")]]} for queue in queues]
            if self.config.dynamic:
                results = await body.run_each(inside, tasks, self.config.dynamic.max_parallel)
            else:
                results = [await body.run(inside, context=tasks[0])]
            return [message for result in results for message in self._final_messages(result) or [turn.say("")]]

        if turn.is_taken:
            output = turn.output(await spread(self.config.dynamic, turn.queue, run_all), self.pace)
        else:
            output = turn.passed()
        return ContainerResult(state, output.deltas, next=output.next)

    def _final_messages(self, result: BodyResult) -> list[Message]:
        assert self.planned.body is not None
        fields = result.fields
        transcript = transcript_of(fields.get(TRANSCRIPT))
        for edge in self.planned.body.edges:
            if edge.target == EXIT and (said := said_by(transcript, edge.source)):
                return said
        return [Message(as_text(fields[MESSAGE]))] if result.returned and MESSAGE in fields else []

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        return (TASK,)
