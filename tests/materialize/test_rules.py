import itertools
import random

import pytest

from studio.base.problems import StudioError
from studio.materialize.explain import explain
from studio.materialize.paths import PathAutomaton, PathFilterError, parse_path_filter
from studio.materialize.selectors import select_paths
from tests.support.trees import box, default, graph, node, override, plan, said, sound, template, use, values

TEAM = graph(
    [
        box("analysis", [use("critic", "Critic"), use("critic2", "Base")], "loop"),
        box("coding", [use("critic", "Critic"), node("count", "set")]),
    ],
    templates={"Base": {"type": "agent"}, "Critic": {"template": "Base"}},
)


def test_the_six_levels_rank_the_same_in_any_order_of_writing():
    rules = [
        override({"role_name": "matched override"}, name="a"),
        override({"role_name": "global override"}),
        default({"role_name": "matched default"}, name="a"),
        default({"role_name": "global default"}),
    ]
    templates = {"T": template(node("", role_name="template"))}
    for order in itertools.permutations(rules):
        made = sound(graph([use("a", "T", role_name="own")], templates=templates, rules=list(order)))
        assert [origin.value for origin in made.nodes["g>a"].origins["role_name"]] == [
            *("matched override", "global override", "own", "template", "matched default", "global default")
        ]
        assert made.nodes["g>a"].settings.role_name == "matched override"


def test_the_later_rule_wins_and_a_disabled_one_does_nothing():
    rules = [default({"role_name": name}) for name in "xy"] + [{**default({"role_name": "z"}), "enabled": False}]
    assert values(sound(graph([node("a")], rules=rules)), "role_name") == {"a": "y"}


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ({"name": "critic"}, "analysis>critic coding>critic"),
        ({"name": ["count", "coding"]}, "coding coding>count"),
        ({"name_regex": "ritic"}, ""),
        ({"name_regex": "c.*2"}, "analysis>critic2"),
        ({"type": "Container"}, "analysis coding"),
        ({"type": "graph"}, "coding"),
        ({"template": "Base"}, "analysis>critic analysis>critic2 coding>critic"),
        ({"template": "Critic", "path": "coding"}, "coding>critic"),
        ({"where": "type == 'set' or path == 'g>analysis'"}, "analysis coding>count"),
        ({"path": "coding"}, "coding coding>critic coding>count"),
        ({"path": "coding", "exact": True}, "coding"),
        ({"path": "* > critic", "exact": True}, "analysis>critic coding>critic"),
    ],
)
def test_a_selector_picks_the_same_nodes_in_a_rule_and_in_the_editor(select, expected):
    made = sound({**TEAM, "rules": [override({"retries": 1}, **select)]})
    assert list(values(made, "retries")) == expected.split()
    assert select_paths(made, select, "g") == [f"g>{path}" for path in expected.split()]


def test_a_containers_rules_stay_inside_and_count_as_earlier():
    inner = {**box("sub", [node("a"), node("b")]), "rules": [override({"retries": 1}, type="node")]}
    made = sound(graph([inner, node("c")], rules=[override({"retries": 2}, name="b")]))
    assert values(made, "retries") == {"sub>a": 1, "sub>b": 2}


def test_a_templates_rules_apply_in_each_instance_before_the_instances_own():
    team = {**template(box("", [node("a")])), "rules": [override({"retries": 1}, name="a")]}
    second = {**use("y", "Team"), "rules": [override({"retries": 2}, path="a", exact=True)]}
    assert values(sound(graph([use("x", "Team"), second], templates={"Team": team})), "retries") == {"x>a": 1, "y>a": 2}


def test_sealing_exempts_that_node_but_not_those_inside_it():
    made = sound(graph([{**box("sub", [node("a")]), "sealed": True}], rules=[override({"retries": 1})]))
    assert values(made, "retries") == {"sub>a": 1}


@pytest.mark.parametrize(
    ("own", "rule", "expected"),
    [
        ({"model_settings": {"a": 1, "t": 1}}, override({"model_settings.t": 0}), {"a": 1, "t": 0}),
        ({"model_settings": {"a": 1, "t": 1}}, default({"model_settings.t": 0}), {"a": 1, "t": 1}),
        ({"model_settings": {"a": 1}}, default({"model_settings.t": 0}), {"a": 1, "t": 0}),
        ({"model_settings.t": 1}, default({"model_settings": {"a": 0, "t": 0}}), {"a": 0, "t": 1}),
        ({"model_settings.t": 1}, override({"model_settings": {"a": 0}}), {"a": 0}),
        ({"model_settings.t": 1, "model_settings": {"t": 2, "a": 2}}, default({"retries": 1}), {"t": 1, "a": 2}),
        ({"model_settings.x.y": 1}, override({"model_settings.x.z": 2}), {"x": {"y": 1, "z": 2}}),
    ],
)
def test_a_dotted_key_sets_one_entry(own, rule, expected):
    assert sound(graph([node("a", **own)], rules=[rule])).nodes["g>a"].settings.model_settings == expected


def test_explain_gives_a_dotted_key_its_own_origin_and_lists_what_it_beat():
    made = sound(graph([node("a", model_settings={"t": 1})], rules=[override({"model_settings.t": 0})]))
    explained = explain(made)["g>a"]
    origin = explained["origins"]["model_settings.t"]
    assert (origin["source"], [loser["source"] for loser in origin["beats"]]) == ("rule 1", ["this node"])
    assert explained["config"] == {"model_settings": {"t": 0}}
    assert explained["defaults"]["max_retries"] == 3


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ([override({"retries": 1}, path="codnig>critic")], "the nearest path is g>coding>critic"),
        ([override({"retries": 1}, name="critc")], "did you mean 'critic'"),
        ([override({"retries": 1}, type="agnet")], "did you mean 'agent'"),
        ([override({"retries": 1}, template="Critik")], "did you mean 'Critic'"),
        ([default({"retries": 1}), override({"retries": 2})], "overruled wherever it matches, for example by rule 2"),
        ([override({"instructions": "x"}, name="count")], "no node that it matches has the setting 'instructions'"),
        ([override({"instrucions": "x"})], "did you mean 'instructions'"),
    ],
)
def test_a_rule_that_changes_nothing_says_why(rules, words):
    warnings = said(sound({**TEAM, "rules": rules}), "warning")
    assert warnings.startswith("rule 1")
    assert words in warnings
    assert "\n" not in warnings


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (override({"retries": 1}, path="a>>b"), "lacks a name"),
        (override({"retries": 1}, name_regex="("), "not a valid pattern"),
        (override({"retries": 1}, where="nmae == 'a'"), "did you mean 'name'"),
        (override({"retries": 1}, nmae="a"), "did you mean 'name'"),
        (override({"retries": "many"}), "integer"),
        ({"mode": "force", "set": {}}, "mode"),
    ],
)
def test_a_bad_rule_is_an_error_at_that_rule(rule, words):
    errors = said(plan({**TEAM, "rules": [default({"role_name": "x"}), rule]}))
    assert "rule 2" in errors
    assert words in errors


def test_reports_list_what_a_rule_matched_and_where_it_won():
    made = sound({**TEAM, "rules": [default({"role_name": "x"}), override({"role_name": "y"}, name="critic")]})
    assert sorted(made.rules[0].matched) == ["g>analysis>critic", "g>analysis>critic2", "g>coding>critic"]
    assert made.rules[0].won == ["g>analysis>critic2"]


@pytest.mark.parametrize(("text", "position"), [("a > > b", 4), ("a>cri*", 5), ("a b", 1), ("", 0), ("a>", 2)])
def test_a_path_filter_error_points_at_the_fault(text, position):
    with pytest.raises(PathFilterError) as caught:
        parse_path_filter(text)
    assert caught.value.position == position


def test_select_paths_refuses_a_bad_selector():
    with pytest.raises(StudioError, match="lacks a name"):
        select_paths(sound(TEAM), {"path": ">"}, "g")


def naively(pattern, path):
    if not pattern:
        return not path
    if pattern[0] == "**":
        return any(naively(pattern[1:], path[skip:]) for skip in range(len(path) + 1))
    return bool(path) and pattern[0] in ("*", path[0]) and naively(pattern[1:], path[1:])


@pytest.mark.parametrize("seed", range(5))
def test_path_filters_agree_with_a_naive_matcher(seed):
    rng = random.Random(seed)
    for _ in range(150):
        filters = [
            (rng.choices(["a", "b", "评", "*", "**"], k=rng.randint(1, 5)), rng.random() < 0.4) for _ in range(8)
        ]
        automaton = PathAutomaton()
        bits = [automaton.add(parse_path_filter(" > ".join(each)), exact=exact) for each, exact in filters]
        owner, below = (rng.choices(["a", "b", "评", "z"], k=rng.randint(1, most)) for most in (2, 5))
        state = automaton.start(owner)
        for name in below:
            state = automaton.step(state, name)
        expected = [naively(f, below) if exact else naively(["**", *f, "**"], owner + below) for f, exact in filters]
        assert [bool(state & bit) for bit in bits] == expected


def test_a_filter_that_would_make_a_backtracking_matcher_hang_is_decided():
    automaton = PathAutomaton()
    bit = automaton.add(["**", "a"] * 40 + ["b"], exact=False)
    assert not automaton.start(["a"] * 100) & bit
    assert automaton.start(["a"] * 100 + ["b"]) & bit
