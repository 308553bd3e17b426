"""Folds events into one record for each span. Resuming, forking, comparing and every view of a run read this."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from studio.base.spans import parent_span
from studio.base.values import Json
from studio.engine.log.events import Carried, Event, NodeEnded, NodeStarted, RunEvent
from studio.engine.reply import reply_text
from studio.sdk.output import Delta, Next, NodeOutput, Question, Usage

SpanStatus: TypeAlias = Literal["running", "paused", "waiting", "done", "skipped", "failed", "cancelled"]
Mode: TypeAlias = Literal["live", "trial", "dry run"]


def mode_of(dry_run: bool, trial: bool) -> Mode:
    return "dry run" if dry_run else "trial" if trial else "live"


@dataclass(eq=False, slots=True)
class SpanRecord:
    span: str
    path: str
    started: float
    ended: float | None = None
    status: SpanStatus = "running"
    start: NodeStarted = field(default_factory=NodeStarted)
    """The details of its `node_started` event."""
    end: NodeEnded = field(default_factory=NodeEnded)
    """The details of its `node_finished` or `node_failed` event."""
    has_result: bool = False
    """It finished, even if one of its edges then failed."""
    text: str = ""
    """What it streamed. Only a live run has this."""
    thinking: str = ""
    """The thinking that it streamed, until the reply is among its notes."""
    notes: list[Event] = field(default_factory=list)
    """Its `note`, `node_retrying` and `node_answered` events, in order."""
    usage: Usage = field(default_factory=Usage)
    """Its own and that of everything inside it."""
    steps: dict[str, Json] = field(default_factory=dict)
    steps_fingerprint: str = ""
    question: Question | None = None
    asked: dict[str, float] = field(default_factory=dict)
    edits: Mapping[str, Json] = field(default_factory=dict)
    """Values that a person changed in its input, and in `edited_from` what they were."""
    edited_from: Mapping[str, Json] = field(default_factory=dict)

    @property
    def input(self) -> Mapping[str, Json]:
        return self.start.get("input", {})

    @property
    def attributes(self) -> Mapping[str, Json]:
        return self.start.get("attributes", {})

    @property
    def is_container(self) -> bool:
        return bool(self.start.get("container"))

    @property
    def deltas(self) -> Sequence[Delta]:
        return list(self.end.get("deltas", ()))

    @property
    def output(self) -> dict[str, Json]:
        """Its input with its deltas applied."""
        fields = dict(self.input)
        for op, key, value in self.deltas:
            if op == "delete":
                fields.pop(key, None)
            else:
                fields[key] = value if op == "put" else [*fields.get(key, ()), value]
        return fields

    @property
    def result(self) -> NodeOutput:
        return output_from(self.end)

    @property
    def fired(self) -> Sequence[int]:
        """The indexes of the edges that it fired."""
        return self.end.get("fired", ())

    @property
    def error(self) -> str:
        return str(self.end.get("error", ""))

    @property
    def reused(self) -> bool:
        return bool(self.end.get("reused"))

    @property
    def pinned(self) -> bool:
        return bool(self.end.get("pinned"))

    @property
    def settled(self) -> bool:
        """A resume keeps what happened here."""
        return self.status in ("done", "skipped") or bool(self.end.get("handled"))


def output_from(end: Mapping[str, Any]) -> NodeOutput:
    """The result that the details of a `node_finished` event stand for."""
    targets = end.get("next")
    next = Next(None if targets is None else tuple(targets), end.get("ends", False))
    return NodeOutput([Delta(*each) for each in end.get("deltas", ())], next, memo=end.get("memo"))


class Trace:
    """`Trace(events[:n])` is the run as it stood after `n` events."""

    def __init__(self, events: Iterable[RunEvent] = ()) -> None:
        self.events: list[Event] = []
        """All but streamed text."""
        self.spans: dict[str, SpanRecord] = {}
        self.by_path: dict[str, list[SpanRecord]] = {}
        self.usage = Usage()
        self.status = "running"
        self.error = ""
        self.input: Mapping[str, Json] = {}
        self.output: Mapping[str, Json] | None = None
        self.reply_fields: Sequence[str] | None = None
        self.withheld: Sequence[str] = ()
        self.dry_run = self.trial = False
        self.carried: Carried | None = None
        """What it took over from earlier turns."""
        for event in events:
            self.add(event)

    @property
    def reply(self) -> str:
        return reply_text(self.output, self.reply_fields, self.withheld)

    @property
    def mode(self) -> Mode:
        return mode_of(self.dry_run, self.trial)

    def add(self, event: RunEvent) -> None:
        if event.event == "text":
            record = self._record(event)
            text, record.text = "" if event.data.get("restart") else record.text, ""
            text += event.data["text"]  # With one reference, Python adds to a text in place.
            record.text = text
            record.thinking = "" if event.data.get("restart") else record.thinking + event.data.get("thinking", "")
            return
        self.events.append(event)
        if event.event == "run_started":
            self.status, self.error = "running", ""
            self.input, self.dry_run = event.data["input"], event.data["dry_run"]
            self.trial = event.data.get("trial", self.dry_run)
        elif event.event == "carried_over":
            self.carried, self.input = event.data, event.data["input"]
        elif event.event == "run_finished":
            self.status, self.error = event.data["status"], event.data.get("error", "")
            self.output, self.reply_fields = event.data.get("output"), event.data.get("reply_fields")
            self.withheld = event.data.get("withheld", ())
        elif event.event == "usage":
            self._spend(event.span, event.data["usage"])
        elif event.event != "body_started":
            _apply(self._record(event), event)

    def _record(self, event: RunEvent) -> SpanRecord:
        record = self.spans.get(event.span)
        if record is None:
            record = self.spans[event.span] = SpanRecord(event.span, event.path, event.time)
            self.by_path.setdefault(event.path, []).append(record)
        return record

    def _spend(self, span: str, usage: Usage) -> None:
        self.usage += usage
        while span in self.spans:
            self.spans[span].usage += usage
            span = parent_span(span)


def _apply(record: SpanRecord, event: RunEvent) -> None:
    match event.event:
        case "node_started":
            if not (event.data.get("container") and record.start):  # A resumed container still began when it did.
                record.started = event.time
            record.status, record.start, record.ended, record.text = "running", event.data, None, ""
            record.end, record.has_result = {}, False
        case "node_finished":
            record.status, record.end, record.ended, record.has_result = "done", event.data, event.time, True
        case "node_failed":
            record.status, record.end, record.ended = "failed", {**record.end, **event.data}, event.time
        case "node_skipped":
            record.status, record.ended = "skipped", event.time
        case "node_cancelled":
            record.status, record.ended = "waiting" if event.data.get("waiting") else "cancelled", event.time
        case "node_waiting":
            record.status, record.question = "waiting", event.data["question"]
            record.asked.setdefault(event.data["name"], event.time)
        case "node_answered":
            record.status, record.question = "running", None
            record.asked.pop(event.data["name"], None)
            record.notes.append(event)
        case "note" | "node_retrying":
            record.notes.append(event)
            record.thinking = ""
        case "step_finished":
            if "value" in event.data:
                record.steps[event.data["name"]] = event.data["value"]
                record.steps_fingerprint = event.data.get("fingerprint", "")
        case "value_edited":
            record.edits = {**record.edits, **event.data["values"]}
            record.edited_from = {**event.data["before"], **record.edited_from}
        case "paused":
            record.status = "paused"
        case "resumed":
            record.status = "running"


@dataclass(frozen=True, slots=True)
class Difference:
    """One span in two runs."""

    span: str
    first: SpanRecord | None
    second: SpanRecord | None

    @property
    def verdict(self) -> Literal["same", "changed", "only in first", "only in second"]:
        if self.first is None or self.second is None:
            return "only in second" if self.first is None else "only in first"
        first, second = self.first, self.second
        same = (first.status, first.error, first.deltas) == (second.status, second.error, second.deltas)
        return "same" if same and first.end.get("next") == second.end.get("next") else "changed"


def compare(first: Trace, second: Trace) -> Iterator[Difference]:
    for span in {**first.spans, **second.spans}:
        yield Difference(span, first.spans.get(span), second.spans.get(span))
