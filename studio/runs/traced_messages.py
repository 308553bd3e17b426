"""A request's messages, in any of the three protocols, as OpenTelemetry's GenAI conventions write them."""

from collections.abc import Iterator

from studio.base.values import Json
from studio.base.variables import as_text


def input_messages(body: Json) -> list[Json]:
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    return [told for each in (*system, *(body.get("messages") or body.get("input", ()))) if (told := _message(each))]


def text_parts(text: Json) -> list[Json]:
    return [{"type": "text", "content": as_text(text)}] if text else []


def tool_names(body: Json) -> set[str]:
    return {tool.get("function", tool).get("name") for tool in body.get("tools", ())}


def call_part(call: Json) -> Json:
    function = call.get("function", call)
    given = function.get("arguments", function.get("input"))
    call_id = call.get("call_id") or call.get("id")
    return {"type": "tool_call", "id": call_id, "name": function.get("name"), "arguments": given}


def _message(said: Json) -> Json:
    if said.get("role") == "tool":
        parts = [_response(said.get("tool_call_id"), said.get("content"))]
    elif "role" in said:
        parts = [*_parts(said.get("content")), *map(call_part, said.get("tool_calls") or ())]
    else:
        parts = list(_parts([said]))
    answers_tools = all(part["type"] == "tool_call_response" for part in parts)
    return parts and {"role": "tool" if answers_tools else said.get("role", "assistant"), "parts": parts}


def _parts(content: Json) -> Iterator[Json]:
    if not isinstance(content, list | tuple):
        yield from text_parts(content)
        return
    for part in content:
        match part.get("type"):
            case "text" | "input_text" | "output_text":
                yield from text_parts(part.get("text"))
            case "tool_use" | "function_call":
                yield call_part(part)
            case "tool_result":
                yield _response(part.get("tool_use_id"), part.get("content"))
            case "function_call_output":
                yield _response(part.get("call_id"), part.get("output"))
            case "image" | "image_url" | "input_image":
                yield {"type": "image"}  # Its bytes would pass a collector's limit on a span.


def _response(call_id: Json, content: Json) -> Json:
    return {"type": "tool_call_response", "id": call_id, "response": content}
