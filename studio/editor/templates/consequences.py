"""Tells the user what an edit did beyond the obvious: rules that now match other nodes, and edges that broke."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QObject

from studio.base.names import is_within, without_root
from studio.base.problems import Place, Problem, StudioError, counted
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.editor.kit.wording import below_root, capitalized, listing
from studio.editor.sessions.moves import moved_paths
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.materialize.build import materialize
from studio.sdk.container import STRUCTURE_KEYS
from studio.sdk.plan import Plan, PlannedNode, RuleReport
from studio.user.library import library_or_shipped


def apply_and_tell(
    workspace: Workspace,
    session: Session,
    label: str,
    document: Document,
    warnings: Sequence[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> None:
    """Apply a change of structure as one undo step, and say where the graph may now behave differently.

    `renamed` maps the declaration key of a node, as it was, to its new name.
    """
    before, plan = _rule_matches(session, renamed or {}), session.plan
    earlier = session.buffer_of(document.path).document
    session.apply(label, document)
    session.fresh_plan()
    by_rules = list(_differences(before, _rule_matches(session, {})))
    sentences = [*warnings, *by_rules, *_new_errors(plan, session.plan)]
    sentences += [] if by_rules else _changed_settings(plan, session.plan)
    sentences += _left_behind(workspace, session, earlier, document)
    if sentences:
        workspace.notify("\n".join(f"{capitalized(text)}." for text in sentences))


def _new_errors(before: Plan, after: Plan) -> list[str]:
    known = {problem.message for problem in before.errors}
    fresh = [str(problem) for problem in after.errors if problem.message not in known]
    return [f"this breaks {listing(fresh, '; ', most=2)}"] if len(after.errors) > len(before.errors) and fresh else []


def _changed_settings(before: Plan, after: Plan) -> list[str]:
    """Routes and paths are respelled in order to stay the same, so only a value from another source counts."""
    moved, changes = moved_paths(before, after), []
    for path, node in before.nodes.items():
        twin = after.nodes.get(moved.get(path, path) or "")
        if twin is not None and twin.config != node.config:
            changes += [
                f"{key} of {below_root(twin.path)}"
                for key in dict.fromkeys([*node.origins, *twin.origins])
                if key not in STRUCTURE_KEYS and _is_changed(key, node, twin)
            ]
    return [f"this changes {listing(changes)}"] if changes else []


def _is_changed(key: str, node: PlannedNode, twin: PlannedNode) -> bool:
    old, new = (each.origins[key][0] if key in each.origins else None for each in (node, twin))
    name = key.partition(".")[0]
    if node.config.get(name) == twin.config.get(name):
        return False
    if old and new and old.value == new.value:
        return bool(variable_names(old.value))
    return [bool(each and each.place.rule is not None) for each in (old, new)].count(True) == 1


def _left_behind(workspace: Workspace, session: Session, earlier: Document, document: Document) -> Iterator[str]:
    """What the edit will do to the other open files that use this one, once it is saved."""
    for other in workspace.sessions:
        if other is not session and document.path and document.path in other.planner.build.files:
            before, after = (
                materialize(
                    other.document,
                    library=library_or_shipped(),
                    open_documents={**other.open_documents, document.path: version},
                )
                for version in (earlier, document)
            )
            if effects := _new_errors(before, after) or _changed_settings(before, after):
                yield f"the open {other.title} uses this file and does not follow: once it is saved, {effects[0]}"


@dataclass(slots=True)
class _Matches:
    label: str
    names: dict[str, str] = field(default_factory=dict)
    """Path → name. A change of structure changes paths, so nodes are recognised by name."""


def _rule_matches(session: Session, renamed: Mapping[str, str]) -> dict[str, _Matches]:
    """By what a rule sets, since the edit may have moved or split it."""
    plan = session.fresh_plan()
    found: dict[str, _Matches] = {}
    for report in plan.rules:
        matches = found.setdefault(_effect(session, report), _Matches(_label(report.place)))
        for path in report.matched:
            node = plan.nodes[path]
            matches.names[path] = renamed.get(node.place.declaration, node.name)
    return found


def _effect(session: Session, report: RuleReport) -> str:
    try:
        rule = session.document_of(report.place).rules(report.place.declaration)[report.place.rule or 0]
    except (StudioError, IndexError):  # Its source is not a file, so the edit cannot have moved it.
        return repr(report.place)
    return repr((rule.get("mode"), rule.get("set")))


def _label(place: Place) -> str:
    return f"rule {(place.rule or 0) + 1}" + (f" of {place.declaration.lstrip('@')}" if place.declaration else "")


def _differences(before: Mapping[str, _Matches], after: Mapping[str, _Matches]) -> Iterable[str]:
    for effect, new in after.items():
        if effect in before:
            if lost := _only_in(before[effect], new):
                yield f"{new.label} no longer matches {listing(lost)}"
            if gained := _only_in(new, before[effect]):
                yield f"{new.label} now also matches {listing(gained)}"


def _only_in(one: _Matches, other: _Matches) -> list[str]:
    surplus = Counter(one.names.values()) - Counter(other.names.values())
    return [without_root(path) for path, name in one.names.items() if name in surplus and path not in other.names]


class BrokenEdgeWatch(QObject):
    """Lists the edges that an edit to a template broke. They may be far from where the user is looking."""

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(session)
        self._workspace, self._session = workspace, session
        self._templates = self._current_templates()
        self._known = self._edge_problems()
        session.problems_changed.connect(self._compare)

    def _current_templates(self) -> dict[Place, object]:
        documents = self._session.documents
        return {Place(each.path, f"@{name}"): item for each in documents for name, item in each.templates.items()}

    def _edge_problems(self) -> dict[tuple[str, str], Problem]:
        # Not by the edge's index, which shifts when another is removed.
        return {(p.place.declaration, p.message): p for p in self._session.problems if p.place.edge is not None}

    def _compare(self) -> None:
        if not self._session.plan_is_current:
            return
        templates, problems = self._current_templates(), self._edge_problems()
        edited = [place for place, item in self._templates.items() if templates.get(place, item) is not item]
        broken = [
            problem
            for key, problem in problems.items()
            if key not in self._known and (problem.severity == "error" or not _is_inside(problem, edited))
        ]
        self._templates, self._known = templates, problems
        if edited and broken:
            lines = [f"{p.place.declaration.lstrip('@') or self._session.document.name}: {p.message}" for p in broken]
            heading = f"The change to {edited[0].declaration[1:]} breaks {counted(len(broken), 'edge')}"
            self._workspace.notify(f"{heading}. None was dropped; see Problems.\n{listing(lines, chr(10))}", error=True)


def _is_inside(problem: Problem, templates: Iterable[Place]) -> bool:
    return any(is_within(problem.place.declaration, template.declaration) for template in templates)
