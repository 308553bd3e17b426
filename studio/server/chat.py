"""Each graph as a model, in OpenAI's Chat Completions protocol."""

import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from studio.base.file_values import Upload, from_data_url, is_data_url
from studio.base.names import CALLER
from studio.base.values import Json
from studio.base.variables import as_text
from studio.engine.log.reuse import digest
from studio.engine.run import Run
from studio.runs.replies import ReplyStream
from studio.sdk.model import Message
from studio.server.caller import Caller
from studio.server.errors import RequestError, as_told
from studio.server.job import Job
from studio.server.service import Service
from studio.server.uploads import with_message
from studio.server.views import RunView, reply_of
from studio.server.visitors import visitor_of
from studio.server.wire import PING, PING_SECONDS, as_frame, event_stream, json_reply, read_body, refusing_faults


class ChatMessage(BaseModel):
    role: str
    content: str | list[dict[str, Any]] | None = None

    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join(part["text"] for part in self.content if isinstance(part.get("text"), str))

    def uploads(self) -> Iterator[Upload]:
        for part in self.content if isinstance(self.content, list) else ():
            if isinstance(part.get("text"), str):
                continue
            about = part.get(str(part.get("type")))
            about = about if isinstance(about, dict) else {"url": about}
            url, name = about.get("url") or about.get("file_data"), str(about.get("filename") or "picture")
            if part.get("type") not in ("image_url", "file") or not is_data_url(url):
                raise RequestError(422, "a message can hold text, and pictures and files as data: URLs")
            yield from_data_url(str(url), name)


class Completion(BaseModel):
    """Sampling settings and tools are the graph's own affair, so a caller's are passed over."""

    model: str = Field(description="The name of a graph.")
    messages: list[ChatMessage]
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    user: Any = Field(None, description="The run's `caller`, unless a guest asks.")

    def conversation(self) -> tuple[list[Message], ChatMessage]:
        """Without system messages: a caller does not get to instruct the agents."""
        said = [each for each in self.messages if each.role in ("user", "assistant")]
        if not said or said[-1].role != "user":
            raise RequestError(422, "the last message must be one of the role 'user'")
        if said[-1].text().startswith("### Task:") and "<chat_history>" in said[-1].text():
            raise RequestError(
                422, "this asks for a chat's title or tags, for which a graph must not run and act again"
            )
        return [{"role": each.role, "content": each.text()} for each in said[:-1] if each.text()], said[-1]


def chat_routes(service: Service) -> list[Route]:
    began = int(time.time())
    left: dict[str, str] = {}
    """A request's digest → its run, for the latest callers who left."""

    def entry(name: str) -> dict[str, Json]:
        return {"id": service.graphs[name].name, "object": "model", "created": began, "owned_by": "studio"}

    async def models(request: Request) -> Response:
        return json_reply({"object": "list", "data": list(map(entry, service.graphs.by_name))})

    async def model(request: Request) -> Response:
        return json_reply(entry(request.path_params["name"]))

    async def complete(request: Request) -> Response:
        body = await read_body(request, Completion, service.options)
        (history, message), served = body.conversation(), service.graphs[body.model]
        with refusing_faults():
            uploads, visitor = list(message.uploads()), visitor_of(request)
        fields, files = await with_message(service.store, served.plan, message.text(), uploads)
        if body.user not in (None, "") and served.reads_caller:
            fields[CALLER] = as_text(body.user)
        chunks, key = _Chunks(body, visitor), request.headers.get("idempotency-key")
        caller = Caller()

        def prepare(run: Run) -> None:
            chunks.listen(run)
            if not key:  # With a key, the caller can come back for the result.
                caller.waits_for(run)

        start = partial(
            service.start, body.model, fields, visitor=visitor, history=history, files=files, key=key, prepare=prepare
        )
        if body.stream:
            return event_stream(chunks.of(service, await start()), afterwards=caller.leave)
        async with caller.connected_by(request):
            # OpenAI's clients try again after a timeout. What the first try has finished is not done twice.
            is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
            earlier = left.pop(digest([visitor, body.model_dump()]), None) if is_retry else None
            run = await (service.go_on(earlier, prepare, visitor) if earlier else start())
            view = await service.view(run, True, visitor)
        if caller.has_left and caller.run:
            left[digest([visitor, body.model_dump()])] = view["id"]
            if len(left) > service.options.max_runs:
                del left[next(iter(left))]
        said = {"role": "assistant", "content": reply_of(view)}
        choice = {"index": 0, "message": said, "finish_reason": "stop"}
        return json_reply({**_head(view["id"], body.model, "chat.completion"), "choices": [choice], **_usage(view)})

    return [
        Route("/v1/models", models),
        Route("/v1/models/{name}", model),
        Route("/v1/chat/completions", complete, methods=["POST"]),
    ]


class _Chunks:
    def __init__(self, request: Completion, visitor: str) -> None:
        self._request, self._visitor = request, visitor
        self._pieces: list[str] = []
        self._stream: ReplyStream | None = None

    def listen(self, run: Run) -> None:
        self._stream = ReplyStream(run, self._pieces.append) if self._request.stream else None

    async def of(self, service: Service, run: Job | str) -> AsyncIterator[str]:
        self._head = _head(run.run.id if isinstance(run, Job) else run, self._request.model, "chat.completion.chunk")
        yield self._delta({"role": "assistant", "content": ""})
        if isinstance(run, Job):
            async for has_news in run.changes(PING_SECONDS):
                if self._pieces or not has_news:
                    yield self._text() if has_news else PING
        try:
            reply = reply_of(view := await service.view(run, visitor=self._visitor))
            if self._stream is None:
                self._pieces.append(reply)
            elif not self._stream.finish(reply):
                raise RequestError(500, f"the reply broke off and was made anew; GET /runs/{view['id']} has it whole")
        except RequestError as error:
            yield as_frame(as_told(error, self._visitor).to_json())
            return
        yield (self._text() if self._pieces else "") + self._delta({}, "stop")
        if (self._request.stream_options or {}).get("include_usage"):
            yield as_frame({**self._head, "choices": [], **_usage(view)})
        yield "data: [DONE]\n\n"

    def _text(self) -> str:
        text = "".join(self._pieces)
        self._pieces.clear()
        return self._delta({"content": text})

    def _delta(self, delta: Json, finish_reason: str | None = None) -> str:
        return as_frame({**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _head(run_id: str, model: str, kind: str) -> dict[str, Json]:
    return {"id": run_id, "object": kind, "created": int(time.time()), "model": model}


def _usage(view: RunView) -> dict[str, Json]:
    sent, received = view["usage"]["input_tokens"], view["usage"]["output_tokens"]
    if sent is None or received is None:
        return {}
    return {"usage": {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}}
