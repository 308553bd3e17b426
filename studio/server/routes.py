"""The routes that start, show, follow, answer and stop runs."""

import asyncio
import json
import re
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from studio.base.file_values import from_data_url, is_data_url
from studio.base.values import Json
from studio.engine.execution.scope import Ask
from studio.engine.reply import MESSAGE
from studio.sdk.output import Answer
from studio.server.errors import RequestError
from studio.server.feed import follow
from studio.server.job import Job
from studio.server.service import Service
from studio.server.uploads import read_form, with_message
from studio.server.views import guests_view, sent
from studio.server.visitors import visitor_of
from studio.server.wire import event_stream, json_reply, read_body, refusing_faults
from studio.store.files import content_of, held
from studio.user.guests import is_guest

_HTTP_STATUS = {"done": 200, "stopped": 200, "running": 202, "waiting": 202, "failed": 500}
_EVENT_ID = re.compile(r"(\d{1,12})(?:-(\d{1,12}))?")


class _Waiting(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    wait: bool = Field(True, description="Reply when the run ends or asks, and not at once.")


class Start(_Waiting):
    input: dict[str, Any] = Field({})
    thread: str | None = Field(None, description="Makes the run the next turn of this conversation.")
    attachments: list[str] = Field([], description="Files that go with `message`, as data: URLs.")


class Rating(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    rating: Literal["up", "down"] | None = Field(description="Null takes it back.")
    comment: str | None = Field(None, max_length=4000)


class Answering(_Waiting):
    span: str | None = Field(None, description="That of the question. It may be left out if there is only one.")
    answer: Any = None
    edit: dict[str, Any] = Field({}, description="New values for the question's editable fields.")
    reason: str = Field("", description="Why a tool call is rejected. The model is told.")

    def value_for(self, ask: Ask) -> Answer:
        if "answer" not in self.model_fields_set and not self.edit:
            raise RequestError(422, "the request has no 'answer'")
        unsaid = ask.question.choices[0] if ask.question.choices else ""
        return Answer(self.answer if "answer" in self.model_fields_set else unsaid, self.edit, self.reason)


async def own_run(service: Service, request: Request) -> str:
    """The run that the path names, if it is the visitor's to see."""
    await service.require_own(run_id := str(request.path_params["id"]), visitor_of(request))
    return run_id


async def own_file(service: Service, request: Request) -> Json:
    run_id, sha = await own_run(service, request), request.path_params["sha"]
    summary, trace = await service.stored(run_id)
    is_shown = not is_guest(visitor_of(request)) or sha in json.dumps([guests_view(summary, trace), sent(trace)])
    if not (is_shown and (file := await asyncio.to_thread(held, service.store, run_id, sha))):
        raise RequestError(404, "the run has no such file")
    return file


def run_routes(service: Service) -> list[Route]:
    async def outcome(request: Request, run: Job | str, wait: bool) -> Response:
        view = await service.view(run, wait, visitor_of(request))
        return json_reply(view, _HTTP_STATUS[view["status"]])

    async def start(request: Request) -> Response:
        graph, key = service.graphs[request.path_params["name"]].name, request.headers.get("idempotency-key")
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            with refusing_faults():
                body = Start.model_validate(await read_form(request, service.graphs[graph].plan, service.options))
        else:
            body = await read_body(request, Start, service.options)
        fields, files = body.input, list[Json]()
        if body.attachments:
            if not all(map(is_data_url, body.attachments)) or not isinstance(text := fields.get(MESSAGE, ""), str):
                raise RequestError(422, "'attachments' takes data: URLs, and goes with a 'message' that is text")
            with refusing_faults():
                uploads = [from_data_url(url, "file") for url in body.attachments]
            given, files = await with_message(service.store, service.graphs[graph].plan, text, uploads)
            fields = {**fields, **given}
        run = await service.start(graph, fields, visitor=visitor_of(request), thread=body.thread, files=files, key=key)
        return await outcome(request, run, body.wait)

    async def show(request: Request) -> Response:
        return json_reply(await service.view(await own_run(service, request), visitor=visitor_of(request)))

    async def events(request: Request) -> Response:
        run_id, last = request.path_params["id"], _EVENT_ID.fullmatch(request.headers.get("last-event-id") or "0")
        if last is None:
            raise RequestError(422, "Last-Event-ID must be the id of one of the run's events")
        if run_id not in service.jobs:
            summary, trace = await service.stored(run_id)  # Once a stream has begun, it is too late for a 404.
            has_ended = summary.status not in ("running", "interrupted", "waiting")
            if has_ended and int(last[1]) >= len(trace.events):
                return Response(status_code=204)  # Or a browser's EventSource would come back for ever.
        return event_stream(follow(service, run_id, (int(last[1]), int(last[2] or 0))))

    async def answer(request: Request) -> Response:
        run_id, body = await own_run(service, request), await read_body(request, Answering, service.options)
        job = await service.answer(run_id, body.span, body.value_for, visitor_of(request))
        return await outcome(request, job, body.wait)

    async def stop(request: Request) -> Response:
        await service.stop(await own_run(service, request))
        return await show(request)

    async def rate(request: Request) -> Response:
        run_id, body = await own_run(service, request), await read_body(request, Rating, service.options)
        await service.stored(run_id)
        if not await asyncio.to_thread(service.store.has, run_id):
            raise RequestError(409, "the run has not begun")
        comment = (body.rating and body.comment) or ""
        await asyncio.to_thread(service.store.rate, run_id, body.rating or "", comment.strip())
        return json_reply({"id": run_id, "rating": body.rating, "comment": comment.strip()})

    async def download(request: Request) -> Response:
        file = await own_file(service, request)
        # Never shown in place, as it may be a page with a script.
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file['name'], safe='')}"}
        headers |= {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'"}
        headers["Cache-Control"] = "private"
        return Response(await asyncio.to_thread(content_of, service.store, file), 200, headers, file["media_type"])

    return [
        Route("/runs/{id}/files/{sha}", download),
        Route("/graphs/{name}/runs", start, methods=["POST"]),
        Route("/runs/{id}", show),
        Route("/runs/{id}/events", events),
        Route("/runs/{id}/answers", answer, methods=["POST"]),
        Route("/runs/{id}/stop", stop, methods=["POST"]),
        Route("/runs/{id}/rating", rate, methods=["POST"]),
    ]
