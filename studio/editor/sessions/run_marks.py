"""What a run looks like on top of a graph. The run controller writes it; the canvas and the outline read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from PySide6.QtCore import QObject, Signal, SignalInstance

from studio.base.values import Json
from studio.runs.identity import Identity

Status = Literal["waiting", "running", "paused", "done", "skipped", "failed", "cancelled"]
FiredEdge = tuple[str, int]
"""The path of a container and an index into its edges."""


@dataclass(frozen=True, slots=True)
class NodeView:
    status: Status
    text: str = ""
    """The end of what it streamed, or its error."""
    detail: str = ""
    """One short line, such as `1.2 s · 310 tokens · 2×`."""
    reused: bool = False
    caveat: str = ""
    """A word or two on what is amiss with a result that counts as done."""
    config: str = ""
    """The digest of the settings that gave the result."""
    unit: str = ""
    latest: int = 0
    count: int = 0
    """Of a container that runs its inside several times: `pass` or `item`, the latest one, and how many there are."""


class RunOverlay(QObject):
    changed = Signal(object)
    """A set of the paths whose view, breakpoint or pin changed. For an edge it holds the container's path."""
    picked = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.nodes: dict[str, NodeView] = {}
        self.fired: set[FiredEdge] = set()
        self.breakpoints: set[str] = set()
        self.pins: dict[str, bool] = {}
        """Path → whether the pin is stale."""
        self.picks: dict[str, int] = {}
        """Path → the pass or item that the container's inside is to show, in place of the latest."""

    def update(self, nodes: Mapping[str, NodeView], fired: Iterable[FiredEdge] = ()) -> None:
        """Add one batch of a run's progress."""
        newly_fired = set(fired) - self.fired
        self.nodes.update(nodes)
        self.fired |= newly_fired
        self._announce({*nodes, *(container for container, _ in newly_fired)})

    def replace(self, nodes: Mapping[str, NodeView], fired: Iterable[FiredEdge] = ()) -> None:
        """Show another run, or another moment of this one."""
        now_fired = set(fired)
        paths = {path for path in self.nodes.keys() | nodes.keys() if self.nodes.get(path) != nodes.get(path)}
        paths.update(container for container, _ in self.fired ^ now_fired)
        self.nodes, self.fired = dict(nodes), now_fired
        self._announce(paths)

    def step_pick(self, path: str, step: int) -> None:
        """Show an earlier or a later pass or item. The first step shows the latest, and a step of 0 all again."""
        if view := self.nodes.get(path):
            self.picks[path] = min(max(self.picks[path] + step if path in self.picks else view.latest, 1), view.count)
            if not step:
                del self.picks[path]
            self.picked.emit()
            self._announce({path})

    def set_breakpoints(self, paths: Iterable[str]) -> None:
        before, self.breakpoints = self.breakpoints, set(paths)
        self._announce(before ^ self.breakpoints)

    def set_pins(self, pins: Mapping[str, bool]) -> None:
        before, self.pins = self.pins, dict(pins)
        self._announce({path for path, _ in before.items() ^ self.pins.items()})

    def _announce(self, paths: set[str]) -> None:
        if paths:
            self.changed.emit(paths)


class TabRuns(Protocol):
    """What forms may know of a tab's runs."""

    @property
    def attention(self) -> SignalInstance: ...

    @property
    def identity(self) -> Identity: ...

    def last_values(self, path: str) -> Mapping[str, Json]: ...

    def last_failure(self, path: str, key: str, value: Json) -> str: ...
