"""What a card says of its node's settings."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from studio.base.names import as_name
from studio.base.problems import counted
from studio.editor.canvas.items import NodeItem
from studio.editor.kit.wording import kind_title
from studio.editor.sessions.builds import icon_of
from studio.edits import Exit
from studio.sdk.container import Container
from studio.sdk.plan import PlannedNode
from studio.sdk.registry import node_types

TEXT_SHOWN = 160


class Badge(NamedTuple):
    icon: str
    color: str
    text: str = ""


class Look(NamedTuple):
    """All that decides how a card is drawn, so equal looks share a picture."""

    role: str
    icon: str
    title: str
    tint: str = "muted"
    subtitle: str = ""
    facts: tuple[Badge, ...] = ()
    badges: tuple[Badge, ...] = ()
    status: str = ""
    text: str = ""
    detail: str = ""
    matches: int = 0
    """How many highlighted nodes it holds."""
    lit: bool = False
    breakpoint: bool = False
    breakpoint_inside: bool = False
    memory: bool = False
    stacked: bool = False
    takes: bool = True
    gives: bool = True
    caveat: Badge | None = None
    """Why the result that is shown should not be taken at face value."""
    field: str = ""
    """What it does with the selected field."""
    dimmed: bool = False
    sharing: str = ""
    """Where else an edit of its inside would show."""
    picker: str = ""
    """The pass or item that its inside shows, if there are several."""
    picked: bool = False
    change: str = ""
    """How it differs from the version that the tab is compared with."""
    changes_inside: int = 0
    exits: tuple[Exit, ...] = ()
    catches: bool = False
    """An edge leaves from its error."""
    limit: str = ""


def as_written(node: NodeItem) -> Look:
    """For the moment in which the plan of a large file lags behind, and for a node that could not be planned."""
    spec = node.spec or {}
    kind = node_types().get(str(spec.get("type")))
    origin = str(spec.get("template") or spec.get("type") or "")
    return Look("node", kind.icon if kind else "cube-outline", str(spec.get("title") or node.name), subtitle=origin)


def resolved(node: PlannedNode) -> Look:
    parts = (
        node.name if node.title and as_name(node.title) != node.name else "",
        kind_title(node.kind) if node.kind else node.type_name,
        *node.templates[:1],
    )
    return Look(
        "node",
        icon_of(node),
        " ".join(node.title.split()) or node.name,
        tint=node.kind.colour if node.kind else "grey",
        subtitle=" · ".join(filter(None, parts)),
        facts=tuple(_facts(node)),
        limit=limit.text if node.sound_kind and (limit := node.sound_kind.limit(node)) else "",
        stacked=node.body is not None,
    )


def _facts(node: PlannedNode) -> Iterable[Badge]:
    if node.body and (file := node.body.nodes_place.file) and file != node.place.file:
        yield Badge("file-link-outline", "text", f"module {file.name}")
    if node.body:
        names = list(islice(node.body.nodes, 6))
        what = "node" if node.kind and issubclass(node.kind, Container) else "delegate"
        yield Badge(
            "file-tree", "muted", f"{counted(len(node.body.nodes), what)}: {', '.join(names)}" if names else "empty"
        )
    if node.model or (node.is_agent and not (node.sound_kind and any(node.sound_kind.badges(node)))):
        yield Badge("chip", "muted", node.model.resource.name if node.model else "default model")
    if not (kind := node.sound_kind):
        return
    for icon, text in islice(kind.badges(node), 2 if node.is_agent else 1):
        yield Badge(icon, "muted", " ".join(text[:TEXT_SHOWN].split()))
    if fields := ", ".join(kind.writes(node) or ()):
        yield Badge("arrow-right-thin", "text", fields)
