"""How a stored run stands, told from its log."""

from collections.abc import Iterator
from typing import cast

from studio.base.values import thaw
from studio.engine.execution.scope import Ask
from studio.engine.log.trace import Trace
from studio.engine.run import Outcome, RunStatus


def outcome_of(trace: Trace) -> Outcome:
    """Of a run that has ended."""
    output, asks = None if trace.output is None else thaw(trace.output), list(open_questions(trace))
    failed_span = trace.events[-1].data.get("failed_span", "")
    return Outcome(
        cast(RunStatus, trace.status),
        output,
        trace.error,
        trace.usage,
        failed_span,
        asks,
        reply_fields=trace.reply_fields,
        withheld=trace.withheld,
    )


def open_questions(trace: Trace) -> Iterator[Ask]:
    for record in trace.spans.values() if trace.status == "waiting" else ():
        if record.question and record.status == "waiting":
            since, timeout = min(record.asked.values(), default=record.started), record.question.timeout
            yield Ask(record.path, record.span, record.question, None if timeout is None else since + timeout)
