"""Chat nodes that stay silent until a cycle has gone on long enough."""

import re
import time
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from studio.plugins.chatdev.nodes.base import ChatNode
from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.settings import ChatConfig
from studio.plugins.chatdev.nodes.turn import Turn
from studio.sdk import Badge, Limit, PlannedNode, Sink

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}


class GateConfig(ChatConfig):
    message: str = Field("", description="What it sends at the limit; by default, a line that names the limit.")
    reset_on_emit: bool = Field(True, description="Start again after reaching the limit.")


class CounterConfig(GateConfig):
    max_iterations: int = Field(10, ge=1, description="The turn in which it speaks.")


class ChatCounter(ChatNode):
    type_name = "chat_counter"
    summary = "Counts its turns, and sends a message when they reach a limit."
    icon = "counter"
    Config = CounterConfig

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        turn.notes["count"] = turn.notes.get("count", 0) + 1
        if turn.notes["count"] < self.config.max_iterations:
            return []
        if self.config.reset_on_emit:
            turn.notes["count"] = 0
        return [turn.say(self.config.message or f"Loop limit reached ({self.config.max_iterations})")]

    @classmethod
    def badges(cls, node: PlannedNode) -> Iterable[Badge]:
        yield Badge("repeat", f"at most {node.settings.max_iterations}×")

    @classmethod
    def limit(cls, node: PlannedNode) -> Limit:
        return Limit(f"at most {node.settings.max_iterations}×", _phase_of(node))


class TimerConfig(GateConfig):
    max_duration: float = Field(60.0, gt=0, description="Measured from its first turn.")
    duration_unit: Literal["seconds", "minutes", "hours"] = "seconds"
    passthrough: bool = Field(False, description="Pass on the queue in every turn but the one that meets the limit.")


class ChatTimer(ChatNode):
    type_name = "chat_timer"
    summary = "Sends a message in its first turn after a time limit."
    icon = "timer-outline"
    Config = TimerConfig

    async def respond(self, turn: Turn, queue: list[Message], sink: Sink, step: str) -> list[Message]:
        config, notes, now = self.config, turn.notes, time.time()
        expired = now - notes.setdefault("started", now) >= config.max_duration * _SECONDS[config.duration_unit]
        if config.passthrough and (not expired or notes.get("emitted")):
            return queue
        if not expired:
            return []
        if config.reset_on_emit and not notes.get("emitted"):
            notes["started"] = now
        notes["emitted"] = True
        return [turn.say(config.message or f"Time limit reached ({config.max_duration} {config.duration_unit})")]

    @classmethod
    def limit(cls, node: PlannedNode) -> Limit:
        return Limit(f"for {node.settings.max_duration:g} {node.settings.duration_unit}", _phase_of(node))


def _phase_of(gate: PlannedNode) -> str:
    """`Test Phase` for `Test Phase Loop Counter`."""
    return re.sub(r"(?i)\s*\b(loop\s*)?(counter|timer|gate|guard)$", "", gate.title or gate.name.replace("_", " "))
