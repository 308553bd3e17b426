"""Carries what memories hold from one run into another."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeAlias

from studio.base.file_values import by_name, files_in, with_attached
from studio.base.names import without_root
from studio.base.values import Json
from studio.base.variables import as_text
from studio.engine.log.events import Carried
from studio.engine.log.reuse import digest
from studio.engine.reply import MESSAGE
from studio.sdk.memory import Memory, holds_conversation
from studio.sdk.model import Message
from studio.sdk.plan import Plan, PlannedNode, PlannedResource

EVERY_MEMORY = "*"
"""In place of a memory's key: messages for each one that a thread would carry."""
CONVERSATION = "conversation"
"""The one key of all the memories that hold the conversation, so that no edit of the graph loses it."""
_OF_A_TEAM = " owns its conversation"
"""Ends the key of a team's own, which holds only what that team was given and what it answered."""

Gained: TypeAlias = Mapping[str, tuple[Sequence[Message], int]]
"""A memory's key → the messages that a run added to it, and how many it holds in all."""


class Turn(Protocol):
    """A run's place in a thread."""

    def held(self) -> AbstractAsyncContextManager[None]:
        """Waits until no other turn is under way."""

    def carried(self) -> Carried:
        """The turn's whole input, and what its memories start with."""

    def is_late(self, began: Carried) -> bool:
        """Whether other turns have ended since this one began."""

    async def finish(
        self, run_id: str, began: Carried, output: Mapping[str, Json], reply: str, gained: Gained
    ) -> None: ...


class CarriedMemories:
    """Fills each memory as a run opens it, and tells afterwards what it gained."""

    def __init__(self, plan: Plan, messages: Mapping[str, Sequence[Message]]) -> None:
        self._messages = moved(messages, {}, holders_in(plan)) if messages else messages
        self._opened: list[tuple[str, Memory, Sequence[Message]]] = []
        self._teams: dict[PlannedNode, tuple[Mapping[str, Json], str]] = {}
        self._plan = plan
        self._declared_in = _declarers(plan)

    async def fill(self, memory: object, resource: PlannedResource, owner: PlannedNode | None) -> None:
        if isinstance(memory, Memory) and memory.carried() is not None:
            key = _key(resource, owner, self._declared_in)
            await memory.remember(self._messages.get(key) or self._messages.get(EVERY_MEMORY, ()))
            self._opened.append((key, memory, list(memory.carried() or ())))

    def team_answered(self, team: PlannedNode, given: Mapping[str, Json], written: Mapping[str, Json]) -> None:
        """One that runs several times in a turn keeps its first input and its last reply."""
        self._teams[team] = self._teams.get(team, (given,))[0], as_text(written.get(MESSAGE, ""))

    async def add_turn(
        self,
        given: Mapping[str, Json],
        reply: str,
        open_: Callable[[object, PlannedResource], Awaitable[Memory]],
        is_turned_down: bool,
    ) -> None:
        """Give the turn to each memory of the conversation, whether or not one of its agents took part."""
        turn = as_exchange(given, reply, self._plan)
        of_teams = {
            ref.resource for node in self._plan.nodes.values() if node.hands_off for ref in node.resource_refs()
        }
        for resource in filter(holds_conversation, self._plan.resources):
            if resource not in of_teams:
                await (await open_(resource, resource)).remember(turn)
                continue
            for team, (asked, answered) in self._teams.items():
                exchange = as_exchange(asked, reply if is_turned_down else answered, self._plan)
                await (await open_((resource, team), resource)).remember(exchange)

    def gained(self, is_late: bool) -> Gained:
        gains: dict[str, tuple[Sequence[Message], int]] = {}
        for key, memory, earlier in self._opened:
            known, held = set(map(id, earlier)), (memory.verbatim() if is_late else memory.carried()) or ()
            gain = [message for message in held if id(message) not in known], len(held)
            # Several may hold the conversation. The longest of those that were given the turn counts.
            gains[key] = max(gains.get(key, gain), gain, key=lambda each: (bool(each[0]), each[1]))
        return gains


def as_exchange(given: Mapping[str, Json], reply: str, plan: Plan) -> list[Message]:
    said = {name: value for name, value in given.items() if name not in plan.keep and not _is_inline(value)}
    asked = as_text(given.get(MESSAGE) or by_name(next(iter(said.values())) if len(said) == 1 else said))
    asked = with_attached(asked, files_in(said))
    # Servers refuse a message without text.
    return [{"role": "user", "content": asked or "…"}, {"role": "assistant", "content": reply or "…"}]


def _is_inline(value: Json) -> bool:
    """An image or a file, which would be sent again as text with every later turn."""
    return isinstance(value, str) and value.startswith("data:")


def holders_in(plan: Plan) -> dict[str, str]:
    """Each memory's key → a digest of its agent's settings, by which it is known again under another name."""
    holders: dict[str, str] = {}
    declared_in = _declarers(plan)
    for node in plan.nodes.values():
        for ref in node.resource_refs():
            if ref.resource.kind is None or ref.resource.kind.serves("memory"):
                key = _key(ref.resource, None if ref.lifecycle == "shared" else node, declared_in)
                own = node.kind.memories_setting if node.kind else ""
                holders.setdefault(key, digest({k: v for k, v in node.config.items() if k != own}))
    return holders


def moves(filled: Collection[str], before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """Old key → new key, of the memories whose agent, container or resource was renamed or moved.

    `before` and `now` are from `holders_in`. Without `before`, only the keys of the `filled` memories are known.
    """
    known = before or dict.fromkeys(filter(EVERY_MEMORY.__ne__, filled), "")
    gone, new = [key for key in known if key not in now], [key for key in now if key not in known]
    marks = {**known, **now}
    likenesses: list[Callable[[str, str, str, str], object]] = [
        lambda key, path, verb, name: (without_root(path), verb, name),
        lambda key, path, verb, name: (path.rpartition(">")[2], verb, name, marks[key]),
        lambda key, path, verb, name: (verb, name, marks[key]),
        lambda key, path, verb, name: (path.rpartition(">")[2], verb, name),
        lambda key, path, verb, name: (path, verb),
        lambda key, path, verb, name: (verb, marks[key]),
        lambda key, path, verb, name: (verb, name),
    ]
    found: dict[str, str] = {}
    for likeness in likenesses if gone and new else ():
        olds = _grouped((key for key in gone if key not in found), likeness)
        news = _grouped((key for key in new if key not in found.values()), likeness)
        for like, keys in olds.items():
            # Several that are alike are told apart by their order in the graph, if that is known.
            if len(keys) == len(news[like]) and (before or len(keys) == 1):
                found.update(zip(keys, news[like], strict=True))
    return found


def moved(
    memories: Mapping[str, Sequence[Message]], before: Mapping[str, str], now: Mapping[str, str]
) -> dict[str, Sequence[Message]]:
    """The memories under the keys that they have `now`. A conversation that is new goes on from the fullest other."""
    to = moves(memories, before, now)
    found = {key: messages for key, messages in memories.items() if key not in to}
    found |= {new: memories[old] for old, new in to.items() if old in memories}
    source = max(filter(_is_conversation, memories), key=lambda key: (key in before, len(memories[key])), default="")
    for key in filter(_is_conversation, now):
        # Even an empty one is noted, so that a team which has had no turn yet is not new in the next.
        if key not in found or (key == CONVERSATION and before and key not in before):
            found[key] = memories.get(source, [])
    return found


def _is_conversation(key: str) -> bool:
    return key == CONVERSATION or key.endswith(_OF_A_TEAM)


def _grouped(keys: Iterable[str], likeness: Callable[[str, str, str, str], object]) -> dict[object, list[str]]:
    groups = defaultdict(list)
    for key in keys:
        path, verb, name = key.partition(" owns " if " owns " in key else " shares ")
        groups[likeness(key, path, verb, name)].append(key)
    return groups


def _key(resource: PlannedResource, owner: PlannedNode | None, declared_in: Mapping[PlannedResource, str]) -> str:
    if holds_conversation(resource):
        return owner.path + _OF_A_TEAM if owner and owner.hands_off else CONVERSATION
    return f"{owner.path} owns {resource.name}" if owner else f"{declared_in.get(resource)} shares {resource.name}"


def _declarers(plan: Plan) -> dict[PlannedResource, str]:
    paths: dict[PlannedResource, str] = {}
    for node in (plan.root, *plan.nodes.values()):
        for resource in node.body.resources.values() if node.body else ():
            paths.setdefault(resource, node.path)
    return paths
