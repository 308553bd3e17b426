"""What runs in one process have in common, and what they never do."""

import asyncio
from types import SimpleNamespace

import pytest

from studio.engine.execution.sharing import sharing
from studio.plugins.knowledge import watching
from studio.plugins.knowledge.scanning import Scan
from tests.support.agents import agent
from tests.support.graphs import node
from tests.support.model_server import calls, error
from tests.support.web_server import WebServer

COUNTER = """
import json, sys
open("starts", "a").write("x")
tool = {"name": "count", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": sys.argv[1] == "True"}}
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}}
count = 0
for message in map(json.loads, sys.stdin):
    count += message["method"] == "tools/call"
    results = {"initialize": hello, "tools/list": {"tools": [tool]}}
    results["tools/call"] = {"content": [{"type": "text", "text": str(count)}]}
    said = {"result": results[message["method"]]} if message["method"] in results else {"error": {"code": -32601, "message": "no"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **said}), flush=True)
"""  # noqa: E501


@pytest.mark.parametrize(
    ("read_only", "share", "starts"), [(True, None, 1), (False, None, 4), (False, True, 1), (True, False, 4)]
)
async def test_a_program_is_shared_only_without_state_or_if_the_user_says_so(
    bench, server, tmp_path, read_only, share, starts
):
    bench.write("counter.py", COUNTER)
    server.answer = lambda request: (
        request["messages"][-1]["content"] if request["messages"][1:] else calls(("count", {}))
    )
    kit = {"type": "mcp", "script": "counter.py", "args": [str(read_only)], "share": share}
    plan = bench.plan(agent(tools=[{"$shared": "kit"}]), resources={"kit": kit})
    async with sharing():
        results = [*await asyncio.gather(*(bench.run(plan) for _ in range(3))), await bench.run(plan)]
    assert sorted(each.output["message"] for each in results) == list("1234" if starts == 1 else "1111")
    assert len((tmp_path / "starts").read_text()) == starts


async def test_a_web_api_keeps_a_cookie_for_its_run_alone(bench):
    with WebServer() as api:
        api.script = [(200, {}, {"Set-Cookie": "session=ann"})]
        nodes = [node(name, "http", api={"$shared": "w"}) for name in "ab"]
        plan = bench.plan(*nodes, resources={"w": {"type": "web_api", "base_url": api.url}})
        async with sharing() as shared:
            await bench.run(plan)
            await bench.run(plan)
            assert len(shared) == 1
    assert [each.headers["Cookie"] for each in api.seen] == [None, "session=ann", None, None]


async def test_a_refusal_is_learned_once_and_only_for_requests_like_it(bench, server):
    server.answer = lambda request: (
        error(400, "temperature 0 is unsupported") if request.get("temperature") == 0 else "ok"
    )
    for temperature in (0, 0, 1):
        await bench.ask(model_settings={"temperature": temperature})
    assert [request.get("temperature") for request in server.requests] == [0, None, None, 1]


async def test_a_costly_scan_of_the_documents_is_shared_for_a_while(tmp_path, monkeypatch):
    clock, scans, watch = [0.0], [], watching.Watch()
    monkeypatch.setattr(
        watching, "time", SimpleNamespace(monotonic=lambda: clock[0], thread_time=lambda: len(scans) / 10)
    )

    def scan():
        scans.append(Scan(tmp_path).add(["."]))
        return scans[-1]

    first, *others = await asyncio.gather(*(watch.look(scan) for _ in range(3)))
    assert others == [first, first] and len(scans) == 1
    (tmp_path / "new.md").write_text("news")
    clock[0] = 2.1
    assert list((await watch.look(scan)).scan.stamps) == ["new.md"]
