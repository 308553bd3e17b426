"""The types that are installed. Plugins add theirs through the `studio.plugins` entry point.

Plugins load one by one, and only until the type that is asked for is there. Listing the types loads them all.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from functools import cached_property
from importlib import metadata
from typing import Any, NamedTuple

from pydantic import BaseModel

from studio.sdk.container import Container
from studio.sdk.importer import Importer
from studio.sdk.node import Node
from studio.sdk.plan import PlannedNode
from studio.sdk.resource import Resource
from studio.sdk.source import SubgraphSource
from studio.sdk.store import RunStore

ENTRY_POINT = "studio.plugins"
_BUILT_IN = "studio."
_MOST_USED = ("flow", "openai", "agent")
_BASES = {Node: "node type", Resource: "resource type", Importer: "importer", RunStore: "run store"}
_SOURCE = "subgraph source"


class SourceType(NamedTuple):
    name: str
    config_cls: type[BaseModel]
    description: str


class _Registry:
    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Any]] = {what: {} for what in (*_BASES.values(), _SOURCE)}
        self.faults: list[str] = []
        self._owners: dict[tuple[str, str], str] = {}
        self._offered: dict[tuple[str, str], object] | None = None
        """What the plugin that is being loaded has registered so far."""
        self._lock = threading.RLock()

    def add(self, what: str, name: str, entry: object) -> None:
        with self._lock:
            if self._offered is None:  # A program's own call, which may replace a type on purpose.
                self.tables[what][name] = entry
            else:
                self._offered[what, name] = entry

    @cached_property
    def waiting(self) -> list[metadata.EntryPoint]:
        return sorted(metadata.entry_points(group=ENTRY_POINT), key=_turn)

    def loaded(self, until: Callable[[], object] = lambda: False) -> dict[str, dict[str, Any]]:
        with self._lock:
            while self.waiting and self._offered is None and not until():
                self._load(self.waiting.pop(0))
        return self.tables

    def _load(self, plugin: metadata.EntryPoint) -> None:
        """A plugin that fails adds nothing, and none takes a name from an earlier one."""
        offered: dict[tuple[str, str], object] = {}
        self._offered = offered
        try:
            plugin.load()()
        except (Exception, SystemExit) as error:
            self.faults.append(f"the plugin '{plugin.name}' could not be loaded: {error!r}")
            return
        finally:
            self._offered = None
        for (what, name), entry in offered.items():
            if (what, name) not in self._owners:
                self._owners[what, name] = plugin.name
                self.tables[what].setdefault(name, entry)
            elif self.tables[what][name] != entry:
                owner = self._owners[what, name]
                self.faults.append(
                    f"the plugin '{plugin.name}' cannot add the {what} '{name}': the plugin '{owner}' has that name"
                )


class _Table(MutableMapping[str, Any]):
    def __init__(self, what: str) -> None:
        self._what = what

    def __getitem__(self, name: str) -> Any:
        if name not in (table := _registry.tables[self._what]):
            _registry.loaded(until=lambda: name in table)
        return table[name]

    def __setitem__(self, name: str, entry: object) -> None:
        _registry.add(self._what, name, entry)

    def __delitem__(self, name: str) -> None:
        del _registry.loaded()[self._what][name]

    def __iter__(self) -> Iterator[str]:
        return iter(_registry.loaded()[self._what])

    def __len__(self) -> int:
        return len(_registry.loaded()[self._what])


def _turn(plugin: metadata.EntryPoint) -> tuple[bool, int]:
    is_built_in = plugin.value.startswith(_BUILT_IN)
    return not is_built_in, _MOST_USED.index(plugin.name) if plugin.name in _MOST_USED else len(_MOST_USED)


_registry = _Registry()


def register(*kinds: type[Node | Resource | Importer | RunStore]) -> None:
    """Install each class under its `type_name`."""
    for kind in kinds:
        name = vars(kind).get("type_name")
        what = next((words for base, words in _BASES.items() if issubclass(kind, base)), None)
        if what is None:
            raise TypeError(f"{kind.__name__} is none of these: {', '.join(base.__name__ for base in _BASES)}")
        if not isinstance(name, str) or not name or name != name.lower():
            raise ValueError(f"{kind.__name__} needs a type_name of its own, in lower case")
        _registry.add(what, name, kind)


def register_subgraph_source(name: str, config_cls: type[BaseModel], description: str = "") -> None:
    """Let a container's `source` have this `type`. `config_cls` is a pydantic model with a `load(folder)` method."""
    name = name.strip().lower()
    if name in ("", "file", "inline"):
        raise ValueError(f"'{name}' cannot be the name of a new subgraph source")
    is_model = isinstance(config_cls, type) and issubclass(config_cls, BaseModel)
    if not is_model or getattr(config_cls, "load", SubgraphSource.load) is SubgraphSource.load:
        raise TypeError("config_cls must be a subclass of studio.SubgraphSource that defines load(folder)")
    _registry.add(_SOURCE, name, SourceType(name, config_cls, description))


def node_types() -> Mapping[str, type[Node]]:
    return _Table(_BASES[Node])


def resource_types() -> Mapping[str, type[Resource]]:
    return _Table(_BASES[Resource])


def importers() -> Mapping[str, type[Importer]]:
    return _Table(_BASES[Importer])


def run_stores() -> Mapping[str, type[RunStore]]:
    return _Table(_BASES[RunStore])


def plugin_sources() -> Mapping[str, SourceType]:
    return _Table(_SOURCE)


def plugin_faults() -> list[str]:
    """Of every plugin that is not built in, and of the built-in ones that have been needed."""
    _registry.loaded(until=lambda: all(plugin.value.startswith(_BUILT_IN) for plugin in _registry.waiting))
    return _registry.faults


def types_so_far() -> tuple[type, ...]:
    """The node and resource types that are there, without loading any."""
    return (*_registry.tables[_BASES[Node]].values(), *_registry.tables[_BASES[Resource]].values())


def plain_container() -> type[Container]:
    """The type that holds a module or a group."""

    def found() -> list[type[Container]]:
        return [kind for kind in types_so_far() if issubclass(kind, Container) and kind.runs_once]

    _registry.loaded(until=found)
    return found()[0]


def type_names(kind: type[Node]) -> frozenset[str]:
    """The names by which a selector matches `kind`: its own and those of its bases."""
    return frozenset(vars(base)["type_name"] for base in kind.__mro__ if "type_name" in vars(base))


def agent_types(nodes: Iterable[PlannedNode] = ()) -> list[str]:
    """The types by which selectors reach all the agents among `nodes`; if there are none, all agents."""
    kinds = dict.fromkeys(node.kind for node in nodes if node.kind and node.is_agent) or node_types().values()
    firsts = (next((each for each in kind.__mro__[::-1] if getattr(each, "model_setting", "")), None) for kind in kinds)
    return list(dict.fromkeys(first.type_name for first in firsts if first))  # type: ignore[attr-defined]
