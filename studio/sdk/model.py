"""What an agent asks of any chat model, and what it gets back."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, TypeAlias

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.sdk.output import Usage
from studio.sdk.resource import Resource

Message: TypeAlias = dict[str, Json]
"""One entry of `messages`, as Chat Completions has it."""

Ending: TypeAlias = Literal["complete", "length", "filtered", "refused", "broken"]
"""Why a reply ended: by itself, at a limit on tokens, by the server's filter, by the model's refusal, or by a fault."""


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: Sequence[Message]
    settings: Mapping[str, Json] = field(default_factory=dict)
    tools: Sequence[Json] = ()
    schema: Json = None
    """The JSON Schema of the object that is asked for; None for free text."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The answer, without any thinking."""
    usage: Usage
    """Every token that is billed."""
    message: Message
    """The assistant's message as it is sent back: with its `tool_calls`, and the thinking that belongs to them."""
    thinking: str = ""
    ending: Ending = "complete"
    reason: str = ""
    """The server's own words for the ending."""
    raw: Mapping[str, Json] = field(default_factory=dict)
    """What the server said, with a stream's pieces joined. It is only logged."""


class Watcher(Protocol):
    """Is shown a reply while it arrives."""

    def text(self, piece: str, *, restart: bool = False) -> None: ...

    def thinking(self, piece: str) -> None: ...


class ModelError(StudioError):
    """A model call failed.

    A `passing` fault may go away, after `retry_after` seconds if the server named a time. `adapted` means that
    the server refused an optional part of the request, which the model will now leave out. `usage` is set if
    the server had begun to answer, and so may charge for the call. `rate_limited` means that calls come too
    fast; it is also `paced` if all calls to the model have slowed down, and trying again is likely to work.
    After one that `ends_conversation`, no fallback takes over.
    """

    ends_conversation = False

    def __init__(
        self,
        message: str,
        *,
        passing: bool = False,
        retry_after: float | None = None,
        rate_limited: bool = False,
        adapted: bool = False,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.paced = False
        self.adapted = adapted
        self.usage = usage


class ChatModel(Resource):
    """A model makes one call at a time, and never retries: that is the agent's job."""

    role = "model"
    __node_template_scope__ = "shared"
    presets: ClassVar[Mapping[str, Mapping[str, Json]]] = {}
    """A provider's name → the start of a config for it. Connect a model and `studio models add` offer these."""

    @property
    def name(self) -> str:
        """What the log calls it."""
        return str(getattr(getattr(self, "config", None), "model_name", self.type_name))

    @property
    def context_tokens(self) -> int | None:
        """The size of its context, if that is known."""
        return None

    @property
    def takes_pdf(self) -> bool:
        """Whether a message may hold a whole PDF, as a `file` part of Chat Completions."""
        return getattr(getattr(self, "config", None), "pdf", "") == "native"

    @classmethod
    def key_address(cls, base_url: str) -> str:
        """The one spelling of a server, under which its key is stored. Raises `StudioError` if it is no address."""
        return base_url.strip()

    async def model_names(self) -> Sequence[str]:
        """The models that its server offers."""
        return ()

    async def fallback(self) -> "ChatModel | None":
        """The opened model that takes a request on which this one has failed for good."""
        return None

    def identity(self) -> Json:
        """Which model this is, without secrets. A result is reused only for the same one."""
        return [self.type_name, hashlib.sha256(repr(self.config).encode()).hexdigest()]

    def request(self, prompt: Prompt) -> dict[str, Json]:
        """The exact body that `complete` will send. Contacts nothing."""
        tools = {"tools": list(prompt.tools)} if prompt.tools else {}
        return {"messages": list(prompt.messages), **tools, **prompt.settings}

    async def complete(self, request: dict[str, Json], watcher: Watcher) -> Reply:
        """Send `request`, showing the reply to `watcher` as it arrives. Raises `ModelError`."""
        raise NotImplementedError
