"""A graph file in memory."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT = 1
SUFFIX = ".graph.json"
ENTRY, EXIT, CONTROLLER, TERMINATE = RESERVED_NAMES = ("ENTRY", "EXIT", "CONTROLLER", "TERMINATE")


@dataclass(frozen=True, eq=False)
class Document:
    """The JSON tree as it was read, so that order and unknown keys survive a save.

    The tree is never changed. An edit returns a new document that shares every untouched part with the old
    one: undo keeps the old document, and `is` tells a view what changed.
    """

    data: dict[str, Any]
    path: Path | None = None
    """Absolute; None until it is first saved."""

    @classmethod
    def new(cls, name: str = "untitled") -> Document:
        return cls({"format": FORMAT, "name": name, "nodes": [], "edges": []})

    @property
    def name(self) -> str:
        return str(self.data["name"])

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path.cwd()
