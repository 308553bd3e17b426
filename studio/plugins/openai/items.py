"""The Responses API, in which a conversation is a list of items. The server is asked to keep none of it."""

from collections.abc import Iterator
from functools import cached_property

from studio.plugins.openai.config import ServerConfig
from studio.plugins.openai.reasoning import text_in
from studio.plugins.openai.remedies import with_plain_ids
from studio.plugins.openai.response import ResponseReader, native_parts
from studio.plugins.openai.verdicts import ending_of
from studio.sdk import Json, Message, Prompt

_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
}
_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")


def responses_request(config: ServerConfig, prompt: Prompt) -> dict[str, Json]:
    """Settings may be written as for Chat Completions, so that one rule serves every model."""
    settings = dict(prompt.settings)
    items = [item for message in with_plain_ids(prompt.messages) for item in _items(message, config.model_name)]
    body: dict[str, Json] = {"model": config.model_name, "input": items, "store": False}
    if prompt.tools:
        # Strict is the default here, and would make every parameter required.
        body["tools"] = [{"type": "function", "strict": False, **tool["function"]} for tool in prompt.tools]
        body["include"] = ["reasoning.encrypted_content"]
    shape = {"type": "json_schema", "json_schema": {"name": "reply", "schema": prompt.schema, "strict": False}}
    shape = settings.pop("response_format", shape if prompt.schema and not prompt.tools else None)
    if shape:
        form = {"type": shape.get("type"), **shape.get("json_schema", {})}
        settings["text"] = {**(settings.get("text") or {}), "format": form}
    for key in ("max_tokens", "max_completion_tokens"):
        body["max_output_tokens"] = settings.pop(key, None) or body.get("max_output_tokens")
    if effort := settings.pop("reasoning_effort", None):
        settings["reasoning"] = {"effort": effort, **(settings.get("reasoning") or {})}
    if isinstance(choice := settings.get("tool_choice"), dict) and "function" in choice:
        settings["tool_choice"] = {"type": "function", **choice["function"]}
    body |= {"stream": config.stream or None, **settings}
    return {key: value for key, value in body.items() if value is not None}


def _items(message: Message, model: str) -> Iterator[Json]:
    role, content = message["role"], message.get("content") or ""
    if native := list(native_parts(message, ItemReader.protocol, model, "function_call")):
        for item, call in native:
            # The server kept nothing, so it would not find thinking that is named only by its id.
            if item["type"] != "reasoning" or item.get("encrypted_content") or item.get("content"):
                yield {**item, **_call_item(call)} if call else item
    elif role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": _content(content)}
    elif role == "assistant":
        if text := content if isinstance(content, str) else text_in([p for p in content if p["type"] == "text"]):
            yield {"type": "message", "role": role, "content": [{"type": "output_text", "text": text}]}
        yield from map(_call_item, message.get("tool_calls") or ())
    else:
        yield {"role": role, "content": _content(content)}


def _call_item(call: Json) -> Json:
    return {"type": "function_call", "call_id": call["id"], **call["function"]}


def _content(content: Json) -> Json:
    if isinstance(content, str):
        return content
    return list(map(_part, content))


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return (
        {"type": "input_file", **part["file"]}
        if part["type"] == "file"
        else {"type": "input_text", "text": part["text"]}
    )


class ItemReader(ResponseReader):
    protocol = "responses"
    _is_commentary = False
    """Of the message that is streaming. What a model says while it works is shown as thinking."""

    @cached_property
    def _streamed_keys(self) -> set[str]:
        return set()

    def as_chunk(self, sent: Json, whole: bool) -> Json:
        kind = sent.get("type")
        if whole or kind in _ENDS:
            return self._ending(sent if whole else sent["response"], "message" if whole else "delta")
        if kind == "error" or sent.get("error"):
            return {"error": sent.get("error") or sent}
        if kind == "response.output_item.added":
            self._is_commentary = sent["item"].get("phase") == "commentary"
        elif kind == "response.output_item.done":
            self.parts.append(sent["item"])
        elif kind == "response.function_call_arguments.delta":
            self.pieces += 1
        elif kind == "response.reasoning_summary_part.added" and "reasoning" in self._streamed_keys:
            return {"choices": [{"delta": {"reasoning": "\n\n"}}]}
        elif key := _DELTAS.get(kind):
            key = "reasoning" if self._is_commentary else key
            self._streamed_keys.add(key)
            return {"choices": [{"delta": {key: sent["delta"]}}]}
        return {}

    def _ending(self, response: Json, key: str) -> Json:
        """It repeats all that was streamed, and is the one sure source of whole tool calls."""
        self.done = True
        if response.get("error") or "status" not in response:
            return response
        self.parts = response.get("output") or self.parts
        asides = [item for item in self.parts if item["type"] == "reasoning" or item.get("phase") == "commentary"]
        answers = [item for item in self.parts if item["type"] == "message" and item not in asides]
        said = [part for item in answers for part in item["content"]]
        thought = [item.get("summary") or item.get("content") for item in asides]
        message: Message = {
            "content": text_in([part for part in said if part["type"] == "output_text"]),
            "refusal": "".join(part.get("refusal") or "" for part in said),
            "reasoning": "\n\n".join(text_in(part) for parts in thought for part in parts or ()),
            "tool_calls": [
                {"index": index, "id": item.get("call_id"), "function": item}
                for index, item in enumerate(self.parts)
                if item["type"] == "function_call"
            ],
        }
        reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
        usage, limit = response.get("usage") or {}, self.request.get("max_output_tokens")
        if reason == "completed" and limit and (usage.get("output_tokens") or 0) >= limit:
            reason = "max_output_tokens"  # llama.cpp calls a reply that it cut complete.
        elif response["status"] != "completed" and ending_of(reason) == "complete":
            reason = f"error: {reason}"
        if "content" in self._streamed_keys and any(item["type"] == "message" for item in asides):
            self._content = [message["content"]]  # A server may name a message's phase only now.
        news = {name: value for name, value in message.items() if name not in self._streamed_keys}
        return {"model": response.get("model"), "usage": usage, "choices": [{key: news, "finish_reason": reason}]}
