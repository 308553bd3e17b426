"""Reads requests and writes replies."""

import contextlib
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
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
from studio.sdk.store import StoreError
from studio.server.errors import PrivateError, RequestError
from studio.server.options import ServeOptions

Body = TypeVar("Body", bound=BaseModel)
_DATA_URL = re.compile(rb'"data:[^",]{0,300};base64,[^"]*"')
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
    reply = json_reply(error.to_json(), error.status)
    if error.retry_after:
        reply.headers["Retry-After"] = str(error.retry_after)
    return reply


def too_large(options: ServeOptions) -> RequestError:
    limits = f"{options.max_body:,} bytes (the server's --max-body), and {options.max_upload:,} of files (--max-upload)"
    return RequestError(413, f"the request is larger than {limits}")


def as_frame(value: Json) -> str:
    return f"data: {json.dumps(value)}\n\n"


def event_stream(pieces: AsyncIterator[str], afterwards: Callable[[], object] = bool) -> Response:
    """`afterwards` is called when the stream has ended, or its reader has left."""

    async def ended() -> None:
        afterwards()

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(pieces, headers=headers, media_type="text/event-stream", background=BackgroundTask(ended))


async def read_body(request: Request, shape: type[Body], options: ServeOptions) -> Body:
    data = await read_bytes(request, options)
    if len(data) > options.max_body and len(_DATA_URL.sub(b"", data)) > options.max_body:
        raise too_large(options)
    with refusing_faults():
        return shape.model_validate(parse_json(decode(data, "the request") or "{}", "the request"))


async def read_bytes(request: Request, options: ServeOptions) -> bytes:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > options.max_body + options.max_upload:
            raise too_large(options)
    return bytes(data)


@contextlib.contextmanager
def refusing_faults() -> Iterator[None]:
    try:
        yield
    except RequestError:
        raise
    except ValidationError as error:
        raise RequestError(422, f"the request: {all_faults(error)}") from None
    except StoreError as error:
        raise PrivateError(503, str(error)) from None
    except StudioError as error:
        raise RequestError(422, str(error)) from None
