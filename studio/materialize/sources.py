"""Where a container's body can come from, and the registry through which plugins add more."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from studio.engine.config import Settings
from studio.engine.registry import load_plugins


class SubgraphSource(Settings):
    """The config of a source type: its fields are the keys of `source`, and `load` fetches the graph."""

    def load(self, folder: Path) -> Mapping[str, Any] | str:
        """The module, as a graph file's data or text. `folder` holds the file that names this source."""
        raise NotImplementedError(f"{type(self).__name__} must define load(folder)")


class FileSource(Settings):
    path: str = Field(min_length=1, description="A graph file, relative to this one or to a library folder.")


class InlineSource(Settings):
    graph: dict[str, Any] = Field(description="A whole graph, with its own vars, resources, templates and rules.")
    folder: str = Field(".", description="The folder against which its relative paths resolve.")


@dataclass(frozen=True, slots=True)
class SourceType:
    name: str
    config_cls: type[BaseModel]
    description: str


_BUILT_IN = {
    "file": SourceType("file", FileSource, "Load the body from another graph file"),
    "inline": SourceType("inline", InlineSource, "A module written out in place"),
}
_source_types = dict(_BUILT_IN)


def register_subgraph_source(name: str, config_cls: type[BaseModel], description: str = "") -> None:
    """Let a container's `source` have this `type`. `config_cls` is a pydantic model with a `load(folder)` method."""
    name = name.strip().lower()
    if not name or name in _BUILT_IN:
        raise ValueError(f"'{name}' cannot be the name of a new subgraph source")
    is_model = isinstance(config_cls, type) and issubclass(config_cls, BaseModel)
    if not is_model or getattr(config_cls, "load", SubgraphSource.load) is SubgraphSource.load:
        raise TypeError("config_cls must be a subclass of studio.SubgraphSource that defines load(folder)")
    _source_types[name] = SourceType(name, config_cls, description)


def source_types() -> Mapping[str, SourceType]:
    load_plugins()
    return _source_types
