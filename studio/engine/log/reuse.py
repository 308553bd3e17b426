"""Decides when an earlier result may stand in for running a node: forks and pins."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from studio.base.spans import is_inside
from studio.base.values import Json
from studio.base.variables import variable_names
from studio.engine.log.trace import SpanRecord, Trace
from studio.engine.state.views import FieldState
from studio.sdk.output import Delta, Next
from studio.sdk.plan import PlannedEdge, PlannedNode


def _encodable(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else repr(value)


_CANONICAL = json.JSONEncoder(sort_keys=True, default=_encodable)
_IN_ORDER = json.JSONEncoder(default=_encodable)


def digest(value: object) -> str:
    return _hashed(_CANONICAL.encode(value))


def _hashed(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def config_digest(node: PlannedNode) -> str:
    """A node's result is reused whole, so it covers all that the node's delegates would do."""
    if not node.delegates:
        return _own_digest(node)
    inner = [(each.path, each.description, _own_digest(each), _wiring(each)) for each in node.walk()]
    return _hashed(repr((_own_digest(node), inner)))


def _wiring(node: PlannedNode) -> list[object]:
    edges = node.body.edges if node.body else ()
    return [
        (
            str(edge),
            edge.when and edge.when.text,
            edge.on_error,
            edge.trigger,
            edge.breaks,
            *filter(None, [edge.choice]),
        )
        for edge in edges
    ]


def _own_digest(node: PlannedNode) -> str:
    """Covers the resolved config, the resources that it names, and the edge keys from which outputs derive."""
    resources = sorted(
        digest([dict(each.config), {name: each.vars.get(name) for name in variable_names(each.config)}])
        for ref in node.resource_refs()
        for each in ref.resource.walk()
    )
    parts = (node.type_name, sorted(node.config.items()), resources, _keys(node.incoming), _keys(node.outgoing))
    return _hashed(repr(parts))


def _keys(edges: Sequence[PlannedEdge]) -> list[tuple[str, str]]:
    return sorted({key: text for edge in edges if edge.keys for key, text in edge.keys.items()}.items())


def arrivals_of(state: FieldState) -> list[Json]:
    """What `state.arrivals` tells beyond the joined input."""
    if len(state.messages) == 1:
        return [{"source": state.messages[0][0].source}]
    return [{"source": arrival.source, "fields": arrival} for arrival in state.arrivals]


@dataclass(frozen=True)
class Fork:
    """Makes a run reuse each result of `original` whose span, input, config and files are unchanged."""

    original: Trace
    rerun: frozenset[str] = frozenset()
    """Spans to run again even if nothing changed. For a container, that is all inside it."""
    edits: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)
    """Span → values to change in its input."""
    others: Sequence[Trace] = ()
    """More runs whose results may be reused, such as those of an experiment's other variants."""

    def edits_for(self, span: str, state: FieldState) -> Mapping[str, Json]:
        """The original's corrections hold as long as they would correct the same values."""
        record = self.original.spans.get(span)
        kept = (
            record.edits
            if record and digest({key: state.get(key) for key in record.edits}) == digest(record.edited_from)
            else {}
        )
        return {**kept, **self.edits.get(span, {})}

    def counterparts(self, span: str, state: FieldState, config: str) -> Iterator[list[SpanRecord]]:
        """Each earlier execution of this span that had the same config and input, followed by those inside it."""
        for trace in (self.original, *self.others):
            if (
                (record := trace.spans.get(span))
                and record.start.get("config") == config
                and not record.pinned
                and _same(state.fields, record.input)
                and _same(state.attributes, record.attributes)
                and _same(arrivals_of(state), list(record.start.get("arrivals", ())))
            ):
                spans = trace.spans.values() if record.is_container else ()
                yield [record, *(each for each in spans if is_inside(each.span, span))]


@dataclass(frozen=True)
class Pin:
    """An output that stands in for a node in every round, until it is taken off."""

    deltas: Sequence[Delta]
    next: Next
    config: str
    input: str
    """Digests of the config and the input that gave the output."""
    error: str = ""
    """The node fails with this, in place of an output."""

    @classmethod
    def of(cls, record: SpanRecord) -> Self:
        return cls(record.deltas, record.result.next, record.start.get("config", ""), digest(record.input))

    def is_stale(self, node: PlannedNode, input: Mapping[str, Json] | None = None) -> bool:
        """Whether the node, or the input if one is given, has changed since it gave this output."""
        return config_digest(node) != self.config or (input is not None and digest(input) != self.input)


def _same(first: Json, second: Json) -> bool:
    """`==` would take 1 for true, and would miss another order of keys, which makes another prompt."""
    return _IN_ORDER.encode(first) == _IN_ORDER.encode(second)
