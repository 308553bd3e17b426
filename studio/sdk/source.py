"""Fetches a container's body from somewhere other than a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from studio.sdk.settings import Settings


class SubgraphSource(Settings):
    """The config of a source type: its fields are the keys of `source`, and `load` fetches the graph."""

    def load(self, folder: Path) -> Mapping[str, Any] | str:
        """The module, as a graph file's data or text. `folder` holds the file that names this source."""
        raise NotImplementedError(f"{type(self).__name__} must define load(folder)")
