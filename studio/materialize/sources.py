"""Where a container's body can come from."""

from typing import Any

from pydantic import Field

from studio.sdk.registry import SourceType, plugin_sources
from studio.sdk.settings import Settings


class FileSource(Settings):
    path: str = Field(min_length=1, description="A graph file, relative to this one or to a library folder.")


class InlineSource(Settings):
    graph: dict[str, Any] = Field(description="A whole graph, with its own vars, resources, templates and rules.")
    folder: str = Field(".", description="The folder against which its relative paths resolve.")


OWN_SOURCES = {
    "file": SourceType("file", FileSource, "Load the body from another graph file"),
    "inline": SourceType("inline", InlineSource, "A module written out in place"),
}


def source_types() -> dict[str, SourceType]:
    return {**OWN_SOURCES, **plugin_sources()}
