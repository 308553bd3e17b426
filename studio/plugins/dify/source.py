"""Reads a Dify file into steps and links, and works out which step is certain to precede which."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from studio.sdk import GraphError, Json, Place, Problem
from studio.sdk.helpers import as_text, kind_of

if TYPE_CHECKING:
    from studio.plugins.dify.values import Value

Tree = dict[str, Json]
MAX_NODES = 2000
NEXT, FAILED, OTHERWISE, TIMED_OUT = "source", "fail-branch", "false", "__timeout"
CONTAINERS = ("iteration", "loop")


class Part:
    """A mapping of the file. A key that is absent or null reads as empty, and a wrong type is refused with its line."""

    def __init__(self, table: Tree, file: Path, line: int | None = None) -> None:
        self.table, self.file, self.line = table, file, getattr(table, "line", line)

    def fail(self, message: str, key: str = "") -> NoReturn:
        raise GraphError(Problem(message, Place(self.file, line=getattr(self.table, "lines", {}).get(key, self.line))))

    def get(self, key: str) -> Json:
        return self.table.get(key)

    def _typed(self, key: str, kinds: Any, wanted: str, empty: Json) -> Json:
        if (value := self.get(key)) is None or value == "":
            return empty
        if not isinstance(value, kinds):
            self.fail(f"'{key}' must be {wanted}, but is {kind_of(value)}", key)
        return value

    def text(self, key: str) -> str:
        return as_text(self._typed(key, str | int | float, "text", ""))

    def number(self, key: str, default: float = 0) -> Json:
        try:
            number = float(self._typed(key, str | int | float, "a number", default))
            return int(number) if number == int(number) else number
        except (ValueError, OverflowError):
            self.fail(f"'{key}' must be a number, but is '{self.get(key)}'", key)

    def flag(self, key: str, default: bool = False) -> bool:
        return default if self.get(key) is None else str(self.get(key)).lower() in ("true", "yes", "on", "1")

    def items(self, key: str) -> list[Json]:
        return list(self._typed(key, list, "a list", []))

    def selector(self, key: str) -> list[str]:
        return list(map(as_text, self.items(key)))

    def part(self, key: str) -> Part:
        return Part(self._typed(key, dict, "a mapping", {}), self.file, self.line)

    def parts(self, key: str) -> list[Part]:
        return [Part({key: each}, self.file, self.line).part(key) for each in self.items(key)]

    def with_(self, **changes: Json) -> Part:
        return Part({**self.table, **changes}, self.file, self.line)

    def enabled(self, key: str) -> Part | None:
        return part if (part := self.part(key)).flag("enabled") else None


class Link(NamedTuple):
    source: Step
    handle: str
    target: Step


@dataclass(eq=False)
class Step:
    """One of Dify's nodes, and the nodes that it becomes."""

    id: str
    kind: str
    node: Part
    data: Part
    parent: Step | None = None
    members: list[Step] = field(default_factory=list)
    """In the order in which they run. The first stands for the body's starting port."""
    incoming: list[Link] = field(default_factory=list)
    outgoing: list[Link] = field(default_factory=list)
    bit: int = 0
    ancestors: int = 0
    gates: int = 0
    """The steps on every way to it. Both are sets of bits, and hold the step itself."""
    choices: frozenset[tuple[Step, str]] = frozenset()
    """The branches that must be taken for it to run."""

    name: str = ""
    chain: list[Tree] = field(default_factory=list)
    """Any helpers, then its own node."""
    outputs: dict[str, Value] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)
    """By handle."""
    fallback: Tree | None = None
    sources: dict[Step, None] = field(default_factory=dict)
    """The steps beside it whose fields it reads, or its members do."""
    assigned: dict[str, None] = field(default_factory=dict)
    attributes: Tree = field(default_factory=dict)
    leftovers: list[Tree] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.data.text("title").strip() or self.kind

    @property
    def cases(self) -> list[Part]:
        """Old files have one case, written at the top."""
        return self.data.parts("cases") or [self.data.with_(case_id="true")]

    @property
    def handles(self) -> list[str]:
        own = [NEXT]
        if self.kind == "if-else":
            own = [*(case.text("case_id") for case in self.cases), OTHERWISE]
        elif self.kind == "question-classifier":
            own = [each.text("id") for each in self.data.parts("classes")]
        elif self.kind == "human-input":
            own = [*(each.text("id") for each in self.data.parts("user_actions")), TIMED_OUT]
        return own + [FAILED] * (self.data.get("error_strategy") == FAILED)

    @property
    def branches(self) -> bool:
        return self.handles != [NEXT]

    @property
    def last_members(self) -> list[Step]:
        return [each for each in self.members if not all(map(each.targets, each.handles))]

    def targets(self, handle: str) -> list[Step]:
        return [link.target for link in self.outgoing if link.handle == handle]

    def walk(self) -> Iterator[Step]:
        for member in self.members:
            yield member
            yield from member.walk()

    def within(self, container: Step | None) -> Step | None:
        """Itself or the container around it, whichever is a member of `container`."""
        return self if self.parent is container else self.parent.within(container) if self.parent else None

    def follows(self, other: Step) -> bool:
        return self.parent is other.parent and self is not other and bool(self.ancestors & other.bit)

    def excludes(self, other: Step) -> bool:
        chosen = dict(self.choices)
        return any(chosen.get(step, handle) != handle for step, handle in other.choices)

    def certain_of(self, writer: Step) -> bool:
        """Whether `writer`, in the same body, has run and succeeded whenever this runs."""
        if FAILED in writer.handles:
            return (writer, NEXT) in self.choices
        if self.gates & writer.bit or not self.ancestors & writer.bit:
            return bool(self.gates & writer.bit)
        leading = leading_to([writer])
        chosen = (target for step, handle in self.choices for target in step.targets(handle))
        return any(self.gates & step.bit for step in leading) or not leading.isdisjoint(chosen)


def leading_to(goals: Collection[Step]) -> set[Step]:
    """The steps after which one of `goals` runs, whichever branches are taken. The goals lie in one body."""
    found = set(goals)
    for step in reversed(owner.members) if goals and (owner := next(iter(goals)).parent) else ():
        if all(not found.isdisjoint(step.targets(handle)) for handle in step.handles):
            found.add(step)
    return found


def read_graph(graph: Part, warnings: list[str]) -> Step:
    """A step whose members are those at the top. What can never run is left out, and named in `warnings`."""
    root, steps = Step("", "root", graph, graph), dict[str, Step]()
    if len(nodes := graph.parts("nodes")) > MAX_NODES:
        graph.fail(f"the workflow is past the limit of {MAX_NODES:,} nodes", "nodes")
    for node in (each for each in nodes if each.get("type") != "custom-note"):
        if (id := node.text("id")) in steps or not id:
            node.fail(f"two nodes have the id '{id}'" if id else "a node has no id", "id")
        steps[id] = Step(id, node.part("data").text("type"), node, node.part("data"))
    for step in steps.values():
        owner = step.node.text("parentId") or step.data.text("iteration_id") or step.data.text("loop_id")
        step.parent = steps[owner] if owner in steps and steps[owner].kind in CONTAINERS else root
        step.parent.members.append(step)
    for edge in graph.parts("edges"):
        ends = edge.text("source"), edge.text("target")
        if lacking := [end for end in ends if end not in steps]:
            warnings.append(f"the edge on line {edge.line} is left out: there is no node '{lacking[0]}'")
            continue
        source, target = (steps[end] for end in ends)
        handle = edge.text("sourceHandle").replace(f"{TIMED_OUT}__", TIMED_OUT)
        link = Link(source, handle if handle in source.handles else NEXT, target)
        if link.handle not in source.handles or source.parent is not target.parent:
            warnings.append(f"the edge from '{source.title}' to '{target.title}' is left out, as Dify never takes it")
        elif link not in source.outgoing:
            source.outgoing.append(link)
    _put_in_order(root, 0)
    if unused := [each.title for each in steps.values() if not each.bit and not each.kind.endswith("-start")]:
        warnings.append(f"these nodes are left out, as nothing leads to them: {', '.join(unused)}")
    return root


def _start_of(owner: Step) -> Step:
    kinds = ("start", f"{owner.kind}-start")
    starts = [each for each in owner.members if each.kind in kinds]
    if starts := starts or [each for each in owner.members if each.kind.startswith("trigger-")]:
        return starts[0]
    if owner.kind == "root":
        owner.data.fail("the workflow has no start node", "nodes")
    start = Step(f"{owner.id}-start", kinds[1], Part({}, owner.node.file), Part({}, owner.node.file), owner)
    first = [each for each in owner.members if each.id == owner.data.text("start_node_id")]
    start.outgoing = [Link(start, NEXT, each) for each in first]
    return start


def _put_in_order(owner: Step, depth: int) -> None:
    if depth > 20:
        owner.node.fail("containers are nested past the limit of 20 levels")
    reached = [_start_of(owner)]
    for step in reached:
        for link in step.outgoing:
            reached += [link.target] if not link.target.incoming and link.target is not reached[0] else []
            link.target.incoming.append(link)
    try:
        sources = {step: [link.source for link in step.incoming] for step in reached}
        owner.members = list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError as error:
        circle = " → ".join(step.title for step in error.args[1])
        error.args[1][0].node.fail(f"the edges go in a circle, which Dify does not allow: {circle}")
    for position, step in enumerate(owner.members):
        step.bit = step.ancestors = 1 << position
        step.gates = -1 if step.incoming else 0
        for link in step.incoming:
            step.ancestors |= link.source.ancestors
            step.gates &= link.source.gates
        step.gates |= step.bit
        ways = [each.choices | ({(each, handle)} if each.branches else set()) for each, handle, _ in step.incoming]
        step.choices = frozenset.intersection(*ways) if ways else frozenset()
        if step.kind in CONTAINERS:
            _put_in_order(step, depth + 1)
