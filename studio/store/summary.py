"""What is known of a stored run without reading its log."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.engine.log.trace import Mode, mode_of
from studio.sdk.output import Usage
from studio.sdk.store import Entry, StoreError
from studio.store.blobs import from_bytes, to_bytes

RUN, GROUP = "run", "group"
"""Kinds of entry. A group is a batch or an experiment, whose rows are runs with the id `GROUP.NAME`."""


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    name: str = ""
    file: str = ""
    """The graph file that it ran; empty if there was none."""
    graph: str = ""
    """The key that its graph is known by."""
    status: str = "running"
    """How it ended; else `running`, `interrupted` if its process died or handed it on, or `damaged`."""
    started: float = 0.0
    ended: float | None = None
    seconds: float = 0.0
    """How long it worked, without the waits for a person."""
    dry_run: bool = False
    trial: bool = False
    """It changed nothing outside itself."""
    forked_from: str = ""
    partial: bool = False
    """It ran one node alone, or used pinned outputs. Only the editor goes on with such a run."""
    served: bool = False
    """A server's caller started it."""
    visitor: str = ""
    """Which guest that was, or which of the owner's browsers."""
    trigger: str = ""
    """`schedule`, `timer` or `folder`, if one of those started it."""
    thread: str = ""
    input: str = ""
    reply: str = ""
    """The start of each, on one line. A group's `input` says what it ran on."""
    error: str = ""
    failed_in: Sequence[str] = field(default=(), hash=False)
    """If it failed: the path of the node, and the model that this last asked."""
    usage: Usage = field(default_factory=Usage)
    spending: Sequence[Sequence[Json]] = field(default=(), hash=False)
    """Once it has ended: a node's path, a model's name and the parts of their `Usage`, for each such pair."""
    rows: int | None = None
    """How many runs a group has."""
    rating: str = ""
    comment: str = ""

    @property
    def resumable(self) -> bool:
        return self.rows is None and self.status not in ("done", "running", "damaged")

    @property
    def can_be_retried(self) -> bool:
        return self.served and self.status in ("failed", "over_budget")

    @property
    def mode(self) -> Mode:
        return mode_of(self.dry_run, self.trial)

    @property
    def group(self) -> str:
        return self.id.rpartition(".")[0]

    def to_json(self) -> dict[str, Json]:
        return {**{name: getattr(self, name) for name in self.__slots__}, "usage": self.usage.to_json()}

    def to_entry(self, due: float | None = None, dumps: Callable[[Json], str] = json.dumps) -> Entry:
        about = to_bytes(dumps(self.to_json()))
        kind, thread = RUN if self.rows is None else GROUP, self.thread and digest(self.thread)
        return Entry(self.id, position_at(self.started), about, kind, self.graph, self.group, thread, self.status, due)

    def as_group(self, rows: Iterable["RunSummary"]) -> Entry:
        count, usage, seconds = 0, Usage(), 0.0
        for row in rows:
            count, usage, seconds = count + 1, usage + row.usage, seconds + row.seconds
        return replace(self, rows=count, usage=usage, seconds=round(seconds, 3)).to_entry()

    @classmethod
    def of(cls, entry: Entry) -> Self:
        try:
            data = from_bytes(entry.about, entry.id)
        except StoreError as error:
            return cls(entry.id, status="damaged", started=(entry.position >> 10) / 1e6, error=str(error))
        status = "interrupted" if data["status"] == "running" and not entry.is_owned else data["status"]
        data.update(status=status, usage=Usage(**data["usage"]), rating=entry.rating, comment=entry.comment)
        return cls(**data)


def position_at(time: float) -> int:
    return round(min(max(time, 0), 8e9) * 1e6) << 10
