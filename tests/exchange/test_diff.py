import copy
import random

import pytest

from studio.base.values import map_strings
from studio.document.document import Document
from studio.exchange.diff.changes import changes_between
from studio.exchange.diff.facts import facts_of
from studio.exchange.diff.lines import report
from studio.materialize.build import materialize
from tests.support.graphs import box, edge, graph, node, put

MODEL = {"type": "openai", "model_name": "small", "base_url": "https://${HOST}/v1"}


def team():
    helper = {**node("helper", "agent"), "description": "Helps."}
    writer = node("writer", "agent", model={"$shared": "m"}, instructions="One.\nTwo.", delegates=[helper])
    loop = box("loop", "loop", [put("count", n=1)], max_iterations=2)
    return graph([writer, loop], resources={"m": dict(MODEL)}, vars={"HOST": "a.example"}, inputs={"message": "string"})


def changes(before, after):
    plans = [materialize(Document(each)) for each in (before, after)]
    assert not [problem for plan in plans for problem in plan.errors]
    return changes_between(*map(facts_of, plans))


def text(before, after):
    return "\n".join(line for _, line in report(changes(before, after)))


def edited(data, path, value):
    data = holder = copy.deepcopy(data)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return data


def shuffled(value, rng):
    if isinstance(value, dict):
        items = [(key, shuffled(item, rng)) for key, item in rng.sample(list(value.items()), len(value))]
        return {key: rng.sample(item, len(item)) if key in ("nodes", "edges") else item for key, item in items}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def test_order_layout_and_the_way_of_writing_do_not_count():
    rng = random.Random(3)
    for _ in range(20):
        assert not changes(team(), {**shuffled(team(), rng), "name": "other", "layout": {"writer": [5, 5]}})
    plain = graph([node("a", "agent", instructions="Hi Ann")])
    by_template = graph([{"name": "a", "template": "T"}], templates={"T": node("a", "agent", instructions="Hi ${WHO}")})
    by_rule = graph([node("a", "agent", tools=[])], rules=[{"mode": "default", "set": {"instructions": "Hi Ann"}}])
    del by_template["templates"]["T"]["name"]
    assert not changes(plain, {**by_template, "vars": {"WHO": "Ann"}}) and not changes(plain, by_rule)


@pytest.mark.parametrize(
    ("path", "value", "title", "key"),
    [
        ("nodes/0/config/instructions", "One.\nTwo. ", "writer", "instructions"),
        ("nodes/0/config/model", {"$factory": "m"}, "writer", "model.$factory"),
        ("nodes/0/config/delegates/0/description", "Hinders.", "writer>helper", "description"),
        ("nodes/1/config/nodes/0/config/values/n", True, "loop>count", "values.n"),
        ("nodes/1/config/max_iterations", 3, "loop", "max_iterations"),
        ("nodes/1/config/reducers", {"n": "sum"}, "loop", "reducers.n"),
        ("resources/m/model_name", "large", "writer", "model.model_name"),
        ("vars/HOST", "b.example", "writer", "model.vars.HOST"),
        ("edges/1/when", "true", "writer → loop", "when"),
        ("edges/1/keys", [], "writer → loop", "keys"),
        ("inputs/message", "integer", "the graph", "inputs.message.type"),
        ("keep", ["n"], "the graph", "keep"),
        ("max_rounds", 7, "the graph", "max_rounds"),
        ("attributes", {"tone": "dry"}, "the graph", "attributes.tone"),
    ],
)
def test_whatever_a_run_would_notice_is_found_in_its_place(path, value, title, key):
    after = edited(team(), path, value)
    for (change,) in (changes(team(), after), changes(after, team())):
        assert (change.verb, change.title) == ("changed", title)
        assert key in [each.key for each in change.differences]


def test_a_memory_that_is_no_longer_shared_is_a_change():
    memory = {"m": {"type": "history_memory"}}
    inner = [node("a", "agent", memories=[{"$shared": "m"}])]
    together = graph([box(name, "graph", inner) for name in "xy"], resources=memory)
    apart = graph([box(name, "graph", inner, resources=memory) for name in "xy"])
    assert [each.title for each in changes(together, apart)] == ["x>a", "y>a"]


def test_a_rule_is_named_and_the_nodes_that_it_changed_alike_are_told_of_once():
    before = graph([node(name, "agent", instructions="One.\nTwo.") for name in "ab"])
    after = {**before, "rules": [{"mode": "override", "set": {"instructions": "One.\nDeux."}}]}
    assert text(before, after) == "~ a, b\n    instructions:  (rule 1)\n        One.\n      - Two.\n      + Deux."
    assert "no longer rule 1" in text(after, before)
    assert all(each.is_by_rule for each in changes(before, after))


def test_a_renamed_node_keeps_its_edges_and_all_inside_it():
    def named(outer, inner, n=1):
        return graph([put("a"), box(outer, "loop", [put(inner, x=1), put("count", n=n)], max_iterations=2)])

    assert text(named("old", "x"), named("new", "y", 2)).splitlines() == [
        *("~ new", '    name: "old" → "new"', "~ new>y", '    name: "x" → "y"'),
        *("~ new>count", "    values.n: 1 → 2"),
    ]
    twins = changes(graph([put("a"), put("b")]), graph([put("c"), put("d")]))
    assert {each.verb for each in twins} == {"added", "removed"}


def test_nodes_and_parallel_edges_come_and_go():
    ways = [edge("ENTRY", "a"), edge("a", "EXIT", when="x == 1"), edge("a", "EXIT", when="x == 2")]
    before = graph([put("a"), box("old", "graph", [put("inner")])], ways)
    after = graph([put("a"), put("new", x=1)], ways[::2])
    assert text(before, after).splitlines() == [
        "+ new",
        '    type: "set"',
        "    values.x: 1",
        "- old",
        "- a → EXIT",
        '    when: "x == 1"',
    ]


@pytest.mark.parametrize(
    ("setting", "variables"),
    [
        ({"api_key": "SECRET"}, {}),
        ({"headers": {"Authorization": "Bearer SECRET"}}, {}),
        ({"headers": {"Authorization": "${MINE}"}}, {"MINE": "SECRET"}),
    ],
)
def test_a_changed_secret_counts_and_is_not_shown(setting, variables):
    def holding(secret):
        data = edited(team(), "resources/m", MODEL | setting)
        data["vars"] |= variables
        return map_strings(data, lambda each: each.replace("SECRET", secret))

    told = text(holding("first-1234"), holding("second-1234"))
    assert "hidden" in told and "-1234" not in told
    assert not changes(holding("first-1234"), holding("first-1234"))
