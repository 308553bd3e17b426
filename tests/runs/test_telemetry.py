import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from studio.runs.telemetry import CONTENT_VARIABLE
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node, put
from tests.support.model_server import calls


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
