"""Servers that forget, refuse, freeze or leave children behind."""

import json
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from studio.plugins.mcp import connection as mcp_connection
from tests.plugins.tools.test_mcp import plan_with, results
from tests.support.agents import agent, answering
from tests.support.command import FILE, Command
from tests.support.graphs import graph
from tests.support.model_server import calls

PAY = calls(("pay", {}))


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


class Handler(BaseHTTPRequestHandler):
    """Each entry of the server's `script` answers one call: a result, a status, or None for silence."""

    def log_message(self, *_):
        pass

    def send(self, status, body=None):
        data = f"data: {json.dumps(body)}\n\n".encode() if body else b""
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Mcp-Session-Id", str(self.server.sessions))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.send(405)

    def do_DELETE(self):
        self.server.over.wait()

    def do_POST(self):
        server, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        match message["method"]:
            case "initialize":
                server.sessions += 1
                about = {"name": "till", "version": "1"}
                reply = server.refusal or {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
            case "tools/list":
                reply = {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
            case "tools/call":
                reply = server.script.pop(0)
            case _:
                reply = 400 if "id" in message else 202
        if reply is None:
            server.over.wait()
        elif isinstance(reply, int):
            self.send(reply)
        else:
            self.send(200, {"jsonrpc": "2.0", "id": message["id"], "result": reply})


@pytest.fixture
def till(monkeypatch):
    """It never answers a client that leaves."""
    monkeypatch.setattr(mcp_connection, "GRACE_SECONDS", 0.05)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.sessions, made.script, made.refusal, made.over = 0, [], None, threading.Event()
        made.url = f"http://127.0.0.1:{made.server_port}/mcp"
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.over.set()
        made.shutdown()


async def test_an_ended_session_is_renewed_without_the_model_noticing(bench, server, till):
    server.script, till.script = [PAY, PAY, "done"], [text("one"), 404, text("two")]
    assert results(await bench.run(plan_with(bench, url=till.url))) == ["one", "two"]
    assert till.sessions == 2


@pytest.mark.parametrize(
    ("reply", "heard"),
    [
        (429, "Error: HTTP 429 Too Many Requests"),
        (503, "Error: HTTP 503 Service Unavailable"),
        (text("1 row", structuredContent={"rows": [7]}), '1 row\n{"rows": [7]}'),
        (text('{"rows":[7]}', structuredContent={"rows": [7]}), '{"rows":[7]}'),
        (text("big", _meta={"padding": "x" * 3_000_000}), "big"),
    ],
    ids=["429", "503", "summary", "said once", "large"],
)
async def test_what_the_model_hears(bench, server, till, reply, heard):
    server.script, till.script = [PAY, "done"], [reply]
    assert results(await bench.run(plan_with(bench, url=till.url))) == [heard]


@pytest.mark.parametrize(("reply", "words"), [(504, "HTTP 504"), (500, "HTTP 500"), (None, "within 0.5 s")])
async def test_a_call_in_doubt_is_repeated_only_with_consent(bench, server, till, reply, words):
    server.script, till.script = [PAY, "done"], [reply, text("paid")]
    resources = {"s": {"type": "mcp", "url": till.url, "timeout": 0.5}}
    plan = bench.plan(agent(tools=[{"$shared": "s"}], retries=2), resources=resources)
    first = await bench.run(plan)
    assert words in first.error and len(till.script) == 1
    assert (await bench.run(plan, past=first.trace)).outcome.status == "waiting"
    assert results(await bench.run(plan, past=first.trace, responder=answering("yes"))) == ["paid"]


async def test_a_refused_key_fails_the_node_and_names_the_status(bench, server, till):
    server.script, till.script = [PAY], [403]
    assert "HTTP 403 Forbidden" in (await bench.run(plan_with(bench, url=till.url))).error
    till.refusal = 401
    assert "HTTP 401 Unauthorized" in (await bench.run(plan_with(bench, url=till.url))).error


async def test_loopback_bypasses_a_proxy(bench, server, till, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    server.script, till.script = [PAY, "done"], [text("paid")]
    assert results(await bench.run(plan_with(bench, url=till.url))) == ["paid"]


STUBBORN = """
import json, os, pathlib, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
print("a banner", flush=True)
about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
results = {"initialize": about, "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}}
results["tools/call"] = {"content": [{"type": "text", "text": "x" * 200_000}]}
for message in map(json.loads, sys.stdin):
    if message["method"] == "tools/call":
        pathlib.Path("pids").write_text(f"{os.getpid()} {child.pid}")
        time.sleep(int(sys.argv[1]))
    result = results.get(message["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


def eventually(holds):
    deadline = time.monotonic() + 30
    while not (value := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def is_alive(pid):
    """An orphan that nothing has reaped is dead too."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("signals", ["", "SIGINT SIGINT", "SIGHUP", "SIGKILL"])
def test_no_server_or_child_of_one_outlives_the_run(tmp_path, server, default_model, signals):
    server.script = [PAY, "done"]
    studio, pids = Command(tmp_path), tmp_path / "pids"
    studio.write("s.py", STUBBORN)
    resources = {"s": {"type": "mcp", "script": "s.py", "args": ["120" if signals else "0"]}}
    studio.write(FILE, graph([agent(tools=[{"$shared": "s"}])], resources=resources))
    # Under nohup, the run would rightly go on ignoring SIGHUP.
    heed_hangup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with studio.start("run", FILE, "--set", "message=go", preexec_fn=heed_hangup) as process:
        started = eventually(lambda: pids.exists() and pids.read_text().split())
        for name in signals.split():
            assert all(map(is_alive, started))
            process.send_signal(getattr(signal, name))
            time.sleep(0.2)
        process.communicate(timeout=30)
    assert bool(process.returncode) == bool(signals)
    eventually(lambda: not any(map(is_alive, started)))
