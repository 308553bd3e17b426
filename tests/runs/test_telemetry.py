import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from studio.plugins.anthropic.blocks import system_and_turns
from studio.plugins.openai.config import ServerConfig
from studio.plugins.openai.items import responses_request
from studio.runs.telemetry import CONTENT_VARIABLE
from studio.runs.traced_messages import input_messages
from studio.sdk import Prompt
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node, put
from tests.support.model_server import calls, error
from tests.support.web_server import WebServer


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            made.spans += [span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans]
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.spans = []
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.mark.parametrize("with_content", [False, True])
def test_a_run_is_one_trace_with_prompts_only_if_asked(tmp_path, default_model, server, collector, with_content):
    address = f"http://127.0.0.1:{collector.server_port}"
    studio = Command(tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=address, **{CONTENT_VARIABLE: str(with_content)})
    studio.write(FILE, graph([node("boss", "agent", delegates=[put("helper", message="done")])]))
    server.script = [calls(("helper", {"task": "private task"})), "private reply"]
    studio("run", FILE, "--set", "message=private question")
    names = {span.span_id: span.name for span in collector.spans}
    assert sorted((names.get(span.parent_span_id, ""), span.name) for span in collector.spans) == [
        ("", "invoke_workflow g"),
        *[("invoke_agent boss", name) for name in ("chat mock", "chat mock", "execute_tool helper", "helper")],
        ("invoke_workflow g", "invoke_agent boss"),
    ]
    chat = next(span for span in collector.spans if span.name == "chat mock")
    assert {each.key: each.value.int_value for each in chat.attributes}["gen_ai.usage.input_tokens"] == 7
    assert ("private" in str(collector.spans)) == with_content


@pytest.mark.parametrize("exporter", ["otlp", "none"])
def test_no_address_error_or_made_up_tool_tells_a_fields_value(tmp_path, default_model, server, collector, exporter):
    address = f"http://127.0.0.1:{collector.server_port}"
    studio = Command(tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=address, OTEL_TRACES_EXPORTER=exporter)
    with WebServer() as api:
        api.script, server.script = [(404, b"no private")], [error(500, "private"), calls(("private", {})), "private"]
        nodes = [
            node("a", "agent"),
            node("h", "http", api={"$shared": "w"}, path="/{message}", query={"q": "{message}"}),
        ]
        studio.write(FILE, graph(nodes, resources={"w": {"type": "web_api", "base_url": api.url}}))
        studio("run", FILE, "--set", "message=private", status=1)
    assert ("execute_tool GET /{message}" in str(collector.spans)) == (exporter == "otlp")
    assert "private" not in str(collector.spans)


def test_each_protocols_messages_are_traced_alike():
    called = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    said = [{"role": role, "content": role} for role in ("system", "user")]
    said += [{"role": "assistant", "tool_calls": [called]}, {"role": "tool", "tool_call_id": "c", "content": "7"}]
    claudes = dict(zip(("system", "messages"), system_and_turns(said, "m"), strict=True))
    for body in ({"messages": said}, claudes, responses_request(ServerConfig(model_name="m"), Prompt(said))):
        system, _, call, result = traced = input_messages(body)
        assert [each["role"] for each in traced] == ["system", "user", "assistant", "tool"]
        assert (system["parts"], call["parts"][0]["name"]) == ([{"type": "text", "content": "system"}], "f")
        assert result["parts"] == [{"type": "tool_call_response", "id": "c", "response": "7"}]
