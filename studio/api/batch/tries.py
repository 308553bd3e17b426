"""The stored runs of a batch's rows: what they spent, and which of their calls need not be paid for again."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from studio.api.batch.recipe import Recipe
from studio.api.runs import ForkPoint
from studio.base.values import Json
from studio.engine.log.reuse import Fork, digest
from studio.engine.log.trace import Trace
from studio.journal.journal import Journal
from studio.sdk.output import Usage
from studio.sdk.store import StoreError


@dataclass(frozen=True)
class _Merged(ForkPoint):
    trace: Trace = field(default_factory=Trace)

    def load(self, store: Journal) -> Fork:
        return Fork(self.trace)


class Tries:
    """A try is named `GROUP.KEY-NUMBER-RECIPE`, where the key stands for the row's content, not its position."""

    def __init__(self, store: Journal, group: str, recipe: Recipe, dry_run: bool) -> None:
        self._store, self._group, self._recipe, self._dry_run = store, group, recipe, dry_run
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._dropped: dict[str, str] = {}
        """A digest of a column and its value → the try of the only dropped row that held it, or nothing."""
        for run_id in sorted(store.ids(group), key=lambda run_id: (_number(run_id), run_id)):
            self._by_key[self._key(run_id)].append(run_id)

    def of(self, key: str, recorded: str) -> list[str]:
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

    def next_id(self, key: str, recorded: str) -> str:
        number = max(map(_number, [recorded, *self._by_key.get(key, ())])) + 1
        return f"{self._group}.{key}-{number}-{self._recipe.digest}"

    def spent(self, run_ids: Iterable[str]) -> Usage:
        usage = Usage()
        for run_id in run_ids:
            with contextlib.suppress(StoreError):
                summary = self._store.summary(run_id)
                if summary.dry_run == self._dry_run:  # The summary of a killed run lacks its usage.
                    usage += summary.usage if summary.ended else self._store.reader(run_id).trace().usage
        return usage

    def spent_on_recipe(self) -> Usage:
        return self.spent(each for ids in self._by_key.values() for each in ids if each.endswith(self._recipe.digest))

    def fork(self, run_ids: Sequence[str]) -> ForkPoint | None:
        """All that these tries did. One alone would not do: it may have been killed before it took up the rest."""
        traces: dict[str, Trace] = {}
        whole = False
        for run_id in reversed(run_ids):
            if (not whole or run_id.endswith(self._recipe.digest)) and (trace := self._usable(run_id)):
                traces[run_id] = trace
                whole = whole or trace.status == "done"
        merged = Trace()
        # The last log that began tells which calls may have had effects, since each try hands those on.
        merged.events = next((trace.events for trace in traces.values() if trace.events), [])
        for trace in reversed(traces.values()):
            merged.spans |= {span: r for span, r in trace.spans.items() if r.has_result or r.steps}
        for run_id, trace in reversed(traces.items()):  # So that undoing a change to the graph costs nothing.
            if run_id.endswith(self._recipe.digest):
                merged.spans |= {span: record for span, record in trace.spans.items() if record.has_result}
        return _Merged(next(iter(traces)), trace=merged) if traces else None

    def _usable(self, run_id: str) -> Trace | None:
        try:
            reader = self._store.reader(run_id)
            trace, code = reader.trace(), reader.fact("setup").get("code", {})
        except StoreError:
            return None
        # A node's own fingerprint misses a module that its code imports only when it is called.
        changed = {path for path, files in code.items() if self._recipe.code.get(path) != files}
        trace.spans = {span: r for span, r in trace.spans.items() if r.path not in changed}
        return trace if trace.dry_run == self._dry_run else None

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


def _number(run_id: str) -> int:
    parts = run_id.partition(".")[2].split("-")
    return int(parts[1]) if len(parts) > 1 and parts[1].isdecimal() else 0
