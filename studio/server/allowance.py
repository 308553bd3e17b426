"""The daily budget of all guests together. Each server keeps a record of what it has spent, and reads the others'."""

import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from studio.engine.execution.failures import Suspended
from studio.engine.log.events import RunEvent
from studio.sdk.store import Entry, Query
from studio.server.errors import RequestError
from studio.server.graphs import log
from studio.server.options import ServeOptions
from studio.store.blobs import from_bytes, to_bytes
from studio.store.commits import Owned, Update
from studio.store.store import Store
from studio.store.summary import position_at

SPENT, SPENT_FORMAT = "spent", 1
_TOKENS_A_RUN, _TOKENS_IF_UNKNOWN = 100, 2000
"""So the budget also holds where a graph calls no model, or its server reports no usage."""
_USED_UP = "the guests' budget for today is used up; try again tomorrow"


@dataclass
class _Record:
    owned: Owned
    position: int
    tokens: int = 0
    cost: float = 0.0


class Allowance:
    def __init__(self, store: Store, options: ServeOptions) -> None:
        self._store, self._options = store, options
        self._day, self._day_told = date.today().isoformat(), ""
        self._own: dict[str, _Record] = {}
        self._others: tuple[str, int, float] = self._day, 0, 0.0

    @property
    def is_used_up(self) -> bool:
        own, (day, *others) = self._today().values(), self._others
        tokens, cost = others if day == self._day else (0, 0)
        tokens, cost = tokens + sum(each.tokens for each in own), cost + sum(each.cost for each in own)
        return tokens >= self._options.guest_tokens or cost >= (self._options.guest_cost or float("inf"))

    def require(self) -> None:
        if self.is_used_up:
            if self._day_told != self._day:  # A refusal leaves no run in which the owner could see it.
                log.warning("guests are refused until tomorrow: they have used up --guest-tokens or --guest-cost")
            self._day_told = self._day
            raise RequestError(429, _USED_UP, retry_after=3600)

    async def guard(self, _: object) -> None:
        if self.is_used_up:
            raise Suspended("over_budget", _USED_UP)

    def hear(self, graph: str, event: RunEvent) -> None:
        if event.event == "usage":
            usage = event.data["usage"]
            self._spend(graph, _TOKENS_IF_UNKNOWN if usage.tokens is None else usage.tokens, usage.cost or 0)
        elif event.event == "run_finished":
            self._spend(graph, _TOKENS_A_RUN, 0)

    def read(self, graphs: Sequence[str]) -> None:
        """Blocks. It also deletes the records of earlier days."""
        day, tokens, cost, old = date.today().isoformat(), 0, 0.0, []
        for entry in self._store.entries(*(Query({"kind": SPENT, "graph": key}) for key in graphs)):
            about = from_bytes(entry.about, entry.id)
            if about["day"] < day:
                old.append(entry.id)
            elif all(entry.id != each.owned.id for each in list(self._own.values())):
                tokens, cost = tokens + about["tokens"], cost + about["cost"]
        self._others = day, tokens, cost
        self._store.delete_all(old, compact=False)

    def _today(self) -> dict[str, _Record]:
        if self._day != (day := date.today().isoformat()):
            for record in self._own.values():
                record.owned.release()
            self._day, self._own = day, {}
        return self._own

    def _spend(self, graph: str, tokens: int, cost: float) -> None:
        record = self._today().get(graph)
        if record is None:
            owned = self._store.new(f"{SPENT}-{uuid.uuid4().hex}")
            record = self._own[graph] = _Record(owned, position_at(time.time()))
        record.tokens, record.cost = record.tokens + tokens, record.cost + cost
        about = {"format": SPENT_FORMAT, "day": self._day, "tokens": record.tokens, "cost": record.cost}
        entry = Entry(record.owned.id, record.position, to_bytes(json.dumps(about)), SPENT, graph)
        record.owned.failure = None  # Each write holds the whole sum, so it makes up for one that was lost.
        record.owned.submit(lambda: Update(entry))
