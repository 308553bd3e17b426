"""Turns another tool's files into graphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from studio.base.values import Json


class Importer:
    """Subclass this and write `convert`. `studio import` and File > Import choose it by a file's suffix."""

    type_name: ClassVar[str] = ""
    title: ClassVar[str] = ""
    """What one of its files is, such as `ChatDev workflow`."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """In lower case, with the dot."""
    warnings: Sequence[str] = ()
    """`convert` may set it to what the user should know, and no node's `not_imported` says."""

    def convert(self, file: Path) -> dict[str, Json] | None:
        """The data of a graph file, or None if the file is of another kind. Raises `StudioError`.

        The caller lays it out, takes out secrets and checks it. It lets the user map each node's `x-model`.
        """
        raise NotImplementedError


def read_yaml(file: Path) -> Json:
    """Each of its mappings is a `YamlTable`."""
    from studio.base.yaml_file import load_yaml

    return load_yaml(file)
