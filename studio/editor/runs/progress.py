"""Folds a run's events into what the canvas and the timeline show."""

from __future__ import annotations

import string
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from studio.base.masking import Secrets
from studio.base.names import TERMINATE
from studio.base.spans import parent_span
from studio.editor.runs import figures as words
from studio.editor.runs.picks import NO_PICKS, Picks, is_narrowed, is_picked
from studio.editor.sessions.run_marks import FiredEdge, NodeView
from studio.engine.log.events import BodyStarted, Event, RunEvent, Spent
from studio.engine.log.trace import SpanRecord, Trace
from studio.sdk.output import Usage
from studio.sdk.plan import PlannedNode

_TAIL = 400
_SCRUBBED_TAIL = 4000
"""More is scrubbed than is shown, so that the cut cannot leave half of a secret."""
_STREAMS_AT_ONCE = 8
_KEY_CHARACTERS = string.ascii_letters + string.digits + "-_"
_CUT_OFF = "the reply was cut off"
_UNDER_WAY = ("paused", "waiting", "running")


@dataclass(slots=True)
class _Tally:
    """All rounds of one node."""

    under_way: dict[str, SpanRecord] = field(default_factory=dict)
    last: SpanRecord | None = None
    times: int = 0
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    inside: str = ""
    """A container's pass or item."""


class _Bodies(NamedTuple):
    unit: str
    latest: int
    total: int


class Progress:
    """Its clock counts working time: it stands still while the whole run waits for a person."""

    def __init__(self, events: Iterable[RunEvent] = ()) -> None:
        self.trace = Trace()
        self.fired: set[FiredEdge] = set()
        self.times: list[float] = []
        """The clock at each of `trace.events`."""
        self.extents: dict[str, tuple[int, int]] = {}
        """Span → the indexes of its first and its latest event."""
        self.working: set[str] = set()
        """The spans that are running, but for containers."""
        self.reused = 0
        self._bodies: dict[str, _Bodies] = {}
        """By the span of each container that runs its inside several times."""
        self._entered: dict[str, list[tuple[str, Sequence[int]]]] = defaultdict(list)
        """By path, the span of each pass or item, and the edges that began it."""
        self._held: set[str] = set()
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._changed: set[str] = set()
        self._streamed: dict[str, None] = {}
        for event in events:
            self.add(event)

    @property
    def is_idle(self) -> bool:
        return bool(self._held) and not self.working

    @property
    def paths(self) -> list[str]:
        return list(self._tallies)

    def clock(self, now: float = 0.0) -> float:
        """Seconds worked until `now`, or until the last event."""
        if not self.times:
            return 0.0
        return self.times[-1] + (0.0 if self.is_idle else max(0.0, now - self.trace.events[-1].time))

    def seconds(self, record: SpanRecord) -> float:
        first, last = self.extents[record.span]
        return self.times[last if record.ended else -1] - self.times[first]

    def add(self, event: RunEvent) -> None:
        if event.event == "text":
            self.trace.add(event)
            self._streamed[event.path] = None
            return
        self.times.append(self.clock(0.0 if event.event == "run_started" else event.time))
        self.trace.add(event)
        self._changed.add(event.path)
        match event.event:
            case "run_started":
                self.working.clear()
                self._held.clear()
            case "run_finished":
                self._changed.update(path for path, tally in self._tallies.items() if tally.under_way)
            case "carried_over":
                pass
            case "body_started":
                self._begin_body(event)
            case "usage":
                self._spend(event)
            case _:
                self._follow(event)

    def take_changed(self) -> set[str]:
        """The paths whose view is out of date. Those whose text has only grown take turns."""
        turn = list(islice(self._streamed, _STREAMS_AT_ONCE))
        for path in turn:
            del self._streamed[path]
        changed, self._changed = self._changed, set()
        return changed.union(turn)

    def copy(self, unsettled: Collection[str]) -> Progress:
        """One that can go on by itself. It shares every record but those of the spans that later events change."""
        twin, trace = copy(self), copy(self.trace)
        own = {span: _own_copy(trace.spans[span]) for span in unsettled}
        trace.events, trace.spans = list(trace.events), {**trace.spans, **own}
        trace.by_path = {path: [trace.spans[r.span] for r in rounds] for path, rounds in trace.by_path.items()}
        twin.trace, twin.fired, twin.times, twin.extents = trace, set(self.fired), list(self.times), dict(self.extents)
        twin.working, twin._held, twin._changed = set(self.working), set(self._held), set()
        twin._bodies = dict(self._bodies)
        twin._entered = defaultdict(list, {path: list(bodies) for path, bodies in self._entered.items()})
        twin._tallies = defaultdict(_Tally)
        for path, tally in self._tallies.items():
            under_way = {span: trace.spans[span] for span in tally.under_way}
            twin._tallies[path] = replace(tally, under_way=under_way, last=tally.last and trace.spans[tally.last.span])
        return twin

    def current(self, path: str, picks: Picks = NO_PICKS) -> SpanRecord | None:
        """The round that stands for a node: one that needs attention, or else the latest."""
        if (tally := self._tally(path, picks)) is None:
            return None
        return _standing_for(tally)

    def fired_in(self, picks: Picks) -> Collection[FiredEdge]:
        if not picks:
            return self.fired
        fired = {edge for edge in self.fired if not is_narrowed(edge[0] + ">", picks)}
        for path, records in self.trace.by_path.items():
            if is_narrowed(path, picks):
                chosen = (record for record in records if is_picked(record.span, picks))
                fired.update((path.rpartition(">")[0], edge) for record in chosen for edge in record.fired)
        for path, bodies in self._entered.items():
            if is_narrowed(path + ">", picks):
                fired.update((path, edge) for span, edges in bodies if is_picked(span + ">", picks) for edge in edges)
        return fired

    def _tally(self, path: str, picks: Picks) -> _Tally | None:
        if not (picks and is_narrowed(path, picks)):
            return self._tallies.get(path)
        tally = _Tally()
        for record in self.trace.by_path.get(path, ()):
            if not is_picked(record.span, picks) or record.span not in self.extents:
                continue
            tally.usage += record.usage
            if record.ended is None:
                tally.under_way[record.span] = record
            elif _outshines(record, tally.last):
                tally.last = record
            tally.times += record.has_result
            tally.seconds += self.seconds(record) if record.has_result else 0
        return tally

    def view(
        self, path: str, secrets: Secrets, *, alive: bool, node: PlannedNode | None = None, picks: Picks = NO_PICKS
    ) -> NodeView | None:
        """Unless the run is `alive`, what never finished has been cut off."""
        if (tally := self._tally(path, picks)) is None or (record := _standing_for(tally)) is None:
            return None
        most_passes = node.config.get("max_iterations") if node and node.body else None
        status = record.status if alive or record.status not in ("running", "paused") else "cancelled"
        times = f"{tally.times}×" if tally.times > 1 else ""
        inside = f"{tally.inside}/{most_passes}" if most_passes and tally.inside.startswith("pass") else tally.inside
        if status == "running":
            many = f"{len(tally.under_way)} at once" if len(tally.under_way) > 1 else ""
            detail = words.joined(inside, many)
        elif status == "done":
            spent = "pinned" if record.pinned else "" if record.reused else words.duration(tally.seconds)
            spent = "not run" if record.end.get("stand_in") else spent
            detail = words.joined(inside, spent, words.tokens(tally.usage), times)
        else:
            held = sum(each.status == status for each in tally.under_way.values())
            detail = words.joined(f"{held} {status}" if held > 1 else status, times)
        caveat, config = (_caveat(record, node), record.start.get("config", "")) if status == "done" else ("", "")
        bodies = self._bodies.get(record.span, ("", 0, 0))
        return NodeView(status, _text_of(record, secrets), detail, record.reused, caveat, config, *bodies)

    def _begin_body(self, event: Event[Any, BodyStarted]) -> None:
        data = event.data
        self.fired.update((event.path, index) for index in data["fired"])
        span, before = event.span, self._bodies.get(parent_span(event.span + ">"))
        if "iteration" in data:
            self._tallies[event.path].inside = f"pass {data['iteration']}"
            self._bodies[parent_span(span + ">")] = _Bodies("pass", data["iteration"], data["iteration"])
        elif "item" in data:
            self._tallies[event.path].inside = f"item {data['item']}/{data['items']}"
            latest = max(data["item"], before.latest if before else 0)
            self._bodies[parent_span(span + ">")] = _Bodies("item", latest, data["items"])
        self._entered[event.path].append((span, data["fired"]))

    def _spend(self, event: Event[Any, Spent]) -> None:
        span = event.span
        while record := self.trace.spans.get(span):
            self._tallies[record.path].usage += event.data["usage"]
            span = parent_span(span)

    def _follow(self, event: RunEvent) -> None:
        span, index = event.span, len(self.times) - 1
        record, tally = self.trace.spans[span], self._tallies[event.path]
        self.extents[span] = (self.extents.get(span, (index,))[0], index)
        self.working.discard(span)
        self._held.discard(span)
        if record.ended is None:
            tally.under_way[span] = record
            if record.status != "running":
                self._held.add(span)
            elif not record.is_container:
                self.working.add(span)
            return
        tally.under_way.pop(span, None)
        if event.event == "node_finished":
            tally.times += 1
            tally.seconds += self.seconds(record)
            self.reused += record.reused
        if _outshines(record, tally.last):
            tally.last = record
        container = event.path.rpartition(">")[0]
        self.fired.update((container, edge) for edge in record.fired)


def _standing_for(tally: _Tally) -> SpanRecord | None:
    under_way = (record for record in tally.under_way.values() if record.status in _UNDER_WAY)
    return min(under_way, key=lambda record: _UNDER_WAY.index(record.status), default=tally.last)


def _caveat(record: SpanRecord, node: PlannedNode | None) -> str:
    logged = (note.data.get("details") for note in record.notes if note.data.get("kind") == "log")
    if any(isinstance(each, Mapping) and str(each.get("message")).startswith(_CUT_OFF) for each in logged):
        return "cut off"
    if node and node.body and str(record.end.get("reason")).startswith("reached max_iterations"):
        # A loop with no other way to end is meant to use all its passes.
        can_end = node.config.get("until") or any(edge.target == TERMINATE for edge in node.body.edges)
        return "out of passes" if can_end else ""
    return ""


def _own_copy(record: SpanRecord) -> SpanRecord:
    parts = {name: copy(getattr(record, name)) for name in ("notes", "steps", "asked")}
    return replace(record, **parts)


def _outshines(record: SpanRecord, last: SpanRecord | None) -> bool:
    """A skipped round does not hide one that ran, and no item of a map hides the one that failed the run."""
    if last is None or last is record:
        return True
    return record.status != "skipped" and not (last.status == "failed" and not last.settled)


def _text_of(record: SpanRecord, secrets: Secrets) -> str:
    if record.status == "failed":
        return secrets.scrub(record.error)[:_TAIL]
    if record.status == "waiting" and record.question:
        return secrets.scrub(record.question.prompt)[:_TAIL]
    if record.status == "done" and not record.is_container:
        written = next((value for _, _, value in record.deltas if isinstance(value, str)), record.text)
        return secrets.scrub(written[:_SCRUBBED_TAIL])[:_TAIL]
    if record.thinking and not record.text and record.status == "running":
        return "Thinking…"
    return streamed(record.text[-_SCRUBBED_TAIL:], secrets)[-_TAIL:]


def streamed(text: str, secrets: Secrets) -> str:
    """An unfinished reply. Its last word is held back, as that may be the start of a secret."""
    return secrets.scrub(text).rstrip(_KEY_CHARACTERS) if secrets else text
