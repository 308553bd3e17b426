"""A watched folder. Each name and content has a record, which is also found by how the file last looked."""

import asyncio
import hashlib
import time
import unicodedata
from pathlib import Path

from studio.base.file_values import MAX_FILE_BYTES, Upload
from studio.base.problems import StudioError
from studio.base.triggers import Trigger
from studio.engine.log.reuse import digest
from studio.runs.inputs import takes_file
from studio.sdk.store import Query
from studio.server.graphs import Served, log
from studio.server.job import Job
from studio.server.service import Service
from studio.server.triggers.scanning import OwnWrites, Stamp, scan, stamp_of
from studio.server.triggers.watch import POLL_SECONDS, TRIGGER, Record, Watch
from studio.store.commits import TakenError
from studio.store.files import put

FOLDER = "folder"
_DONE = "done"
_SETTLED_SECONDS, _RETRY_SECONDS = 2, 10
_AT_ONCE = 8
"""As in a batch, so that a thousand files crowd out neither callers nor the model."""
_REST_FOR_EACH_SCAN = 100
"""Scanning takes a hundredth of a core at most."""


class Folder(Watch):
    def __init__(self, service: Service, served: Served, trigger: Trigger) -> None:
        super().__init__(service, served, trigger)
        self._folder, self._own = Path(str(trigger.folder)), OwnWrites(trigger)
        self._stamps: dict[str, Stamp] = {}
        self._waiting: dict[str, float] = {}
        """A file that is yet to be seen to → from when it may be."""
        self._ready: asyncio.Queue[tuple[str, Stamp]] = asyncio.Queue()
        self._faults: dict[str, str] = {}
        self._next_scan = self._cost = 0.0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(_AT_ONCE):
                group.create_task(self._work())
            await super().run()
            for _ in range(_AT_ONCE):
                self._ready.put_nowait(("", Stamp(0, 0, 0)))

    async def step(self) -> float:
        if time.monotonic() >= self._next_scan:
            await self._scan()
        now = time.monotonic()
        settled = [name for name, due in self._waiting.items() if due <= now]
        for name in sorted(settled, key=lambda name: (self._stamps[name].modified, name)):
            del self._waiting[name]
            self._ready.put_nowait((name, self._stamps[name]))
        return POLL_SECONDS

    async def _scan(self) -> None:
        def look() -> tuple[dict[str, Stamp], dict[str, float], float]:
            began, known = time.thread_time(), self._stamps
            found = scan(self.trigger, known)
            changed = [name for name, stamp in found.items() if stamp is not known.get(name)]
            seconds = time.thread_time() - began
            self._own.forget_missing()
            # What a run wrote is put on record at once, before another server would take it for new.
            new = (name for name in changed if not self._is_done(name, found[name]))
            return found, {each: 0 if self._writer_of(each, found[each]) else _SETTLED_SECONDS for each in new}, seconds

        found, new, seconds = await asyncio.to_thread(look)
        self._waiting = {name: due for name, due in self._waiting.items() if name in found}
        self._waiting |= {name: time.monotonic() + wait for name, wait in new.items()}
        usual, self._cost = min(seconds, self._cost), seconds  # One scan may have paid for a garbage collection.
        self._stamps, self._next_scan = found, time.monotonic() + usual * _REST_FOR_EACH_SCAN
        self.warn("")

    def _label(self, name: str, stamp: Stamp) -> str:
        return digest([self.scope, _purpose(self.trigger), name, *stamp])

    def _is_done(self, name: str, stamp: Stamp) -> bool:
        """Spares a server that starts the reading of every file."""
        return bool(self.store.page(Query({"kind": TRIGGER, "thread": self._label(name, stamp)})))

    async def _work(self) -> None:
        while (item := await self._ready.get())[0] and self.is_wanted:
            name, stamp = item
            try:
                while not self.service.has_room:
                    await asyncio.sleep(POLL_SECONDS)
                job = await self._see_to(name, stamp)
            except TakenError:  # Another server is at it, and may yet die.
                self._try_later(name, stamp, POLL_SECONDS)
            except Exception as error:
                fault = getattr(error, "strerror", None) or str(error)
                if self._faults.get(name) != fault and self.is_wanted:
                    log.warning("%s: %s cannot be run: %s", self.served.name, self._folder / name, fault)
                self._faults[name] = fault
                self._try_later(name, stamp, _RETRY_SECONDS)
            else:
                self._faults.pop(name, None)
                if job:
                    await job.ended()

    def _try_later(self, name: str, stamp: Stamp, seconds: float) -> None:
        if self._stamps.get(name) == stamp:
            self._waiting[name] = time.monotonic() + seconds

    async def _see_to(self, name: str, stamp: Stamp) -> Job | None:
        """A file that has changed since is left to the next scan."""
        if not (sha := await asyncio.to_thread(self._digest, name, stamp)):
            return None
        own = _purpose(self.trigger)
        key = hashlib.sha256(f"{sha}{unicodedata.normalize('NFC', name)}".encode(errors="surrogatepass")).hexdigest()
        async with self.owning(key, purpose=own) as record:
            # An edited trigger takes over what it had run. Only one that stands beside another has its own turn.
            others = {_purpose(each) for each in self.served.plan.triggers if each.folder} - {own}
            if record.about["purpose"] not in others:
                return await self._run(record, name, stamp, sha)
        async with self.owning(f"{key}-{own}") as record:
            return await self._run(record, name, stamp, sha)

    async def _run(self, record: Record, name: str, stamp: Stamp, sha: str) -> Job | None:
        job, label, into = None, self._label(name, stamp), self.trigger.into
        if record.entry.status == _DONE:
            if record.entry.thread != label:
                log.info("%s: %s is passed over, as it was seen before with this content", self.served.name, name)
        elif writer := await asyncio.to_thread(self._writer_of, name, stamp):
            log.warning("%s: %s is passed over, as the graph's own run %s wrote it", self.served.name, name, writer)
        else:
            file = await asyncio.to_thread(put, self.store, Upload(self._folder / name, name))
            if file["$blob"] != sha:
                return None
            is_one = takes_file((self.served.plan.inputs or {})[into])
            job = await self.start_once(record, FOLDER, {into: file if is_one else [file]})
        await record.write(_DONE, stamp=label)
        return job

    def _digest(self, name: str, stamp: Stamp) -> str:
        if stamp_of(path := self._folder / name) != stamp:
            return ""
        if stamp.size > MAX_FILE_BYTES:
            raise StudioError(f"it is past the size limit of {MAX_FILE_BYTES // 10**6} MB for a file")
        with path.open("rb") as file:
            sha = hashlib.file_digest(file, "sha256").hexdigest()
        return sha if stamp_of(path) == stamp else ""

    def _writer_of(self, name: str, stamp: Stamp) -> str:
        """The run, if a file of this graph's started it. What a timer or a caller fetches into the folder does run."""
        run_id = self._own.by_name.get(name, "")
        if not self.store.has(run_id):
            return ""
        run = self.store.summary(run_id)
        is_later = run.ended and stamp.changed / 1e9 > run.ended + 1
        return run_id if run.trigger == FOLDER and run.graph == self.served.setup.identity.key and not is_later else ""


def _purpose(trigger: Trigger) -> str:
    return digest([trigger.into, trigger.input])
