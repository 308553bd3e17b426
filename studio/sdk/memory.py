"""What an agent consults before it asks its model."""

import contextlib
import uuid
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.variables import substitute
from studio.sdk.model import Message
from studio.sdk.node import Sink
from studio.sdk.plan import PlannedResource
from studio.sdk.resource import Resource
from studio.sdk.state import State
from studio.sdk.tool import Tool


class Memory(Resource):
    """Subclass this and write `recall`. `reader` is the `role_name` of the agent that asks."""

    role = "memory"
    conversation_config: ClassVar[Mapping[str, Json] | None] = None
    """With these settings it holds the conversation: the run gives `remember` each turn, and no agent does."""
    facts_config: ClassVar[Mapping[str, Json] | None] = None
    """With these settings it keeps facts about the caller, in `Host.facts`. The window then lists those."""
    tool_names: ClassVar[Sequence[str]] = ()
    """Those of `own_tools`."""

    def given(self, state: State) -> Self:
        """What an agent with this input consults, if that depends on the `subject_fields`."""
        return self

    def own_tools(self) -> Sequence[Tool]:
        """Those that an agent gets along with this memory."""
        return ()

    async def recall(self, query: str, reader: str, sink: Sink) -> Sequence[Message]:
        """The messages to put before the prompt, which is `query`. The debugger also calls it, to show a request."""
        raise NotImplementedError

    async def recall_after(self, before: str, query: str, reader: str, sink: Sink) -> Sequence[Message]:
        """Called in place of `recall` when the agent has a history. `before` is its last prompt and reply."""
        return await self.recall(query, reader, sink)

    async def remember(self, messages: Sequence[Message]) -> None:
        """Take in a prompt and its reply, which may have a `speaker`. A resume gives them again."""

    def carried(self) -> Sequence[Message] | None:
        """The messages that a thread gives to `remember` in its next turn. None if this memory is not carried."""
        return None

    def verbatim(self) -> Sequence[Message] | None:
        """`carried` as it would be without this run's summaries, which later turns may have outdated."""
        return self.carried()

    async def fingerprint(self, reader: str) -> Sequence[Json]:
        """All that decides `recall`, beside its config and the query. Unless this is known, a fork reuses nothing."""
        return [uuid.uuid4().hex]


def holds_conversation(resource: PlannedResource) -> bool:
    wanted = getattr(resource.kind, "conversation_config", None)
    if wanted is None:
        return False
    with contextlib.suppress(StudioError):  # A var that is missing is reported elsewhere.
        return all(substitute(resource.config.get(key), resource.vars) == value for key, value in wanted.items())
    return False


def is_carried(resource: PlannedResource) -> bool:
    """Whether a thread takes what it holds into the next turn."""
    return getattr(resource.kind, "carried", Memory.carried) is not Memory.carried


def holds_facts(resource: PlannedResource) -> bool:
    return getattr(resource.kind, "facts_config", None) is not None
