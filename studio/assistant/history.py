"""Stored runs, in few words."""

from collections.abc import Iterator
from datetime import datetime

from studio.assistant.outline import compact
from studio.base.names import without_root
from studio.base.problems import StudioError, missing_name
from studio.base.values import Json
from studio.engine.log.calls import calls_of
from studio.engine.log.trace import SpanRecord, Trace, mode_of
from studio.store.summary import RunSummary

_MOST_STEPS = 40
_IN_A_STEP, _IN_A_RESULT, _IN_FULL = 100, 1000, 3000
"""The characters of each text that are shown."""


def run_line(run: RunSummary) -> str:
    said = {"input": run.input, "reply": run.reply, "error": run.error, "thread": run.thread, "rating": run.rating}
    details = {key: value for key, value in {**said, "comment": run.comment, "rows": run.rows}.items() if value}
    started, mode = f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}", mode_of(run.dry_run, run.trial)
    return f"{run.id} {run.name} {run.status} ({mode}) {started} {compact(details, _IN_A_STEP)}"


def ending(run_id: str, trace: Trace) -> Iterator[str]:
    yield f"run {run_id}: {trace.status} ({trace.mode})" + f", {trace.usage}" * bool(trace.usage.calls)
    if trace.output is not None:
        yield f"output: {compact(trace.output, _IN_A_RESULT)}"
    elif trace.error and trace.status not in ("stopped", "waiting"):
        yield f"error: {trace.error}"
    for record in trace.spans.values():
        if record.status == "waiting" and (question := record.question):
            yield f"{without_root(record.span)} asks: {compact(question.prompt, _IN_A_RESULT)} {list(question.choices)}"
            if question.purpose == "barrier":
                yield f"To go on, fork it with answers: {compact({record.path.rpartition('>')[2]: ['…']})}"


def run_outline(run_id: str, trace: Trace) -> str:
    """Of many steps, the first, the last and those that failed."""
    records, half = [each for each in trace.spans.values() if not each.is_container or each.error], _MOST_STEPS // 2
    failed = [each for each in records[half:-half] if each.error][:5]
    shown = records if len(records) <= _MOST_STEPS else [*records[:half], *failed, *records[-half:]]
    more = f"{len(records) - len(shown):,} steps between are left out. " * (len(shown) < len(records))
    steps = [*map(_step_line, shown), f"{more}Give span for one step whole."]
    return "\n".join([*ending(run_id, trace), f"input: {compact(trace.input, _IN_A_RESULT)}", *steps])


def step(trace: Trace, span: str) -> str:
    """A node's path stands for the last time that it ran."""
    spans = {without_root(each): record for each, record in trace.spans.items()}
    paths = {without_root(record.path): record for record in trace.spans.values()}
    names = {record.path.rpartition(">")[2]: record for record in trace.spans.values()}
    if not (record := trace.spans.get(span) or {**names, **paths, **spans}.get(span)):
        raise StudioError(missing_name("span", span, spans))
    notes = [(note.data.get("kind"), note.data.get("details", {})) for note in record.notes]
    parts: dict[str, Json] = {
        "error": record.error,
        "traceback": record.end.get("traceback"),
        "wrote": _written(record),
        "input": {**record.attributes, **record.input},
        "request": next((details["body"] for kind, details in notes if kind == "request"), None),
        "replies": [details.get("text") for kind, details in notes if kind == "reply" and details.get("text")],
        "calls": calls_of(record),
        "log": [details.get("message") or details.get("reason") for kind, details in notes if kind in ("log", "retry")],
    }
    lines = (f"{name}: {compact(value, _IN_FULL)}" for name, value in parts.items() if value)
    return "\n".join([f"{without_root(record.span)}: {record.status}", *lines])


def _written(record: SpanRecord) -> dict[str, Json]:
    return {delta.key: delta.value for delta in record.deltas}


def _step_line(record: SpanRecord) -> str:
    said, status = record.error or _written(record), "reused" if record.reused else record.status
    return f"- {without_root(record.span)} {status} {compact(said, _IN_A_STEP) if said else ''}"
