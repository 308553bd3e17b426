"""The node and resource types that files can name. Plugins add theirs through the `studio.plugins` entry point."""

import threading
from collections.abc import Mapping
from importlib import metadata
from typing import TypeVar

from studio.engine.node import Node
from studio.engine.resources import Resource

ENTRY_POINT = "studio.plugins"

NodeType = TypeVar("NodeType", bound=type[Node])
ResourceType = TypeVar("ResourceType", bound=type[Resource])

_node_types: dict[str, type[Node]] = {}
_resource_types: dict[str, type[Resource]] = {}
_plugin_errors: list[str] = []
_loading = threading.RLock()
_started = False


def register_node_type(kind: NodeType) -> NodeType:
    """Let files name `kind` by its `type_name`. Works as a class decorator."""
    _node_types[_own_name(kind)] = kind
    return kind


def register_resource_type(kind: ResourceType) -> ResourceType:
    _resource_types[_own_name(kind)] = kind
    return kind


def node_types() -> Mapping[str, type[Node]]:
    load_plugins()
    return _node_types


def resource_types() -> Mapping[str, type[Resource]]:
    load_plugins()
    return _resource_types


def type_names(kind: type[Node]) -> frozenset[str]:
    """The names by which a selector matches `kind`: its own and those of its bases."""
    return frozenset(vars(base)["type_name"] for base in kind.__mro__ if "type_name" in vars(base))


def load_plugins() -> list[str]:
    """Call each entry point once, and return a message for each that failed. One bad plugin spoils no other."""
    global _started
    with _loading:
        if not _started:
            _started = True
            for entry in metadata.entry_points(group=ENTRY_POINT):
                try:
                    entry.load()()
                except Exception as error:
                    _plugin_errors.append(f"the plugin '{entry.name}' could not be loaded: {error!r}")
    return _plugin_errors


def _own_name(kind: type) -> str:
    name = vars(kind).get("type_name")
    if not isinstance(name, str) or not name or name != name.lower():
        raise ValueError(f"{kind.__name__} needs a type_name of its own, in lower case")
    return name
