"""What a run reports. The terminal, the canvas and the run store all read the same events."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, Literal, TypeAlias

from studio.base.values import Json

EventName: TypeAlias = Literal[
    "run_started",
    "run_finished",
    "node_started",
    "node_finished",
    "node_skipped",
    "node_failed",
    "node_cancelled",
    "node_retrying",
    "node_waiting",
    "node_answered",
    "body_started",
    "text",
    "note",
    "usage",
    "step_started",
    "step_finished",
    "value_edited",
    "paused",
    "resumed",
]

STATE_KEYS = ("input", "attributes", "arrivals")
"""Details that hold a whole state. Written out for every node, they would grow with the square of a run."""


@dataclass(slots=True)
class Event:
    event: EventName
    path: str
    span: str
    """The path with its round and item numbers: `g>loop#2>map[3]>node@4`."""
    time: float
    """Seconds since the epoch."""
    data: Mapping[str, Any]
    durable: bool = False
    """The run store must have this on disk before the run goes on."""

    def __getitem__(self, key: str) -> Json:
        """Reads as its line of `--events` does."""
        return self.to_json()[key]

    def get(self, key: str, default: Json = None) -> Json:
        return self.to_json().get(key, default)

    def to_json(self) -> dict[str, Json]:
        details = {
            key: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
            for key, value in self.data.items()
            if key not in STATE_KEYS
        }
        if "deltas" in details:
            details["deltas"] = list(details["deltas"])
        return {"event": self.event, "path": self.path, "span": self.span, "time": round(self.time, 4), **details}


Listener: TypeAlias = Callable[[Event], None]
