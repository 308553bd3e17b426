"""Notices a prompt that the server has shortened."""

import re
from collections.abc import Iterator, Sequence

from studio.sdk import Json, Message

_DENSE_SCRIPTS = "\u2e80-\ud7ff"
_AT_LEAST_A_TOKEN = rf"[{_DENSE_SCRIPTS}]{{1,2}}|\d{{1,3}}|[^\W\d_{_DENSE_SCRIPTS}]{{1,12}}"  # Slow to compile.
_SMALLEST_CUT_PROMPT = 256
_USUAL_CHARACTERS_A_TOKEN = 4
_CONTEXT_SIZES = (2048, 4096, 8192, 16384, 32768)


def cut_prompt_warning(messages: Sequence[Message], counted: int | None) -> str:
    """Some servers drop what does not fit their context, with no error. Only their count of tokens shows it."""
    text = "\n".join(text for message in messages for text in _texts(message.get("content")))
    if not counted or len(text) < max(counted, _SMALLEST_CUT_PROMPT):
        return ""
    is_full = any(size - 8 <= counted <= size for size in _CONTEXT_SIZES)
    if not (is_full and len(text) > counted * _USUAL_CHARACTERS_A_TOKEN):
        too_many = max(counted * 5 // 4, _SMALLEST_CUT_PROMPT)
        if not any(number > too_many for number, _ in enumerate(re.finditer(_AT_LEAST_A_TOKEN, text))):
            return ""
    return (
        f"the server seems to have cut the prompt: it counted only {counted:,} tokens for {len(text):,} characters. "
        "Give the model a larger context (in Ollama, OLLAMA_CONTEXT_LENGTH), or send less"
    )


def _texts(content: Json) -> Iterator[str]:
    for part in content if isinstance(content, list | tuple) else [content]:
        if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
            yield text
