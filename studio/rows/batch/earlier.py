"""What a row's earlier tries did that need not be paid for again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.log.reuse import Fork
from studio.engine.log.trace import Trace
from studio.rows.batch.recipe import Recipe
from studio.runs.calls import Call, Case, calls_in
from studio.runs.spec import ForkPoint, reusable_trace
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.sdk.store import StoreError
from studio.store.store import Store

_MOST_FORKED = 32


def logged_calls(store: Store, run_id: str) -> list[Call]:
    try:
        return calls_in(store.reader(run_id).new_events())
    except StoreError:
        return []


@dataclass(frozen=True, kw_only=True)
class Earlier(ForkPoint):
    """A fork, unlike a resume, takes up a changed graph, and still repeats no call that is unchanged.

    It also holds the replies that the other variants got, which spare a call whose node changed in a way no model sees.
    """

    run_ids: Sequence[str]
    """Oldest first."""
    recipe: Recipe
    dry_run: bool
    is_variant: bool
    _replies: dict[tuple[Json, ...], Call] = field(default_factory=dict)

    @classmethod
    def of(cls, run_ids: Sequence[str], recipe: Recipe, dry_run: bool, is_variant: bool) -> Self | None:
        given: dict[str, Any] = {"run_ids": run_ids, "recipe": recipe, "dry_run": dry_run, "is_variant": is_variant}
        return cls(run_ids[-1], **given) if run_ids else None

    def load(self, store: Store, secrets: Secrets) -> Fork:
        return (self._fork_of_any if self.is_variant else self._fork)(partial(self._usable, store, secrets))

    def prepare(self, host: Host, plan: Plan, model: object) -> None:
        pass

    def answer(self, asked: Call, case: Case) -> Call | None:
        return self._replies.get(_identity(asked))

    def _fork(self, usable: Callable[[str], Trace | None]) -> Fork:
        """All that these tries did. One alone would not do: it may have been killed before it took up the rest."""
        traces: dict[str, Trace] = {}
        whole = False
        for run_id in reversed(self.run_ids):
            if (not whole or run_id.endswith(self.recipe.digest)) and (trace := usable(run_id)):
                traces[run_id] = trace
                whole = whole or trace.status == "done"
        merged = Trace()
        # The last log that began tells which calls may have had effects, since each try hands those on.
        merged.events = next((trace.events for trace in traces.values() if trace.events), [])
        for trace in reversed(traces.values()):
            merged.spans |= {span: r for span, r in trace.spans.items() if r.has_result or r.steps}
        for run_id, trace in reversed(traces.items()):  # So that undoing a change to the graph costs nothing.
            if run_id.endswith(self.recipe.digest):
                merged.spans |= {span: record for span, record in trace.spans.items() if record.has_result}
        return Fork(merged)

    def _fork_of_any(self, usable: Callable[[str], Trace | None]) -> Fork:
        """For tries of several graphs, where each span may match another one."""
        own = [run_id for run_id in self.run_ids if run_id.endswith(self.recipe.digest)]
        chosen = dict.fromkeys([*own[::-1], *self.run_ids[::-1][:_MOST_FORKED]])
        traces = {run_id: trace for run_id in chosen if (trace := usable(run_id))}
        # Only a try of the same graph can have left a call with unknown effects for this one to ask about.
        began = Trace()
        began.events = next((traces[each].events for each in own[::-1] if each in traces and traces[each].events), [])
        calls = [call for trace in traces.values() for call in calls_in(trace.events)]
        whole = (call for call in reversed(calls) if "reply" in call and call["reply"]["ending"] != "broken")
        self._replies.update({_identity(call): call for call in whole})
        return Fork(began, others=list(traces.values()))

    def _usable(self, store: Store, secrets: Secrets, run_id: str) -> Trace | None:
        try:
            trace = reusable_trace(store, run_id, secrets)
            code = store.body(run_id).get("code", {})
        except StoreError:
            return None
        # A node's own fingerprint misses a module that its code imports only when it is called.
        changed = {path for path, files in code.items() if self.recipe.code.get(path) != files}
        trace.spans = {span: r for span, r in trace.spans.items() if r.path not in changed}
        return trace if trace.dry_run == self.dry_run else None


def _identity(call: Call) -> tuple[Json, ...]:
    return call["span"], call["key"], call["number"], call.get("server")
