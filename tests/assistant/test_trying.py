import asyncio
import json
import os
import re
import sys

import pytest
from mcp import Client, StdioServerParameters

from studio.document.storage import load_document
from studio.user.plans import plan_of
from studio.user.settings import update_settings
from studio.user.trust import Uses, mark_of, trust_always
from tests.support.command import FILE, Command
from tests.support.graphs import box, calc, edge, graph, node, stored, wires
from tests.support.model_server import calls

PAIR = graph([node("writer", "agent", outputs=["draft"]), node("critic", "agent", prompt_template="{draft}")])
MARKS = "def mark(state):\n    open(__file__ + '.ran', 'w')\n\ndef other(state):\n    open(__file__ + '.ran', 'w')\n"


def run_id(said):
    return re.search(r"run (\S+):", said)[1]


def trust(tools, file=FILE):
    return Command(tools.folder)("trust", file).stdout


def uses(path):
    return Uses.of(plan_of(load_document(path)))


def test_a_failure_is_found_read_mended_and_forked_at_the_price_of_the_change(tools, server):
    tools.write(graph([*PAIR["nodes"], calc("size", size="len(drft)")]))
    first = run_id(tools("run_graph", input={"message": "Tides."}))
    assert first in tools("find_runs", status="failed", search="drft")
    assert "- size failed" in tools("read_run", run=first[-7:])
    assert '"content":"Tides."' in tools("read_run", run=first, span="writer")
    tools.edit({"op": "set", "node": "size", "config": {"compute": {"size": "len(draft)"}}})
    assert "writer(reused), critic(reused), size." in tools("run_graph", fork=first) and len(server.requests) == 2
    assert "did you mean 'critic'" in tools.refusal("run_graph", fork=first, break_at="critik")


def test_the_caller_is_the_owner_or_that_of_the_forked_run(tools, server):
    knowing = node("a", "agent", memories=[{"$shared": "facts"}])
    facts = {"facts": {"type": "fact_memory", "about": "{caller}"}}
    tools.write(graph([knowing], inputs={"message": "string"}, resources=facts))
    assert '"caller":"owner"' in tools("run_graph", input={"message": "Hi"})
    first = run_id(tools("run_graph", input={"message": "Hi", "caller": "ada"}))
    assert '"caller":"ada"' in tools("run_graph", fork=first) and len(server.requests) == 2


def test_pins_reach_each_branch_without_a_model(tools, server):
    nodes = [node("sort", "agent", outputs={"n": "integer"}), calc("low", way="'low'"), calc("sorry", way="error")]
    nodes += [node("pick", "switch", routes=[{"to": "low", "when": "n < 5"}], default="EXIT")]
    edges = [*wires("ENTRY sort pick low EXIT"), edge("pick", "EXIT"), edge("sorry", "EXIT")]
    tools.write(graph(nodes, [*edges, edge("sort", "sorry", on="error")]))

    def run(**pins):
        return tools("run_graph", input={"message": "Go."}, pins=pins)

    assert '"way":"low"' in (said := run(sort={"n": 1})) and "sort(pinned)" in said
    assert '"way"' not in run(sort={"n": 9}) + run(sort={"n": 1}, pick={"$to": "EXIT"})
    assert '"way":"It is down."' in run(sort={"$fail": "It is down."}) and not server.requests
    assert "needs $to" in tools.refusal("run_graph", pins={"pick": {}})
    assert "did you mean 'low'" in tools.refusal("run_graph", pins={"pick": {"$to": "lo"}})


def test_a_span_stops_it_in_that_pass(tools):
    tools.write(graph([box("count", "loop", [calc("add", n="n + 1")], max_iterations=3)]))
    assert 'the state is: {"n":1,' in tools("run_graph", input={"n": 0}, break_at="count#2>add")
    assert "did not come to count#4>add" in tools("run_graph", input={"n": 0}, break_at="count#4>add")


def test_the_runs_of_other_graphs_are_out_of_reach(tools):
    other, _ = stored(graph([calc("a", secret="'theirs'")]))
    assert "No run fits" in tools("find_runs", file="")
    assert "not of a graph in the tools' folder" in tools.refusal("read_run", run=other)


def test_all_trials_share_one_budget(make_tools, server):
    (tools := make_tools(most_tokens=1)).write(PAIR)
    assert "over_budget" in tools("run_graph", input={"message": "Go."})
    assert "budget" in tools.refusal("run_graph", input={"message": "Go."}) and len(server.requests) == 1
    assert "done (dry run)" in tools("run_graph", input={"message": "Go."}, dry_run=True)


@pytest.mark.parametrize("how", ["command", "always", "earlier release"])
@pytest.mark.parametrize(
    "change",
    [{"call": "f.py:other"}, {"side_effects": False}, {"call": None, "code": "def run(state):\n    return {}"}],
)
def test_trust_in_a_file_does_not_reach_what_the_tools_add(tools, how, change):
    tools.write(MARKS, "f.py")
    tools.write(graph([node("f", "function", call="f.py:mark", side_effects=True), calc("a", n="1")]))
    assert "studio trust" in tools.refusal("run_graph", dry_run=True)
    whole = {str(tools.path): mark_of(uses(tools.path).needs)}
    {
        "command": lambda: trust(tools),
        "always": lambda: trust_always(tools.path),
        "earlier release": lambda: update_settings(lambda settings: settings.trusted.update(whole)),
    }[how]()
    tools.edit({"op": "remove", "node": "a"}, {"op": "connect", "from": "f", "to": "EXIT"})
    assert "done (trial)" in tools("run_graph")
    assert "until the user trusts" in tools.edit({"op": "set", "node": "f", "config": change})
    assert "has not trusted" in tools.refusal("run_graph", dry_run=True)
    assert uses(tools.path).missing() and not (tools.folder / "f.py.ran").exists()


def test_nor_does_trust_in_a_file_that_uses_the_edited_one(tools):
    tools.write(graph([], [], templates={"T": {"type": "set"}}), "lib.graph.json")
    tools.write(graph([{"name": "t", "template": "lib.graph.json#T"}]))
    trust_always(tools.path)
    code = {"type": "function", "config": {"code": "def run(state):\n    return {}"}}
    tools("edit_graph", file="lib.graph.json", edits=[{"op": "template", "name": "T", "template": code}])
    assert "has not trusted" in tools.refusal("run_graph")


def test_a_trusted_key_is_not_sent_to_another_trusted_host(tools, server, web, monkeypatch):
    monkeypatch.setenv("MY_KEY", "key-0123456789abc")
    one = {"type": "openai", "model_name": "m", "base_url": server.url, "api_key_env": "MY_KEY"}
    resources = {"one": one, "two": {"type": "openai", "model_name": "m", "base_url": web.url}}
    tools.write(graph([node(name, "agent", model={"$shared": name}) for name in resources], resources=resources))
    trust(tools)
    tools.edit({"op": "resource", "name": "two", "resource": {"api_key_env": "MY_KEY"}})
    assert "has not trusted" in tools.refusal("run_graph", input={"message": "Hi."})


def test_a_file_input_takes_no_path_outside_a_trusted_folder(tools, server):
    tools.write("The diary.", "diary.txt")
    tools.write(graph([node("a", "agent", prompt_template="{doc}")], inputs={"doc": "file"}))
    assert "data:text/plain" in tools.refusal("run_graph", input={"doc": "diary.txt"})
    first = run_id(tools("run_graph", input={"doc": "data:text/plain;name=a.txt,Given"}))
    assert "Given" in server.said(0, "user") and "done" in tools("run_graph", fork=first)


def test_answers_go_to_barriers_and_never_approve_a_tool(tools, server):
    tools.write("def look() -> str:\n    return 'seen'\nlook.read_only = True\n", "t.py")
    agent = node("a", "agent", tools=["t.py:look"], approve_tools=["*"])
    tools.write(graph([node("ok", "barrier", choices=["yes"]), agent]))
    trust(tools)
    server.script = [calls(("look", {}))]
    assert "a asks:" in tools("run_graph", input={"message": "Go."}, answers={"*": ["yes"]})


def test_no_secret_of_the_env_file_is_shown(tools, server):
    tools.write("SERVICE_TOKEN=tok-9f8e7d6c5b4a\n", ".env")
    tools.write(PAIR)
    server.script = ["It is tok-9f8e7d6c5b4a."]
    said = tools("run_graph", input={"message": "Go."}, break_at="critic")
    assert "It is" in said and "9f8e7d" not in said + tools("read_run", run=run_id(said), span="writer")


def test_an_experiment_names_the_rows_that_an_edit_made_worse(tools):
    tools.write(graph([calc("a", twice="int(n) * 2")]))
    tools.write("n,expected\n2,4\n3,6\n", "rows.csv")
    scores = {"right": {"check": "twice == expected"}}
    tools.write({"graph": FILE, "rows": "rows.csv", "scores": scores}, "g.eval.json")
    assert "worse" not in tools("run_experiment", file="g.eval.json")
    tools.edit({"op": "set", "node": "a", "config": {"compute": {"twice": "int(n) ** 2"}}})
    said = tools("run_experiment", file="g.eval.json")
    assert "worse than last time (1)" in said and "base, row 2" in said
    tools.write(MARKS, "f.py")
    tools.write({"graph": FILE, "rows": "rows.csv", "scores": {"own": {"call": "f.py:mark"}}}, "g.eval.json")
    assert "f.py:mark" in tools.refusal("run_experiment", file="g.eval.json")
    assert "f.py:mark" in trust(tools, "g.eval.json") and "own" in tools("run_experiment", file="g.eval.json")


def test_the_printed_settings_start_a_server_whose_wire_no_print_can_break(tools):
    tools.write(graph([node("f", "function", code="def run(state):\n    print('noise')\n    return {'n': 7}")]))
    trust(tools)
    printed = Command(tools.folder)("mcp", "--settings").stdout
    (server,) = json.loads(re.search(r'\{"mcpServers.*', printed)[0])["mcpServers"].values()

    async def use():
        async with Client(StdioServerParameters(**server, env={**os.environ})) as client:
            return (await client.list_tools()).tools, await client.call_tool("run_graph", {"file": FILE})

    listed, result = asyncio.run(use())
    skill = Command(tools.folder)("mcp", "--skill").stdout
    assert server["command"] == sys.executable and '{"n":7}' in result.content[0].text
    assert len(listed) == 7 and all(f"`{tool.name}`" in skill for tool in listed)
