"""The order of a run's spans in the waterfall: each container, then what ran inside it."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from studio.base.spans import parent_span
from studio.engine.log.trace import SpanRecord, Trace


class SpanRow(NamedTuple):
    record: SpanRecord
    depth: int


class SpanRows:
    def __init__(self, trace: Trace | None = None) -> None:
        self.trace = trace or Trace()
        self.rows: list[SpanRow] = []
        self.folded: set[str] = set()
        self._inside: dict[str, list[SpanRecord]] = defaultdict(list)
        self._known = 0

    def has_inside(self, span: str) -> bool:
        return span in self._inside

    def index_of(self, span: str) -> int | None:
        return next((index for index, row in enumerate(self.rows) if row.record.span == span), None)

    def catch_up(self) -> None:
        spans = self.trace.spans
        if len(spans) > self._known:
            for record in islice(spans.values(), self._known, None):
                parent = parent_span(record.span)
                self._inside[parent if parent in spans else ""].append(record)
            self._known = len(spans)
            self._arrange()

    def fold(self, span: str, folded: bool) -> None:
        (self.folded.add if folded else self.folded.discard)(span)
        self._arrange()

    def _arrange(self) -> None:
        self.rows = []
        pending = [SpanRow(record, 0) for record in reversed(self._inside[""])]
        while pending:
            self.rows.append(row := pending.pop())
            if row.record.span in self._inside and row.record.span not in self.folded:
                pending += (SpanRow(record, row.depth + 1) for record in reversed(self._inside[row.record.span]))
