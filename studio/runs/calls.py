"""Stands between a run and all that it calls: logs each call whole, so that it can be shared, priced and recorded."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from studio.base.file_values import BLOB, files_in
from studio.base.problems import StudioError
from studio.base.spans import stack_of
from studio.base.values import Json, thaw
from studio.engine.execution.failures import describe
from studio.engine.log.calls import MODEL_CALL, OUTSIDE_CALL, WHOLE_CALLS
from studio.engine.log.events import RunEvent
from studio.engine.log.reuse import digest
from studio.sdk.model import ChatModel, ModelError, Prompt, Reply
from studio.sdk.node import Sink
from studio.sdk.output import Usage
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.resource import Host

Call = dict[str, Json]
"""`span`, `request`, its digest `key`, the `number` of the asking within the span, a digest of the `server`,
and whether that model was asked `by_default`.
Once made, it also has `usage`, `seconds`, and a `reply` or an `error`.
A call to anything but a model has a `result` in place of a reply, and says whether it `acts`."""


class Case(NamedTuple):
    """Which run this is, among those of a batch or an experiment."""

    row: str = ""
    repeat: int = 1
    variant: str = ""


class Source(Protocol):
    """Has answers to calls that were made before."""

    def prepare(self, host: Host, plan: Plan, model: object) -> None: ...

    def answer(self, asked: Call, case: Case) -> Call | None:
        """None has the model asked."""


class ModelCalls:
    """Serves one run. `take` must be given that run's events."""

    def __init__(
        self, source: Source | None = None, case: Case | None = None, before_paying: Callable[[], None] = lambda: None
    ) -> None:
        self.made: dict[tuple[str, str, int], Call] = {}
        """All that the run rests on, those of reused nodes too."""
        self._source, self._case, self._before_paying = source, case or Case(), before_paying
        self._replies: Counter[tuple[str, str]] = Counter()
        self._nodes: Mapping[str, PlannedNode] = {}

    def attach(self, host: Host, plan: Plan, model: object) -> None:
        """`model` is the saved one that was chosen as the default."""
        self._nodes = plan.nodes
        if not host.dry_run:
            host.ask_model, host.call_out = self._ask, self._call_out
            if self._source:
                self._source.prepare(host, plan, model)

    def take(self, event: RunEvent) -> None:
        for call in calls_in([event]):
            self.made[call["span"], call["key"], call["number"]] = call

    @property
    def usage(self) -> Usage:
        """What the run would have used if it had shared nothing."""
        return sum((Usage(**call["usage"]) for call in self.made.values()), Usage())

    async def _ask(self, model: ChatModel, prompt: Prompt, body: dict[str, Json], sink: Sink) -> Reply:
        # Not the body, which changes with streaming, and when a server refuses an optional part of it.
        parts = {"messages": prompt.messages, "settings": prompt.settings, "tools": prompt.tools}
        request = {"model": model.name, **parts, "schema": prompt.schema}
        request = sink.host.secrets.scrub_value({key: value for key, value in request.items() if value})
        key = digest(request)
        call: Call = {"span": sink.span, "key": key, "number": self._replies[sink.span, key] + 1, "request": request}
        call["server"] = digest(model.identity())
        call["by_default"] = (node := self._nodes.get(stack_of(sink.span)[-1].path)) and node.takes_default_model
        if earlier := self._source and self._source.answer(call, self._case):
            sink.note(MODEL_CALL, **{**earlier, **call})
            if "error" in earlier:
                raise ModelError(earlier["error"])
            self._replies[sink.span, key] += 1
            reply = Reply(**thaw(earlier["reply"]), usage=Usage())
            sink.text(reply.text)
            return reply
        self._before_paying()
        began = time.monotonic()

        def log(usage: Usage, **result: Json) -> None:
            seconds = round(time.monotonic() - began, 3)
            sink.note(MODEL_CALL, **call, **result, usage=usage.to_json(), seconds=seconds)

        try:
            reply = await model.complete(body, sink)
        except ModelError as error:
            log(error.usage or Usage(), error=str(error))
            raise
        self._replies[sink.span, key] += 1
        said = {name: getattr(reply, name) for name in ("text", "message", "thinking", "ending", "reason")}
        log(reply.usage, reply=said)
        return reply

    async def _call_out(
        self, request: Json, work: Callable[[], Awaitable[Json]], sink: Sink, acts: bool = False
    ) -> Json:
        key = digest(request := sink.host.secrets.scrub_value(thaw(request)))
        self._replies[sink.span, key] += 1
        call: Call = {"span": sink.span, "key": key, "number": self._replies[sink.span, key], "request": request}
        if sink.host.recorded is not None and self._source and (earlier := self._source.answer(call, self._case)):
            sink.note(OUTSIDE_CALL, **{**earlier, **call})
            if "error" in earlier:
                raise StudioError(earlier["error"])
            sink.host.files.admit(earlier.get("files", ()))
            return earlier["result"]
        call |= {"acts": acts, "usage": Usage().to_json(), "seconds": 0.0}
        try:
            result = await work()
        except Exception as error:
            sink.note(OUTSIDE_CALL, **call, error=describe(error))
            raise
        files = [file for file in files_in(result) if sink.host.files.find(file[BLOB])]
        sink.note(OUTSIDE_CALL, **call, result=result, **({"files": files} if files else {}))
        return result


def calls_in(events: Iterable[RunEvent]) -> list[Call]:
    notes = (event.data for event in events if event.event == "note")
    return [note["details"] for note in notes if note["kind"] in WHOLE_CALLS and "key" in note["details"]]
