"""The stored runs of a batch's rows: how they are named, and what they spent."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.rows.batch.recipe import Recipe
from studio.runs.spec import Setup
from studio.sdk.output import Usage
from studio.sdk.store import Query, StoreError
from studio.store.store import Filter, Store
from studio.store.summary import GROUP, RunSummary


class Tries:
    """A try is named `GROUP.KEY-NUMBER-RECIPE`, where the key stands for the row's content, not its position."""

    def __init__(self, store: Store, group: str, dry_run: bool) -> None:
        self._store, self._group, self._dry_run = store, group, dry_run
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._dropped: dict[str, str] = {}
        """A digest of a column and its value → the try of the only dropped row that held it, or nothing."""
        for run_id in sorted(
            (run.id for run in store.find(Filter(group=group))), key=lambda run_id: (_number(run_id), run_id)
        ):
            self._by_key[self._key(run_id)].append(run_id)

    def of(self, key: str, recorded: str = "") -> list[str]:
        """A row's tries, oldest first. `recorded` is the one that its line of the results names."""
        own = self._by_key.get(key, [])
        return [recorded, *own] if recorded not in own and self._store.has(recorded) else list(own)

    def note_dropped(self, cells: Mapping[str, Json], run_id: str) -> None:
        for cell in map(digest, cells.items()):
            self._dropped[cell] = "" if cell in self._dropped else run_id

    def before_edit(self, cells: Mapping[str, Json]) -> list[str]:
        """The try of the dropped row that this one most resembles. Nodes that get no edited cell can reuse it."""
        votes = Counter(filter(None, (self._dropped.get(digest(cell)) for cell in cells.items() if cell[1] != "")))
        return [run_id for run_id, _ in votes.most_common(1)]

    def add(self, key: str, recipe: Recipe, recorded: str = "") -> str:
        """Gives the id for a row's next try."""
        number = max(map(_number, [recorded, *self._by_key.get(key, ())])) + 1
        self._by_key[key].append(run_id := f"{self._group}.{key}-{number}-{recipe.digest}")
        return run_id

    def spent(self, run_ids: Iterable[str]) -> Usage:
        usage = Usage()
        for run_id in run_ids:
            with contextlib.suppress(StoreError):
                summary = self._store.summary(run_id)
                if summary.dry_run == self._dry_run:  # The summary of a killed run lacks its usage.
                    usage += summary.usage if summary.ended else self._store.reader(run_id).trace().usage
        return usage

    def spent_on(self, recipe: Recipe) -> Usage:
        return self.spent(each for ids in self._by_key.values() for each in ids if each.endswith(recipe.digest))

    def _key(self, run_id: str) -> str:
        parts = run_id.partition(".")[2].split("-")
        if len(parts) == 3:
            return parts[0]
        try:  # The tries behind results of version 1 are named `GROUP.ROW-NUMBER`.
            key = f"{digest(self._store.reader(run_id).trace().input)}_1"
        except StoreError:
            return ""
        twin = next((other for other in self._by_key.get(key, ()) if other.count("-") == run_id.count("-")), run_id)
        return key if twin.rpartition("-")[0] == run_id.rpartition("-")[0] else ""


def groups_of(store: Store, prefix: str) -> list[str]:
    """Oldest first."""
    return sorted(entry.id for entry in store.entries(Query({"kind": GROUP}, id_end=prefix)))


def line_of(setup: Setup, group: str, title: str) -> RunSummary:
    """What stands for a group in the list of runs."""
    name, file, (key, *_), _ = setup.identity
    return RunSummary(group, name, file, key, dry_run=setup.dry_run, trial=setup.trial or setup.dry_run, input=title)


def _number(run_id: str) -> int:
    parts = run_id.partition(".")[2].split("-")
    return int(parts[1]) if len(parts) > 1 and parts[1].isdecimal() else 0
