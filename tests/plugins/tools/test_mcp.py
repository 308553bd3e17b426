"""Against a real MCP server, which each test starts."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from studio.engine.control import RunControl
from studio.plugins.mcp.source import McpServer
from studio.sdk.resource import Need
from studio.user.host import list_tools
from tests.support.agents import agent
from tests.support.model_server import ModelServer, calls

SCRIPT = Path(__file__).parents[2] / "support" / "mcp_server.py"
TOKEN = "token-marker-0815"


def plan_with(bench, *nodes, **config):
    nodes = [agent(name, tools=[{"$shared": "s"}]) for name in nodes or "a"]
    return bench.plan(*nodes, resources={"s": {"type": "mcp", **config}})


def results(result):
    return [note["result"] for note in result.notes("tool_result")]


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


async def test_tools_over_stdio(bench, server, monkeypatch):
    monkeypatch.setenv("PRIVATE", "not for servers")
    bench.environment["TOKEN"] = TOKEN
    shutil.copy(SCRIPT, bench.folder)
    pid = ("variable", {"name": "pid"})
    others = [("add", {"a": 2, "b": 3}), ("refuse", {}), ("stall", {}), ("variable", {"name": "PRIVATE"})]
    server.script = [calls(pid, *others, ("variable", {"name": "TOKEN"})), "first", calls(pid), "second"]
    result = await bench.run(plan_with(bench, "a", "b", script=SCRIPT.name, env={"TOKEN": "${TOKEN}"}, timeout=2))
    first_pid, total, refused, hung, private, token, second_pid = results(result)
    assert (result.output, total, private, token) == ({"message": "second"}, "5", "unset", "[secret]")
    assert "out of stock" in refused and "within 2 s" in hung
    assert first_pid == second_pid and not is_running(first_pid)
    assert not [each for each in result.events if each.event == "step_started" and "add" in each.data["name"]]


async def test_tools_over_streamable_http(bench, server):
    with subprocess.Popen([sys.executable, SCRIPT, "http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            plan = plan_with(bench, url=url, headers={"X-Team": "blue"}, only=["add", "header", "crash"])
            server.script = [calls(("add", {"a": 1, "b": 1}), ("header", {"name": "x-team"})), "done"]
            assert results(await bench.run(plan)) == ["2", "blue"]
            listed = await list_tools(plan.root.body.resources["s"], bench.host())
            assert ("add", "Add two numbers.") in listed and len(listed) == 8
            server.script = [calls(("crash", {}))]
            assert "went away during a call of crash" in (await bench.run(plan)).error
        finally:
            process.kill()


async def test_a_server_that_dies_fails_its_node_and_is_started_again_for_the_next(bench, server):
    server.script = [calls(("crash", {})), calls(("add", {"a": 1, "b": 2})), "done"]
    nodes = [agent(name, tools=[{"$shared": "s"}]) for name in "ab"]
    edges = [{"from": "ENTRY", "to": "a"}, {"from": "a", "to": "b", "on": "error"}, {"from": "b", "to": "EXIT"}]
    resources = {"s": {"type": "mcp", "command": sys.executable, "args": [str(SCRIPT)]}}
    result = await bench.run(bench.plan(*nodes, edges=edges, resources=resources))
    assert "went away" in result.output["error"] and "the disk is gone" in result.output["error"]
    assert results(result) == ["3"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"command": "no-such-program"}, "no-such-program was not found"),
        ({"script": "broken.py"}, "No module named 'missing_package'"),
        ({"script": "silent.py", "startup_timeout": 0.5}, "no answer within 0.5 s"),
    ],
)
async def test_a_server_that_does_not_start_says_why(bench, server, config, words):
    bench.write("broken.py", "import missing_package")
    bench.write("silent.py", "import sys; sys.stdin.read()")
    said = (await bench.run(plan_with(bench, **config))).error
    assert "could not be started" in said and words in said
    assert server.requests == []


async def test_an_unreachable_server_is_named_without_its_secret(bench):
    with ModelServer() as gone:
        bench.environment["T"] = TOKEN
    said = (await bench.run(plan_with(bench, url=gone.url + "?key=${T}"))).error
    assert f"{gone.url} could not be reached" in said and TOKEN not in said


async def test_stopping_in_the_middle_of_a_call_ends_the_server(bench, server):
    server.script = [calls(("variable", {"name": "pid"}), ("hang", {}))]
    run = bench.prepare(plan_with(bench, script=str(SCRIPT)))
    notes = []

    def watch(event):
        notes.append(event.data.get("details", {}))
        if notes[-1].get("name") == "hang":
            run.stop()

    run.subscribe(watch)
    assert (await run.execute()).status == "stopped"
    assert not is_running(next(note["result"] for note in notes if "result" in note))


def test_a_server_reports_its_command_and_the_code_beside_the_graph(bench):
    file, env = bench.write("server.js", ""), {"MODE": "fast", "TOKEN": TOKEN}
    resource = plan_with(bench, command="node", args=["server.js", "two words"], env=env).root.body.resources["s"]
    command, code = McpServer.needs(resource)
    assert (command, code.kind, code.file) == (
        Need("command", "MODE=fast TOKEN=… node server.js 'two words'"),
        "code",
        file,
    )


async def test_the_preview_holds_the_tools_of_a_server_that_had_not_started(bench, server):
    control = RunControl()
    control.pause()
    running = asyncio.create_task(bench.run(plan_with(bench, script=str(SCRIPT)), control=control))
    preview = await (await control.wait()).preview()
    assert preview["tools"] and server.requests == []
    control.resume()
    assert (await running).output and server.requests == [preview]


async def test_an_image_from_a_tool_reaches_the_model_unless_it_is_too_large(bench, server):
    shutil.copy(SCRIPT, bench.folder)
    server.script = [calls(("picture", {"size": 6}), ("picture", {"size": 4_000_000})), "seen"]
    result = await bench.run(plan_with(bench, script=SCRIPT.name))
    *_, small, large, shown = server.requests[1]["messages"]
    assert (result.output, small["role"], large["role"], shown["role"]) == ({"message": "seen"}, "tool", "tool", "user")
    assert [part["image_url"]["url"] for part in shown["content"][1:]] == ["data:image/png;base64,iVBORy4u"]
    assert "follows" in small["content"] and "follows" not in large["content"]
