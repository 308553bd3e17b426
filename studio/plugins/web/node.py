"""The `http` node."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import BeforeValidator, Field

from studio.plugins.web.form import PASTE_CURL, TEST_REQUEST
from studio.plugins.web.messages import SAFE_METHODS, Request, Response, checked_headers, filled_path, filled_query
from studio.sdk import (
    Badge,
    Continue,
    Json,
    Node,
    NodeConfig,
    NodeMetadata,
    NodeOutput,
    OutsideCall,
    PlannedNode,
    Problem,
    PromptText,
    ResourceRef,
    Sink,
    State,
    StudioError,
    UnknownEffectError,
    folded,
    resource_of,
)
from studio.sdk.helpers import as_text, in_thread, is_file, render, render_value, required_fields

_GATEWAY_GAVE_UP = (502, 504, 524)
_QUOTED = 500
_UNNAMED_WAIT = 1.0
_NO_KEY = uuid.UUID(int=0)
_FILLED: Json = {"x-placeholders": True}
Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda text: text.strip().upper() if isinstance(text, str) else text),
]


class HttpConfig(NodeConfig):
    api: Annotated[ResourceRef, resource_of("api")] | None = Field(
        None, title="Web API", description="Where to send it."
    )
    method: Method | None = Field(None, description="By default GET, or POST if there is a body.")
    path: PromptText = Field(
        "",
        description="After the API's address. A {field} in it is one segment.",
        json_schema_extra={"x-editor": "prompt-line", "x-placeholder": "/orders/{id}"},
    )
    query: dict[str, Any] = Field(
        {}, description="Name → value. Text may hold {field} placeholders.", json_schema_extra=_FILLED
    )
    body: Any = Field(
        None,
        alias="json",
        title="JSON body",
        description="A lone {field} keeps its type.",
        json_schema_extra={**_FILLED, "x-editor": "prompt-json"},
    )
    form: dict[str, Any] = folded(
        {},
        description="Name → text, or a {field} that holds a file. In place of a JSON body.",
        json_schema_extra={**_FILLED, "x-cells": "prompt-line"},
    )
    text: PromptText = folded("", title="Text body", description="Such as XML. In place of a JSON body.")
    headers: dict[str, PromptText] = folded({}, description="Beside the API's own. Secrets belong there.")
    output: str = Field(
        "response",
        min_length=1,
        description="The field that takes the reply: parsed JSON, else text, else a file.",
        json_schema_extra={"x-fields": "writes"},
    )
    whole_reply: bool = folded(
        False, description="Write an object of status, headers, body (the text as it came) and files."
    )
    any_status: bool = folded(False, title="Accept any status", description="A status from 400 up is then no failure.")
    side_effects: bool | None = folded(
        None,
        title="Has side effects",
        description="By default, unless it is a GET, HEAD or OPTIONS. Turn it off for a POST that only reads.",
    )
    stand_in: Any = folded(None, description="The reply in a dry run, and in any trial if it has side effects.")

    @property
    def acts(self) -> bool:
        return self.verb not in SAFE_METHODS if self.side_effects is None else self.side_effects

    @property
    def verb(self) -> str:
        return self.method or ("GET" if self.body is None and not (self.form or self.text) else "POST")

    def request(self, fields: Mapping[str, Json], idempotency_key: uuid.UUID) -> Request:
        headers = {name.title(): render(text, fields) for name, text in self.headers.items()}
        body = None if self.body is None else json.dumps(render_value(self.body, fields)).encode()
        if body:
            headers.setdefault("Content-Type", "application/json")
        elif self.text:
            body = render(self.text, fields).encode()
            headers.setdefault("Content-Type", "text/plain; charset=utf-8")
        form = filled_query(self.form, fields, keeps_files=True)
        if form and headers.get("Content-Type", "").startswith("multipart/form-data"):
            del headers["Content-Type"]  # The one that is sent also names the boundary.
        elif form and not any(is_file(value) for _, value in form):
            body = urlencode(form).encode()
            headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        if self.verb not in SAFE_METHODS:
            headers.setdefault("Idempotency-Key", str(idempotency_key))
        path, query = filled_path(self.path, fields), filled_query(self.query, fields)
        return Request(self.verb, path, query, checked_headers(headers), body, form, bool(self.text))


class Http(Node):
    type_name = "http"
    label = "Web request"
    summary = "Sends a request to a web API, and writes the reply."
    icon = "web"
    colour = "green"
    Config = HttpConfig
    config: HttpConfig
    paste, probe = PASTE_CURL, TEST_REQUEST

    async def execute_stream(self, state: State, sink: Sink, span_id: str) -> Continue:
        config, request = self.config, self._request(state, sink)
        assert config.api is not None
        name = f"{request.method} {request.path or '/'}"
        route = f"{request.method} {config.path or '/'}"  # Unfilled, since a trace names the call by it.
        if sink.host.dry_run:
            sink.note("log", level="info", message=f"not sent in a dry run: {name}")
            text = f"[dry run] the reply to {name}"
            return Continue(
                NodeOutput({config.output: _whole(Response(200, "", text)) if config.whole_reply else text})
            )
        api, acts = await sink.resource(config.api), config.acts

        async def send() -> Json:
            sink.note("tool_call", id=route, name=route, arguments={"path": request.path, **_shown(request)})
            is_multipart = request.form and request.body is None
            response = await api.send(request, await in_thread(lambda: _parts(request, sink)) if is_multipart else ())
            start = " ".join(sink.host.secrets.scrub(response.text[: 4 * _QUOTED]).split())[:_QUOTED]
            sink.note(
                "tool_result", id=route, name=route, result=f"{response.status} {start}", failed=response.status >= 400
            )
            if response.status >= 400 and not config.any_status:
                kind = UnknownEffectError if acts and response.status in _GATEWAY_GAVE_UP else StudioError
                error = kind(f"{name} was answered with status {response.status}: {start or 'no text'}")
                if (wait := response.retry_after) and wait > error.longest_wait:
                    error = kind(f"{error}. It asks for a wait of {wait:.0f} s: resume the run then")
                error.retry_after = _UNNAMED_WAIT if wait is None and response.status in (429, 503) else wait
                raise error
            if file := response.file:
                kept = await in_thread(lambda: sink.host.files.add(file[0], file[1], response.content_type))
                return _whole(response, kept) if config.whole_reply else kept
            return _whole(response) if config.whole_reply else response.value()

        def show(reply: Json) -> None:
            sink.note("tool_call", id=route, name=route, arguments={"path": request.path, **_shown(request)})
            sink.note("tool_result", id=route, name=route, result=as_text(reply)[:_QUOTED], failed=False)

        # With one key for all, since each run has its own.
        call = OutsideCall({"request": name, **_shown(config.request(state, _NO_KEY))}, api.config.base_url, show)
        return Continue(NodeOutput({config.output: await sink.step("request", send, side_effects=acts, call=call)}))

    def dry_run_output(self) -> NodeOutput | None:
        return None if self.config.stand_in is None else NodeOutput({self.config.output: self.config.stand_in})

    def _request(self, state: State, sink: Sink) -> Request:
        in_any_attempt = re.sub(r"~\d+", "", sink.span)
        return self.config.request(state, uuid.uuid5(uuid.NAMESPACE_OID, f"{sink.host.run_id} {in_any_attempt}"))

    async def preview(self, state: State, sink: Sink) -> Json:
        request = self._request(state, sink)
        return {"method": request.method, "path": request.path, **_shown(request)}

    def metadata_hint(self) -> NodeMetadata:
        return NodeMetadata(side_effects=self.config.acts)

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        if node.settings.api is None:
            yield node.problem("choose the web API to send it to", "api")
        if bool(node.settings.form) + bool(node.settings.text) + (node.settings.body is not None) > 1:
            yield node.problem("a request has one body: give either json, form or text", "form")
        if re.match(r"\s*\w+://", node.settings.path):
            yield node.problem("the server's address belongs in the API's base_url; write only what follows it", "path")

    @classmethod
    def reads(cls, node: PlannedNode) -> Iterable[str]:
        config = node.settings
        return required_fields([config.path, config.query, config.body, config.form, config.text, config.headers])

    @classmethod
    def writes(cls, node: PlannedNode) -> Iterable[str]:
        return [node.settings.output]

    @classmethod
    def badges(cls, node: PlannedNode) -> Iterable[Badge]:
        yield Badge("web", f"{node.settings.verb} {as_text(node.settings.path) or '/'}")


def _whole(response: Response, *files: Json) -> Json:
    headers = {name: value for name, value in response.headers.items() if name != "set-cookie"}  # It would be stored.
    return {"status": response.status, "headers": headers, "body": response.text, "files": list(files)}


def _parts(request: Request, sink: Sink) -> list[tuple[str, object]]:
    return [
        (name, (value["name"], sink.host.files.read(value), value["media_type"]) if is_file(value) else (None, value))
        for name, value in request.form
    ]


def _shown(request: Request) -> dict[str, Json]:
    query, form = [f"{name}={value}" for name, value in request.query], [list(pair) for pair in request.form]
    parts = {"query": query, "headers": dict(request.headers), "form": form}
    body: dict[str, Json] = {}
    if request.body and not request.form:
        body = {"text": request.body.decode()} if request.is_text else {"json": json.loads(request.body)}
    return {key: part for key, part in parts.items() if part} | body
