"""Nodes as they are placed in a graph that is being built."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from studio.base.names import name_problem
from studio.base.problems import StudioError
from studio.builder.scopes import RuleScope, active_scopes
from studio.builder.templates import Edge, EdgeEntry, NodeEntry, NodeTemplate, edge_data
from studio.sdk.node import Node


class Body:
    """Something that holds nodes and edges."""

    def __init__(self, name: str, parent: Body | None) -> None:
        self.name = name
        self._parent = parent
        self._nodes: dict[str, Placement] = {}
        self._edges: list[dict[str, Any]] = []

    def create_node(self, kind: NodeTemplate | type[Node], /, *, name: str, **config: Any) -> Placement:
        """Add a node, and return a handle for `create_edge` and, if it is a container, for filling it.

        A node made from a template is subject to the scopes that are active now. One made from a class is
        subject to none.
        """
        self._extending()
        return self._add(Placement(name, kind, config, self, active_scopes()))

    def create_edge(
        self,
        source: Placement | str,
        target: Placement | str,
        keys: Sequence[str] | Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        """Join two nodes or ports, such as `"ENTRY"`. The options are those of `Edge`."""
        edge = Edge(self._name_of(source), self._name_of(target), keys, **options)
        self._extending()
        self._edges.append(edge_data(edge))

    def _declare(self, nodes: Iterable[NodeEntry], edges: Iterable[EdgeEntry], scopes: Scopes) -> None:
        for entry in nodes:
            self._add(declared_node(entry, self, scopes))
        self._edges += map(edge_data, edges)

    def _add(self, placement: Placement) -> Placement:
        if self._nodes.setdefault(placement.name, placement) is not placement:
            raise StudioError(f"'{self.name}' already has a node named '{placement.name}'")
        return placement

    def _extending(self) -> None:
        """Called before a node or an edge is added."""
        self._changed()

    def _changed(self) -> None:
        if self._parent:
            self._parent._changed()

    def _name_of(self, end: Placement | str) -> str:
        if isinstance(end, Placement) and end._parent is not self:
            raise StudioError(f"the node '{end.name}' is not directly in '{self.name}', so no edge there can reach it")
        return end.name if isinstance(end, Placement) else end


Scopes = tuple[RuleScope, ...]


class Placement(Body):
    """A node of a graph that is being built."""

    def __init__(
        self,
        name: str,
        kind: NodeTemplate | type[Node],
        config: Mapping[str, Any],
        parent: Body | None,
        scopes: Scopes,
        *,
        declared: bool = False,
    ) -> None:
        if message := name_problem(name) if isinstance(name, str) else f"a node's name is text, not {name!r}":
            raise StudioError(message)
        super().__init__(name, parent)
        self._from_class = not isinstance(kind, NodeTemplate)
        self._template = kind if isinstance(kind, NodeTemplate) and not config else NodeTemplate(kind, **config)
        self._scopes = scopes
        self._declared = declared
        """A declared node is made when the graph is built, so the scopes of that moment apply to it too."""
        self._opened = False
        """Whether nodes or edges were added to this container, which then no longer shares its template's."""

    def __repr__(self) -> str:
        return f"<{self._template._kind.__name__} node '{self.name}'>"

    def _extending(self) -> None:
        template = self._template
        if not template._is_container:
            raise StudioError(f"'{self.name}' is no container: only a Graph, Loop or Map holds nodes and edges")
        if template._setting("source") is not None:
            raise StudioError(f"'{self.name}' takes its nodes and edges from a source, so none can be added")
        if not self._opened:
            self._opened = True
            self._declare(template._setting("nodes") or (), template._setting("edges") or (), self._scopes)
        super()._extending()


def declared_node(entry: Any, parent: Body | None = None, scopes: Scopes = ()) -> Placement:
    """An item of a `nodes=` list."""
    if not isinstance(entry, tuple | list) or len(entry) < 2 or not all(isinstance(e, Mapping) for e in entry[2:]):
        raise StudioError(f"a node is (name, template) or (name, class, settings), not {entry!r}")
    name, kind, *settings = entry
    config = {key: value for each in settings for key, value in each.items()}
    return Placement(name, kind, config, parent, scopes, declared=True)
