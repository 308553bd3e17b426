"""What a row's earlier tries did that need not be paid for again."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from studio.base.values import Json
from studio.engine.log.reuse import Fork
from studio.engine.log.trace import Trace
from studio.rows.batch.recipe import Recipe
from studio.runs.assembly import ForkPoint
from studio.runs.calls import Call, Case, calls_in
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.sdk.store import StoreError
from studio.store.journal import Journal

_MOST_FORKED = 32


@dataclass(frozen=True)
class _Merged(ForkPoint):
    trace: Trace = field(default_factory=Trace)
    others: Sequence[Trace] = ()

    def load(self, store: Journal) -> Fork:
        return Fork(self.trace, others=self.others)


class SharedReplies:
    """The replies that a row's other tries got. They spare a call whose node changed in a way that no model sees."""

    def __init__(self, calls: Sequence[Call]) -> None:
        usable = (call for call in reversed(calls) if "reply" in call and call["reply"]["ending"] != "broken")
        self._calls = {self._identity(call): call for call in usable}

    def prepare(self, host: Host, plan: Plan, model: object) -> None:
        pass

    def answer(self, asked: Call, case: Case) -> Call | None:
        return self._calls.get(self._identity(asked))

    def _identity(self, call: Call) -> tuple[Json, ...]:
        return call["span"], call["key"], call["number"], call["server"]


def logged_calls(store: Journal, run_id: str) -> list[Call]:
    try:
        return calls_in(store.reader(run_id).new_events())
    except StoreError:
        return []


class Earlier:
    """Reads tries for a new one of `recipe`. Ids come oldest first."""

    def __init__(self, store: Journal, recipe: Recipe, dry_run: bool) -> None:
        self._store, self._recipe, self._dry_run = store, recipe, dry_run

    def reuse(self, run_ids: Sequence[str], is_variant: bool) -> tuple[ForkPoint | None, SharedReplies | None]:
        """A fork, unlike a resume, takes up a changed graph, and still repeats no call that is unchanged."""
        return self._fork_of_any(run_ids) if is_variant else (self._fork(run_ids), None)

    def _fork(self, run_ids: Sequence[str]) -> ForkPoint | None:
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

    def _fork_of_any(self, run_ids: Sequence[str]) -> tuple[ForkPoint | None, SharedReplies]:
        """For tries of several graphs, where each span may match another one."""
        own = [run_id for run_id in run_ids if run_id.endswith(self._recipe.digest)]
        chosen = dict.fromkeys([*own[::-1], *run_ids[::-1][:_MOST_FORKED]])
        traces = {run_id: trace for run_id in chosen if (trace := self._usable(run_id))}
        if not traces:
            return None, SharedReplies(())
        # Only a try of the same graph can have left a call with unknown effects for this one to ask about.
        began = Trace()
        began.events = next((traces[each].events for each in own[::-1] if each in traces and traces[each].events), [])
        calls = [call for trace in traces.values() for call in calls_in(trace.events)]
        return _Merged(next(iter(traces)), trace=began, others=list(traces.values())), SharedReplies(calls)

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
