"""Random workflows give the same prompts and result on the engine as under lock-step layers."""

import random
from collections import defaultdict

import pytest

from tests.support.lockstep import Lockstep, UndefinedError, reply
from tests.support.workflows import edge, keyword, literal, node


def random_node(dice, name):
    window = dice.choice([0, 0, -1, 2, 3])
    return dice.choices(
        [
            node(name, "human", window),
            literal(name, role=dice.choice(["user", "assistant"])),
            node(name, "passthrough", only_last_message=dice.random() < 0.5),
            node(name, "loop_counter", max_iterations=dice.randint(1, 3)),
        ],
        [7, 1, 1, 2],
    )[0]


def random_edge(dice, source, target):
    options = {flag: True for flag in ("keep_message", "clear_context", "clear_kept_context") if dice.random() < 0.1}
    options |= {flag: False for flag in ("trigger", "carry_data") if dice.random() < 0.2}
    if source == target:
        options["trigger"] = False
    if dice.random() < (0.2 if source < target else 0.5):
        options["condition"] = keyword(**{dice.choice(["any", "none"]): dice.sample(["#1.", "#2.", "#3.", "#4."], 2)})
    return edge(source, target, **options)


def random_workflow(seed):
    dice = random.Random(seed)
    names = list("abcdefgh"[: dice.randint(3, 8)])
    pairs = [(names[max(0, index - dice.choice([1, 1, 1, 2, 3]))], names[index]) for index in range(1, len(names))]
    pairs += [(dice.choice(names), dice.choice(names)) for _ in range(dice.randint(2, 9))]
    edges = [random_edge(dice, *pair) for pair in dict.fromkeys(pairs)]
    nodes = [random_node(dice, name) for name in names]
    return {"start": ["a"], "end": dice.sample(names, dice.randint(0, 2)), "nodes": nodes, "edges": edges}


async def compare(desk, seed):
    """False if ChatDev's own result is not defined."""
    workflow = random_workflow(seed)
    model = Lockstep(workflow)
    try:
        expected = model.run()
    except UndefinedError:
        return False
    prompts = defaultdict(list)

    async def person(ask):
        name = ask.path.rpartition(">")[2]
        prompts[name].append(ask.question.prompt)
        return reply(name, len(prompts[name]))

    assert (await desk.run(workflow, person), prompts) == (expected, model.prompts), f"seed {seed}"
    return True


@pytest.mark.parametrize("first", range(0, 300, 100))
async def test_random_workflows_run_as_under_lockstep_layers(desk, first):
    assert sum([await compare(desk, seed) for seed in range(first, first + 100)]) > 50
