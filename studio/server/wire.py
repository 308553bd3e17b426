"""Reads requests and writes replies."""

import json
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from studio.base.encoding import decode
from studio.base.faults import all_faults
from studio.base.files import parse_json
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.server.errors import RequestError

Body = TypeVar("Body", bound=BaseModel)
PING = ": ping\n\n"
PING_SECONDS = 15.0
"""Proxies drop a stream that stays quiet."""
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    409: {"x-should-retry": "false"},
    429: {"Retry-After": "1"},
    500: {"x-should-retry": "false"},  # Or OpenAI's clients would pay for the run twice more.
}


def json_reply(value: Json, status: int = 200) -> Response:
    return Response(json.dumps(value), status, _HEADERS.get(status), "application/json")


def refusal(error: RequestError) -> Response:
    return json_reply(error.to_json(), error.status)


def too_large(limit: int) -> RequestError:
    return RequestError(413, f"the request is larger than {limit:,} bytes (the server's --max-body)")


def event_stream(pieces: AsyncIterator[str], afterwards: Callable[[], object] = bool) -> Response:
    """`afterwards` is called when the stream has ended, or its reader has left."""

    async def ended() -> None:
        afterwards()

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(pieces, headers=headers, media_type="text/event-stream", background=BackgroundTask(ended))


async def read_body(request: Request, shape: type[Body], limit: int) -> Body:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > limit:
            raise too_large(limit)
    try:
        return shape.model_validate(parse_json(decode(bytes(data), "the request") or "{}", "the request"))
    except ValidationError as error:
        raise RequestError(422, f"the request: {all_faults(error)}") from None
    except StudioError as error:
        raise RequestError(422, str(error)) from None
