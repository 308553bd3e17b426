"""A plan: a graph with every template, rule, var and source resolved. It is read, never changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from studio.base.names import DELEGATES
from studio.base.problems import Place, Problem
from studio.base.values import Json

if TYPE_CHECKING:
    from studio.base.expressions import Expression
    from studio.base.triggers import Trigger
    from studio.sdk.node import Node
    from studio.sdk.resource import Resource

DEFAULT_MAX_ROUNDS = 100
TEXT_SOURCE = "text:"
"""Before the path of a text file, as a key of `Plan.sources`."""


@dataclass(frozen=True, slots=True)
class Origin:
    """One source that offered a value for a setting."""

    kind: Literal["override", "node", "template", "default"]
    label: str
    """For people: `rule 2`, `template Critic`, `this node`."""
    place: Place
    value: Any


@dataclass(eq=False, slots=True)
class PlannedResource:
    """One placement of a resource. Its identity is what `$shared` shares."""

    name: str
    kind: type[Resource] | None
    config: Mapping[str, Json]
    """As written, without `type`. `${NAME}` is replaced only on opening, so that no plan holds a secret."""
    vars: Mapping[str, Json] = field(default_factory=dict)
    place: Place = field(default_factory=Place)
    make: Callable[[], Any] | None = None
    """Gives the live object of a graph built in Python, in place of `kind` and `config`."""
    refs: Mapping[str, ResourceRef] = field(default_factory=dict)
    """The keys of `config` that name another resource."""

    @property
    def folder(self) -> Path:
        return self.place.file.parent if self.place.file else Path.cwd()

    def walk(self) -> Iterator[PlannedResource]:
        """This one, and those that it refers to."""
        yield self
        for ref in self.refs.values():
            yield from ref.resource.walk()


@dataclass(frozen=True, slots=True)
class ResourceRef:
    """What `{"$shared": NAME}` and `{"$factory": NAME}` become in a node's settings."""

    lifecycle: Literal["shared", "factory"]
    resource: PlannedResource


@dataclass(eq=False, slots=True)
class PlannedEdge:
    index: int
    """Its position in the `edges` that declare it."""
    source: str
    target: str
    keys: Mapping[str, str] | None = None
    """Key → description; None carries every field."""
    when: Expression | None = None
    on_error: bool = False
    trigger: bool = True
    breaks: bool = False
    choice: str | None = None
    """The only answer of its source for which it fires."""

    def __str__(self) -> str:
        return f"{self.source} → {self.target}"


@dataclass(eq=False, slots=True)
class PlannedBody:
    """The inside of a container. Edges that name no node of it are reported and left out."""

    nodes: dict[str, PlannedNode]
    edges: list[PlannedEdge]
    nodes_place: Place
    """The declaration whose `nodes` these are: the container, one of its templates, or a module's root."""
    edges_place: Place
    reducers: Mapping[str, str | Callable[[list[Json]], Json]] = field(default_factory=dict)
    """Its own over those around it. A name, or `file.py:function` with the file's path made absolute."""
    max_rounds: int = DEFAULT_MAX_ROUNDS
    resources: Mapping[str, PlannedResource] = field(default_factory=dict)
    """Those that can be named from inside it."""
    vars: Mapping[str, Json] = field(default_factory=dict)
    topology: Any = None
    """The scheduler's analysis, kept between runs."""


@dataclass(eq=False, slots=True)
class PlannedNode:
    name: str
    path: str
    type_name: str
    kind: type[Node] | None
    """None if no plugin provides the type."""
    place: Place
    config: Mapping[str, Any]
    """The keys that the node, a template or a rule gave, with vars replaced. Holds no `nodes` or `edges`."""
    settings: Any
    """`config` as the type's `Config`, with defaults and `ResourceRef`s. None if it has errors."""
    origins: Mapping[str, Sequence[Origin]]
    """For each given key, dotted ones too: the source that won, then those that it beat."""
    templates: tuple[str, ...] = ()
    """Its template, then the ones that it derives from."""
    title: str = ""
    sealed: bool = False
    body: PlannedBody | None = None
    incoming: list[PlannedEdge] = field(default_factory=list)
    outgoing: list[PlannedEdge] = field(default_factory=list)
    description: str = ""
    holds_back: str = ""
    """Of a loop that waits for a person's answer: the path of a node after it that would act without that answer."""
    is_member: bool = False
    """It is in a container that `hands_off`."""
    passes_caller: bool = False
    """The graph has facts about `caller`, so an edge that names that key does not ask the node to write it."""

    @property
    def is_container(self) -> bool:
        return self.body is not None and not self.delegates

    @property
    def delegates(self) -> Mapping[str, PlannedNode]:
        """The nodes that it may run. They are a body without edges."""
        return self.body.nodes if self.body and self.kind and DELEGATES in self.kind.Config.model_fields else {}

    @property
    def hands_off(self) -> bool:
        """Whether it is a team: see `Container.hands_off`."""
        return getattr(self.kind, "hands_off", False)

    @property
    def sound_kind(self) -> type[Node] | None:
        """`kind`, if its class methods may be asked about this node."""
        return None if self.settings is None else self.kind

    @property
    def takes_default_model(self) -> bool:
        return self.is_agent and self.settings is not None and self.model is None

    @property
    def is_agent(self) -> bool:
        return bool(self.kind and self.kind.model_setting)

    @property
    def model(self) -> ResourceRef | None:
        """An agent's own."""
        return getattr(self.settings, self.kind.model_setting, None) if self.kind else None

    def place_of(self, key: str) -> Place:
        """Where the winning value of `key` is written; the node itself if nothing gave one."""
        origins = self.origins.get(key)
        return origins[0].place if origins else Place(self.place.file, self.place.declaration, key)

    def folder_of(self, key: str) -> Path:
        """The folder against which a relative path in `key` resolves."""
        file = self.place_of(key).file
        return file.parent if file else Path.cwd()

    def problem(self, message: str, key: str = "", severity: Literal["error", "warning"] = "error") -> Problem:
        return Problem(message, self.place_of(key) if key else self.place, self.path, severity)

    def resource_refs(self) -> list[ResourceRef]:
        """The resources that its settings name, and those that come with its type."""
        settings = self.settings
        given = () if settings is None else settings.model_fields_set
        named = [ref for key in sorted(given) for ref in _refs_in(getattr(settings, key, None))]
        return [*named, *self.kind.own_resources] if self.kind and self.kind.own_resources else named

    def walk(self) -> Iterator[PlannedNode]:
        """Every node inside this one, each container before its contents."""
        pending = list(reversed(self.body.nodes.values())) if self.body else []
        while pending:
            node = pending.pop()
            yield node
            if node.body:
                pending.extend(reversed(node.body.nodes.values()))


def _refs_in(value: object) -> Iterator[ResourceRef]:
    if isinstance(value, ResourceRef):
        yield value
    elif isinstance(value, (list, tuple, dict, BaseModel)):
        items = vars(value) if isinstance(value, BaseModel) else value
        for item in items.values() if isinstance(items, dict) else items:
            yield from _refs_in(item)


@dataclass(frozen=True, slots=True)
class RuleReport:
    """What one written rule did, over all placements of its owner."""

    place: Place
    matched: Sequence[str]
    """Paths that it selects and whose type takes one of its keys."""
    won: Sequence[str]
    """Those of them where one of its values is in effect."""


@dataclass(eq=False)
class Plan:
    root: PlannedNode
    """The file itself, as a container."""
    problems: Sequence[Problem] = ()
    rules: Sequence[RuleReport] = ()
    sources: Mapping[str, Json] = field(default_factory=dict)
    """Every other document that it was made from, by absolute path or source id, so that a run can store them."""
    inputs: Mapping[str, Json] | None = None
    """Field → JSON Schema, if the graph declares what a run takes."""
    keep: Sequence[str] = ()
    """The output fields that a thread carries into its next turn."""
    triggers: Sequence[Trigger] = ()
    """Those without a fault."""

    @property
    def text_files(self) -> list[Path]:
        """The files that settings name with `$file`."""
        return [Path(key.removeprefix(TEXT_SOURCE)) for key in self.sources if key.startswith(TEXT_SOURCE)]

    @cached_property
    def nodes(self) -> dict[str, PlannedNode]:
        """Every node but the root, by path."""
        return {node.path: node for node in self.root.walk()}

    @cached_property
    def resources(self) -> list[PlannedResource]:
        """Every resource that a node uses, directly or through another."""
        named = dict.fromkeys(ref.resource for node in self.nodes.values() for ref in node.resource_refs())
        return list(dict.fromkeys(each for resource in named for each in resource.walk()))

    @property
    def subject_fields(self) -> set[str]:
        """Those that say whose facts a memory holds."""
        return {name for each in self.resources if each.kind for name in each.kind.subject_fields(each)}

    def around(self, node: PlannedNode) -> Iterator[PlannedNode]:
        """The containers that hold `node`, innermost first, without the root."""
        path = node.path
        while (path := path.rpartition(">")[0]) in self.nodes:
            yield self.nodes[path]

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]
