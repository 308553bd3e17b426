"""What a type adds to the window. These are plain data and functions: the editor makes the widgets."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from studio.base.values import Json
from studio.sdk.plan import PlannedNode, PlannedResource

if TYPE_CHECKING:
    from studio.sdk.resource import Host


class Pasted(NamedTuple):
    """What a pasted text changes. It is applied as one step of undo."""

    settings: Mapping[str, Json] = {}
    """Those of the node. None takes one away."""
    resources: Mapping[str, Json] = {}
    """Name → a resource to add, as it is written in a file."""
    secrets: Mapping[str, str] = {}
    """Each `${NAME}` that stands in for a secret → its value, if the text had one. They may be kept in `.env`."""
    warning: str = ""


class Paste(NamedTuple):
    """Fills a node's form, or adds resources, from the text on the clipboard."""

    label: str
    read: Callable[[str, Mapping[str, PlannedResource], Mapping[str, str]], Pasted]
    """Is given the text, the resources that are there and the environment. Raises `StudioError` to refuse."""
    hint: str = ""


class Probed(NamedTuple):
    status: str
    text: str
    failed: bool = False


class Probe(NamedTuple):
    """Tries one node from its form. The window asks for the fields that it `reads`, and cancels `send` on closing."""

    label: str
    describe: Callable[[PlannedNode], str]
    """What is about to be sent."""
    send: Callable[[PlannedNode, Mapping[str, Json], "Host"], Awaitable[Probed]]
    """`host.resource` opens the node's resources."""


class TakesFiles(NamedTuple):
    """A resource that is made of the folders and files which are dropped on the canvas, or chosen as Documents."""

    setting: str
    """It takes the list of paths."""
    suffixes: Sequence[str]
    claims: Callable[[Path], bool] | None = None
    """If given, it takes only the paths that this accepts, and before any type without one."""


class FileReport(NamedTuple):
    source: str
    passages: int
    problem: str
    """Why all or part of it was left out."""


class Found(NamedTuple):
    files: Sequence[FileReport]
    passages: Sequence[Mapping[str, Json]]
    """Each has `text` and `source`, and may have `page` and `score`."""
