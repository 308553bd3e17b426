"""Seeded graphs with joins, cycles, containers and failures. Their input needs `turns` and `log`."""

import asyncio

from studio.sdk.output import Delta, NodeOutput
from tests.support.graphs import box, call, edge, graph


def random_graph(rng, delay=lambda: 0):
    return graph(*random_body(rng, delay, 2, "ENTRY", "EXIT"), reducers={"turns": "max"}, max_rounds=8)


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
