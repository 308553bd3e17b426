"""What an agent asks of any chat model, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from studio.document.problems import StudioError
from studio.document.values import Json
from studio.engine.output import Usage
from studio.engine.resources import Resource

Message: TypeAlias = dict[str, Json]
"""One entry of `messages`, as Chat Completions has it."""

TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: Sequence[Message]
    settings: Mapping[str, Json] = field(default_factory=dict)
    tools: Sequence[Json] = ()
    schema: Json = None
    """The JSON Schema of the object that is asked for; None for free text."""


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    """The assistant's message, in the form in which it can be sent back."""
    finish_reason: str
    usage: Usage
    raw: Json
    """What the server said, with a stream's pieces joined."""

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")


class ModelError(StudioError):
    """A model call failed.

    A `passing` fault may go away, after `retry_after` seconds if the server named a time. `adapted` means that
    the server refused an optional part of the request, which the model will now leave out. `usage` is set if
    the server had begun to answer, and so may charge for the call.
    """

    def __init__(
        self,
        message: str,
        *,
        passing: bool = False,
        retry_after: float | None = None,
        adapted: bool = False,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after
        self.adapted = adapted
        self.usage = usage


class ChatModel(Resource):
    """A model makes one call at a time, and never retries: that is the agent's job."""

    role = "model"
    __node_template_scope__ = "shared"

    def identity(self) -> Json:
        """Which model this is, without secrets. A result is reused only for the same one."""
        raise NotImplementedError

    def request(self, prompt: Prompt) -> dict[str, Json]:
        """The exact body that `complete` will send. Contacts nothing."""
        raise NotImplementedError

    async def complete(self, request: dict[str, Json], on_text: Callable[[str], None]) -> Reply:
        """Send `request`, passing text to `on_text` as it arrives. Raises `ModelError`."""
        raise NotImplementedError
