"""A chat message, and a queue of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from studio.sdk import Json


class Message(NamedTuple):
    text: str
    role: str = "assistant"
    source: str = ""
    """The title of the node that it came from."""
    kept: bool = False
    """It outlasts the context window."""
    fixed_role: bool = False
    """Edges leave its role alone."""
    split: bool = False
    """A dynamic node splits it into units."""

    def to_json(self) -> Json:
        return {key: value for key, value in self._asdict().items() if value or key == "text"}

    def sent_as(self, role: str, source: str) -> Message:
        return self._replace(role=self.role if self.fixed_role else role, source=source)


def messages_from(values: Iterable[Json]) -> list[Message]:
    return [Message(**value) for value in values]


def flattened(messages: Iterable[Message]) -> str:
    """Messages as one text, each under a line that names its source."""
    return "\n\n".join(f"=== INPUT FROM {m.source or 'UNKNOWN'} ({m.role}) ===\n\n{m.text}" for m in messages)


def trimmed(queue: Sequence[Message], window: int) -> list[Message]:
    """The kept messages and the newest others, up to `window` in all. A negative window holds everything."""
    if window < 0:
        return list(queue)
    unkept = [index for index, message in enumerate(queue) if not message.kept]
    dropped = set(unkept[: max(0, len(queue) - window)])
    return [message for index, message in enumerate(queue) if index not in dropped]
