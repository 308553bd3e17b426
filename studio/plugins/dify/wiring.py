"""The nodes and edges of one body."""

from itertools import pairwise
from typing import NamedTuple

from studio.plugins.dify.source import FAILED, NEXT, OTHERWISE, Step, Tree, leading_to


class Target(NamedTuple):
    name: str
    keys: tuple[str, ...] | None = None


class Wiring:
    """`ports` has where an edge leads in place of a step without a node, or on from one that has no edge."""

    def __init__(self, owner: Step, start: str, ports: dict[Step, Target], end: Target, closes: bool = True) -> None:
        """Unless it `closes`, a branch that leads nowhere gets no edge to `end`."""
        self._steps, self._start, self._ports, self._end, self._closes = owner.members, start, ports, end, closes
        self._edges: list[Tree] = []
        self._brought: set[tuple[Step, Step]] = set()

    def body(self) -> Tree:
        nodes: list[Tree] = []
        for step in self._steps:
            names = [node["name"] for node in step.chain]
            names = [self._start, *names] if step is self._steps[0] else names
            for source, target in pairwise(names):
                self._add(source, Target(target))
            if names:
                self._leave(step, names)
            nodes += [*step.chain, *filter(None, [step.fallback])]
        for step in (each for each in self._steps if each.chain):
            self._bring_data(step)
        return {"nodes": nodes, "edges": self._edges}

    def _add(self, source: str, target: Target, **more: object) -> None:
        keys = {} if target.keys is None else {"keys": list(target.keys)}
        edge = {"from": source, "to": target.name, **keys, **more}
        self._edges += [edge] if edge not in self._edges[-50:] else []

    def _targets(self, step: Step, handle: str) -> list[Target]:
        found = [Target(each.chain[0]["name"]) if each.chain else self._ports[each] for each in step.targets(handle)]
        if step in self._ports:
            found.append(self._ports[step])
        return list(dict.fromkeys(found)) or [self._end] * (self._closes or handle == FAILED)

    def _leave(self, step: Step, names: list[str]) -> None:
        ways = {handle: self._targets(step, handle) for handle in step.handles}
        failing = ways.pop(FAILED, [Target(step.fallback["name"])] if step.fallback else [])
        for name in names:
            for target in failing:
                self._add(name, target, on="error")
        if is_switch := step.chain and step.chain[-1]["type"].endswith("switch"):
            step.chain[-1]["config"] |= _routes(step, ways)
        asked = {} if is_switch else step.conditions
        for target in dict.fromkeys(each for targets in ways.values() for each in targets):
            tests = [test for handle, test in asked.items() if target in ways[handle]]
            for source in (names[-1], *([step.fallback["name"]] if step.fallback else [])):
                self._add(source, target, **({"when": " or ".join(tests)} if 0 < len(tests) < len(ways) else {}))

    def _bring_data(self, step: Step) -> None:
        """In Dify any node reads any result. Here a branch that is not taken would keep one from arriving."""
        assigners = [each for each in self._steps if each.assigned and step.follows(each)]
        doubtful = [each for each in (*step.sources, *assigners) if each.chain and not step.gates & each.bit]
        doubtful = [each for each in doubtful if not each.follows(step)]  # An item's result, which goes to its end.
        gates = [each for each in self._steps if each.chain and step.gates & each.bit] if doubtful else []
        for source in dict.fromkeys(doubtful):
            # From the first step on every way to the reader, the fields travel with the flow.
            target = next((each for each in gates if each.follows(source)), step)
            if (source, target) in self._brought:
                continue
            self._brought.add((source, target))
            leading = leading_to([target])
            if not (source in leading or target.excludes(source) or _leads_on(source, leading)):
                for node in filter(None, [source.chain[-1], source.fallback]):
                    self._add(node["name"], Target(target.chain[0]["name"]), trigger=False)


def _leads_on(source: Step, leading: set[Step]) -> bool:
    """Whether a step that may fail leads to the reader when it succeeds."""
    return source.handles == [NEXT, FAILED] and not leading.isdisjoint(source.targets(NEXT))


def _routes(step: Step, ways: dict[str, list[Target]]) -> Tree:
    """One route leads to one node, and the first that holds is taken. Any other shape needs whole conditions."""
    tests, otherwise = step.conditions, ways.get(OTHERWISE, []) if step.kind == "if-else" else []
    wired = [handle for handle in tests if ways[handle]]
    needed = list(tests) if otherwise else list(tests)[: list(tests).index(wired[-1]) + 1] if wired else []
    if wired == needed and all(len(targets) < 2 for targets in ways.values()):
        routes = [{"to": ways[handle][0].name, "when": tests[handle]} for handle in wired]
        return {"routes": routes} | ({"default": otherwise[0].name} if otherwise else {})
    routes, earlier = [], list[str]()
    for handle, targets in ways.items():
        own = [f"({test})" if earlier and " or " in test else test] if (test := tests.get(handle)) else []
        routes += [{"to": target.name, "when": " and ".join([*earlier, *own]) or "True"} for target in targets]
        earlier += [f"not ({test})"] if test else []
    return {"routes": routes, "mode": "all"}
