import random

import pytest

from studio.document.document import Document
from studio.editor.rules.completion import PathCompleter
from studio.editor.rules.proposal import cost, propose_selector
from studio.materialize.build import materialize
from studio.materialize.selectors import select_paths
from tests.support.inspector import phases

NAMES = ["a", "b", "critic", "critic2", "critic3", "demo", "评审"]
BASES = [{"type": "agent"}, {"type": "set"}, {"template": "Base"}, {"template": "Derived"}]


def plan_of(**data):
    return materialize(Document({"format": 1, "name": "demo", **data}))


def random_nodes(rng, depth):
    return [
        {"name": name, "type": rng.choice(["graph", "loop"]), "config": {"nodes": random_nodes(rng, depth - 1)}}
        if depth and rng.random() < 0.5
        else {"name": name, **rng.choice(BASES)}
        for name in rng.sample(NAMES, rng.randint(1, 4))
    ]


def random_plan(rng):
    return plan_of(templates={"Base": {"type": "agent"}, "Derived": {"template": "Base"}}, nodes=random_nodes(rng, 3))


def test_the_proposal_matches_just_the_selection_and_no_part_of_it_is_needless():
    rng = random.Random(3)
    for _ in range(150):
        plan = random_plan(rng)
        holder = rng.choice([plan.root, *(node for node in plan.nodes.values() if node.body)])
        siblings = rng.random() < 0.8
        pool = [node.path for node in (holder.body.nodes.values() if siblings else holder.walk())]
        wanted = rng.sample(pool, rng.randint(1, min(4, len(pool))))
        owner = rng.choice([plan.root, holder]).path
        selector = propose_selector(plan, wanted, owner)
        assert set(select_paths(plan, selector, owner)) == set(wanted), selector
        assert not (siblings and "where" in selector)
        for key in selector if len(selector) > 1 else ():
            fewer = {other: value for other, value in selector.items() if other != key}
            assert set(select_paths(plan, fewer, owner)) != set(wanted), (selector, key)


def test_whatever_one_name_type_or_template_selects_is_proposed_as_simply():
    rng = random.Random(4)
    for _ in range(80):
        plan = random_plan(rng)
        simple = rng.choice([*BASES, {"name": rng.choice(NAMES)}])
        if wanted := select_paths(plan, simple):
            assert cost(propose_selector(plan, wanted)) <= cost(simple)


@pytest.mark.parametrize(
    ("paths", "selector"),
    [
        (["design>critic", "coding>critic"], {"name": "critic"}),
        (["coding>critic"], {"path": "coding > critic"}),
        (["coding>writer", "coding>critic"], {"path": "coding > *"}),
        (["design", "coding"], {"type": "graph"}),
    ],
)
def test_proposals_read_well(paths, selector):
    assert propose_selector(plan_of(**phases("design", "coding")), [f"demo>{path}" for path in paths]) == selector


def test_every_completion_leads_to_a_node():
    rng = random.Random(5)
    for _ in range(100):
        plan, exact, text = random_plan(rng), rng.random() < 0.3, ""
        completer = PathCompleter([plan.root], exact=exact)
        while (options := completer.complete(text).options) and text.count(">") < 5:
            text += rng.choice(options).text
            assert select_paths(plan, {"path": text, "exact": exact}), text
            text += " > "
        assert text
