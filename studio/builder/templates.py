"""The parts from which a graph is declared in Python: templates, nodes and edges."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self, TypeAlias

from studio.base.names import name_problem
from studio.base.problems import StudioError, choices_hint
from studio.materialize.live import snapshot
from studio.materialize.validation import config_keys
from studio.sdk.container import Container
from studio.sdk.node import Node
from studio.sdk.registry import node_types

_BESIDE_CONFIG = ("title", "description", "rules", "sealed")


class NodeTemplate:
    """A node type with settings. Call it with more settings to derive another template.

    `kind` is a node class, or the name of an installed type. A setting replaces the base's as a whole; a dotted
    key, as in `**{"model_settings.temperature": 0}`, sets one entry.
    """

    def __init__(self, kind: type[Node] | NodeTemplate | str, /, **config: Any) -> None:
        if "name" in config:
            raise TypeError('a template takes no name=: the graph names its nodes, as in nodes=[("name", template)]')
        self.name = ""
        self._base: NodeTemplate | None = kind if isinstance(kind, NodeTemplate) else None
        self._kind: type[Node] = kind._kind if isinstance(kind, NodeTemplate) else _node_class(kind)
        beside = [key for key in _BESIDE_CONFIG if key in config and key not in config_keys(self._kind.Config)]
        self._fields = {key: snapshot(config.pop(key)) for key in beside}
        """What a file writes beside `config`."""
        self._config = {file_key(key): snapshot(value) for key, value in config.items()}

    def __call__(self, /, **config: Any) -> NodeTemplate:
        return NodeTemplate(self, **config)

    def named(self, name: str) -> Self:
        """Give the template the name that a saved file and a `template_filter` know it by."""
        if message := name_problem(name, allow_reserved=True):
            raise StudioError(message)
        self.name = name
        return self

    def __repr__(self) -> str:
        return f"NodeTemplate({self._base or self._kind.__name__}{''.join(f', {key}=…' for key in self._config)})"

    @property
    def _is_container(self) -> bool:
        return issubclass(self._kind, Container)

    def _chain(self) -> Iterator[NodeTemplate]:
        """This template, then those that it derives from."""
        template: NodeTemplate | None = self
        while template:
            yield template
            template = template._base

    def _setting(self, key: str) -> Any:
        """The value that it or the nearest of its bases gives for `key`, or None."""
        return next((template._config[key] for template in self._chain() if key in template._config), None)


@dataclass(frozen=True)
class Edge:
    """An edge with options. Without any, `(source, target)` or `(source, target, keys)` will do."""

    source: str
    target: str
    keys: Sequence[str] | Mapping[str, str] | None = None
    _: KW_ONLY
    choice: str | None = None
    when: str | None = None
    on: Literal["error"] | None = None
    trigger: bool = True
    breaks: bool = False


EdgeEntry: TypeAlias = Edge | tuple[str, str] | tuple[str, str, Sequence[str] | Mapping[str, str]]
NodeEntry: TypeAlias = tuple[str, NodeTemplate | type[Node]] | tuple[str, NodeTemplate | type[Node], Mapping[str, Any]]


def file_key(keyword: str) -> str:
    """A keyword argument as a config key: `as` is reserved in Python, so it is written `as_`."""
    return "as" if keyword == "as_" else keyword


def edge_data(entry: object) -> dict[str, Any]:
    """An edge as a file writes it."""
    if isinstance(entry, Mapping):
        return dict(entry)
    if isinstance(entry, tuple | list) and len(entry) in (2, 3):
        entry = Edge(*entry)
    if not isinstance(entry, Edge):
        raise StudioError(f"an edge is (source, target), (source, target, keys) or an Edge, not {entry!r}")
    data: dict[str, Any] = {"from": entry.source, "to": entry.target}
    if isinstance(entry.keys, Mapping):
        data["keys"] = dict(entry.keys)
    elif entry.keys is not None:
        data["keys"] = [entry.keys] if isinstance(entry.keys, str) else list(entry.keys)
    for key, value, default in (
        ("choice", entry.choice, None),
        ("when", entry.when, None),
        ("on", entry.on, None),
        ("trigger", entry.trigger, True),
        ("break", entry.breaks, False),
    ):
        if value != default:
            data[key] = value
    return data


def _node_class(kind: object) -> type[Node]:
    if isinstance(kind, str):
        if kind not in node_types():
            raise StudioError(f"there is no node type '{kind}'{choices_hint(kind, node_types())}")
        return node_types()[kind]
    if not (isinstance(kind, type) and issubclass(kind, Node)):
        raise TypeError(f"a node is made from a node class, such as Agent, or from a NodeTemplate; not from {kind!r}")
    return kind
