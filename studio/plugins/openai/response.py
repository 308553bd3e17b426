"""Reads a Chat Completions response, streamed or whole, as servers really send it."""

import contextlib
import json
from collections.abc import Iterator, Mapping

from studio.plugins.openai.faults import describe, refusal
from studio.plugins.openai.reasoning import Reasoning, text_in
from studio.plugins.openai.thinking import ThinkingStream, has_lone_closing_tag, split_thinking
from studio.plugins.openai.tool_calls import ToolCalls
from studio.plugins.openai.verdicts import ending_of
from studio.sdk import Json, Message, ModelError, Reply, Usage, Watcher
from studio.sdk.helpers import map_strings, well_formed

_LARGEST_RESPONSE = 256_000_000  # A stream wraps each few characters in an envelope.
_THINKING_PARTS = ("thinking", "reasoning")
NATIVE = "native"
"""The key of a message that holds it as another protocol sent it: `{"to": [protocol, model], "parts": […]}`."""


class ResponseReader:
    """Takes the body piece by piece. It works on plain JSON: the client's typed chunks cost far more CPU.

    For another protocol, override `as_chunk`, and keep in `parts` what must go back with a tool call.
    """

    protocol = "chat"

    def __init__(
        self, watcher: Watcher, key_advice: str, *, begins_thinking: bool = False, request: Mapping[str, Json] = {}
    ) -> None:
        self.request = request
        self.parts: list[Json] = []
        self.done = False
        """Nothing more is to come."""
        self.finish_reason = ""
        self.pieces = 0
        """How many pieces of the reply have come. A server's signs of life are none."""
        self.begins_thinking = begins_thinking
        """The model's text starts as thinking, with no opening tag. `finish` updates it."""
        self._watcher = watcher
        self._key_advice = key_advice
        self._size = 0
        self._unfinished_line = bytearray()
        self._event: list[bytes] = []
        self._other_lines: list[bytes] = []
        self._streamed = False
        self._stream = ThinkingStream(watcher, begins_thinking=begins_thinking)
        self._content: list[str] = []
        self._thinking: list[str] = []
        self._thinking_parts: list[Json] = []
        self._refusal: list[str] = []
        self._reasoning = Reasoning()
        self._calls = ToolCalls()
        self._reasons: dict[str, None] = {}
        self._usage: dict[str, Json] = {}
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
        if not self._streamed and not self._event and data.rstrip().endswith(b"}"):
            with contextlib.suppress(ModelError):
                self.done = isinstance(_parsed(b"\n".join([*self._other_lines, self._unfinished_line])), dict)

    def finish(self) -> Reply:
        """The reply, once the body has ended. Its usage has no cost yet."""
        self._take_line(bytes(self._unfinished_line))
        self._take_line(b"")
        if not self._streamed:
            self._take_whole(_parsed(b"\n".join(self._other_lines)))
        ending = ending_of(*self._reasons)
        if not self.finish_reason and ending != "filtered":
            raise ModelError("ended its stream before the reply was complete.", passing=True)
        reason = next((each for each in self._reasons if ending_of(each) == ending), self.finish_reason)
        written, refused = well_formed("".join(self._content)), well_formed("".join(self._refusal))
        # A model that thinks at will may also answer at once, so only a cut text is taken for thinking unseen.
        inline, text = split_thinking(written, begins_thinking=self.begins_thinking and ending == "length")
        self.begins_thinking = has_lone_closing_tag(written) or (self.begins_thinking and not text)
        thinking = "\n\n".join(filter(None, [well_formed("".join(self._thinking)).strip(), inline]))
        self._stream.end(text)
        as_sent = self._as_sent(written)
        said = as_sent | ({"refusal": refused} if refused else {})
        return Reply(
            text,
            self._tokens(),
            message=as_sent if self._calls else {"role": "assistant", "content": text},
            thinking=thinking,
            ending="refused" if refused else ending,
            reason=refused or reason,
            raw={"model": self._model, "message": said, "finish_reason": reason, "usage": self._usage or None},
        )

    def as_chunk(self, sent: Json, whole: bool) -> Json:
        """An event of the stream, or the `whole` response, as Chat Completions would have sent it."""
        return sent

    def cache_tokens(self) -> tuple[int, int]:
        """How many of the input tokens were read from the server's cache, and written to it."""
        details = self._usage.get("prompt_tokens_details") or self._usage.get("input_tokens_details")
        cached = _count(details, "cached_tokens") or _count(self._usage, "prompt_cache_hit_tokens", "cached_tokens")
        return cached or 0, _count(details, "cache_write_tokens") or 0

    def usage_so_far(self) -> Usage | None:
        """None unless the model began to answer."""
        return self._tokens() if self.pieces or self._usage else None

    def _as_sent(self, written: str) -> Message:
        """With the thinking where the server put it, which is where it looks for it after a tool call."""
        message: Message = {"role": "assistant", "content": written, **self._reasoning.to_send_back()}
        if self._thinking_parts:
            thought = {"type": "text", "text": well_formed(text_in(self._thinking_parts))}
            first = self._thinking_parts[0]
            parts = [first | {"thinking": [thought]}] if isinstance(first.get("thinking"), list) else None
            message["content"] = [
                *(parts or self._thinking_parts),
                *[{"type": "text", "text": written}] * bool(written),
            ]
        if self._calls:
            message["tool_calls"] = self._calls.finish()
            if self.parts:
                message[NATIVE] = {
                    "to": [self.protocol, self.request.get("model")],
                    "parts": map_strings(self.parts, well_formed),
                }
        return message

    def _tokens(self) -> Usage:
        """Thinking is billed as output, but some servers count it only in the total, or only by itself."""
        usage = self._usage
        sent = _count(usage, "prompt_tokens", "input_tokens")
        received = _count(usage, "completion_tokens", "output_tokens")
        thought = _count(usage.get("completion_tokens_details"), "reasoning_tokens") or _count(
            usage, "reasoning_tokens"
        )
        total = _count(usage, "total_tokens")
        if received is not None and thought and thought > received:
            received += thought
        if sent is not None and total is not None and total >= sent:
            received = max(received or 0, total - sent)
        return Usage(sent, received, None, 1)

    def _take_line(self, line: bytes) -> None:
        try:
            self._read_line(line)
        except ModelError as error:
            if not (self.finish_reason and error.passing):  # A finished reply is paid for, whatever follows it.
                raise

    def _read_line(self, line: bytes) -> None:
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
        if not self._take(body, "message") and ending_of(*self._reasons) == "complete":
            raise ModelError(f"sent no reply, but {describe(json.dumps(body))}.", passing=True)
        self.finish_reason = self.finish_reason or "stop"  # Valid JSON cannot have been cut off.

    def _take(self, chunk: Json, part: str) -> bool:
        """Add a chunk or a whole response, and tell whether it held a message."""
        try:
            chunk = self.as_chunk(chunk, part == "message")
            choice: Json = next((each for each in chunk.get("choices") or () if not each.get("index")), {})
            usage = chunk.get("usage") or choice.get("usage") or (chunk.get("x_groq") or {}).get("usage")
            if isinstance(usage, dict):
                self._usage |= {key: value for key, value in usage.items() if value or key not in self._usage}
            if chunk.get("error") or chunk.get("object") == "error" or choice.get("error"):
                raise refusal(None, choice if choice.get("error") else chunk, {}, self._key_advice)
            self._model = self._model or chunk.get("model")
            self.finish_reason = str(choice.get("finish_reason") or self.finish_reason)
            reasons = (choice.get("finish_reason"), choice.get("native_finish_reason"), *_filters_in(chunk, choice))
            self._reasons |= {str(reason): None for reason in reasons if reason}
            if message := choice.get(part):
                self._take_message(message, whole=part == "message")
        except (AttributeError, TypeError, LookupError) as error:
            raise ModelError(f"sent JSON that is no chat reply: {describe(chunk)}.", passing=True) from error
        return bool(message)

    def _take_message(self, message: Message, whole: bool) -> None:
        thought, content = self._reasoning.take(message, whole=whole), message.get("content") or ""
        if not isinstance(content, str):
            parts = [part for part in content if part.get("type") in _THINKING_PARTS]
            self._thinking_parts += parts
            thought += text_in(parts)
            content = text_in([part for part in content if part.get("type") not in _THINKING_PARTS])
        if thought:
            self._thinking.append(thought)
            self._watcher.thinking(well_formed(thought))
        if content:
            self._content.append(content)
            self._stream.add(well_formed(content))
        if refused := message.get("refusal"):
            self._refusal.append(text_in(refused))
        calls = message.get("tool_calls") or ()
        for position, piece in enumerate(calls):
            self._calls.take(piece | {"index": position} if whole else piece)
        self.pieces += bool(thought or content or refused or calls)


def native_parts(message: Message, protocol: str, model: str, call_type: str) -> Iterator[tuple[Json, Json]]:
    """Each part as this model sent it, with the message's tool call if it is one. Nothing for another's message."""
    native, calls = message.get(NATIVE), iter(message.get("tool_calls") or ())
    if native and list(native["to"]) == [protocol, model]:
        for part in native["parts"]:
            yield part, next(calls, None) if part.get("type") == call_type else None


def _filters_in(chunk: Json, choice: Json) -> list[str]:
    """Azure and Gemini may say that they blocked something beside the finish reason, or without one."""
    results = [choice, *(chunk.get("prompt_filter_results") or ())]
    found = [
        f"content_filter: {name}"
        for result in results
        for name, verdict in (result.get("content_filter_results") or {}).items()
        if isinstance(verdict, dict) and verdict.get("filtered")
    ]
    feedback = chunk.get("promptFeedback") or chunk.get("prompt_feedback") or {}
    blocked = feedback.get("blockReason") or feedback.get("block_reason")
    return [*found, f"content_filter: {blocked}"] if blocked else found


def _count(counts: Json, *names: str) -> int | None:
    found = (counts.get(name) for name in names) if isinstance(counts, dict) else ()
    return next((count for count in found if type(count) is int and count >= 0), None)


def _parsed(data: bytes) -> Json:
    text = data.decode(errors="replace").removeprefix("\ufeff")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        what = f"malformed JSON: {describe(text)}" if text.lstrip().startswith(("{", "[")) else describe(text)
        raise ModelError(f"sent no chat reply, but {what}. If this lasts, check base_url.", passing=True) from error
