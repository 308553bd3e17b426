"""Turns messages into the content blocks of the Messages API, and its replies back."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from studio.plugins.anthropic.parameters import allowed_name, own_names
from studio.plugins.openai import ResponseReader, native_parts, with_plain_ids
from studio.sdk import Json, Message, Reply

_INLINE_IMAGE = re.compile(r"data:([^;,]+);base64,")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def system_and_turns(messages: Sequence[Message], model: str) -> tuple[list[Json], list[Json]]:
    """Neighbours of one role are joined, since the results of all of a reply's calls must come in one turn."""
    system: list[Json] = []
    turns: list[Json] = []
    for message in with_plain_ids(messages):
        role, blocks = "assistant" if message["role"] == "assistant" else "user", list(_blocks(message, model))
        if message["role"] in ("system", "developer"):
            system += blocks
        elif turns and turns[-1]["role"] == role:
            joined = [*turns[-1]["content"], *blocks]
            turns[-1]["content"] = sorted(joined, key=lambda block: block["type"] != "tool_result")
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if not turns or turns[-1]["role"] != "user":  # The API takes no empty turn, and would continue its own.
        turns.append({"role": "user", "content": [{"type": "text", "text": "(no message)"}]})
    return system, turns


def _blocks(message: Message, model: str) -> Iterator[Json]:
    if native := list(native_parts(message, BlockReader.protocol, model, "tool_use")):
        for block, call in native:
            yield from [_use(call)] if call else _content([block]) if block["type"] == "text" else [block]
    elif message["role"] == "tool":
        content = message["content"] if isinstance(message["content"], str) else _content(message["content"])
        yield {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
    else:
        yield from _content(message.get("content") or "")
        yield from map(_use, message.get("tool_calls") or ())


def _content(content: Json) -> list[Json]:
    blocks: list[Json] = []
    parts: Json = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for part in parts:
        if part["type"] == "image_url":
            blocks.append({"type": "image", "source": _source(part["image_url"]["url"])})
        elif part["type"] == "file":
            source = {
                "type": "base64",
                "media_type": "application/pdf",
                "data": part["file"]["file_data"].partition(",")[2],
            }
            blocks.append({"type": "document", "source": source, "title": part["file"]["filename"]})
        elif part["type"] == "text" and part["text"].strip():
            blocks.append({"type": "text", "text": part["text"]})
    return blocks


def _source(url: str) -> Json:
    if inline := _INLINE_IMAGE.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "url", "url": url}


def _use(call: Json) -> Json:
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"] or "{}")
    return {
        "type": "tool_use",
        "id": call["id"],
        "name": name,
        "input": {allowed_name(key): value for key, value in arguments.items()} if isinstance(arguments, dict) else {},
    }


class BlockReader(ResponseReader):
    protocol = "messages"

    @cached_property
    def _by_index(self) -> dict[int, Json]:
        return {}

    @cached_property
    def _counts(self) -> dict[str, int]:
        return {}

    def finish(self) -> Reply:
        reply = super().finish()
        if (calls := reply.message.get("tool_calls")) and (names := own_names(self.request)):
            for function in (call["function"] for call in calls):
                with contextlib.suppress(ValueError, AttributeError):  # The agent tells the model of broken arguments.
                    given = json.loads(function["arguments"]).items()
                    function["arguments"] = json.dumps({names.get(key, key): value for key, value in given})
        return reply

    def as_chunk(self, sent: Json, whole: bool) -> Json:
        if sent.get("error") or (whole and "content" not in sent):
            return sent
        if whole:
            deltas = [self._begin(index, block) for index, block in enumerate(sent["content"])]
            message: Message = {key: "".join(each.get(key, "") for each in deltas) for key in ("content", "reasoning")}
            message["tool_calls"] = [call for each in deltas for call in each.get("tool_calls", ())]
            return {"model": sent.get("model"), **self._ending(sent, sent.get("usage"), "message", message)}
        match sent.get("type"):
            case "message_start":
                return {"model": sent["message"].get("model"), "usage": self._counted(sent["message"].get("usage"))}
            case "content_block_start":
                return {"choices": [{"delta": self._begin(sent["index"], sent["content_block"])}]}
            case "content_block_delta":
                return {"choices": [{"delta": self._extend(sent["index"], sent["delta"])}]}
            case "message_delta":
                return self._ending(sent["delta"], sent.get("usage"), "delta", {})
            case "message_stop":
                self.done = True
        return {}

    def _begin(self, index: int, block: Json) -> Message:
        self._by_index[index] = block
        self.parts.append(block)
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": block.get("input") or None}
            return {"tool_calls": [{"index": index, "id": block.get("id"), "function": function}]}
        return {"content": block.get("text") or "", "reasoning": block.get("thinking") or ""}

    def _extend(self, index: int, delta: Json) -> Message:
        block = self._by_index[index]
        if "partial_json" in delta and block["type"] == "tool_use":
            return {"tool_calls": [{"index": index, "function": {"arguments": delta["partial_json"]}}]}
        for key in delta.keys() & {"text", "thinking", "signature"}:
            grown, block[key] = block.get(key) or "", None  # With one reference, Python adds to a text in place.
            grown += delta[key]
            block[key] = grown
        return {"content": delta.get("text"), "reasoning": delta.get("thinking")}

    def _ending(self, stop: Json, usage: Json, key: str, message: Message) -> Json:
        if (reason := stop.get("stop_reason")) == "refusal":
            message["refusal"] = (stop.get("stop_details") or {}).get("explanation") or "it gave no reason"
        return {"usage": self._counted(usage), "choices": [{key: message, "finish_reason": reason}]}

    def _counted(self, usage: Json) -> Json:
        """Here `input_tokens` leaves out those that were read from the cache or written to it."""
        counts = self._counts
        counts |= {
            name: count for name, count in (usage or {}).items() if type(count) is int and count >= counts.get(name, 0)
        }
        if "input_tokens" not in counts:
            return None
        fresh, cached, written = (counts.get(name, 0) for name in _INPUT_COUNTS)
        return {
            "prompt_tokens": fresh + cached + written,
            "completion_tokens": counts.get("output_tokens"),
            "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        }
