"""A graph file in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from studio.base.names import DELEGATES, child_key, is_template_key, split_key

FORMAT = 1
SUFFIX = ".graph.json"


@dataclass(frozen=True, eq=False)
class Document:
    """The JSON tree as it was read, so that order and unknown keys survive a save.

    The tree is never changed. An edit returns a new document that shares every untouched part with the old
    one: undo keeps the old document, and `is` tells a view what changed.
    """

    data: dict[str, Any]
    path: Path | None = None
    """Absolute; None until it is first saved."""
    _indexes: dict[str, tuple[list[dict[str, Any]], dict[str, int]]] = field(
        default_factory=dict, init=False, repr=False
    )
    """Scope → a list of nodes and its index. An entry counts only while the scope holds that very list."""

    @classmethod
    def new(cls, name: str = "untitled") -> Document:
        return cls({"format": FORMAT, "name": name, "nodes": [], "edges": []})

    @property
    def name(self) -> str:
        return str(self.data["name"])

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path.cwd()

    @property
    def templates(self) -> dict[str, Any]:
        return _mapping(self.data.get("templates"))

    @property
    def layout(self) -> dict[str, Any]:
        return _mapping(self.data.get("layout"))

    def edited(self, data: dict[str, Any], same_names: Mapping[str, list[dict[str, Any]]] | None = None) -> Document:
        """A document of `data` that reuses this one's indexes. `same_names` are new lists that they still fit."""
        new = Document(data, self.path)
        new._indexes.update(self._indexes)
        new._indexes.update({scope: (nodes, self.node_indexes(scope)) for scope, nodes in (same_names or {}).items()})
        return new

    def declaration(self, key: str) -> dict[str, Any] | None:
        """The node or template as it is written; the whole tree for `""`."""
        if not key:
            return self.data
        if is_template_key(key):
            return self.templates.get(key[1:])
        found: dict[str, Any] | None = self.data
        scope = ""
        for name in key.split(">"):
            if not scope and name.startswith("@"):
                found = self.templates.get(name[1:])
            else:
                nodes = _members(_body(found, scope))
                index = self._index(scope, nodes).get(name)
                found = None if index is None else nodes[index]
            scope = child_key(scope, name)
        return found

    def config(self, key: str) -> dict[str, Any]:
        """A declaration's own config. The root keeps the same keys at its top level."""
        return _body(self.declaration(key), key)

    def nodes(self, scope: str = "") -> list[dict[str, Any]]:
        """The nodes written in `scope` itself, without those that it takes from a template or source."""
        return _members(self.config(scope))

    def node_indexes(self, scope: str = "") -> dict[str, int]:
        """Name → position in `nodes(scope)`."""
        return self._index(scope, self.nodes(scope))

    def edges(self, scope: str = "") -> list[dict[str, Any]]:
        return _items(self.config(scope).get("edges"))

    def rules(self, key: str = "") -> list[dict[str, Any]]:
        return _items((self.declaration(key) or {}).get("rules"))

    def resources(self, scope: str = "") -> dict[str, Any]:
        return _mapping(self.config(scope).get("resources"))

    def vars(self, scope: str = "") -> dict[str, Any]:
        return _mapping(self.config(scope).get("vars"))

    def position(self, key: str) -> tuple[float, float] | None:
        return as_point(self.layout.get(key))

    def notes(self, scope: str = "") -> dict[str, dict[str, Any]]:
        """The notes on the canvas of `scope` by their key, each with `text`, `at` and perhaps `size`."""
        return {key: note for key, note in _mapping(self.data.get("notes")).items() if split_key(key)[0] == scope}

    def template_chain(self, key: str) -> list[str]:
        """`key`, then the keys of the templates in this file that it derives from, nearest first."""
        chain: list[str] = []
        while key not in chain and (declaration := self.declaration(key)) is not None:
            chain.append(key)
            key = f"@{declaration.get('template')}" if "template" in declaration else key
        return chain

    def type_of(self, key: str) -> str:
        """A declaration's type in lower case; empty for the root, and if it lies in another file or is missing."""
        chain = self.template_chain(key)
        base = self.declaration(chain[-1]) if chain else None
        return str((base or {}).get("type", "")).strip().casefold()

    def walk(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The root, every template and all inside them with their keys, owners first."""
        starts = ["", *(f"@{name}" for name in self.templates)]
        pending = [(start, found) for start in reversed(starts) if (found := self.declaration(start)) is not None]
        while pending:
            scope, declaration = pending.pop()
            yield scope, declaration
            nodes = _members(_body(declaration, scope))
            pending.extend((child_key(scope, node["name"]), node) for node in reversed(nodes) if is_node(node))

    def _index(self, scope: str, nodes: list[dict[str, Any]]) -> dict[str, int]:
        if scope not in self._indexes or self._indexes[scope][0] is not nodes:
            index: dict[str, int] = {}
            for position, node in enumerate(nodes):
                if is_node(node):
                    index.setdefault(node["name"], position)
            self._indexes[scope] = nodes, index
        return self._indexes[scope][1]


def is_node(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("name"), str) and value["name"] != ""


def as_point(value: Any) -> tuple[float, float] | None:
    """A position written as `[x, y]` or `{"x", "y"}`, or None for anything else."""
    pair = [value.get("x"), value.get("y")] if isinstance(value, dict) else value
    if isinstance(pair, list | tuple) and len(pair) >= 2:
        x, y = pair[:2]
        if isinstance(x, int | float) and isinstance(y, int | float) and abs(x) < 1e9 and abs(y) < 1e9:
            return x, y
    return None


def members_key(config: Mapping[str, Any]) -> str:
    """The key that lists the nodes inside a declaration."""
    return DELEGATES if DELEGATES in config and "nodes" not in config else "nodes"


def _members(config: dict[str, Any]) -> list[dict[str, Any]]:
    return _items(config.get(members_key(config)))


def _body(declaration: dict[str, Any] | None, key: str) -> dict[str, Any]:
    return _mapping((declaration or {}).get("config") if key else declaration)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[dict[str, Any]]:
    # A plugin's node may use the same config keys for something else.
    return value if isinstance(value, list) and (not value or isinstance(value[0], dict)) else []
