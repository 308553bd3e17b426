"""What runs cost, summed by day, agent or model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import Literal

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
        for key, usage in shares(store, run, by):
            sums[key] += usage
    return dict(sorted(sums.items()))


def shares(store: Store, run: RunSummary, by: By) -> Iterator[tuple[str, Usage]]:
    parts: Iterable[tuple[tuple[str, str], Usage]]
    parts = (((path, model), Usage(*used)) for path, model, *used in run.spending)
    if run.ended is None:  # Only its log says what it has spent so far.
        try:
            parts = Tally(run, store.reader(run.id).new_events()).spending.items()
        except StoreError:
            return
    day = date.fromtimestamp(run.started).isoformat()
    for (path, model), usage in parts:
        yield {"day": day, "agent": path, "model": model or "unknown"}[by], usage
