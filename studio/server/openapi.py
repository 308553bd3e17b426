"""The OpenAPI document of a server."""

from importlib.metadata import version

from studio.base.schemas import moved_to, pointer_to
from studio.base.values import Json
from studio.server.graphs import Served
from studio.server.routes import Answering, Start
from studio.server.service import Service

_TEXT = {"type": "string"}
_COUNT = {"type": ["number", "null"]}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


_SCHEMAS = {
    "Run": _object(
        id=_TEXT,
        status={"enum": ["running", "waiting", "done", "failed", "stopped"]},
        output={"type": ["object", "null"]},
        reply={"type": ["string", "null"], "description": "What a chat shows of the output."},
        error={"type": ["string", "null"]},
        usage=_object(input_tokens=_COUNT, output_tokens=_COUNT, cost=_COUNT, calls={"type": "integer"}),
        questions={
            "type": "array",
            "items": _object(
                span=_TEXT, prompt=_TEXT, choices={"type": "array", "items": _TEXT}, editable={"type": "object"}
            ),
        },
    ),
    "Error": _object(error=_object(message=_TEXT, type=_TEXT, code={"type": "integer"})),
}
_RUN, _ERROR = (_content({"$ref": f"#/components/schemas/{name}"}) for name in _SCHEMAS)
_REFUSED = {"4XX": {"description": "The request is refused.", **_ERROR}}
_SHOWN = {"200": {"description": "The run.", **_RUN}, **_REFUSED}
_OUTCOMES = {
    "200": {"description": "The run is done.", **_RUN},
    "202": {"description": "The run is running, or waits for an answer.", **_RUN},
    "500": {"description": "The run failed. Trying again starts another.", **_RUN},
    **_REFUSED,
}
_EVENTS = {"200": {"description": "Each event as JSON.", "content": {"text/event-stream": {}}}, **_REFUSED}
_EVENTS["204"] = {"description": "The run has ended, and no event follows Last-Event-ID."}
_ID = {"name": "id", "in": "path", "required": True, "schema": _TEXT}


def openapi_document(service: Service) -> Json:
    paths = {f"/graphs/{each.name}/runs": {"post": _start(each)} for each in service.graphs.by_name.values()}
    answering = _content(Answering.model_json_schema())
    paths |= {
        "/runs/{id}": {"get": _operation("getRun", [_ID], _SHOWN)},
        "/runs/{id}/events": {"get": _operation("followRun", [_ID, _header("Last-Event-ID")], _EVENTS)},
        "/runs/{id}/answers": {"post": _operation("answerRun", [_ID], _OUTCOMES, requestBody=answering)},
        "/runs/{id}/stop": {"post": _operation("stopRun", [_ID], _SHOWN)},
        "/health": {"get": _operation("health", [], {"200": {"description": "The server is up."}}, security=[])},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": ", ".join(service.graphs.by_name), "version": version("agent-graph-studio")},
        "paths": paths,
        "security": [{"token": []}] if service.options.token else [],
        "components": {"schemas": _SCHEMAS, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _start(served: Served) -> Json:
    body = Start.model_json_schema()
    place = ("paths", f"/graphs/{served.name}/runs", "post", "requestBody", "content", "application/json", "schema")
    body["properties"]["input"] = schema = moved_to(pointer_to(*place, "properties", "input"), served.schema)
    body["required"] = ["input"] if schema.get("required") else []
    details = {"description": served.description, "requestBody": _content(body)}
    return _operation(f"run_{served.name}", [_header("Idempotency-Key")], _OUTCOMES, **details)


def _operation(name: str, parameters: Json, responses: Json, **details: Json) -> Json:
    return {"operationId": name, "parameters": parameters, "responses": responses, **details}


def _header(name: str) -> Json:
    return {"name": name, "in": "header", "schema": _TEXT}
