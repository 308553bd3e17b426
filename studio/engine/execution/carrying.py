"""Carries what memories hold from one run into another."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeAlias

from studio.base.values import Json
from studio.engine.log.events import Carried
from studio.sdk.memory import Memory
from studio.sdk.model import Message
from studio.sdk.plan import Plan, PlannedNode, PlannedResource

EVERY_MEMORY = "*"
"""In place of a memory's key: messages for each one that a thread would carry."""

Gained: TypeAlias = Mapping[str, tuple[Sequence[Message], int]]
"""A memory's key → the messages that a run added to it, and how many it holds in all."""


class Turn(Protocol):
    """A run's place in a thread."""

    def held(self) -> AbstractAsyncContextManager[None]:
        """Waits until no other turn is under way."""

    def carried(self) -> Carried:
        """The turn's whole input, and what its memories start with."""

    async def finish(self, run_id: str, began: Carried, output: Mapping[str, Json], gained: Gained) -> None: ...


class CarriedMemories:
    """Fills each memory as a run opens it, and tells afterwards what it gained."""

    def __init__(self, plan: Plan, messages: Mapping[str, Sequence[Message]]) -> None:
        self._messages = messages
        self._opened: dict[str, tuple[Memory, Sequence[Message]]] = {}
        self._declared_in: dict[PlannedResource, str] = {}
        for node in (plan.root, *plan.root.walk()):
            for resource in node.body.resources.values() if node.body else ():
                self._declared_in.setdefault(resource, node.path)

    async def fill(self, memory: object, resource: PlannedResource, owner: PlannedNode | None) -> None:
        if isinstance(memory, Memory) and memory.carried() is not None:
            key = (
                f"{owner.path} owns {resource.name}"
                if owner
                else f"{self._declared_in.get(resource)} shares {resource.name}"
            )
            await memory.remember(self._messages.get(key) or self._messages.get(EVERY_MEMORY, ()))
            self._opened[key] = memory, list(memory.carried() or ())

    def gained(self) -> Gained:
        gains = {}
        for key, (memory, earlier) in self._opened.items():
            known, held = set(map(id, earlier)), memory.carried() or ()
            gains[key] = [message for message in held if id(message) not in known], len(held)
        return gains
