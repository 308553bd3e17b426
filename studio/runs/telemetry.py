"""Exports a run as OpenTelemetry spans, by the GenAI conventions."""

import functools
import json
import os
from collections.abc import Mapping

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from studio.base.spans import parent_span
from studio.base.values import Json
from studio.engine.log.events import Event, RunEvent
from studio.engine.run import Run
from studio.runs.traced_messages import call_part, input_messages, text_parts, tool_names

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_MODEL_CALL = ""
_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")


@functools.cache
def _tracer() -> Tracer:
    """Not the global provider, which belongs to the program that imports us. It is flushed at exit."""
    is_named = "OTEL_SERVICE_NAME" in os.environ or "service.name" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
    provider = TracerProvider(resource=Resource.create({} if is_named else {"service.name": "agent-graph-studio"}))
    if "otlp" in (os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() or "otlp"):
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=65_536))
    return provider.get_tracer("studio")


class Telemetry:
    """A run's listener."""

    def __init__(self, run: Run, thread: str | None) -> None:
        self._run, self._thread = run, thread
        self._with_content = os.environ.get(CONTENT_VARIABLE, "").lower() in ("true", "span_only", "span_and_event")
        self._nodes: dict[str, Span] = {}
        self._calls: dict[str, dict[str, Span]] = {}
        """A node's span → its open calls, by a tool call's id."""
        self._offered: dict[str, set[str]] = {}

    def __call__(self, event: RunEvent) -> None:
        if event.event == "run_started":
            named = {"gen_ai.workflow.name": event.path, "gen_ai.agent.name": event.path, "studio.run": self._run.id}
            details = {**named, "gen_ai.conversation.id": self._thread}
            self._nodes[event.span] = self._start(event, "invoke_workflow", event.path, details)
        elif event.event == "node_started":
            node = self._run.plan.nodes[event.path]
            is_agent = node.is_agent
            details = {"studio.span": event.span, "gen_ai.agent.name": node.name if is_agent else None}
            self._nodes[event.span] = self._start(event, "invoke_agent" if is_agent else "", node.name, details)
        elif event.event in ("node_finished", "node_failed", "node_cancelled", "run_finished"):
            has_failed = event.event == "node_failed" or event.data.get("status") in ("failed", "over_budget")
            error = str(event.data.get("error") or "failed") if has_failed else ""
            self._offered.pop(event.span, None)
            for span in (*self._calls.pop(event.span, {}).values(), self._nodes.pop(event.span, None)):
                self._end(span, event, error=error)
        elif event.event == "note":
            self._note(event, event.data["kind"], event.data["details"])

    def _note(self, event: Event, kind: str, details: Json) -> None:
        calls = self._calls.setdefault(event.span, {})
        if kind == "request":
            self._end(calls.pop(_MODEL_CALL, None), event, error="the call failed, and was made again")
            body = details.get("body", {})
            self._offered[event.span] = tool_names(body)
            about = {"gen_ai.request.model": body.get("model"), "gen_ai.provider.name": details.get("provider")}
            if self._with_content:
                about |= self._content({"gen_ai.input.messages": input_messages(body)})
            calls[_MODEL_CALL] = self._start(event, "chat", body.get("model", ""), about)
        elif kind == "reply":
            reason = details.get("finish_reason") or "stop"
            about = {"gen_ai.response.model": details.get("model"), "gen_ai.response.finish_reasons": [reason]}
            called = map(call_part, (details.get("message") or {}).get("tool_calls") or ())
            reply = [
                {"role": "assistant", "parts": [*text_parts(details.get("text")), *called], "finish_reason": reason}
            ]
            about |= dict(zip(_TOKENS, details.get("tokens", ()), strict=False))
            self._end(calls.pop(_MODEL_CALL, None), event, about | self._content({"gen_ai.output.messages": reply}))
        elif kind == "tool_call":
            is_real = details["name"] in self._offered.get(event.span, [details["name"]])
            name = details["name"] if is_real or self._with_content else "unknown"  # A model may make one up.
            about = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": details["id"]}
            about |= self._content({"gen_ai.tool.call.arguments": details["arguments"]})
            calls[f"tool {details['id']}"] = self._start(event, "execute_tool", name, about)
        elif kind == "tool_result":
            about = self._content({"gen_ai.tool.call.result": details["result"]})
            self._end(calls.pop(f"tool {details['id']}", None), event, about, "failed" if details["failed"] else "")

    def _content(self, values: Mapping[str, Json]) -> dict[str, Json]:
        return {key: json.dumps(value, ensure_ascii=False) for key, value in values.items() if self._with_content}

    def _start(self, event: Event, operation: str, subject: str, details: Mapping[str, Json]) -> Span:
        around = event.span if event.event == "note" else parent_span(event.span)
        parent = self._nodes.get(around) or self._nodes.get(self._run.plan.root.path)
        context = set_span_in_context(parent, Context()) if parent else None
        kind = SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL
        attributes = _known({"gen_ai.operation.name": operation or None, **details})
        name = f"{operation} {subject}".strip()
        return _tracer().start_span(name, context, kind, attributes, start_time=round(event.time * 1e9))

    def _end(self, span: Span | None, event: Event, details: Mapping[str, Json] = {}, error: str = "") -> None:
        if span:
            span.set_attributes(_known({**details, "error.type": "_OTHER" if error else None}))
            if error:  # Its text may quote a prompt or a reply.
                span.set_status(StatusCode.ERROR, self._run.host.secrets.scrub(error) if self._with_content else None)
            span.end(round(event.time * 1e9))


def _known(attributes: Mapping[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in attributes.items() if value is not None}
