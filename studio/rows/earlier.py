"""What a row's earlier tries did that need not be paid for, or done, again."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from studio.base.masking import Secrets
from studio.base.values import Json
from studio.engine.log.reuse import Fork
from studio.engine.log.trace import Trace
from studio.runs.calls import Call, Case, calls_in
from studio.runs.spec import ForkPoint, Setup, reusable_trace
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.sdk.store import StoreError
from studio.store.store import Store

ANSWERS = "answers"
"""Beside the paths in a setup's `code`: the key of a digest of the answers that it is given."""


def logged_calls(store: Store, run_id: str) -> list[Call]:
    try:
        return calls_in(store.reader(run_id).new_events())
    except StoreError:
        return []


class StoredTry(NamedTuple):
    trace: Trace
    code: Mapping[str, str]
    replies: Mapping[tuple[Json, ...], Call]
    secrets: Secrets
    """Those whose values the trace holds."""


@dataclass(frozen=True, kw_only=True)
class Earlier(ForkPoint):
    """A fork of several runs. It also has their replies, for a node that changed in a way that no model sees."""

    setup: Setup
    reusable: Sequence[str]
    """The likeliest first."""
    liable: Sequence[str]
    """Those whose side effects this try must not repeat, oldest first."""
    cache: dict[str, StoredTry] = field(default_factory=dict)
    """The variants of a row share one, so that each try is read once."""
    _usable: list[StoredTry] = field(default_factory=list)

    @property
    def sources(self) -> Sequence[str]:
        return list(dict.fromkeys([*self.reusable, *self.liable]))

    def load(self, store: Store, secrets: Secrets) -> Fork:
        began, setup = Trace(), self.setup
        for run_id in dict.fromkeys([*self.reusable, *self.liable]):
            with contextlib.suppress(StoreError):
                self.cache[run_id] = stored = self.cache.get(run_id) or _read(store, run_id, secrets)
                secrets.include(stored.secrets)
                if run_id in self.reusable and (setup.trial or setup.dry_run or not stored.trace.trial):
                    self._usable.append(stored)
        began.events = [event for each in self.liable if each in self.cache for event in self.cache[each].trace.events]
        return Fork(began, others=[_unchanged(stored, setup.code or {}) for stored in self._usable])

    def prepare(self, host: Host, plan: Plan, model: object) -> None:
        pass

    def answer(self, asked: Call, case: Case) -> Call | None:
        wanted = _identity(asked)
        return next((stored.replies[wanted] for stored in self._usable if wanted in stored.replies), None)


def _read(store: Store, run_id: str, secrets: Secrets) -> StoredTry:
    trace = reusable_trace(store, run_id, secrets)
    calls = (call for record in trace.spans.values() if record.status != "failed" for call in calls_in(record.notes))
    replies = {_identity(call): call for call in calls if "reply" in call and call["reply"]["ending"] != "broken"}
    return StoredTry(trace, store.body(run_id).get("code", {}), replies, secrets)


def _unchanged(stored: StoredTry, code: Mapping[str, str]) -> Trace:
    """Without the results of other code, or of other answers."""
    if stored.code == code:
        return stored.trace
    trace, has_other_answers = copy.copy(stored.trace), code.get(ANSWERS) not in (None, stored.code.get(ANSWERS))
    trace.spans = {
        span: record
        for span, record in trace.spans.items()
        if stored.code.get(record.path) in (None, code.get(record.path))
        and not (has_other_answers and any(note.event == "node_answered" for note in record.notes))
    }
    return trace


def _identity(call: Call) -> tuple[Json, ...]:
    return call["span"], call["key"], call["number"], call.get("server")
