"""What an agent consults before it asks its model."""

import uuid
from collections.abc import Sequence

from studio.base.values import Json
from studio.sdk.model import Message
from studio.sdk.node import Sink
from studio.sdk.resource import Resource


class Memory(Resource):
    """Subclass this and write `recall`. `reader` is the `role_name` of the agent that asks."""

    role = "memory"

    async def recall(self, query: str, reader: str, sink: Sink) -> Sequence[Message]:
        """The messages to put before the prompt, which is `query`. The debugger also calls it, to show a request."""
        raise NotImplementedError

    async def remember(self, messages: Sequence[Message]) -> None:
        """Take in a prompt and its reply, which may have a `speaker`. A resume gives them again."""

    def carried(self) -> Sequence[Message] | None:
        """The messages that a thread gives to `remember` in its next turn. None if this memory is not carried."""
        return None

    async def fingerprint(self, reader: str) -> Sequence[Json]:
        """All that decides `recall`, beside its config and the query. Unless this is known, a fork reuses nothing."""
        return [uuid.uuid4().hex]
