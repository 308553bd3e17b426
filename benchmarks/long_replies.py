"""Measures a served run as its stream and its tool loop grow. Exits 1 if it misses a target.

Linux only. docs/performance.md explains each row.
"""

import asyncio
import json
import os
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from engine import within
from serving import RUNS, Process, call

TOOL = "import os\n\ndef get() -> str:\n    return os.urandom(2500).hex()\n"


class Model(BaseHTTPRequestHandler):
    """The prompt is a number: of rounds of tool calls if there are tools, else of pieces."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        wanted, made = int(request["messages"][0]["content"]), len(request["messages"]) // 2
        deltas = [{"content": "word "}] * (1 if "tools" in request else wanted)
        if "tools" in request and made < wanted:
            deltas = [{"tool_calls": [{"index": 0, "id": f"c{made}", "function": {"name": "get", "arguments": "{}"}}]}]
        choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
        self.send_response(200)
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices).encode())


def studio(folder, **config):
    edges = [{"from": "ENTRY", "to": "a"}, {"from": "a", "to": "EXIT"}]
    graph = {"format": 1, "name": "g", "nodes": [{"name": "a", "type": "agent", "config": config}], "edges": edges}
    (folder / "g.graph.json").write_text(json.dumps(graph))
    (folder / "t.py").write_text(TOOL)
    return Process("-m", "studio", "serve", folder / "g.graph.json", "--quiet")


async def results(folder):
    async def cpu_of_stream(pieces, times):
        began, asked = served.cpu(), [{"role": "user", "content": str(pieces)}]
        for _ in range(times):
            reply = await call(served.port, "/v1/chat/completions", {"model": "g", "messages": asked, "stream": True})
            assert reply.count("word") == pieces
        return (served.cpu() - began) / times

    async def bytes_of_events(rounds):
        run = json.loads(await call(served.port, RUNS, {"input": {"message": str(rounds)}}))
        assert run["usage"]["calls"] == rounds + 1
        return len(await call(served.port, f"/runs/{run['id']}/events"))

    async with studio(folder) as served:
        await cpu_of_stream(10, 1)
        short, long = await cpu_of_stream(2000, 30), await cpu_of_stream(60_000, 2)
        yield within("CPU of a served stream of 60,000 pieces", long, "of 2,000", short, 36)
    async with studio(folder, tools=["t.py:get"], max_tool_rounds=300) as served:
        few, many = await bytes_of_events(20), await bytes_of_events(200)
        sizes = f"{many / 1e6:.1f} MB, of 20 {few / 1e6:.2f} MB; the server then holds {served.megabytes():.0f} MB"
        yield f"the events of 200 tool rounds: {sizes}", many / few, "at most 11", many <= 11 * few


async def main():
    all_met = True
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        os.environ.update(STUDIO_HOME=folder, STUDIO_MODEL="m", OPENAI_API_KEY="sk-which-is-looked-for-in-each-piece")
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{model.server_port}/v1"
        async for description, ratio, target, met in results(Path(folder)):
            print(f"{'ok   ' if met else 'SHORT'} {ratio:6.2f}× ({target})  {description}", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
