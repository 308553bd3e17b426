"""Workflow files as people save them, bad ones, and what cannot be carried over."""

import json
import random

import pytest

from studio.base.problems import GraphError
from studio.cli import main
from studio.user.plans import plan_of
from tests.support.workflows import agent, edge, graph, included, inline, keyword, literal, node

KEY = "sk-literal-0123456789"
TEXT = """\
graph:
  start: Café
  nodes:
    - id: Café
      type: literal
      config:
        content: |
          déjà
          vu
    - {id: exit, type: passthrough, config: {}}
  edges:
    - from: Café
      to: exit
      trigger: true
"""


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        f"---\n{TEXT}...\n",
        TEXT.replace("literal", "' Literal '").replace("edges", "Edges").replace("to: exit", "to: 'exit '"),
        TEXT.replace("true", "'Yes'"),
        TEXT.replace("id: Café", "id: Cafe\u0301"),
        "base: &base {type: literal}\n" + TEXT.replace("type: literal", "<<: *base"),
    ],
    ids=["bom", "utf-16", "windows-1252", "crlf", "markers", "case-and-spaces", "yes", "accents", "merge"],
)
def test_ordinary_variants_import_the_same(desk, data):
    assert desk.load(data).data == desk.load(TEXT).data


@pytest.mark.parametrize("word", ["NO", "007", "12:30", "2024-01-31", ".nan", "="])
async def test_a_word_that_old_yaml_would_convert_stays_a_word(desk, word):
    assert await desk.run(f"graph: {{nodes: [{{id: a, type: literal, config: {{content: {word} }}}}]}}") == word


def multiplying(line):
    return "".join(line.format(n=level, m=level - 1) for level in range(1, 40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["empty"]),
        ("- a list", ["neither a ChatDev workflow nor a Dify app"]),
        (TEXT + "      to: other\n", ["line 15", "'to' is repeated", "line 13"]),
        (TEXT.replace("  edges", "\tedges"), ["line 11", "tabs"]),
        (TEXT.replace("{}}", "{}"), ["not valid YAML", "line 10"]),
        (f"```yaml\n{TEXT}```", ["line 1", "fence"]),
        (TEXT.replace("start: ", "start:\xa0"), ["invisible"]),
        (TEXT + "---\n" + TEXT, ["several"]),
        (TEXT + "x: \x01", ["line 15", "U+0001"]),
        (TEXT + "x: !!python/object/apply:print [1]", ["line 15", "python/object"]),
        (TEXT.replace("to: exit", "to: exot"), ["line 13", "did you mean 'exit'"]),
        (TEXT.replace("id: exit", "id: Café"), ["line 10", "repeated"]),
        (TEXT.replace("passthrough", "pass_through"), ["line 10", "did you mean 'passthrough'"]),
        (TEXT.replace("true", "maybe"), ["line 14", "true or false"]),
        (TEXT + "      condition: looks_good\n", ["line 15", "'looks_good' is unknown"]),
        (TEXT + "      condition: {type: keyword, config: {regex: ['(']}}\n", ["line 15", "not a valid pattern"]),
        (TEXT + "      condition: {type: keyword, config: {any: ['${NOPE}']}}\n", ["line 15", "NOPE"]),
        ("vars: {A: '${B}', B: '${A}'}\n" + TEXT, ["A → B → A"]),
        ("[" * 200_000, ["nested", "limit"]),
        ("a: &a [*a]", ["line 1", "alias"]),
        ("a0: &a0 x\n" + multiplying("a{n}: &a{n} [*a{m}, *a{m}]\n"), ["aliases", "limit"]),
        ("a0: &a0 {k: x}\n" + multiplying("a{n}: &a{n} {{<<: [*a{m}, *a{m}]}}\n"), ["aliases", "limit"]),
        ("vars:\n  A0: x\n" + multiplying("  A{n}: ${{A{m}}}${{A{m}}}\n") + TEXT, ["vars", "limit"]),
        ("vars:\n  A0: [x]\n" + multiplying("  A{n}: ['${{A{m}}}', '${{A{m}}}']\n") + TEXT, ["vars", "limit"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_bad_file_is_refused_with_its_place_and_cause(desk, text, words):
    with pytest.raises(GraphError) as refusal:
        desk.load(text)
    assert [word for word in ["flow.yaml", *words] if word not in str(refusal.value)] == []


def test_an_include_cycle_is_named(desk):
    desk.write(graph([included("back", "flow.yaml")]), "other.yaml")
    with pytest.raises(GraphError, match=r"flow\.yaml → other\.yaml → flow\.yaml"):
        desk.load(graph([included("sub", "other.yaml")]))


def test_includes_that_multiply_are_refused(desk):
    desk.write(graph([literal("a")]), "0.yaml")
    for level in range(1, 30):
        desk.write(graph([included(name, f"{level - 1}.yaml") for name in "ab"]), f"{level}.yaml")
    with pytest.raises(GraphError, match="limit"):
        desk.load(graph([included("top", "29.yaml")]))


async def test_fifty_levels_of_subgraphs_run(desk):
    text = json.dumps(graph([literal("deep")]))
    for _ in range(50):
        text = json.dumps(graph([inline("sub", "INNER")])).replace('"INNER"', text)
    assert await desk.run(f'{{"graph": {text}}}') == "deep"


def test_ids_become_titles_and_every_node_is_placed(desk):
    document = desk.load(graph([literal("a b"), literal("a_b"), literal("Entry"), literal("评审")]))
    named = [(each["name"], each.get("title")) for each in document.data["nodes"]]
    assert named == [("a_b2", "a b"), ("a_b", None), ("Entry_", "Entry"), ("评审", None)]
    assert all(document.position(name) for name, _ in named)


def test_what_is_not_carried_over_stays_on_its_node_as_a_warning(desk):
    store = {"name": "notes", "type": "mem0", "config": {"api_key": "${MEM0_KEY}", "user_id": "u1"}}
    lacking = agent(
        "a", provider="gemini", memories=[{"name": "notes"}], skills={"enabled": True}, temprature=1, rol="x"
    )
    problems = plan_of(desk.load(graph([lacking, agent("fine")], memory=[store]))).problems
    assert {(problem.severity, problem.path) for problem in problems} == {("warning", "flow>a")}
    assert all(word in str(desk.warnings) for word in ("gemini", "mem0", "skills", "did you mean 'role'"))
    assert '"user_id": "u1"' in desk.saved


@pytest.mark.parametrize(
    "config",
    [
        {"api_key": KEY},
        {"api_key": "${SECRET}"},
        {"api_key": "${ALIAS}", "provider": "gemini"},
        {"api_key": KEY, "provider": "unheard-of", "base_url": None},
        {"base_url": f"https://user:{KEY}@example.com/v1"},
        {"params": {"extra_headers": {"Authorization": f"Bearer {KEY}"}}},
        {"memories": [{"name": "notes"}]},
        {
            "tooling": [
                {"type": "mcp_local", "config": {"command": "x", "args": ["--token", KEY], "env": {"A_KEY": KEY}}}
            ]
        },
        {
            "tooling": [
                {"type": "mcp_remote", "config": {"server": "https://example.com", "headers": {"X-Key": "${SECRET}"}}}
            ]
        },
    ],
)
def test_a_literal_key_is_never_copied(desk, config):
    store = {"name": "notes", "type": "simple", "config": {"embedding": {"api_key": KEY}}}
    desk.load(graph([agent("a", **config)], memory=[store]), vars={"SECRET": KEY, "ALIAS": "${SECRET}"})
    assert desk.warnings and KEY not in desk.saved + str(desk.warnings)


def test_mcp_servers_become_resources(desk):
    tooling = [{"type": "mcp_local", "prefix": "sea", "config": {"command": "tides", "args": ["--port", 3]}}]
    resources = desk.load(graph([agent("a", tooling=tooling), agent("b", tooling=tooling)])).data["resources"]
    assert resources["mcp"] == {"type": "mcp", "command": "tides", "args": ["--port", "3"], "prefix": "sea_"}
    assert len(resources) == 2


def test_a_damaged_workflow_gives_a_located_error_or_a_graph(desk):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    tooling = [
        {"type": "function", "config": {"tools": [{"name": "x"}]}},
        {"type": "mcp_local", "config": {"command": "c", "env": {"a": "b"}}},
    ]
    split = {
        "type": "tree",
        "split": {"type": "regex", "config": {"pattern": "a", "group": 0}},
        "config": {"group_size": 2},
    }
    nodes = [
        agent("a", 2, tooling=tooling, params={"seed": 1}, retry={"max_attempts": 2}),
        node("b", "loop_timer", max_duration=1),
    ]
    nodes += [inline("c", graph([literal("d")])), {**node("e", "python", args=["-u"]), "input": [{"content": "x"}]}]
    edges = [edge("a", "b", condition=keyword(any=["x"])), edge("b", "a"), edge("b", "c", dynamic=split)]
    dice, refused = random.Random(7), 0
    for _ in range(250):
        workflow = json.loads(json.dumps(graph(nodes, edges, end=["c"])))
        owner, key = dice.choice(list(places(workflow)))
        owner[key] = dice.choice([None, [], {}, "", "x", -1, 1.5, True, [[1]], {"a": [None]}, "${X}", ["x"]])
        try:
            desk.load(workflow)
        except GraphError as refusal:
            refused += 1
            assert refusal.problems[0].place.line
    assert 50 < refused < 220


def test_the_command_writes_a_graph_and_never_replaces_the_workflow(desk, capsys):
    file, out = desk.write(graph([agent("a", provider="gemini")])), desk.folder / "out.graph.json"
    assert main(["import", str(file), "-o", str(file)]) == 2
    assert main(["import", str(file), "-o", str(out)]) == 0
    printed = capsys.readouterr()
    assert "gemini" in printed.err and not printed.out
    assert json.loads(out.read_text())["nodes"][0]["type"] == "chat_agent"


async def test_extra_body_is_merged_into_the_request(desk, server):
    await desk.run(graph([agent("a", params={"top_p": 1, "extra_body": {"top_k": 5, "top_p": 0.5}})]))
    request = server.requests[0]
    assert (request["top_k"], request["top_p"], "extra_body" in request) == (5, 0.5, False)
