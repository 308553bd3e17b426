"""Random graphs give the same result, spans and deltas however long each node takes."""

import asyncio
import random

import pytest

from studio.engine.output import Delta, NodeOutput
from tests.support.graphs import box, call, edge, execute, graph


def random_leaf(rng, name, delay):
    kind, key = rng.choice(["put", "put", "append", "append", "delete", "fail", "none"]), rng.choice("xyz")

    async def work(state):
        for _ in range(delay()):
            await asyncio.sleep(0)
        seen = f"{name}{len(str(dict(state))) % 97}"
        turns = Delta.put("turns", state.get("turns", 0) + 1)
        if kind == "fail":
            raise ValueError(seen)
        changes = {"put": [Delta.put(key, seen)], "append": [Delta.append("log", seen)], "delete": [Delta.delete(key)]}
        return NodeOutput([turns, *changes.get(kind, [])])

    return call(name, work), kind == "fail"


def random_body(rng, delay, depth, first, last):
    names = [f"n{index}" for index in range(rng.randint(2, 6))]
    nodes, edges = [], []
    for index, name in enumerate(names):
        fails = False
        if depth and rng.random() < 0.3:
            kind = rng.choice(["graph", "loop", "map"])
            ports = ("CONTROLLER", "CONTROLLER") if kind == "loop" else ("ENTRY", "EXIT")
            config = {"loop": {"max_iterations": 2}, "map": {"over": "[1, 2]"}}.get(kind, {})
            inner = box("inner", kind, *random_body(rng, delay, depth - 1, *ports), **config)
            nodes.append(box(name, "graph", [inner, call("tidy", lambda state: {"turns": 1, "log": []})]))
            edges.append(edge(name, last, on="error"))
        else:
            leaf, fails = random_leaf(rng, name, delay)
            nodes.append(leaf)
        if fails and (rng.random() < 0.7 or depth == 2):
            edges.append(edge(name, last, on="error"))
        for source in rng.sample([first, *names[:index]], min(index + 1, rng.randint(1, 3))):
            options = rng.choice([{}, {}, {}, {}, {"trigger": False}, {"keys": ["turns"]}, {"when": "turns % 2"}])
            edges.append(edge(source, name, **options))
        if rng.random() < 0.25:
            edges.append(edge(name, rng.choice(names[: index + 1]), when="turns < 6", trigger=rng.random() < 0.7))
        if rng.random() < 0.5:
            edges.append(edge(name, last, **{"break": rng.random() < 0.3}))
    unique = {(each["from"], each["to"], each.get("on")): each for each in [*edges, edge(first, last)]}
    return nodes, list(unique.values())


async def observe(seed, timing):
    delays = random.Random(timing)
    body = random_body(random.Random(seed), lambda: delays.choice([0, 0, 1, 5, 30]), 2, "ENTRY", "EXIT")
    trace = await execute(graph(*body, reducers={"turns": "max"}, max_rounds=8), {"turns": 0, "log": []})
    if trace.status != "done":
        return trace.status
    return trace.output, {span: (r.status, list(r.input.items()), r.deltas, r.error) for span, r in trace.spans.items()}


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
async def test_delays_change_nothing(first_seed):
    finished = 0
    for seed in range(first_seed, first_seed + 50):
        expected = await observe(seed, 0)
        finished += expected != "failed"
        for timing in (1, 2, 3):
            assert await observe(seed, timing) == expected, f"seed {seed}"
    assert finished > 25
