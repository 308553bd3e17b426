import json
import random

import pytest

from studio.sdk import ToolError
from studio.sdk.registry import node_types, resource_types
from tests.support.graphs import box, calc, graph, node, wires

PAIR = graph([node("writer", "agent", instructions="Write.", outputs=["draft"]), node("critic", "agent")])
PHASE = {key: value for key, value in box("", "loop", PAIR["nodes"], max_iterations=2).items() if key != "name"}
PHASES = graph([{"name": name, "template": "Phase"} for name in ("plan", "code")], templates={"Phase": PHASE})


def setting(name, **config):
    return {"op": "set", "node": name, "config": config}


def link(source, target, **more):
    return {"op": "connect", "from": source, "to": target, **more}


def test_every_installed_type_is_described_with_all_its_settings(tools):
    for name, kind in {**resource_types(), **node_types()}.items():
        assert kind.summary in tools("describe", type=name)
    assert "max_iterations: integer = 10" in tools("describe", type="Loop")
    assert "did you mean 'barrier'" in tools.refusal("describe", type="barier")
    assert "agents.graph.json#" in (guide := tools("describe")) and "chat_agent" not in guide


@pytest.mark.parametrize(
    ("edit", "hint"),
    [
        (setting("critik", instructions="x"), "did you mean 'critic'"),
        (setting("critic", instrctions="x"), "did you mean 'instructions'"),
        (setting("critic", temperature=0), "did you mean 'model_settings.temperature'"),
        (setting("critic", model_settings={"temprature": 0}), "did you mean 'temperature'"),
        (setting("critic", retries="often"), "retries"),
        (setting("critic", **{"model_settings.api_key": "sk-abc123def456ghi789"}), "secret"),
        ({"op": "rule", "rule": {"mode": "default", "set": {"model_settings": {"token": "abc123"}}}}, "secret"),
        (setting("critic", instructions={"$file": "notes.txt"}), "only a graph file"),
        ({"op": "add", "node": node("x", "agnt")}, "did you mean 'agent'"),
        ({"op": "add", "node": {"name": "x", "type": "agent", "instructions": "y"}}, "inside its config"),
        ({"op": "add", "node": node("critic", "agent")}, "already"),
        ({"op": "add", "node": "x"}, "must be an object"),
        ({"op": "conect", "from": "a", "to": "b"}, "did you mean 'connect'"),
        (link("writer", "critc"), "did you mean 'critic'"),
        (link("writer", "EXIT", condition="x"), "no key 'condition'"),
        (link("writer", "EXIT", when="score >"), "invalid syntax"),
        ({"op": "disconnect", "from": "writer", "to": "EXIT"}, "writer → critic"),
        ({"op": "rule", "rule": {"mode": "override", "set": {"instrctions": "x"}}}, "did you mean 'instructions'"),
        ({"op": "root", "set": {"id": "another"}}, "root cannot set 'id'"),
        ({"op": "resource", "name": "m", "resource": {"type": "history_memory", "topk": 3}}, "did you mean 'top_k'"),
    ],
)
def test_a_wrong_edit_is_named_and_takes_the_right_ones_with_it(tools, edit, hint):
    tools.write(PAIR)
    tools.write("A private note.", "notes.txt")
    said = tools.refusal("edit_graph", edits=[setting("writer", instructions="New."), edit])
    assert hint in said and "private" not in said
    assert tools.read() == PAIR


def test_a_graph_is_built_grouped_and_renamed_with_every_node_placed(tools):
    tools.edit(
        {"op": "add", "node": calc("grow", n="n * 2")},
        link("entry", "grow"),
        link("grow", "exit"),
        {"op": "group", "nodes": ["grow"], "name": "again", "type": "loop"},
        setting("again", until="n > 20"),
        {"op": "rename", "node": "again>grow", "to": "double"},
        {"op": "root", "set": {"inputs.n": "integer"}},
    )
    assert {"ENTRY", "again", "again>double"} <= tools.read()["layout"].keys()
    assert '{"n":24}' in tools("run_graph", input={"n": 3})


def test_one_instance_of_a_template_changes_alone_and_the_template_changes_all(tools):
    tools.write(PHASES)
    assert (
        "~ code>critic\n" in (said := tools.edit(setting("code>critic", instructions="Harsh."))) and "plan" not in said
    )
    assert "~ plan>writer, code>writer" in tools.edit(setting("@Phase>writer", instructions="Brief."))
    assert "A rule may override it" in tools.edit(setting("@Phase>critic", role_name=""))
    assert '"Harsh." (from rule 1)' in tools("read_graph", nodes="code>critic")


def test_connecting_again_changes_the_edge(tools):
    tools.write(PAIR)
    tools.edit(link("writer", "critic", when="len(draft) > 3"))
    assert [edge.get("when") for edge in tools.read()["edges"]] == [None, "len(draft) > 3", None]


def test_a_fault_that_was_there_holds_up_no_other_edit_and_a_written_key_is_kept_but_never_shown(tools):
    key = "sk-abc123def456ghi789"
    models = {"m": {"type": "openai", "model_name": "x", "api_key": key}}
    tools.write(graph([node("a", "agent", model={"$shared": "m"}), node("b", "agnt")], resources=models))
    said = tools.edit({"op": "resource", "name": "m", "resource": {"model_name": "y"}})
    assert "agnt" in said and tools.read()["resources"]["m"] == {**models["m"], "model_name": "y"}
    assert key not in said + tools("read_graph") + tools("read_graph", nodes="a")


def test_only_graph_files_of_the_folder_are_reached(tools, tmp_path):
    (outside := tmp_path / "outside.graph.json").write_text(json.dumps(PAIR))
    (tools.folder / "link.graph.json").symlink_to(outside)
    tools.write("KEY=1", ".env")
    (tools.folder / "env.graph.json").symlink_to(tools.folder / ".env")
    for file in (
        "../outside.graph.json",
        str(outside),
        "link.graph.json",
        ".env",
        "env.graph.json",
        ".git/a.graph.json",
    ):
        assert "Write." not in tools.refusal("read_graph", file=file)
        tools.refusal("edit_graph", file=file, edits=[{"op": "add", "node": node("x", "agent")}])
    module = node("m", "graph", source={"type": "file", "path": "../outside.graph.json"})
    assert "only a graph file of this folder" in tools.refusal("edit_graph", edits=[{"op": "add", "node": module}])
    assert json.loads(outside.read_text()) == PAIR and "no graph files" in tools("read_graph", file="")


def test_a_large_graph_is_given_by_its_names_and_searched(tools):
    tools.write(graph([node(f"n{i}", "agent", instructions=f"Be an expert on topic{i}x. " * 8) for i in range(300)]))
    assert len(tools("read_graph")) < 2000
    assert tools("read_graph", search="TOPIC217X").startswith("n217: agent")


def test_no_edit_of_any_shape_breaks_the_file_or_the_tools(tools):
    chance = random.Random(7)
    values = ["writer", "critic", "ENTRY", "@Phase", "plan>writer", "", 3, None, [], {}, ["plan"], node("z", "agent")]
    values += [{"mode": "default", "set": {"retries": 1}}, {"edges": wires("a b")}, {"nodes": 3}, {"vars": []}]
    ops = {"add": "node in", "set": "node config", "connect": "from to", "disconnect": "from to", "remove": "node"}
    ops |= {"rename": "node to", "rule": "rule number", "template": "name template", "resource": "name resource"}
    ops |= {"root": "set", "group": "nodes name"}
    tools.write({**PAIR, "nodes": [*PAIR["nodes"], *PHASES["nodes"]], "templates": PHASES["templates"]})
    for _ in range(400):
        op = chance.choice(list(ops))
        try:
            tools.edit({"op": op, **{key: chance.choice(values) for key in ops[op].split()}})
        except ToolError as error:
            assert str(error).startswith("nothing was changed"), error
    assert "error:" not in tools("read_graph")


def test_an_edit_says_when_it_cuts_a_prompt_off_from_its_file(tools):
    tools.write("Write.", "p.md")
    tools.write(graph([node("a", "agent", instructions={"$file": "p.md"})]))
    assert "p.md" not in tools.edit(setting("a", retries=1))
    assert "no longer reads p.md" in tools.edit(setting("a", instructions="Be brief."))
