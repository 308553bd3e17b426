"""A run as callers see it."""

from collections.abc import Container, Iterable
from dataclasses import asdict
from typing import Any, Literal, cast

from typing_extensions import TypedDict

from studio.base.file_values import files_shown
from studio.base.values import Json, thaw
from studio.engine.execution.scope import Ask
from studio.engine.log.trace import Trace
from studio.engine.run import Run
from studio.runs.outcomes import open_questions
from studio.sdk.output import Usage
from studio.server.errors import RequestError
from studio.store.summary import RunSummary

_PUBLIC_STATUS = {"over_budget": "failed", "damaged": "failed", "interrupted": "running"}
UNTOLD = Usage(None, None, None)


class Used(TypedDict):
    """What is unknown is null."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    calls: int


class OpenQuestion(TypedDict):
    span: str
    prompt: str
    choices: list[str]
    editable: dict[str, Json]


class RunView(TypedDict):
    id: str
    status: Literal["running", "waiting", "done", "failed", "stopped"]
    output: dict[str, Json] | None
    reply: str | None
    error: str | None
    usage: Used
    questions: list[OpenQuestion]


def run_view(
    run_id: str,
    status: str,
    usage: Usage,
    output: Json = None,
    error: str = "",
    asks: Iterable[Ask] = (),
    reply: str = "",
) -> RunView:
    status = _PUBLIC_STATUS.get(status, status)
    return {
        "id": run_id,
        "status": cast(Any, status),
        "output": output,
        "reply": None if output is None else reply,
        "error": error if status in ("failed", "stopped") else None,
        "usage": cast(Used, asdict(usage)),
        "questions": [_question(ask) for ask in asks] if status == "waiting" else [],
    }


def ended_view(run: Run) -> RunView:
    assert run.outcome
    outcome = run.outcome
    view = run_view(
        run.id, outcome.status, outcome.usage, outcome.output, outcome.error, outcome.unanswered, outcome.reply
    )
    return cast(RunView, run.host.secrets.scrub_value(view))


def stored_view(run: RunSummary, trace: Trace) -> RunView:
    output = None if trace.output is None else thaw(trace.output)
    return run_view(run.id, run.status, trace.usage, output, run.error, open_questions(trace), trace.reply)


def guests_view(run: RunSummary, trace: Trace) -> RunView:
    """Without what the run used, why it failed, or the owner's questions."""
    output = None if trace.output is None else written(trace, trace.withheld)
    error = "the run was stopped" if run.status == "stopped" else _guests_error(run, trace)
    asks = (ask for ask in open_questions(trace) if ask.question.for_caller)
    return run_view(run.id, run.status, UNTOLD, output, error, asks, trace.reply)


def _guests_error(run: RunSummary, trace: Trace) -> str:
    """Only the guest can send another file, so they are told that much."""
    for file in files_shown(sent(trace)) if run.error else ():
        if f": {file['name']} cannot be read: " in run.error:
            return f"{file['name']} cannot be read: it may be damaged, locked, too large or of an unknown kind"
    return "the run failed; its owner can see why"


def written(trace: Trace, withheld: Container[str] = ()) -> dict[str, Json]:
    """The output, without the fields that are as they came in."""
    output = {name: value for name, value in (trace.output or {}).items() if name not in withheld}
    given, reply = trace.input, trace.reply_fields or ()
    return {name: thaw(v) for name, v in output.items() if name in reply or name not in given or given[name] != v}


def sent(trace: Trace) -> dict[str, Json]:
    """The input, without what a thread carried into it."""
    return thaw(dict(trace.events[0].data["input"])) if trace.events else {}


def _question(ask: Ask) -> OpenQuestion:
    question = ask.question
    editable = thaw(dict(question.editable))
    return {"span": ask.span, "prompt": question.prompt, "choices": list(question.choices), "editable": editable}


def reply_of(view: RunView) -> str:
    output_of(view)
    return str(view["reply"])


def output_of(view: RunView) -> dict[str, Json]:
    """For protocols that know only a result or an error."""
    run_id = view["id"]
    if view["status"] == "waiting" and not view["questions"]:
        raise RequestError(409, f"the run waits for its owner's answer; GET /runs/{run_id} will have its result")
    if view["status"] == "waiting":
        asked = " ".join(f"{each['prompt']} {each['choices'] or ''}".strip() for each in view["questions"])
        where = f"Answer with POST /runs/{run_id}/answers, in the editor, or with: studio resume {run_id}"
        raise RequestError(409, f"the run waits for a person, who cannot be asked from here: {asked}\n{where}")
    if view["status"] == "running":
        raise RequestError(409, f"the run has not ended; GET /runs/{run_id} will have its result")
    if view["status"] != "done":
        raise RequestError(500, f"{view['error']} (run {run_id})")
    return view["output"] or {}
