"""What a form's widgets may know of the graph around the value that they edit."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from studio.base.values import Json
from studio.sdk.plan import PlannedResource

INPUT = "input"
"""The source of a field that only the run's input can bring."""


@dataclass(frozen=True)
class Arriving:
    """The fields and attributes that a prompt or expression can read."""

    sources: Mapping[str, str] = field(default_factory=dict)
    """Name → where it comes from, in words."""
    open: bool = True
    """Others may arrive too, such as the run's input or what a function returns."""
    samples: Mapping[str, Json] = field(default_factory=dict)
    """The values that are known, for a preview."""

    maybe: Collection[str] = ()
    """Those of `sources` that some branch, or the first pass, lacks."""

    def placeholder(self, name: str) -> str:
        return f"{name}?" if name in self.maybe else name

    def about(self, name: str) -> str:
        return self.sources[name] + " · may be missing" * (name in self.maybe)

    def lacks(self, name: str) -> bool:
        return not self.open and name not in self.sources


class FormContext:
    """Knows nothing, so that a field also works alone. Asked on use, so that answers follow the plan."""

    def arriving(self, key: str) -> Arriving:
        """What the setting `key` can read."""
        return Arriving()

    def variables(self) -> Mapping[str, Json]:
        return {}

    def targets(self) -> Sequence[str]:
        """The nodes that outgoing edges lead to."""
        return ()

    def folder(self) -> Path:
        """Where relative paths start."""
        return Path.cwd()

    def resources(self) -> Mapping[str, PlannedResource]:
        return {}

    def outer_resources(self) -> Collection[str]:
        """Those that a rule from outside a module can give, though they cannot be named inside it."""
        return ()

    def new_resources(self, role: str) -> Mapping[str, Callable[[Callable[[str], None]], None]]:
        """Menu text → a function that adds a resource of this role, and calls back with its name to have it used."""
        return {}

    def add_memory(self, paths: Sequence[Path], use: Callable[[str], None]) -> None:
        """Find or make the memory of these documents, or without any that of the conversation, and have it used."""

    def add_facts(self, use: Callable[[str], None]) -> None:
        """Find or make a memory of facts, and have it used."""

    def has_conversation(self) -> bool:
        """Whether the agent is given the conversation whatever its settings say, as in a team."""
        return False

    def tool_names(self) -> Mapping[str, str]:
        """The tools that are known without starting or contacting anything, with their descriptions."""
        return {}

    def tool_lister(self) -> Callable[[], Awaitable[Mapping[str, str]]] | None:
        """Asks the tool resource that is being edited for its tools. To be called only at the user's request."""
        return None

    def last_failure(self, key: str, value: Json) -> str:
        """Why the node failed in the run that is shown, if its setting `key` was `value` then."""
        return ""

    def light_field(self, name: str) -> None:
        """Show who writes and reads a field."""

    def open_resource(self, name: str) -> None:
        """Show the form of a resource."""
