"""What timers and folders share: a record in the store, whose owner starts exactly one run for it."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from studio.base.file_values import is_data_url
from studio.base.problems import StudioError
from studio.base.triggers import Trigger
from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.engine.log.trace import mode_of
from studio.runs.inputs import with_files
from studio.runs.keys import key_entry
from studio.runs.spec import RunSpec
from studio.sdk.store import Entry
from studio.server.graphs import Served, log
from studio.server.job import Job
from studio.server.service import Service
from studio.store.blobs import from_bytes, to_bytes
from studio.store.commits import Owned, TakenError, Update
from studio.store.store import new_run_id
from studio.store.summary import position_at

TRIGGER, RECORD_FORMAT = "trigger", 1
"""A record has no parent, so it outlives its run."""
POLL_SECONDS = 0.5
CLAIMED = "claimed"
"""The status of a record that names a run which may not have been stored yet."""


class Record:
    """One that this server owns."""

    def __init__(self, owned: Owned, entry: Entry) -> None:
        self.owned, self.entry, self.about = owned, entry, about_of(entry)

    async def write(self, status: str, *, due: float | None = None, stamp: str = "", **about: Json) -> None:
        self.about |= about
        # A store takes a new label only with a new position.
        labels: dict[str, Json] = {"status": status, "due": due, "thread": stamp, "position": position_at(time.time())}
        self.entry = self.entry._replace(about=to_bytes(json.dumps(self.about)), **labels)
        await asyncio.to_thread(self.owned.write, Update(self.entry, durable=status == CLAIMED))


def about_of(entry: Entry) -> dict[str, Json]:
    about: dict[str, Json] = from_bytes(entry.about, entry.id)
    if about["format"] > RECORD_FORMAT:
        raise StudioError(f"{entry.id} was written by a newer Agent Graph Studio")
    return about


class Watch:
    def __init__(self, service: Service, served: Served, trigger: Trigger) -> None:
        self.service, self.store, self.served, self.trigger = service, service.store, served, trigger
        setup = served.setup
        self.scope = digest([setup.identity.key, mode_of(setup.dry_run, setup.trial)])
        """A trial uses up nothing of a live server's."""
        self._said = ""

    @property
    def is_wanted(self) -> bool:
        return not self.service.is_closing and self.service.graphs.by_name[self.served.name] is self.served

    async def step(self) -> float:
        """Gives the seconds until the next."""
        raise NotImplementedError

    async def run(self) -> None:
        while self.is_wanted:
            pause = POLL_SECONDS
            try:
                pause = await self.step()
            except TakenError:  # Another server is at it.
                pass
            except Exception as error:  # Whatever it is, the trigger must outlast it.
                self.warn(str(error) or repr(error))
                pause = 4 * POLL_SECONDS
            await asyncio.sleep(pause)

    def warn(self, text: str) -> None:
        """Once, until there is something else to say."""
        if text != self._said and text and self.is_wanted:
            log.warning("%s, trigger %d: %s", self.served.name, self.trigger.number, text)
        self._said = text

    def record_id(self, name: str) -> str:
        return f"{TRIGGER}-{self.scope}-{name}"

    @contextlib.asynccontextmanager
    async def owning(self, name: str, **about: Json) -> AsyncIterator[Record]:
        """`about` is that of a new record. Raises `TakenError` while another has it."""
        first = to_bytes(json.dumps({"format": RECORD_FORMAT, **about}))
        new = Entry(self.record_id(name), position_at(time.time()), first, TRIGGER, self.served.setup.identity.key)
        owned = await asyncio.to_thread(self.store.own, new)
        try:
            yield Record(owned, await asyncio.to_thread(lambda: self.store.entry(new.id) or new))
        finally:
            await asyncio.wrap_future(owned.release())

    async def start_once(self, record: Record, kind: str, fields: Mapping[str, Json] = {}) -> Job | None:
        """None if a server that died had started the record's run already. The caller then ends the claim.

        A key goes when its run is deleted, which tells a pruned run from one that was never stored.
        """
        served, graph, run_id = self.served, self.served.setup.identity.key, record.about.get("run", "")
        if record.entry.status != CLAIMED:
            key = key_entry(graph, run_id := new_run_id(), run_id, "")
            await asyncio.to_thread(self.store.add, Update(key))
            await record.write(CLAIMED, due=record.entry.due, run=run_id)
        elif await asyncio.to_thread(self.service.exists, run_id) or not await asyncio.to_thread(
            self.store.entry, key_entry(graph, run_id, run_id, "").id
        ):
            return None

        def located(given: Json, _name: str, _folder: Path) -> Json:
            return given if is_data_url(given) else served.plan.root.folder_of("") / Path(given).expanduser()

        given = {**with_files(served.plan, self.trigger.input, located), **fields}
        return await self.service.start_own(RunSpec(served.setup, served.input_from("", given), run_id, trigger=kind))
