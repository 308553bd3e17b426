"""What runs cost, summed by day, agent or model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, get_args

from studio.sdk.output import Usage
from studio.sdk.store import StoreError
from studio.store.store import Filter, Store
from studio.store.summary import RunSummary
from studio.store.tally import Tally

By = Literal["day", "agent", "model"]


def spending(store: Store, wanted: Filter, by: By) -> dict[str, Usage]:
    """A run counts on the day that it began, in local time. An agent's key is its path."""
    sums: dict[str, Usage] = defaultdict(Usage)
    for run in store.find(replace(wanted, ungrouped=True)):
        day = date.fromtimestamp(run.started).isoformat()
        for (path, model), usage in _parts(store, run):
            sums[{"day": day, "agent": path, "model": model or "unknown"}[by]] += usage
    return dict(sorted(sums.items()))


def _parts(store: Store, run: RunSummary) -> Iterable[tuple[tuple[str, str], Usage]]:
    if run.ended is not None:
        return (((path, model), Usage(*used)) for path, model, *used in run.spending)
    try:  # Only its log says what it has spent so far.
        return Tally(run, store.reader(run.id).new_events()).spending.items()
    except StoreError:
        return ()


@dataclass(slots=True)
class Sum:
    runs: int = 0
    failures: int = 0
    tokens: int = 0
    cost: float = 0.0
    is_whole: bool = True
    """False if some call had no price, so that `cost` is only a lower bound."""

    def spend(self, usage: Usage) -> None:
        self.tokens += usage.tokens or 0
        self.cost += usage.cost or 0
        self.is_whole &= usage.cost is not None


class Totals:
    """Cost and failures of the runs that it is given: in all, and by day, agent and model."""

    def __init__(self) -> None:
        self.all = Sum()
        self.by: dict[str, dict[str, Sum]] = {by: defaultdict(Sum) for by in get_args(By)}

    def add(self, store: Store, runs: Iterable[RunSummary]) -> int:
        """Gives how many they were."""
        before = self.all.runs
        for run in runs:
            self._add(store, run)
        return self.all.runs - before

    def _add(self, store: Store, run: RunSummary) -> None:
        day, is_failed = self.by["day"][date.fromtimestamp(run.started).isoformat()], run.status == "failed"
        for total in (self.all, day):
            total.runs += 1
            total.failures += is_failed
        for (path, model), usage in _parts(store, run):
            for total in (self.all, day, self.by["agent"][path], self.by["model"][model or "unknown"]):
                total.spend(usage)
        if is_failed:
            path, model = run.failed_in or ("unknown", "unknown")
            self.by["agent"][path].failures += 1
            self.by["model"][model or "no model"].failures += 1
