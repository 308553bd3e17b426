"""What all chat nodes do around their own work."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import ClassVar

from studio.plugins.chatdev.nodes.dynamic import spread
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.save_and_run import WORKSPACE, saved_and_run
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import MESSAGE, TRANSCRIPT, Turn
from studio.plugins.shell import Confinement
from studio.sdk import ENTRY, Container, Continue, Need, Node, NodeConfig, Pause, PlannedNode, Problem, Sink, State
from studio.sdk.helpers import suggestion


class ChatNode(Node):
    """Subclasses write `respond`."""

    Config: ClassVar[type[NodeConfig]] = ChatConfig
    section = "ChatDev node types"
    names_nodes = ("routes.via", "routes.to", "routes.abandons")
    pace: ClassVar[int] = 0
    """0 if it answers at once. Within a layer, the messages of quicker kinds queue first."""

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        """What the node emits for one queue. `step` tells the runs of one turn apart, for `sink.step`."""
        raise NotImplementedError

    async def execute_stream(self, state: State, sink: Sink, span_id: str) -> Continue | Pause:
        turn = Turn(self.planned, state)
        if turn.is_past_limit:
            sink.note(
                "log", level="warning", message=f"the cycle ends at its limit of {self.config.round_limit} rounds"
            )
        if not turn.is_taken:
            return Continue(turn.passed())
        slots = asyncio.Semaphore(self.config.dynamic.max_parallel if self.config.dynamic else 1)
        runs = 0

        async def run(queue: list[Message], number: int) -> list[Message]:
            async with slots:
                return await self.respond(turn, queue, sink, f"unit {number}")

        async def run_all(queues: Sequence[list[Message]]) -> list[Message]:
            nonlocal runs
            first, runs = runs + 1, runs + len(queues)
            # The others finish when one fails, so that a resume finds their paid calls in the log.
            results = await asyncio.gather(*(run(q, n) for n, q in enumerate(queues, first)), return_exceptions=True)
            messages = []
            for result in results:
                if isinstance(result, BaseException):
                    raise result
                messages += result
            return messages

        messages = await spread(self.config.dynamic, turn.queue, run_all)
        sent = turn.deliveries(messages)
        for route in (route for route in self.config.routes if route.save_and_run):
            for delivery in (each for each in sent.get(route.to, ()) if "message" in each):
                step = f"message {delivery['message'] + 1} to {route.to}: script"
                text, limits = messages[delivery["message"]].text, Confinement(confine=route.confine)
                delivery["text"] = await saved_and_run(self.planned, text, limits, sink, step)
        return Continue(turn.output(messages, self.pace * max(runs, 1), sent))

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        yield from super().check(node)
        targets = {edge.target for edge in node.outgoing}
        for route in node.settings.routes:
            if route.save_and_run and issubclass(cls, Container):
                yield node.problem("a subgraph's messages pass without being saved and run", "routes", "warning")
            if (route.via or route.to) not in targets:
                message = f"the route to '{route.to}' has no edge{suggestion(route.to, targets)}"
                yield node.problem(message, "routes", "warning")

    @classmethod
    def needs(cls, node: PlannedNode) -> Iterable[Need]:
        yield from super().needs(node)
        for limits in (Confinement(confine=route.confine) for route in node.settings.routes if route.save_and_run):
            yield Need("command", f"python on the code that {node.name} sends, {limits.reach(asks=True)}")
            yield Need("folder", WORKSPACE, writes="**")

    @classmethod
    def routes(cls, node: PlannedNode) -> Iterable[tuple[str, str]]:
        return [(route.to, route.when) for route in node.settings.routes if route.when]

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        return [MESSAGE] if any(edge.source == ENTRY for edge in node.incoming) else []

    @classmethod
    def writes(cls, node: PlannedNode) -> Iterable[str] | None:
        return MESSAGE, TRANSCRIPT
