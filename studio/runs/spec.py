"""What to run. A `Setup` is a graph and the way to use it, which many runs may share. A `RunSpec` is one run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from studio.base.code_files import KeptCode
from studio.base.masking import Secrets, holds_mask
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.engine.log.reuse import Fork, Pin
from studio.engine.log.trace import SpanRecord, Trace
from studio.runs.answers import Answers
from studio.runs.identity import Identity
from studio.sdk.model import Message
from studio.sdk.plan import Plan
from studio.store.store import Store
from studio.user.host import DefaultModel


@dataclass(frozen=True, eq=False)
class Setup:
    document: Document
    plan: Plan
    """Of the document, with these vars."""
    vars: Mapping[str, Json] = field(default_factory=dict)
    model: str | DefaultModel | None = None
    """The saved model to use as the default."""
    dry_run: bool = False
    trial: bool = False
    """Its runs change nothing outside themselves. A dry run is a trial, whatever this says."""
    code: Mapping[str, str] | None = None
    """For rows: a node's path → a digest of the files that it uses."""
    origin: Mapping[str, Json] | None = None
    """What its runs store of it, if that was worked out on another machine."""
    known_as: Identity | None = None
    """Likewise, or if the document is a stored copy."""
    kept_code: KeptCode | None = None
    """Without it, each run takes the user's Python files as they are then."""

    @cached_property
    def identity(self) -> Identity:
        return self.known_as or Identity.of(self.document)


@dataclass(frozen=True)
class ForkPoint:
    """Reuse what is unchanged since a stored run."""

    run_id: str
    rerun: Collection[str] = ()
    """Spans to run again even if nothing changed."""
    edits: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)
    """Span → values to change in its input."""

    @property
    def sources(self) -> Sequence[str]:
        """The runs whose results, and so whose files, it may take over."""
        return [self.run_id]

    def load(self, store: Store, secrets: Secrets) -> Fork:
        return Fork(reusable_trace(store, self.run_id, secrets), frozenset(self.rerun), self.edits)


@dataclass(frozen=True)
class RunSpec:
    setup: Setup
    input: Mapping[str, Json] = field(default_factory=dict)
    id: str = ""
    """It is stored under this. Without one it is not stored, unless it is a turn of a thread."""
    resumes: bool = False
    """It goes on from its log, which also has its input."""
    thread: str | None = None
    history: Sequence[Message] = ()
    """Outside a thread, this fills the memories that a thread would carry."""
    kept: Mapping[str, Json] = field(default_factory=dict)
    """And this the fields that a thread would keep."""
    files: Sequence[Mapping[str, Json]] = ()
    """Stored files that enter it besides those of its input, such as a message's attachments."""
    served: bool = False
    visitor: str = ""
    """Who asked the server for it."""
    trigger: str = ""
    """What started it, if nobody did."""
    answers: Answers | None = None
    budget: Budget | None = None
    fork: ForkPoint | None = None
    again: bool = False
    """The user agrees beforehand that a fork repeats finished side effects."""
    pins: Mapping[str, Pin] = field(default_factory=dict)
    only: SpanRecord | None = None
    """Run just this node, on the input that it had."""


def reusable_trace(store: Store, run_id: str, secrets: Secrets) -> Trace:
    """With the values of its secrets, and without the results that hold one which has changed since."""
    trace = store.reader(run_id, secrets).trace()
    if secrets.lost:
        trace.spans = {span: r for span, r in trace.spans.items() if not holds_mask([r.deltas, r.steps, r.edits])}
    return trace
