"""One message and its reply, and what the turn's run tells about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.kit.wording import listing
from studio.editor.runs import figures as words
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.editor.runs.stored import StoredRun
from studio.engine.log.trace import SpanRecord
from studio.engine.reply import MESSAGE
from studio.runs.citations import Source, cited_sources
from studio.runs.threads import Thread
from studio.store.store import Filter, Store

_TURNS_LOOKED_AT = 200


@dataclass(eq=False)
class Findings:
    sources: list[Source] = field(default_factory=list)
    tools: dict[str, None] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)
    """The spans of a team's members → their names, in the order in which they had the word."""
    figures: str = ""
    read: int = 0
    """How many of the run's events have been taken in."""

    def take_in(self, progress: Progress, secrets: Secrets) -> None:
        """Reads only the events that are new."""
        events, usage = progress.trace.events, progress.trace.usage
        for event in events[self.read :]:
            match event.event == "note" and event.data:
                case {"kind": "speaker", "details": {"name": name}}:
                    self.speakers[event.span] = str(name)
                case {"kind": "tool_result", "details": {"name": name, "failed": False}} if name.startswith(
                    "transfer_to_"
                ):
                    pass  # The speakers show it.
                case {"kind": "tool_result", "details": {"name": name} as details}:
                    self.tools[f"{name} (failed or rejected)" if details.get("failed") else str(name)] = None
                case {"kind": "log", "details": {"level": "warning", "message": message}}:
                    self.warnings[secrets.scrub(str(message))] = None
        if self.read < len(events) and (output := progress.trace.output) is not None:
            last = progress.trace.spans[next(reversed(self.speakers))].deltas if self.speakers else ()
            if not any(delta.key == MESSAGE and delta.value == output.get(MESSAGE) for delta in last):
                self.speakers = {}  # A node after the team gave the reply.
            self.sources = [
                each._replace(passage=secrets.scrub_value(each.passage)) for each in cited_sources(progress.trace)
            ]
        self.read = len(events)
        self.figures = words.joined(words.duration(progress.clock()), words.tokens(usage), words.cost(usage))


def stored_findings(store: Store, run_id: str) -> Findings:
    """It blocks. A thread outlasts the runs of its turns, and nothing is known of one that is gone."""
    findings = Findings()
    try:
        findings.take_in(Progress(store.reader(run_id).new_events()), Secrets())
    except StudioError:
        return Findings()
    return findings


@dataclass(eq=False)
class Turn:
    input: Mapping[str, Json]
    time: float
    run: str = ""
    reply: str = ""
    findings: Findings | None = None
    """None until its run has been read."""
    recording: Recording | None = None
    """Only a turn that is not in the thread has one: it is under way, or did not reach its end."""


def callers_unfinished_turns(thread: Thread) -> list[Turn] | None:
    """It blocks. None if no server's caller has had a part in the thread's latest turns."""
    found = islice(thread.store.find(Filter(thread.graph.keys, thread=thread.name)), _TURNS_LOOKED_AT)
    runs = [run for run in found if run.mode == thread.mode]
    if not any(run.served for run in runs):
        return None
    stored = (StoredRun.load(thread.store, run.id) for run in runs if run.status not in ("done", "damaged"))
    return [
        Turn(run.recording.trace.input, run.summary.started, run.summary.id, recording=run.recording) for run in stored
    ]


def activity(recording: Recording) -> str:
    """What a turn that is under way is busy with."""
    spans = sorted(recording.progress.working)
    if len(spans) != 1:
        return f"Running {listing([words.step_name(span) for span in spans[:50]], most=3)}…" if spans else "Working…"
    record = recording.trace.spans[spans[0]]
    return recording.secrets.scrub(f"{words.step_name(record.span)} {_doing(record)}…")


def _doing(record: SpanRecord) -> str:
    if record.thinking:
        return "is thinking"
    match record.notes[-1].data if record.notes else None:
        case {"kind": "tool_call", "details": {"name": name}}:
            return f"calls {name}"
        case {"kind": "log", "details": {"level": "info", "message": message}}:
            return f"· {message}"
        case {"kind": "retry"}:
            return "tries its model again"
        case {"kind": "request"}:
            return "is writing" if record.text else "waits for its model"
    return "is running"
