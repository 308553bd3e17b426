"""What each card and edge label says, gathered from the plan, the problems and the run."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from PySide6.QtCore import Qt

from studio.base.names import CONTROLLER, ENTRY, EXIT, TERMINATE
from studio.base.problems import Place, Problem
from studio.base.schedules import moment_in_words
from studio.editor.canvas.faces import TEXT_SHOWN, Badge, Look, as_written, resolved
from studio.editor.canvas.items import EdgeItem, NodeItem
from studio.editor.canvas.marks import Marks
from studio.editor.kit.theme import SEVERITY_ICONS
from studio.editor.kit.wording import spaced
from studio.editor.sessions.builds import SEPARATOR
from studio.editor.sessions.change_marks import CHANGE_COLORS, ChangeMarks
from studio.editor.sessions.run_marks import NodeView
from studio.engine.log.reuse import config_digest
from studio.sdk.plan import PlannedNode

_PORTS = {
    ENTRY: ("login-variant", "the input"),
    EXIT: ("flag-checkered", "the result"),
    CONTROLLER: ("repeat", "each pass"),
    TERMINATE: ("stop-circle-outline", "ends the loop"),
}
_MARKUP = re.compile(r"\*\*|`+|^#{1,6} ", re.MULTILINE)
_LONGEST_EXIT = 22
_URGENCY = ("paused", "running", "failed")


class Label(NamedTuple):
    kind: str
    condition: str
    keys: str


class EdgeLook(NamedTuple):
    color: str
    dashes: Qt.PenStyle
    label: Label | None
    carries: bool = False
    """The selected field."""
    change: str = ""


class Looks:
    """Those of one container, valid as long as its `marks`. Run changes are taken in by `follow_run`."""

    def __init__(self, marks: Marks, container: PlannedNode) -> None:
        self.marks, self._session, self._container = marks, marks.session, container
        self._prefix = self._container.path + SEPARATOR
        self.changes = ChangeMarks() if self._session.location.template else self._session.change_marks
        self._known: dict[str, Look] = {}
        self._known_edges: dict[EdgeItem, EdgeLook] = {}
        self._active: dict[str, dict[str, NodeView]] = defaultdict(dict)
        """For each container, the nodes inside it that are running, paused or failed."""
        self.statuses: dict[str, str] = {}
        self.follow_run(marks.ran.get(container.path, ()))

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
            label = self.label(edge, whole=edge.source.frame is not None)
            if change := self.changes.edges.get((self._container.path, edge.index), ""):
                color = CHANGE_COLORS[change]
                label = label._replace(kind=" · ".join(filter(None, (label.kind, change))))
            look = EdgeLook(color, _dashes(edge), label if any(label) else None, change=change)
            if (use := self.marks.field) and (surely := use.edges.get((self._container.path, edge.index))) is not None:
                look = EdgeLook("teal", Qt.PenStyle.SolidLine if surely else Qt.PenStyle.DashLine, look.label, True)
            self._known_edges[edge] = look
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
        if isinstance(item, NodeItem):
            return self.marks.problems.get(self._prefix + item.name, [])
        place = self._container.body.edges_place if self._container.body else self._container.place
        return self.marks.problems.get(Place(place.file, place.declaration, edge=item.index), [])

    def has_fired(self, edge: EdgeItem) -> bool:
        return (self._container.path, edge.index) in self._session.overlay.fired

    def label(self, edge: EdgeItem, *, whole: bool = True) -> Label:
        """Unless `whole`, without what the exit on its card already says."""
        way = edge.way
        kinds = (("on error", edge.on_error and whole), ("break", edge.breaks))
        keys = edge.spec.get("keys")
        names = (", ".join(map(str, keys)) or "no fields") if isinstance(keys, list | dict) else ""
        named = "" if edge.on_error else way.label if way else str(edge.spec.get("choice") or "")
        is_on_card = way and not whole and len(named) <= _LONGEST_EXIT
        conditions = filter(None, ("" if is_on_card else named, str(edge.spec.get("when") or "").strip()))
        return Label(" · ".join(kind for kind, holds in kinds if holds), " and ".join(conditions), names)

    @cached_property
    def lit(self) -> Counter[str]:
        """For each node shown, how many highlighted nodes it is or holds."""
        return Counter(filter(None, map(self._child, self.marks.lit.get(self._container.path, ()))))

    @cached_property
    def changed(self) -> dict[str, list[str]]:
        """The nodes that differ from the version compared with, or hold something that does, by their colours."""
        found = defaultdict(list)
        for name, node in self._container.body.nodes.items() if self._container.body and self.changes.inside else ():
            if change := self.changes.nodes.get(node.path) or "changed" * bool(self.changes.inside[node.path]):
                found[CHANGE_COLORS[change]].append(name)
        return found

    @cached_property
    def field_users(self) -> list[str]:
        nodes = self._container.body.nodes if self._container.body and self.marks.field else {}
        return [
            name for name, node in nodes.items() if node.path in self.marks.writers or node.path in self.marks.readers
        ]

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

    def _look(self, node: NodeItem) -> Look:
        if node.role == "port":
            return self._port(node)
        if node.role == "missing":
            return Look("missing", "help-circle-outline", node.name or "(no name)", "error", "not in this graph")
        path, overlay = self._prefix + node.name, self._session.overlay
        planned, lit = self.planned(node.name), path in self._session.highlighted
        view = overlay.nodes.get(path)
        uses = [
            verb for verb, paths in (("reads", self.marks.readers), ("writes", self.marks.writers)) if path in paths
        ]
        return (resolved(planned) if planned else as_written(node))._replace(
            badges=tuple(self._badges(node, planned)),
            status=self.statuses.get(node.name, ""),
            text=self._text(node.name, view),
            detail=" · ".join(filter(None, ("reused" * view.reused, view.detail))) if view else "",
            matches=self.lit[node.name] - lit,
            lit=lit,
            breakpoint=path in overlay.breakpoints,
            breakpoint_inside=any(each.startswith(path + SEPARATOR) for each in overlay.breakpoints),
            memory=any(edge.is_memory for edge in node.edges),
            caveat=_caveat(view, planned) if view and planned else None,
            field=f"{' and '.join(uses)} {self._session.field}" if uses else "",
            dimmed=bool(self._session.field) and not uses,
            sharing=self._sharing(planned) if planned else "",
            picker=_picker(view, overlay.picks.get(path)) if view and view.count > 1 else "",
            picked=path in overlay.picks,
            change=self.changes.nodes.get(path, ""),
            changes_inside=self.changes.inside[path],
            exits=node.exits,
            catches=any(edge.source is node and edge.on_error for edge in node.edges),
            takes=node.takes,
            gives=node.gives,
        )

    def _sharing(self, node: PlannedNode) -> str:
        place = node.body.nodes_place if node.body else None
        if place is None or (place.file, place.declaration) == (node.place.file, node.place.declaration):
            return ""
        uses = self._session.uses(place)
        if place.file != node.place.file:
            return f"shared module, {uses} uses" if uses > 1 else "module"
        return f"shared template, {uses} uses" if uses > 1 else "template"

    def _port(self, node: NodeItem) -> Look:
        icon, purpose = _PORTS[node.name]
        view = self._session.overlay.nodes.get(self._container.path)
        if node.name == CONTROLLER and view and view.detail:
            purpose = view.detail
        elif node.name == CONTROLLER and (kind := self._container.sound_kind):
            purpose = [purpose, *(badge.text for badge in kind.badges(self._container))][-1]
        elif node.name == ENTRY and self._container is self._session.plan.root:
            purpose = ", ".join(self._session.plan.inputs or ()) or purpose
        look = Look("dock" if node.docked else "port", icon, node.name, subtitle=purpose)
        is_start = node.name == ENTRY and self._container is self._session.plan.root
        return (self._with_triggers(look) if is_start else look)._replace(takes=node.takes, gives=node.gives)

    def _with_triggers(self, look: Look) -> Look:
        triggers, now = self._session.plan.triggers, time.time()
        if faults := [each.message for each in self._session.problems if each.place.key == "triggers"]:
            return look._replace(
                icon="alert-outline", tint="warning", detail="check its trigger", text="\n".join(faults)
            )
        if not triggers:
            return look
        if times := [each.next_after(now) for each in triggers if each.schedule]:
            icon, detail = "calendar-clock", f"next {moment_in_words(min(times), now, short=True)}"
        elif folder := triggers[0].folder:
            icon, detail = "folder-eye-outline", f"from {folder.name}"
        else:
            icon, detail = "timer-outline", str(triggers[0])
        return look._replace(
            icon=icon, tint="accent", detail=detail, text="\n".join(f"While served, runs {each}" for each in triggers)
        )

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


def _picker(view: NodeView, pick: int | None) -> str:
    if pick:
        return f"{view.unit} {pick} of {view.count}"
    return f"{view.count} {'passes' if view.unit == 'pass' else 'items'}"


def _caveat(view: NodeView, node: PlannedNode) -> Badge | None:
    if view.config and node.sound_kind and view.config != config_digest(node):
        return Badge("history", "warning", "changed since")
    return Badge("alert-outline", "warning", view.caveat) if view.caveat else None


def _dashes(edge: EdgeItem) -> Qt.PenStyle:
    if not edge.triggers:
        return Qt.PenStyle.DotLine
    return Qt.PenStyle.DashLine if edge.on_error else Qt.PenStyle.DashDotLine if edge.breaks else Qt.PenStyle.SolidLine


def _excerpt(view: NodeView) -> str:
    text = view.text[-TEXT_SHOWN:] if view.status == "running" else view.text[:TEXT_SHOWN]
    return " ".join(_MARKUP.sub("", text).split())
