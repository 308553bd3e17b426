"""Notices a prompt that the server has shortened. Some drop what does not fit their context, with no error."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from studio.sdk import Json, Message

_DENSE_SCRIPTS = "\u2e80-\ud7ff"
_AT_LEAST_A_TOKEN = rf"[{_DENSE_SCRIPTS}]{{1,2}}|\d{{1,3}}|[^\W\d_{_DENSE_SCRIPTS}]{{1,12}}"  # Slow to compile.
_SMALLEST_CUT_PROMPT = 256
_MOST_CHARACTERS_A_TOKEN = 4.5
_USUAL_SIZES = [2**power for power in range(9, 21)]


def is_counted_short(messages: Sequence[Message], counted: int) -> bool:
    """Whether the server counted far fewer tokens than any model would need for them."""
    text, too_many = _text_of(messages), max(counted * 5 // 4, _SMALLEST_CUT_PROMPT)
    return bool(counted and len(text) > too_many and any(islice(re.finditer(_AT_LEAST_A_TOKEN, text), too_many, None)))


def is_cut(messages: Sequence[Message], counted: int, context_tokens: int | None) -> bool:
    """A short count alone is no proof, since some servers leave out the tokens in their cache."""
    own = [context_tokens] if context_tokens else []
    if fills_context(counted, context_tokens):
        letters = len(" ".join(re.findall(r"\w+", _text_of(messages))))
        return letters > counted * _MOST_CHARACTERS_A_TOKEN or is_counted_short(messages, counted)
    is_near = any(0.95 * size <= counted <= size + 8 for size in (*_USUAL_SIZES, *own))
    uncached = takewhile(lambda message: message["role"] != "assistant", reversed(messages))
    return is_near and is_counted_short(list(uncached), counted)


def fills_context(tokens: int, context_tokens: int | None) -> bool:
    """Whether a request and its reply came to just the size of a context."""
    return any(size - 8 <= tokens <= size + 2 for size in ([context_tokens] if context_tokens else _USUAL_SIZES))


def _text_of(messages: Sequence[Message]) -> str:
    return "\n".join(text for message in messages for text in _texts(message.get("content")))


def _texts(content: Json) -> Iterator[str]:
    for part in content if isinstance(content, list | tuple) else [content]:
        if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
            yield text
