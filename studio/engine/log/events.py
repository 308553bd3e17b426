"""What a run reports. The terminal, the canvas and the run store all read the same events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, Generic, Literal, NotRequired, TypeAlias, TypedDict

from typing_extensions import TypeVar

from studio.base.values import Json
from studio.sdk.output import Delta, Question, Usage

_Name = TypeVar("_Name", bound=str, default=Any)
_Data = TypeVar("_Data", bound=Mapping[str, Any], default=Any)

STATE_KEYS = ("input", "attributes", "arrivals", "memories")
"""Details that hold a whole state. Written out for every node, they would grow with the square of a run."""


@dataclass(slots=True)
class Event(Generic[_Name, _Data]):
    event: _Name
    path: str
    span: str
    """The path with its round and item numbers: `g>loop#2>map[3]>node@4`."""
    time: float
    """Seconds since the epoch."""
    data: _Data
    durable: bool = False
    """The run store must have this on disk before the run goes on."""

    def to_json(self) -> dict[str, Json]:
        details = {
            key: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
            for key, value in self.data.items()
            if key not in STATE_KEYS
        }
        if "deltas" in details:
            details["deltas"] = list(details["deltas"])
        if "output" in details:  # A stored run's is unpacked on use.
            details["output"] = dict(details["output"])
        return {"event": self.event, "path": self.path, "span": self.span, "time": round(self.time, 4), **details}


class RunStarted(TypedDict):
    input: Mapping[str, Json]
    dry_run: bool
    run: str
    trial: NotRequired[bool]
    place: NotRequired[str]
    unknown_effects: NotRequired[list[list[str]]]
    finished_effects: NotRequired[list[Json]]


class Carried(TypedDict):
    input: Mapping[str, Json]
    memories: Mapping[str, Sequence[Json]]
    turn: int
    """Counts from 1; 0 outside a thread."""


class RunFinished(TypedDict, total=False):
    status: str
    usage: Usage
    output: Mapping[str, Json]
    reply_fields: Sequence[str] | None
    withheld: Sequence[str]
    error: str
    failed_span: str


class NodeStarted(TypedDict, total=False):
    input: Mapping[str, Json]
    attributes: Mapping[str, Json]
    arrivals: Sequence[Json]
    config: str
    container: bool


class NodeEnded(TypedDict, total=False):
    deltas: Iterable[Delta]
    fired: Sequence[int]
    next: Sequence[str]
    ends: bool
    memo: Json
    fingerprint: str
    reused: bool
    stand_in: bool
    pinned: bool
    stale: bool
    reason: str
    error: str
    cause: str
    traceback: Sequence[str]
    handled: bool
    waiting: bool


class Setback(TypedDict, total=False):
    error: str
    attempt: int
    reason: str


class Step(TypedDict, total=False):
    name: str
    value: Json
    fingerprint: str
    call: str
    question: Question
    timed_out: bool


class BodyStarted(TypedDict, total=False):
    fired: Sequence[int]
    iteration: int
    item: int
    items: int


class Text(TypedDict, total=False):
    text: str
    thinking: str
    restart: bool


class Note(TypedDict):
    kind: str
    details: Json


class Spent(TypedDict):
    usage: Usage
    model: NotRequired[str]


class Edited(TypedDict):
    values: Mapping[str, Json]
    before: Mapping[str, Json]


RunEvent: TypeAlias = (
    Event[Literal["run_started"], RunStarted]
    | Event[Literal["carried_over"], Carried]
    | Event[Literal["run_finished"], RunFinished]
    | Event[Literal["node_started"], NodeStarted]
    | Event[Literal["node_finished", "node_failed", "node_skipped", "node_cancelled"], NodeEnded]
    | Event[Literal["node_retrying", "paused", "resumed"], Setback]
    | Event[Literal["step_started", "step_finished", "node_waiting", "node_answered"], Step]
    | Event[Literal["body_started"], BodyStarted]
    | Event[Literal["text"], Text]
    | Event[Literal["note"], Note]
    | Event[Literal["usage"], Spent]
    | Event[Literal["value_edited"], Edited]
)
"""Every event with its payload. Once a reader has looked at `event`, the type checker knows what `data` holds."""
