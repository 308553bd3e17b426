"""What the canvas shows while a tab is compared with another version. Uses no Qt."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from studio.exchange.layout import Point

CHANGE_COLORS = {"added": "success", "removed": "error", "changed": "warning", "changed by a rule": "highlight"}


@dataclass
class ChangeMarks:
    """By the paths of the tab's plan."""

    nodes: dict[str, str] = field(default_factory=dict)
    """A key of `CHANGE_COLORS` for each node that is there."""
    edges: dict[tuple[str, int], str] = field(default_factory=dict)
    """The same, by container and index."""
    inside: Counter[str] = field(default_factory=Counter)
    """How many changes each container holds, at any depth."""
    gone_nodes: defaultdict[str, dict[str, Point | None]] = field(default_factory=lambda: defaultdict(dict))
    """For each container, the nodes that it lost, with where they were."""
    gone_edges: defaultdict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
