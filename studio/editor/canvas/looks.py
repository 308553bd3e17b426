"""What each card and edge label says, gathered from the plan, the problems and the run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import Qt

from studio.base.names import CONTROLLER, ENTRY, EXIT, TERMINATE, as_name
from studio.base.problems import Problem, counted
from studio.editor.canvas.items import EdgeItem, NodeItem
from studio.editor.kit.theme import SEVERITY_ICONS
from studio.editor.kit.wording import spaced
from studio.editor.sessions.builds import SEPARATOR, icon_of
from studio.editor.sessions.run_marks import NodeView
from studio.editor.sessions.session import Session
from studio.sdk.plan import PlannedNode, ResourceRef
from studio.sdk.registry import node_types

_PORTS = {
    ENTRY: ("login-variant", "the input"),
    EXIT: ("flag-checkered", "the result"),
    CONTROLLER: ("repeat", "each pass"),
    TERMINATE: ("stop-circle-outline", "ends the loop"),
}
_TINTS = {"violet": "accent", "blue": "teal"}
_URGENCY = ("paused", "running", "failed")
_TEXT_SHOWN = 160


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


class Label(NamedTuple):
    kind: str
    condition: str
    keys: str


class EdgeLook(NamedTuple):
    color: str
    dashes: Qt.PenStyle
    label: Label | None


class Looks:
    """Valid for one plan, one list of problems and one highlight. Run changes are taken in by `follow_run`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._container = session.container
        self._prefix = self._container.path + SEPARATOR
        self._known: dict[str, Look] = {}
        self._known_edges: dict[EdgeItem, EdgeLook] = {}
        self._active: dict[str, dict[str, NodeView]] = defaultdict(dict)
        """For each container, the nodes inside it that are running, paused or failed."""
        self.statuses: dict[str, str] = {}
        self.follow_run(session.overlay.nodes)

    def of(self, node: NodeItem) -> Look:
        look = self._known.get(node.name)
        if look is None:
            look = self._known[node.name] = self._look(node)
        return look

    def of_edge(self, edge: EdgeItem) -> EdgeLook:
        """At rest: a run or the selection may recolour it."""
        look = self._known_edges.get(edge)
        if look is None:
            broken = any(problem.severity == "error" for problem in self.problems_of(edge))
            color = "error" if broken or edge.on_error else "warning" if edge.breaks else "edge"
            label = self.label(edge)
            look = self._known_edges[edge] = EdgeLook(color, _dashes(edge), label if any(label) else None)
        return look

    def is_known(self, name: str) -> bool:
        return name in self._known

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._known.pop(name, None)

    def follow_run(self, paths: Iterable[str]) -> tuple[set[str], set[str]]:
        """The nodes whose state changed, and those of which only the streamed text did. Neither is forgotten yet."""
        changed: set[str] = set()
        streamed: set[str] = set()
        for path in paths:
            if not (name := self._child(path)):
                continue
            view = self._session.overlay.nodes.get(path)
            if len(path) > len(self._prefix) + len(name):
                self._follow_inside(name, path, view)
            status = self._status(name)
            (streamed if status == "running" == self.statuses.get(name) else changed).add(name)
            if status:
                self.statuses[name] = status
            else:
                self.statuses.pop(name, None)
        return changed, streamed

    def planned(self, name: str) -> PlannedNode | None:
        return self._container.body.nodes.get(name) if self._container.body else None

    def problems_of(self, item: NodeItem | EdgeItem) -> list[Problem]:
        return self._problems.get(item.name if isinstance(item, NodeItem) else item.index, [])

    def has_fired(self, edge: EdgeItem) -> bool:
        return (self._container.path, edge.index) in self._session.overlay.fired

    def label(self, edge: EdgeItem) -> Label:
        kinds = (("on error", edge.on_error), ("break", edge.breaks))
        keys = edge.spec.get("keys")
        names = (", ".join(map(str, keys)) or "no fields") if isinstance(keys, list | dict) else ""
        conditions = filter(None, (self._route(edge), str(edge.spec.get("when") or "").strip()))
        return Label(" · ".join(kind for kind, holds in kinds if holds), " and ".join(conditions), names)

    @cached_property
    def lit(self) -> Counter[str]:
        """For each node shown, how many highlighted nodes it is or holds."""
        return Counter(filter(None, map(self._child, self._session.highlighted)))

    @cached_property
    def _problems(self) -> Mapping[str | int, list[Problem]]:
        session, body = self._session, self._container.body
        edges = (body.edges_place.file, body.edges_place.declaration) if body else None
        found: dict[str | int, list[Problem]] = defaultdict(list)
        for problem in session.shown_plan.problems if session.location.template else session.problems:
            place = problem.place
            if place.edge is not None and (place.file, place.declaration) == edges:
                found[place.edge].append(problem)
            elif name := self._child(problem.path):
                found[name].append(problem)
        return found

    def _child(self, path: str) -> str:
        return path[len(self._prefix) :].partition(SEPARATOR)[0] if path.startswith(self._prefix) else ""

    def _follow_inside(self, name: str, path: str, view: NodeView | None) -> None:
        if view is not None and view.status in _URGENCY:
            self._active[name][path] = view
        else:
            self._active[name].pop(path, None)

    def _status(self, name: str) -> str:
        view = self._session.overlay.nodes.get(self._prefix + name)
        if any(inner.status == "paused" for inner in self._active.get(name, {}).values()):
            return "paused"
        return view.status if view else ""

    def _route(self, edge: EdgeItem) -> str:
        """The condition under which a switch, or any node with `routes`, takes this edge."""
        source = self.planned(edge.source.name)
        kind = source.sound_kind if source and not edge.on_error else None
        return (
            " or ".join(when for to, when in kind.routes(source) if to == edge.target.name) if source and kind else ""
        )

    def _look(self, node: NodeItem) -> Look:
        if node.role == "port":
            return self._port(node)
        if node.role == "missing":
            return Look("missing", "help-circle-outline", node.name or "(no name)", "error", "not in this graph")
        path, overlay = self._prefix + node.name, self._session.overlay
        planned, lit = self.planned(node.name), path in self._session.highlighted
        view = overlay.nodes.get(path)
        return (_resolved(planned) if planned else _as_written(node))._replace(
            badges=tuple(self._badges(node, planned)),
            status=self.statuses.get(node.name, ""),
            text=self._text(node.name, view),
            detail=" · ".join(filter(None, ("reused" * view.reused, view.detail))) if view else "",
            matches=self.lit[node.name] - lit,
            lit=lit,
            breakpoint=path in overlay.breakpoints,
            breakpoint_inside=any(each.startswith(path + SEPARATOR) for each in overlay.breakpoints),
            memory=any(edge.is_memory for edge in node.edges),
        )

    def _port(self, node: NodeItem) -> Look:
        icon, purpose = _PORTS[node.name]
        view = self._session.overlay.nodes.get(self._container.path)
        if node.name == CONTROLLER and view and view.detail:
            purpose = view.detail
        elif node.name == CONTROLLER and (kind := self._container.sound_kind):
            purpose = [purpose, *(badge.text for badge in kind.badges(self._container))][-1]
        return Look("port", icon, node.name, subtitle=purpose, takes=node.takes, gives=node.gives)

    def _text(self, name: str, view: NodeView | None) -> str:
        if active := self._active.get(name):
            # A container runs as long as its insides do, so the deepest path is where the work is.
            path = min(active, key=lambda path: (_URGENCY.index(active[path].status), -path.count(SEPARATOR)))
            inner = spaced(path[len(self._prefix) + len(name) + 1 :])
            return f"{inner}\n{_excerpt(active[path]) or active[path].status}"
        return _excerpt(view) if view else ""

    def _badges(self, node: NodeItem, planned: PlannedNode | None) -> Iterable[Badge]:
        if problems := self.problems_of(node):
            severity = "error" if any(problem.severity == "error" for problem in problems) else "warning"
            yield Badge(SEVERITY_ICONS[severity], severity, str(len(problems)) if len(problems) > 1 else "")
        if planned and (rules := rules_in_effect(planned)):
            yield Badge("tune-variant", "highlight", str(len(rules)) if len(rules) > 1 else "")
        if planned and planned.sealed:
            yield Badge("lock-outline", "muted")
        if (stale := self._session.overlay.pins.get(self._prefix + node.name)) is not None:
            yield Badge("pin-off", "warning", "stale") if stale else Badge("pin", "accent")


def rules_in_effect(node: PlannedNode) -> dict[str, list[str]]:
    """For each rule that won a setting of `node`, those settings."""
    rules: dict[str, list[str]] = {}
    for key, origins in node.origins.items():
        if origins and origins[0].place.rule is not None:
            rules.setdefault(origins[0].label, []).append(key)
    return rules


def _dashes(edge: EdgeItem) -> Qt.PenStyle:
    if not edge.triggers:
        return Qt.PenStyle.DotLine
    return Qt.PenStyle.DashLine if edge.on_error else Qt.PenStyle.DashDotLine if edge.breaks else Qt.PenStyle.SolidLine


def _excerpt(view: NodeView) -> str:
    text = view.text[-_TEXT_SHOWN:] if view.status == "running" else view.text[:_TEXT_SHOWN]
    return " ".join(text.split())


def _as_written(node: NodeItem) -> Look:
    """For the moment in which the plan of a large file lags behind, and for a node that could not be planned."""
    spec = node.spec or {}
    kind = node_types().get(str(spec.get("type")))
    origin = str(spec.get("template") or spec.get("type") or "")
    return Look("node", kind.icon if kind else "cube-outline", str(spec.get("title") or node.name), subtitle=origin)


def _resolved(node: PlannedNode) -> Look:
    takes_model = node.kind is not None and "model" in node.kind.Config.model_fields
    parts = (node.name if node.title and as_name(node.title) != node.name else "", node.type_name, *node.templates[:1])
    return Look(
        "node",
        icon_of(node),
        " ".join(node.title.split()) or node.name,
        tint=_TINTS.get(node.kind.colour if node.kind else "", "muted"),
        subtitle=" · ".join(filter(None, parts)),
        facts=tuple(_facts(node, takes_model)),
        stacked=node.body is not None,
    )


def _facts(node: PlannedNode, takes_model: bool) -> Iterable[Badge]:
    if node.body:
        names = list(islice(node.body.nodes, 6))
        yield Badge(
            "file-tree", "muted", f"{counted(len(node.body.nodes), 'node')}: {', '.join(names)}" if names else "empty"
        )
    if takes_model:
        model = getattr(node.settings, "model", None)
        yield Badge("chip", "muted", model.resource.name if isinstance(model, ResourceRef) else "default model")
    if not (kind := node.sound_kind):
        return
    for icon, text in islice(kind.badges(node), 1):
        yield Badge(icon, "muted", " ".join(text[:_TEXT_SHOWN].split()))
    if fields := ", ".join(kind.writes(node) or ()):
        yield Badge("arrow-right-thin", "text", fields)
    elif kind.names_nodes and node.outgoing:
        yield Badge("source-branch", "muted", " or ".join(dict.fromkeys(edge.target for edge in node.outgoing)))
