"""The calls that a node made to tools and web APIs, with what a person said of each."""

from collections.abc import Iterable

from studio.base.reads import Stamps, merged
from studio.base.values import Json, thaw
from studio.engine.log.events import Event
from studio.engine.log.trace import SpanRecord

MODEL_CALL = "model_call"
"""The kind of the note that holds a whole call to a model. A result that is reused brings these along."""
OUTSIDE_CALL = "outside_call"
"""The same for a call to a tool, a web API or a function with side effects."""
READS = "reads"
"""The kind of the note that holds the stamps of the files which a node has used."""
WHOLE_CALLS = (MODEL_CALL, OUTSIDE_CALL)
TRIAL_STOP = "trial_stop"
"""The kind of the note that says why a trial cannot go on."""


def model_call_notes(records: Iterable[SpanRecord]) -> list[Event]:
    return [note for record in records for note in record.notes if note.data.get("kind") in (*WHOLE_CALLS, READS)]


def reads_in(events: Iterable[Event]) -> Stamps:
    return merged(event.data["details"]["files"] for event in events if event.data.get("kind") == READS)


def calls_of(record: SpanRecord) -> list[dict[str, Json]]:
    calls: list[dict[str, Json]] = []
    unfinished: dict[str, dict[str, Json]] = {}
    approval = None
    for note in record.notes:
        kind, details = note.data.get("kind"), note.data.get("details", {})
        if note.event == "node_answered" and note.data["name"].endswith("approval"):
            approval = str(note.data["value"])
        elif kind == "tool_call":
            call = {"name": details["name"], "arguments": thaw(details["arguments"]), "approval": approval}
            calls.append(call := {**call, "result": None, "failed": False})
            unfinished[details["id"]], approval = call, None
        elif kind == "tool_result" and details["id"] in unfinished:
            unfinished.pop(details["id"]).update(result=details["result"], failed=details["failed"])
    if record.question and record.question.purpose == "approval":
        asked = {"name": record.question.prompt.partition("\n")[0], "arguments": thaw(record.question.editable)}
        calls.append({**asked, "approval": "waiting", "result": None, "failed": False})
    return calls
