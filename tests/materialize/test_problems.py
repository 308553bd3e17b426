import copy
import json
import random

import jsonschema
import pytest

from studio.base.problems import GraphError
from studio.base.shipped import shipped
from studio.document.document import Document
from studio.document.storage import parse_document
from studio.materialize.build import materialize, preview_template
from studio.materialize.explain import explain
from studio.materialize.flow import flow_warnings, input_fields
from studio.materialize.memo import Memo
from studio.materialize.schema import graph_schema
from tests.support.trees import box, default, graph, node, override, plan, said, sound, template, use, values

MEMORY = {"h": {"type": "history_memory"}}
RICH = graph(
    [
        use("a", "Team", vars={"T": "x"}, **{"attributes.k": 1}),
        {**box("b", [node("c", "set", values={"v": "{x}"})], "map", over="items"), "rules": [default({"retries": 1})]},
        node("s", "switch", routes=[{"to": "EXIT", "when": "x"}]),
    ],
    vars={"T": "t"},
    reducers={"n": "sum"},
    resources={**MEMORY, "m": {"type": "openai", "model_name": "x"}},
    templates={
        "Base": template(node("", model={"$shared": "m"}, memories=[{"$factory": "h"}], instructions="${T}")),
        "Team": template(box("", [use("d", "Base")], "loop", resources=MEMORY, reducers={"n": "max"})),
    },
    rules=[
        override({"model_settings.t": 0}, type=["agent"], name_regex="d", path="a>*", where="True", template="Base")
    ],
)
RICH["edges"][0] |= {"keys": ["x", "items"], "when": "x", "trigger": True}


def edges(*pairs):
    return [dict(zip(("from", "to"), pair.split(), strict=True)) for pair in pairs]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (graph([node("a", instrucions="x")]), "g>a, instrucions: the type 'agent' has no setting 'instrucions'; did"),
        (graph([node("a", "agnet")]), "did you mean 'agent'"),
        (graph([use("a", "Critc")], templates={"Critic": {"type": "agent"}}), "did you mean 'Critic'"),
        (graph([], templates={"A": {"template": "B"}, "B": {"template": "A"}}), "A → B → A"),
        (graph([use("a", "T")], templates={"T": template(box("", [use("b", "T")]))}), "template T → template T"),
        (graph([node("a"), node("a")]), "two nodes are named 'a'"),
        (graph([node("exit")]), "reserved"),
        (graph([node("a b")]), "cannot be a name"),
        (graph([{"name": "a"}]), "either 'type' or 'template'"),
        (graph([node("writer")], edges=edges("ENTRY writr")), "edge 1: ENTRY → writr: there is no node 'writr'; did"),
        (graph([node("a")], edges=edges("CONTROLLER a")), "use ENTRY"),
        (graph([box("l", [node("a")], "loop", edges=edges("a EXIT"))]), "use CONTROLLER or TERMINATE"),
        (graph([], edges=[{"from": "ENTRY", "to": "EXIT", "when": "a ="}]), "edge 1, when"),
        (graph([], edges=[{"from": "ENTRY", "to": "EXIT", "triger": False}]), "did you mean 'trigger'"),
        (graph([], reducers={"n": "summ"}), "did you mean 'sum'"),
        (graph([], reducers={"n": "none.py:f"}), "does not exist"),
        (graph([], max_rounds=0), "max_rounds"),
        (graph([], max_rounds=[1]), "max_rounds"),
        (graph([], rule=[]), "did you mean 'rules'"),
        (graph([node("a", instructions="${TON}")], vars={"TONE": ""}), "did you mean 'TONE'"),
        (graph([node("a", memories=[{"$shared": "hh"}])], resources=MEMORY), "did you mean 'h'"),
        (graph([node("a", model={"$shared": "h"})], resources=MEMORY), "a model is needed"),
        (graph([], resources={"h": {"type": "history_memory", "topk": 1}}), "resource h, topk"),
        (graph([], resources={"m": {"type": "opnai"}}), "did you mean 'openai'"),
        (graph([node("a", instructions="x", **{"instructions.y": 1})]), "not an object"),
        (graph([{**node("a"), "rules": [default({})]}]), "only a container"),
    ],
)
def test_an_error_names_its_place_and_cause(data, words):
    assert words in said(plan(data))


def test_a_fault_of_a_template_is_reported_once_however_often_it_is_used():
    made = plan(graph([use(f"n{i}", "T") for i in range(30)], templates={"T": template(node("", retries=-1))}))
    assert [(problem.place.declaration, problem.place.key) for problem in made.problems] == [("@T", "retries")]


def test_a_literal_secret_is_warned_of_and_never_repeated():
    resources = {"m": {"type": "openai", "model_name": "x", "api_key": "sk-0123456789"}}
    made = sound(graph([box("sub", [], resources=resources)]))
    assert "secret" in said(made, "warning")
    assert "sk-0123" not in said(made, "warning") + json.dumps(explain(made))


def test_a_node_that_nothing_starts_is_warned_of():
    quiet = {"from": "a", "to": "b", "trigger": False}
    assert "g>b" in said(sound(graph([node("a"), node("b")], edges=[*edges("ENTRY a"), quiet])), "warning")


def remembering(name):
    return node(name, memories=[{"$shared": "h"}])


ROUTER = node("s", "switch", routes=[{"to": "a", "when": "x"}], default="b")


@pytest.mark.parametrize(
    ("nodes", "wiring", "warns"),
    [
        ([remembering("a"), remembering("b")], edges("ENTRY a", "ENTRY b"), True),
        ([remembering("a"), box("b", [remembering("c")])], edges("ENTRY a", "ENTRY b"), True),
        ([box("a", [remembering("c")], "map", over="x")], edges("ENTRY a"), True),
        ([box("a", [remembering("c")], "map", over="x", max_parallel=1)], edges("ENTRY a"), False),
        ([remembering("a"), node("m"), remembering("b")], edges("ENTRY a", "a m", "m b", "b a"), False),
        ([ROUTER, remembering("a"), remembering("b")], edges("ENTRY s", "s a", "s b"), False),
    ],
)
def test_a_shared_memory_is_warned_of_only_where_nodes_can_run_at_once(nodes, wiring, warns):
    assert ("parallel" in said(sound(graph(nodes, edges=wiring, resources=MEMORY)), "warning")) is warns


@pytest.mark.parametrize(
    ("source", "first", "second", "warns"),
    [
        (node("s", "switch", routes=[{"to": "a", "when": "x"}], default="b", mode="all"), {}, {}, False),
        (node("s", "switch", routes=[{"to": "a", "when": "x"}, {"to": "b", "when": "y"}], mode="all"), {}, {}, True),
        (node("s", "switch", routes=[{"to": "a", "when": ""}]), {}, {}, False),
        (node("s", "barrier", choices=["yes", "no"]), {"choice": "yes"}, {"choice": "no"}, False),
        (node("s"), {"when": "x == 'a'"}, {"when": "x == 'b'"}, False),
        (node("s"), {"when": "x"}, {"when": "not x"}, False),
        (node("s"), {"when": "x <= 1"}, {"when": "x > 1"}, False),
        (node("s"), {"when": "x <= 1"}, {"when": "x >= 1"}, True),
        (node("s"), {"when": "x == 'a'"}, {"when": "y == 'b'"}, True),
    ],
)
def test_branches_of_which_only_one_runs_may_share_a_memory(source, first, second, warns):
    wiring = [*edges("ENTRY s"), {"from": "s", "to": "a", **first}, {"from": "s", "to": "b", **second}]
    data = graph([source, remembering("a"), remembering("b")], edges=wiring, resources=MEMORY)
    assert any("parallel" in problem.message for problem in materialize(Document(data)).problems) is warns


def tower(levels, width, **config):
    templates = {"T0": {"type": "set"}}
    for level in range(1, levels + 1):
        templates[f"T{level}"] = template(box("", [use(f"n{i}", f"T{level - 1}") for i in range(width)], **config))
    return graph([use("top", f"T{levels}")], templates=templates, vars={"V": "x"})


def test_templates_that_multiply_are_refused_without_being_expanded():
    made = plan(tower(12, 10))
    assert "limit of 250,000 nodes" in said(made)
    assert list(made.nodes) == ["g>top"]


def test_a_hundred_levels_work_and_more_are_refused():
    assert len(sound(tower(100, 1)).nodes) == 101
    assert "limit of 100 levels" in said(plan(tower(400, 1)))


def test_a_var_that_doubles_at_each_level_is_refused():
    assert "limit" in said(plan(tower(60, 1, vars={"V": ["${V}", "${V}"]})))


def test_placements_that_resolve_alike_share_their_settings():
    made = sound(tower(4, 10))
    assert len(made.nodes) == 11_111
    assert len({id(each.settings) for each in made.nodes.values()}) == 5


def test_an_edit_resolves_only_the_node_that_changed():
    before = graph([node("a", role_name="x"), node("b", role_name="y")])
    after = {**before, "nodes": [before["nodes"][0], node("b", role_name="z")]}
    memo = Memo()
    first, second = materialize(Document(before), memo=memo), materialize(Document(after), memo=memo)
    assert second.nodes["g>a"].settings is first.nodes["g>a"].settings
    assert values(second, "role_name") == {"a": "x", "b": "z"}


def test_a_preview_holds_one_instance_under_the_files_rules():
    made = preview_template(parse_document(json.dumps({**RICH, "rules": [override({"retries": 2})]})), "Team")
    assert values(made, "retries") == {"Team": 2, "Team>d": 2}


def spots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from spots(item)


ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    "",
    " ",
    "x",
    "Base",
    "Team",
    "a#b",
    "${T}",
    "${NONE}",
    [],
    [1],
    [{}],
    ["x"],
    {},
    {"x": 1},
]
ODD += [
    {"$shared": 1},
    {"$shared": "h"},
    [[]],
    {"type": "file", "path": "\0"},
    {"type": "inline", "graph": {"nodes": 1}},
]
KEYS = [
    "nodes",
    "edges",
    "source",
    "vars",
    "resources",
    "rules",
    "reducers",
    "config",
    "vars.a",
    "nodes.a",
    "source.path",
]


def damaged(data, rng):
    data = copy.deepcopy(data)
    for _ in range(rng.randint(1, 3)):
        holder, key = rng.choice(list(spots(data)))
        if isinstance(holder, dict) and rng.random() < 0.4:
            key = rng.choice(KEYS)
        holder[key] = copy.deepcopy(rng.choice(ODD))
    return data


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_gives_problems_and_never_an_exception(seed):
    rng, faulty = random.Random(seed), 0
    sound(RICH)
    for _ in range(300):
        try:
            document = parse_document(json.dumps(damaged(RICH, rng)))
        except GraphError:
            continue
        made = materialize(document)
        json.dumps([explain(made), input_fields(made), [str(each) for each in flow_warnings(made)]])
        assert materialize(document).problems == made.problems
        faulty += bool(made.errors)
    assert faulty > 50


def test_the_schema_takes_the_shipped_graphs_and_refuses_a_wrong_key():
    schema = graph_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    files = list(shipped().rglob("*.graph.json"))
    assert files
    for data in [RICH, *(json.loads(file.read_text(encoding="utf-8")) for file in files)]:
        validator.validate(data)
    assert validator.is_valid(graph([node("a", retries="${N}")]))
    assert not validator.is_valid(graph([box("sub", [node("a", instrucions="x")])], edges="ENTRY EXIT"))


def test_an_unused_templates_bad_values_are_warned_of_but_not_what_a_placement_could_supply():
    inner = [node("a", retries=-1, model={"$shared": "later"}), node("b", "chat_literal", timeout="${LATER}")]
    templates = {"Slow": template(node("", timeout="soon")), "Team": template(box("", inner, edges=edges("ENTRY c")))}
    places = {problem.where for problem in sound(graph([], templates=templates)).problems}
    assert places == {"@Slow, timeout", "@Team>a, retries", "@Team, edge 1"}


@pytest.mark.parametrize("kind", ["switch", "agent_switch"])
def test_a_switchs_mode_may_be_written_in_any_letter_case(kind):
    switch = node("s", kind, routes=[{"to": "EXIT", "when": "x"}], mode=" ALL")
    assert sound(graph([switch])).nodes["g>s"].settings.mode == "all"
