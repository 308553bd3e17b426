"""Threads: conversations of many runs, each of which starts with what the last one left."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from weakref import WeakValueDictionary

from studio.base.code import in_thread
from studio.base.masking import Secrets, unsealed
from studio.base.problems import StudioError
from studio.base.values import Json, thaw
from studio.engine.execution.carrying import Gained, holders_in, moved, moves
from studio.engine.log.events import Carried
from studio.engine.log.reuse import digest
from studio.engine.log.trace import Mode, mode_of
from studio.runs.inputs import checked
from studio.sdk.model import Message
from studio.sdk.plan import Plan
from studio.sdk.store import OwnedRun, StoreError
from studio.store.journal import RECORDS, Journal

THREAD_FORMAT = 1
THREADS = f"{RECORDS}threads-"
LONGEST_NAME = 200
_POLL_SECONDS = 0.05
_TRIES_WHILE_FREE = 3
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


@dataclass(frozen=True)
class ThreadState:
    turns: int = 0
    fields: Mapping[str, Json] = field(default_factory=dict)
    memories: Mapping[str, Sequence[Message]] = field(default_factory=dict)
    holders: Mapping[str, str] = field(default_factory=dict)

    def memories_for(self, holders: Mapping[str, str]) -> dict[str, Sequence[Message]]:
        """Under the keys that they have in a graph which may have been edited since."""
        return moved(self.memories, moves(self.memories, self.holders, holders))

    def after(self, turn: PastTurn) -> ThreadState:
        memories = self.memories_for(turn.holders)
        grown = {key: [*memories.get(key, ()), *added][-held:] for key, (added, held) in turn.gained.items() if held}
        return ThreadState(self.turns + 1, {**self.fields, **turn.fields}, {**memories, **grown}, turn.holders)


@dataclass(frozen=True)
class Thread:
    """It is stored as a run is: its state is a fact, and each turn is a batch of its log."""

    journal: Journal
    graph: str
    name: str
    dry_run: bool = False
    """A stand-in's replies are kept apart, so that no real model is ever told that it said them."""
    trial: bool = False
    """So are a trial's turns. Its first one starts from the live thread of that name."""
    secrets: Secrets | None = field(default=None, compare=False)
    """Fills the masks in what is read."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or len(self.name) > LONGEST_NAME:
            raise StudioError(f"a thread's name must be text of 1 to {LONGEST_NAME} characters")

    @property
    def mode(self) -> Mode:
        return mode_of(self.dry_run, self.trial)

    @property
    def id(self) -> str:
        return f"{_group(self.graph)}.{digest([self.name, self.dry_run or (self.trial and 'trial')])}"

    def exists(self) -> bool:
        return self.journal.has(self.id)

    def state(self) -> ThreadState:
        state = ThreadState(**self._fact("state")) if self.exists() else ThreadState()
        return replace(self, trial=False).state() if self.trial and not state.turns else state

    def turns(self) -> list[PastTurn]:
        """Oldest first."""
        batches = self.journal.store.batches(self.id, 0) if self.exists() else []
        return [PastTurn(**unsealed(turn, self.secrets)) for turn in batches]

    def delete(self) -> None:
        """Its runs stay in the store."""
        self.journal.delete(self.id)

    def branch(self, name: str, turns: int) -> Thread:
        """A new thread that has only the first `turns` of this one."""
        other, state = replace(self, name=name), ThreadState()
        if other.exists():
            raise StudioError(f"there is already a thread '{name}'")
        with (secrets := Secrets() if self.secrets is None else self.secrets).required_by(f"the thread '{self.name}'"):
            kept = replace(self, secrets=secrets).turns()[:turns]
        owned = other.take()
        try:
            for turn in kept:
                state = state.after(turn)
                owned.write({"state": secrets.sealed(asdict(state))}, secrets.sealed(asdict(turn)))
        finally:
            owned.release()
        return other

    def take(self) -> OwnedRun:
        if self.exists():
            return self.journal.store.take(self.id)
        about = {"format": THREAD_FORMAT, "graph": self.graph, "name": self.name, "dry_run": self.dry_run}
        about["trial"] = self.trial
        return self.journal.store.create(self.id, {"thread": json.dumps(about), "state": "{}"})

    def _fact(self, name: str) -> Json:
        try:
            _about(self.journal, self.id)
            return unsealed(self.journal.store.fact(self.id, name), self.secrets)
        except StoreError as error:
            remedy = f"to start it anew: studio threads delete {self.name} --graph {self.graph}"
            raise StoreError(
                f"the thread '{self.name}' cannot be read ({error.__cause__ or error}); {remedy}"
            ) from error


def threads_in(journal: Journal, graph: str | None = None) -> Iterator[Thread]:
    """Those of one graph or of all, the last one used first."""
    ids = [each for group in ([_group(graph)] if graph else journal.groups(THREADS)) for each in journal.ids(group)]
    for thread_id in sorted(ids, key=lambda each: journal.store.last_written(each) or 0, reverse=True):
        with contextlib.suppress(StoreError):  # It is being made or deleted.
            about = _about(journal, thread_id)
            yield Thread(journal, about["graph"], about["name"], about["dry_run"], about.get("trial", False))


def _group(graph: str) -> str:
    return THREADS + digest(graph)


def _about(journal: Journal, thread_id: str) -> Json:
    about = journal.store.fact(thread_id, "thread")
    if about["format"] > THREAD_FORMAT:
        raise StoreError(f"a newer Agent Graph Studio wrote it, in format {about['format']}")
    return about


class NextTurn:
    """Implements the engine's `Turn`."""

    def __init__(self, thread: Thread, plan: Plan, given: Mapping[str, Json], secrets: Secrets) -> None:
        self._thread, self._plan, self._given, self._secrets = replace(thread, secrets=secrets), plan, given, secrets
        self._holders = holders_in(plan)

    def expected_input(self) -> Mapping[str, Json]:
        """Checks the input before anything is stored. Another turn may yet change the kept fields."""
        kept: Mapping[str, Json] = {}
        if any(name not in self._given for name in self._plan.keep if name in (self._plan.inputs or ())):
            with contextlib.suppress(StoreError):  # Another process is making it, so it holds nothing yet.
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
                    self._state = await in_thread(self._thread.state)
                yield
            finally:
                self._wanted = False
                if owned := await taking:
                    await in_thread(owned.release)

    async def _take_when_free(self) -> OwnedRun | None:
        refusals = 0
        while self._wanted:
            try:
                return await in_thread(self._thread.take)
            except StoreError:
                is_busy = await in_thread(lambda: self._thread.journal.store.is_owned(self._thread.id))
                if (refusals := 0 if is_busy else refusals + 1) == _TRIES_WHILE_FREE:
                    raise
                await asyncio.sleep(_POLL_SECONDS)
        return None

    def carried(self) -> Carried:
        kept = {name: value for name, value in self._state.fields.items() if name in self._plan.keep}
        fields = checked(self._plan, self._given, kept)
        memories = {key: held for key, held in self._state.memories_for(self._holders).items() if key in self._holders}
        return {"input": fields, "memories": memories, "turn": self._state.turns + 1}

    async def finish(self, run_id: str, began: Carried, output: Mapping[str, Json], reply: str, gained: Gained) -> None:
        # A turn that was resumed after later ones must not undo them, so only its own changes are taken in.
        is_late = began["turn"] != self._state.turns + 1
        if is_late and any(turn.run == run_id for turn in await in_thread(self._thread.turns)):
            return
        if is_late:
            earlier = self._state.memories_for(self._holders)
            gained = {key: (added, len(earlier.get(key, ())) + len(added)) for key, (added, _) in gained.items()}
        before = began["input"] if is_late else self._state.fields
        kept = {name: output[name] for name in self._plan.keep if name in output}
        changed = {name: value for name, value in kept.items() if digest([value]) != digest([before.get(name, ...)])}
        turn = PastTurn(run_id, time.time(), thaw(dict(self._given)), reply, changed, gained, self._holders)
        facts, batch = {"state": self._secrets.sealed(vars(self._state.after(turn)))}, self._secrets.sealed(vars(turn))
        owned = self._owned
        assert owned
        writing = asyncio.ensure_future(in_thread(lambda: owned.write(facts, batch, durable=True)))
        while not writing.done():
            with contextlib.suppress(asyncio.CancelledError):  # A stop comes too late now: the turn has happened.
                await asyncio.shield(writing)
        writing.result()
