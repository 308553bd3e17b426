"""Threads: conversations of many runs, each of which starts with what the last one left."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from weakref import WeakValueDictionary

from studio.base.code import in_thread
from studio.base.masking import Secrets, unsealed
from studio.base.problems import StudioError
from studio.base.values import Json, thaw
from studio.engine.execution.carrying import Gained, holders_in, moved
from studio.engine.log.events import Carried
from studio.engine.log.reuse import digest
from studio.engine.log.trace import Mode, mode_of
from studio.runs.identity import Identity
from studio.runs.inputs import checked
from studio.runs.merging import MISSING, merged
from studio.runs.spec import Setup
from studio.sdk.model import Message
from studio.sdk.plan import Plan
from studio.sdk.store import Entry, Query, StoreError
from studio.store.blobs import from_bytes, to_bytes
from studio.store.commits import Owned, TakenError, Update
from studio.store.files import all_held, hold
from studio.store.store import Store
from studio.store.summary import position_at

THREAD, THREAD_FORMAT = "thread", 2
LONGEST_NAME = 200
_POLL_SECONDS = 0.05
_queues: WeakValueDictionary[tuple[object, str], asyncio.Lock] = WeakValueDictionary()
"""The turns on one event loop go in the order in which they came."""


@dataclass(frozen=True)
class PastTurn:
    run: str
    time: float
    input: Mapping[str, Json]
    reply: str
    fields: Mapping[str, Json]
    """The kept fields that it changed."""
    gained: Gained
    holders: Mapping[str, str] = field(default_factory=dict)
    """The memories that the graph had then, from `holders_in`."""
    appended: Mapping[str, Json] = field(default_factory=dict)
    """What it added to the end of kept lists and texts. Those are not among `fields`."""


@dataclass(frozen=True)
class ThreadState:
    turns: int = 0
    fields: Mapping[str, Json] = field(default_factory=dict)
    memories: Mapping[str, Sequence[Message]] = field(default_factory=dict)
    holders: Mapping[str, str] = field(default_factory=dict)

    def memories_for(self, holders: Mapping[str, str]) -> dict[str, Sequence[Message]]:
        """Under the keys that they have in a graph which may have been edited since."""
        return moved(self.memories, self.holders, holders)

    def after(self, turn: PastTurn) -> ThreadState:
        memories = self.memories_for(turn.holders)
        grown = {key: [*memories.get(key, ()), *added][-held:] for key, (added, held) in turn.gained.items() if held}
        longer = {name: self.fields.get(name, end[:0]) + end for name, end in turn.appended.items()}
        return ThreadState(
            self.turns + 1, {**self.fields, **turn.fields, **longer}, {**memories, **grown}, turn.holders
        )


@dataclass(frozen=True)
class Thread:
    """An entry of the store, whose body is its state. Each turn is a batch of its log."""

    store: Store
    graph: Identity
    name: str
    mode: Mode = "live"
    """A dry run's replies are kept apart, so that no real model is ever told that it said them.

    So are a trial's turns. Its first one starts from the live thread of that name.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or len(self.name) > LONGEST_NAME:
            raise StudioError(f"a thread's name must be text of 1 to {LONGEST_NAME} characters")

    @classmethod
    def of(cls, store: Store, setup: Setup, name: str) -> Thread:
        return cls(store, setup.identity, name, mode_of(setup.dry_run, setup.trial))

    @property
    def flags(self) -> dict[str, bool]:
        """Its mode, as it is stored and listed."""
        return {"dry_run": self.mode == "dry run", "trial": self.mode == "trial"}

    @cached_property
    def id(self) -> str:
        mark = {"live": False, "dry run": True, "trial": "trial"}[self.mode]
        return f"thread-{self.graph.key}-{digest([self.name, mark])}"

    def exists(self) -> bool:
        return self._stored() is not None

    def last_used(self) -> float:
        entry = self.store.entry((self._stored() or self).id)
        return (entry.position >> 10) / 1e6 if entry else 0.0

    def state(self, secrets: Secrets | None = None) -> ThreadState:
        """With `secrets`, their values are put back in place of the masks."""
        stored = self._stored()
        try:
            state = ThreadState(**unsealed(self.store.body(stored.id), secrets)) if stored else ThreadState()
        except StoreError as error:
            remedy = f"to start it anew: studio threads delete {self.name} --graph {self.graph.file or self.graph.name}"
            raise StoreError(
                f"the thread '{self.name}' cannot be read ({error.__cause__ or error}); {remedy}"
            ) from None
        return replace(self, mode="live").state(secrets) if self.mode == "trial" and not state.turns else state

    def turns(self, secrets: Secrets | None = None) -> list[PastTurn]:
        """Oldest first."""
        stored = self._stored()
        return [PastTurn(**unsealed(turn, secrets)) for turn in self.store.batches(stored.id)] if stored else []

    def delete(self) -> None:
        """Its runs stay in the store."""
        self.store.delete((self._stored() or self).id)

    def branch(self, name: str, turns: int, secrets: Secrets) -> Thread:
        """A new thread that has only the first `turns` of this one."""
        if (other := replace(self, name=name)).exists():
            raise StudioError(f"there is already a thread '{name}'")
        with secrets.required_by(f"the thread '{self.name}'"):
            first = self.turns(secrets)[:turns]
        other.add(first, secrets)
        hold(self.store, other.id, *all_held(self.store, (self._stored() or self).id))
        return other

    def add(self, turns: Iterable[PastTurn], secrets: Secrets) -> None:
        """Those that it does not have yet."""
        with self.take(secrets) as owned:
            known = {turn.run: turn for turn in self.turns(secrets)}
            for turn in (each for each in turns if each.run not in known):
                owned.write(Update(batch=to_bytes(secrets.sealed(vars(known.setdefault(turn.run, turn))))))
            state = reduce(ThreadState.after, known.values(), ThreadState())
            used = max((turn.time for turn in known.values()), default=time.time())
            owned.release(self.update(state, used, secrets))

    def take(self, secrets: Secrets) -> Owned:
        """Raises `TakenError` while a turn is under way."""
        if (stored := self._stored()) and stored is not self:
            stored.move_to(self.graph, secrets)
        gather_threads(self.store, self.graph, secrets)
        return self.store.own(self._entry(time.time()), to_bytes("{}"))

    def move_to(self, graph: Identity, secrets: Secrets) -> None:
        with self.store.take(self.id):
            with secrets.required_by(f"the thread '{self.name}'"):
                turns = self.turns(secrets)
            (moved := replace(self, graph=Identity(*graph[:2], (graph.key,)))).add(turns, secrets)
            hold(self.store, moved.id, *all_held(self.store, self.id))
        self.delete()

    def update(self, state: ThreadState, used: float, secrets: Secrets) -> Update:
        return Update(self._entry(used), body=to_bytes(secrets.sealed(vars(state))), durable=True)

    def _entry(self, used: float) -> Entry:
        about = {"format": THREAD_FORMAT, "graph": self.graph[:2], "name": self.name, **self.flags}
        return Entry(self.id, position_at(used), to_bytes(json.dumps(about)), THREAD, self.graph.key)

    def _stored(self) -> Thread | None:
        """It may still lie under a key that its graph had earlier. Its next turn moves it."""
        earlier = (replace(self, graph=Identity(*self.graph[:2], (key,))) for key in self.graph.thread_keys[1:])
        return next((each for each in (*earlier, self) if self.store.entry(each.id)), None)


def threads_in(store: Store, graph: Identity | None = None) -> Iterator[Thread]:
    """Those of one graph or of all, the last one used first."""
    labels = [{"graph": key} for key in graph.thread_keys] if graph else [{}]
    for entry in store.entries(*(Query({"kind": THREAD, **each}) for each in labels)):
        about = from_bytes(entry.about, entry.id)
        if about["format"] > THREAD_FORMAT:
            raise StoreError(f"a newer Agent Graph Studio wrote the thread '{about['name']}'")
        own = Identity(about["graph"][0], about["graph"][1], (entry.graph,))
        yield Thread(store, own, about["name"], mode_of(about["dry_run"], about["trial"]))


def gather_threads(store: Store, graph: Identity, secrets: Secrets) -> None:
    """From the keys that the graph had before it got a file, or an id with which its file may move next."""
    for thread in threads_in(store, Identity(*graph[:2], graph.keys[1:])) if graph.keys[1:] else ():
        with contextlib.suppress(StudioError):  # It moves with its own next turn.
            thread.move_to(graph, secrets)


class NextTurn:
    """Implements the engine's `Turn`."""

    def __init__(self, thread: Thread, plan: Plan, given: Mapping[str, Json], secrets: Secrets) -> None:
        self._thread, self._plan, self._given, self._secrets = thread, plan, given, secrets
        self._holders = holders_in(plan)

    def expected_input(self) -> Mapping[str, Json]:
        """Checks the input before anything is stored. Another turn may yet change the kept fields."""
        kept: Mapping[str, Json] = {}
        if any(name not in self._given for name in self._plan.keep if name in (self._plan.inputs or ())):
            kept = self._thread.state().fields
        checked(self._plan, self._given, kept)
        return self._given

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        async with _queues.setdefault((asyncio.get_running_loop(), self._thread.id), asyncio.Lock()):
            taking = asyncio.ensure_future(self._take_when_free())
            self._wanted = True
            try:
                self._owned = await asyncio.shield(taking)
                with self._secrets.required_by(f"the thread '{self._thread.name}'"):
                    self._state = await in_thread(lambda: self._thread.state(self._secrets))
                yield
            finally:
                self._wanted = False
                if owned := await taking:
                    await asyncio.wrap_future(owned.release())

    async def _take_when_free(self) -> Owned | None:
        while self._wanted:
            with contextlib.suppress(TakenError):
                return await in_thread(lambda: self._thread.take(self._secrets))
            await asyncio.sleep(_POLL_SECONDS)
        return None

    def carried(self) -> Carried:
        kept = {name: value for name, value in self._state.fields.items() if name in self._plan.keep}
        fields = checked(self._plan, self._given, kept)
        memories = {key: held for key, held in self._state.memories_for(self._holders).items() if key in self._holders}
        return {"input": fields, "memories": memories, "turn": self._state.turns + 1}

    def is_late(self, began: Carried) -> bool:
        return began["turn"] != self._state.turns + 1

    def _joined(self, kept: dict[str, Json], began: Carried, turns: Sequence[PastTurn]) -> dict[str, Json]:
        """A late turn's kept fields, with what the turns that came between made of them."""
        start, now = thaw(dict(began["input"])), self._state.fields
        since = {name for turn in turns[began["turn"] - 1 :] for name in (*turn.fields, *turn.appended)}
        if began["turn"] > len(turns) + 1:  # The thread was deleted, so what the turn began with is forgotten.
            own = {name: value for name, value in kept.items() if digest(value) != digest(start.get(name, MISSING))}
            kept = {
                name: value if name in now else merged(start.get(name, MISSING), type(value)(), value)
                for name, value in own.items()
            }
        for name in kept.keys() & now.keys():
            if name in since or name not in self._given:
                kept[name] = merged(start.get(name, MISSING), now[name], kept[name])
        return kept

    async def finish(self, run_id: str, began: Carried, output: Mapping[str, Json], reply: str, gained: Gained) -> None:
        now, kept = self._state.fields, {name: output[name] for name in self._plan.keep if name in output}
        if self.is_late(began):  # It must not undo the later turns, so only its own changes are taken in.
            turns = await in_thread(self._thread.turns)
            if any(turn.run == run_id for turn in turns):
                return
            earlier = self._state.memories_for(self._holders)
            gained = {key: (added, len(earlier.get(key, ())) + len(added)) for key, (added, _) in gained.items()}
            kept = self._joined(kept, began, turns)
        changed = {name: value for name, value in kept.items() if digest(value) != digest(now.get(name, MISSING))}
        ends = {name: end for name, value in changed.items() if (end := _end_added(now.get(name), value))}
        changed = {name: value for name, value in changed.items() if name not in ends}
        turn = PastTurn(run_id, time.time(), thaw(dict(self._given)), reply, changed, gained, self._holders, ends)
        update, owned = self._thread.update(self._state.after(turn), turn.time, self._secrets), self._owned
        batch = to_bytes(self._secrets.sealed(vars(turn)))
        assert owned
        writing = asyncio.ensure_future(in_thread(lambda: owned.write(update._replace(batch=batch))))
        while not writing.done():
            with contextlib.suppress(asyncio.CancelledError):  # A stop comes too late now: the turn has happened.
                await asyncio.shield(writing)
        writing.result()


def _end_added(old: Json, new: Json) -> Json:
    """So that a thread stores what a turn adds, and not the whole list again."""
    is_same_kind = isinstance(old, str | list) and type(new) is type(old)
    return new[len(old) :] if is_same_kind and json.dumps(new[: len(old)]) == json.dumps(old) else None
