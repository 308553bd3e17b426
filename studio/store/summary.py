"""What is known of a stored run without reading its log."""

from dataclasses import asdict, dataclass, field
from typing import Self

from studio.base.values import Json
from studio.sdk.output import Usage


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    name: str = ""
    file: str = ""
    """The graph file that it ran; empty if there was none."""
    status: str = "running"
    """How it ended; else `running`, `interrupted` if its process died, or `damaged`."""
    started: float = 0.0
    ended: float | None = None
    dry_run: bool = False
    forked_from: str = ""
    partial: bool = False
    """It ran one node alone, or used pinned outputs. Only the editor goes on with such a run."""
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    served: bool = False
    """A server's caller started it."""
    trial: bool = False
    """It changed nothing outside itself."""

    @property
    def resumable(self) -> bool:
        return self.status not in ("done", "running", "damaged")

    def to_json(self) -> dict[str, Json]:
        return {**{name: getattr(self, name) for name in self.__slots__}, "usage": asdict(self.usage)}

    @classmethod
    def from_json(cls, data: dict[str, Json]) -> Self:
        return cls(**{**data, "usage": Usage(**data["usage"])})
