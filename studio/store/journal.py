"""The stored runs, in whichever store keeps them."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.log.trace import Trace
from studio.sdk.store import RunStore, StoreError
from studio.store.reader import RunReader
from studio.store.summary import RunSummary
from studio.store.writer import RunWriter

RECORDS = "record-"
"""The start of the name of a group whose members are no runs, such as a graph's threads."""

_ID = re.compile(r"[\w-]+(\.[\w-]+)?")


def new_run_id(when: float | None = None) -> str:
    """Sorts by time."""
    now = datetime.fromtimestamp(time.time() if when is None else max(when, 0), UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(4).hex()}"


class Journal:
    def __init__(self, store: RunStore) -> None:
        self.store = store
        self.groups = store.groups

    def create(self, summary: RunSummary, setup: Json, secrets: Secrets) -> RunWriter:
        facts = {"summary": secrets.dumps(summary.to_json()), "setup": secrets.sealed(setup)}
        return RunWriter(self.store.create(summary.id, facts), summary, secrets)

    def reopen(self, run_id: str, secrets: Secrets) -> tuple[RunWriter, Trace]:
        """Take over a run to go on with it. Only one process can."""
        reader, owned = self.reader(run_id, secrets), self.store.take(run_id)
        try:
            with secrets.required_by(f"the run {run_id}"):
                summary, trace = RunSummary.from_json(reader.fact("summary")), reader.trace()
        except BaseException:
            owned.release()
            raise
        return RunWriter(owned, summary, secrets, len(reader.unpacker.definitions)), trace

    def reader(self, run_id: str, secrets: Secrets | None = None) -> RunReader:
        if not self.has(run_id):
            raise StoreError(f"there is no stored run '{run_id}'; studio runs lists them")
        return RunReader(self.store, run_id, secrets)

    def has(self, run_id: str) -> bool:
        return _ID.fullmatch(run_id) is not None and self.store.last_written(run_id) is not None

    def find(self, text: str) -> str:
        """The id that is `text`, or the only one that starts or ends with it."""
        text = text.strip()
        found = [text] if self.has(text) else [i for i in self.ids() if i.startswith(text) or i.endswith(text)]
        if len(found) > 1:
            raise StoreError(f"'{text}' fits {len(found)} runs, among them {found[0]} and {found[1]}")
        if not found:
            raise StoreError(f"there is no stored run '{text}'; studio runs lists them")
        return found[0]

    def ids(self, group: str = "") -> list[str]:
        """Newest first."""
        return list(self.store.ids(group))

    def summary(self, run_id: str) -> RunSummary:
        reader = self.reader(run_id)
        # Asked first: a run that ends between the two looks would otherwise seem interrupted.
        in_use = self.store.is_owned(run_id)
        try:
            summary = RunSummary.from_json(reader.fact("summary"))
        except StoreError as error:
            return RunSummary(run_id, status="running" if in_use else "damaged", error=str(error))
        return replace(summary, status="interrupted") if summary.status == "running" and not in_use else summary

    def summaries(self) -> Iterator[RunSummary]:
        """Newest first, read one at a time."""
        for run_id in self.store.ids():
            with contextlib.suppress(StoreError):  # Another process deleted it meanwhile.
                yield self.summary(run_id)

    def delete(self, run_id: str) -> None:
        self.store.delete(self.reader(run_id).run_id)

    def prune(self, *, older_than_days: float = 0, keep: int = 0) -> int:
        """Delete the runs last written before then, but for the newest `keep` and those in use. Gives the count.

        A group stays or goes as a whole, and the newest `keep` groups stay too.
        """
        cutoff = time.time() - older_than_days * 86_400
        batches = [group for group in self.groups() if not group.startswith(RECORDS)]
        groups = sorted(filter(None, map(self.ids, batches)), key=self._last_written, reverse=True)
        deleted = 0
        for ids in [[run_id] for run_id in self.ids()[keep:]] + groups[keep:]:
            with contextlib.suppress(StoreError, OSError):
                if self._last_written(ids) <= cutoff and not any(map(self.store.is_owned, ids)):
                    for run_id in ids:
                        self.delete(run_id)
                        deleted += 1
        return deleted

    def _last_written(self, ids: list[str]) -> float:
        return max(self.store.last_written(run_id) or 0 for run_id in ids)
