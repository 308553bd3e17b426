"""The column `$conversation`: what was said before a row's message."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from studio.base.faults import all_faults
from studio.base.file_values import Upload, mentioned
from studio.base.files import parse_json
from studio.base.names import CALLER
from studio.base.problems import StudioError
from studio.base.values import Json, thaw
from studio.engine.execution.carrying import as_exchange
from studio.engine.log.trace import Trace
from studio.runs.identity import Identity
from studio.runs.inputs import InputError, converted
from studio.runs.spec import RunSpec, Setup
from studio.runs.threads import Thread
from studio.sdk.model import Message
from studio.sdk.plan import Plan
from studio.store.files import held, put
from studio.store.store import Store
from studio.store.summary import RunSummary

CONVERSATION = "$conversation"


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)
    role: Literal["user", "assistant"]
    content: str
    speaker: str = ""


class _Conversation(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)
    messages: list[_Message] = []
    kept: dict[str, Any] = {}
    files: list[str] = []


def conversation_in(cell: Json, folder: Path) -> dict[str, Json]:
    """A cell holds a list of messages, or an object that also has the kept fields and the attached files."""
    try:
        data = parse_json(cell, "its text") if isinstance(cell, str) else cell
        said = _Conversation.model_validate({"messages": data} if isinstance(data, list) else data)
    except (StudioError, ValidationError) as error:
        fault = all_faults(error) if isinstance(error, ValidationError) else error
        raise InputError(f'{CONVERSATION}: {fault}; write a list of {{"role": "user", "content": …}}') from None
    said.files = [str((folder / each).absolute()) for each in said.files]
    if missing := [each for each in said.files if not Path(each).is_file()]:
        raise InputError(f"{CONVERSATION}: there is no file {missing[0]}")
    return said.model_dump(exclude_defaults=True)


def spec_of_row(setup: Setup, fields: Mapping[str, Json], store: Store) -> RunSpec:
    given = dict(fields)
    before = given.pop(CONVERSATION, {})
    files = [put(store, Upload(path, path.name)) for path in map(Path, before.get("files", ()))]
    history, kept = before.get("messages", ()), before.get("kept", {})
    return RunSpec(setup, converted(setup.plan, given), history=history, kept=kept, files=files)


def row_of_run(store: Store, run: RunSummary, trace: Trace, plan: Plan) -> dict[str, Json]:
    """What would make `plan` run as that run did. Its files are values. It blocks."""
    given = thaw(dict(trace.input))
    row = {name: value for name, value in given.items() if plan.inputs is None or name in (*plan.inputs, CALLER)}
    graph = Identity(run.name, run.file, (run.graph,))
    thread = Thread(store, graph, run.thread, run.mode) if run.thread else None
    messages = _said_before(trace, thread, plan)
    texts = [*(each["content"] for each in messages), *(each for each in row.values() if isinstance(each, str))]
    shas, holders = dict.fromkeys(mentioned("\n".join(texts))), [run.id, *([thread.id] if thread else [])]
    found = (next(filter(None, (held(store, holder, sha) for holder in holders)), None) for sha in shas)
    kept = {name: value for name, value in given.items() if name in plan.keep and name not in row}
    more = {name: part for name, part in (("kept", kept), ("files", list(filter(None, found)))) if part}
    cell = {"messages": messages, **more} if more else messages
    return row | {CONVERSATION: cell} if row and cell else row


def messages_of(cell: Json) -> list[Message]:
    """Of a cell that may not have been checked."""
    found = cell.get("messages") if isinstance(cell, Mapping) else cell
    return found if isinstance(found, list) else []


def _said_before(trace: Trace, thread: Thread | None, plan: Plan) -> list[Message]:
    """From the thread if it can be, since what went wrong may be that the graph remembered too little of it."""
    if not trace.carried:
        return []
    memories, count = thaw(list(trace.carried["memories"].values())), trace.carried["turn"] - 1
    turns = thread.turns()[:count] if thread and count > 0 else []
    if len(turns) == count and all(turn.time <= trace.events[-1].time for turn in turns):
        said = [message for turn in turns for message in as_exchange(turn.input, turn.reply, plan)]
    else:
        said = [{"role": each["role"], "content": each["content"]} for each in max(memories, key=len, default=[])]
    # A team's memory of who has the conversation is a message without words.
    for marker in (each for memory in memories for each in memory[-1:] if said and not each["content"]):
        said[-1] = {**said[-1], "speaker": marker.get("speaker", "")}
    return [each for each in said if each["content"]]
