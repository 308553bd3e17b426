"""Reads a Chat Completions response, streamed or whole, as servers really send it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from studio.document.limits import MAX_VALUE_SIZE
from studio.document.values import Json
from studio.engine.output import Usage
from studio.models.chat import Message, ModelError, Reply
from studio.models.faults import describe, refusal

_TEXT_PARTS = ("content", "reasoning_content", "reasoning", "refusal")
_LARGEST_RESPONSE = 4 * MAX_VALUE_SIZE  # A stream wraps each few characters in an envelope.


@dataclass(slots=True)
class _Call:
    index: Json
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Json = None


class ResponseReader:
    """Takes the body piece by piece. It works on plain JSON: the client's typed chunks cost far more CPU."""

    def __init__(self, on_text: Callable[[str], None], key_advice: str) -> None:
        self.done = False
        """The stream's end marker has come."""
        self.finish_reason = ""
        self._on_text = on_text
        self._key_advice = key_advice
        self._size = 0
        self._unfinished_line = bytearray()
        self._event: list[bytes] = []
        self._other_lines: list[bytes] = []
        self._streamed = False
        self._texts: dict[str, list[str]] = {}
        self._calls: list[_Call] = []
        self._extra_content: Json = None
        self._usage: Json = None
        self._model: Json = None

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > _LARGEST_RESPONSE:
            raise ModelError(f"sent a reply past the size limit of {_LARGEST_RESPONSE:,} bytes.")
        self._unfinished_line += data
        if b"\n" in data:
            *lines, rest = bytes(self._unfinished_line).split(b"\n")
            self._unfinished_line = bytearray(rest)
            for line in lines:
                self._take_line(line.rstrip(b"\r"))

    def finish(self) -> Reply:
        """The reply, once the body has ended. Its usage has no cost yet."""
        if not self.finish_reason:
            self._take_line(bytes(self._unfinished_line))
            self._take_line(b"")
        if not self._streamed:
            self._take_whole(_parsed(b"\n".join(self._other_lines)))
        if not self.finish_reason:
            raise ModelError("ended its stream before the reply was complete.", passing=True)
        if self.finish_reason in ("error", "abort", "insufficient_system_resource"):
            raise ModelError(f"gave up in the middle of its reply ({self.finish_reason}).", passing=True)
        texts = {name: well_formed("".join(pieces)) for name, pieces in self._texts.items()}
        message: Message = {"role": "assistant", "content": texts.get("content", "")}
        if self._calls:
            message["tool_calls"] = self._tool_calls()
        # DeepSeek wants its reasoning back after a tool call, and Gemini its extra content.
        if "reasoning_content" in texts:
            message["reasoning_content"] = texts["reasoning_content"]
        if self._extra_content:
            message["extra_content"] = self._extra_content
        raw = {"model": self._model, "message": texts | message, "finish_reason": self.finish_reason}
        return Reply(message, self.finish_reason, self._tokens(), raw | {"usage": self._usage})

    def usage_so_far(self) -> Usage | None:
        """None unless the model began to answer."""
        return self._tokens() if self._texts or self._calls or self._usage else None

    def _tokens(self) -> Usage:
        usage = self._usage if isinstance(self._usage, dict) else {}
        sent, received = usage.get("prompt_tokens"), usage.get("completion_tokens")
        return Usage(sent if type(sent) is int else None, received if type(received) is int else None, None, 1)

    def _take_line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self._event.append(line[5:])
        elif line.startswith(b"error:"):
            raise refusal(None, _parsed(line[6:]), {}, self._key_advice)
        elif line:
            if not self._streamed and not line.startswith(b":"):
                self._other_lines.append(line)
        elif self._event:
            data, self._event = b"\n".join(self._event).strip(), []
            self._streamed = True
            if data == b"[DONE]":
                self.done = True
            elif data and not self.done:
                self._take(_parsed(data), "delta")

    def _take_whole(self, body: Json) -> None:
        if not self._take(body, "message"):
            raise ModelError(f"sent no reply, but {describe(json.dumps(body))}.", passing=True)
        self.finish_reason = self.finish_reason or "stop"  # Valid JSON cannot have been cut off.

    def _take(self, chunk: Json, part: str) -> bool:
        """Add a chunk or a whole response, and tell whether it held a message."""
        try:
            if chunk.get("error") or chunk.get("object") == "error":
                raise refusal(None, chunk, {}, self._key_advice)
            self._usage = chunk.get("usage") or self._usage
            self._model = self._model or chunk.get("model")
            choice: Json = next((each for each in chunk.get("choices") or () if not each.get("index")), {})
            self.finish_reason = str(choice.get("finish_reason") or self.finish_reason)
            if message := choice.get(part):
                self._take_message(message, whole=part == "message")
        except (AttributeError, TypeError, KeyError) as error:
            raise ModelError(f"sent JSON that is no chat reply: {describe(chunk)}.", passing=True) from error
        return bool(message)

    def _take_message(self, message: Message, whole: bool) -> None:
        for name in _TEXT_PARTS:
            if piece := message.get(name):
                text = piece if isinstance(piece, str) else "".join(part.get("text") or "" for part in piece)
                self._texts.setdefault(name, []).append(text)
                if name == "content":
                    self._on_text(well_formed(text))
        self._extra_content = message.get("extra_content") or self._extra_content
        for position, piece in enumerate(message.get("tool_calls") or ()):
            self._take_call(piece | {"index": position} if whole else piece)

    def _take_call(self, piece: dict[str, Json]) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), str(piece.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments")
        last = self._calls[-1] if self._calls else None
        is_echo = last is not None and (last.index, last.id, last.name) == (index, call_id, name) and not arguments
        call = last if is_echo and call_id else self._continued_call(index, call_id, name)
        if call is None:
            self._calls.append(call := _Call(index, call_id))
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        if arguments is not None:
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.extra_content = piece.get("extra_content") or call.extra_content

    def _continued_call(self, index: Json, call_id: str, name: str) -> _Call | None:
        """Indexes may repeat or be missing, so a new id, or a name after whole arguments, also starts a call."""
        for call in reversed(self._calls):
            if index is not None and call.index != index:
                continue
            if call_id and call.id and call_id != call.id:
                if name:
                    continue
                return next((each for each in self._calls if each.id == call_id), call)
            if name and call.name and _is_json("".join(call.arguments)):
                return None
            return None if name and call.name and name != call.name and index is None and not call_id else call
        return None

    def _tool_calls(self) -> list[Json]:
        calls: dict[str, Json] = {}
        for position, call in enumerate(self._calls, 1):
            call_id = call.id if call.id and call.id not in calls else f"{call.id or 'call'}_{position}"
            function = {"name": call.name, "arguments": well_formed("".join(call.arguments)).strip() or "{}"}
            calls[call_id] = {"id": call_id, "type": "function", "function": function}
            if call.extra_content:
                calls[call_id]["extra_content"] = call.extra_content
        return list(calls.values())


def well_formed(text: str) -> str:
    """Joins the halves of a character that came in two pieces, and replaces a half that is alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _parsed(data: bytes) -> Json:
    text = data.decode(errors="replace").removeprefix("\ufeff")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        what = f"malformed JSON: {describe(text)}" if text.lstrip().startswith(("{", "[")) else describe(text)
        raise ModelError(f"sent no chat reply, but {what}. If this lasts, check base_url.", passing=True) from error


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
