"""The OpenAPI document of a server, from the models of its requests and replies."""

from importlib.metadata import version

from pydantic import TypeAdapter

from studio.base.schemas import moved_to, pointer_to
from studio.base.values import Json
from studio.server.errors import Refusal
from studio.server.graphs import Served
from studio.server.routes import Answering, Rating, Start
from studio.server.service import Service
from studio.server.views import RunView
from studio.user.guests import is_guest


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


_SCHEMAS = {
    name: TypeAdapter(model).json_schema(ref_template="#/components/schemas/{model}")
    for name, model in (("Run", RunView), ("Error", Refusal))
}
_RUN, _ERROR = (_content({"$ref": f"#/components/schemas/{name}"}) for name in _SCHEMAS)
_SCHEMAS |= {name: part for schema in _SCHEMAS.values() for name, part in schema.pop("$defs").items()}
_TEXT = {"type": "string"}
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
_FILE = {"200": {"description": "The content of the file whose $blob this is."}, **_REFUSED}
_RATED = {"200": {"description": "The rating is stored."}, **_REFUSED}
_ID = {"name": "id", "in": "path", "required": True, "schema": _TEXT}


def openapi_document(service: Service, visitor: str) -> Json:
    paths = {f"/graphs/{each.name}/runs": {"post": _start(each, visitor)} for each in service.graphs.by_name.values()}
    answering, rating = _content(Answering.model_json_schema()), _content(Rating.model_json_schema())
    paths |= {
        "/runs/{id}": {"get": _operation("getRun", [_ID], _SHOWN)},
        "/runs/{id}/events": {"get": _operation("followRun", [_ID, _header("Last-Event-ID")], _EVENTS)},
        "/runs/{id}/answers": {"post": _operation("answerRun", [_ID], _OUTCOMES, requestBody=answering)},
        "/runs/{id}/stop": {"post": _operation("stopRun", [_ID], _SHOWN)},
        "/runs/{id}/rating": {"post": _operation("rateRun", [_ID], _RATED, requestBody=rating)},
        "/runs/{id}/files/{sha}": {"get": _operation("getFile", [_ID, {**_ID, "name": "sha"}], _FILE)},
        "/health": {"get": _operation("health", [], {"200": {"description": "The server is up."}}, security=[])},
    }
    if is_guest(visitor):
        del paths["/runs/{id}/events"]
    return {
        "openapi": "3.1.0",
        "info": {"title": ", ".join(service.graphs.by_name), "version": version("agent-graph-studio")},
        "paths": paths,
        "security": [{"token": []}] if service.options.token else [],
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _start(served: Served, visitor: str) -> Json:
    body = Start.model_json_schema()
    place = ("paths", f"/graphs/{served.name}/runs", "post", "requestBody", "content", "application/json", "schema")
    body["properties"]["input"] = schema = moved_to(
        pointer_to(*place, "properties", "input"), served.schema_for(visitor)
    )
    body["required"] = ["input"] if schema.get("required") else []
    details = {"description": served.description, "requestBody": _content(body)}
    return _operation(f"run_{served.name}", [_header("Idempotency-Key")], _OUTCOMES, **details)


def _operation(name: str, parameters: Json, responses: Json, **details: Json) -> Json:
    return {"operationId": name, "parameters": parameters, "responses": responses, **details}


def _header(name: str) -> Json:
    return {"name": name, "in": "header", "schema": _TEXT}
