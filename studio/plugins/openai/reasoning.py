"""The thinking that Chat Completions servers send beside a reply's text, and want back with a tool call."""

from studio.sdk import Json, Message
from studio.sdk.helpers import well_formed

_TEXTS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_BLOCKS = ("reasoning_details", "thinking_blocks")
_SEALED = ("extra_content", "reasoning_opaque")
_GROWING = ("text", "summary", "thinking")
REASONING_KEYS = (*_TEXTS, *_BLOCKS, *_SEALED)


class Reasoning:
    """Keeps each form as it came, since a server checks its own signatures."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._blocks: dict[str, list[dict[str, Json]]] = {}
        self._sealed: Message = {}

    def take(self, message: Message, *, whole: bool) -> str:
        """Add a message or a piece of one, and give the thinking that can be read in it. Forms repeat each other."""
        readable = ""
        for key in REASONING_KEYS:
            if (value := message.get(key)) is None:
                continue
            if key in _TEXTS and isinstance(value, str):
                self._texts.setdefault(key, []).append(value)
                readable = readable or value
            elif key in _BLOCKS and isinstance(value, list):
                for block in value:
                    _add_block(self._blocks.setdefault(key, []), block, whole)
                readable = readable or "".join(text_in(block) for block in value)
            elif value:
                self._sealed[key] = value
        return readable

    def to_send_back(self) -> Message:
        texts = {key: well_formed("".join(pieces)) for key, pieces in self._texts.items()}
        # DeepSeek misses even an empty `reasoning_content`.
        return {k: text for k, text in texts.items() if text or k == "reasoning_content"} | self._blocks | self._sealed


def text_in(part: Json) -> str:
    """The text of a part of a message, or of a list of parts."""
    if isinstance(part, list):
        return "".join(map(text_in, part))
    if isinstance(part, dict):
        return next((text_in(part[key]) for key in _GROWING if part.get(key)), "")
    return part if isinstance(part, str) else ""


def _add_block(blocks: list[dict[str, Json]], piece: dict[str, Json], whole: bool) -> None:
    """A stream sends a block's text in pieces, and its signature last."""
    last = blocks[-1] if blocks and not whole else None
    if (
        last is None
        or "data" in piece
        or (last.get("signature") and piece.get("signature") not in (None, "", last["signature"]))
        or (last.get("signature") and text_in(piece) and piece.get("index") is None)
        or any(
            piece.get(key) is not None and last.get(key) not in (None, piece[key]) for key in ("type", "index", "id")
        )
    ):
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if key in _GROWING and isinstance(value, str):
            last[key] = (last.get(key) or "") + value
        elif value or key not in last:
            last[key] = value
