"""The page of one or several nodes, of the container that is shown, or of a template."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from studio import edits
from studio.base.names import split_key
from studio.base.problems import Place
from studio.base.values import Json
from studio.editor.forms.row import Remarks
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.subject import Notice, Shown, Subject
from studio.editor.forms.widgets import Link, Segments
from studio.editor.inspector.delegate_list import DelegateList
from studio.editor.inspector.destinations import shared_source
from studio.editor.inspector.fields import FieldChips
from studio.editor.inspector.filed_subject import FiledSubject
from studio.editor.inspector.graph_page import GraphSubject
from studio.editor.inspector.pages import Page
from studio.editor.inspector.probing import open_probe
from studio.editor.inspector.resource_list import ResourceList
from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, label, plain_tooltip, row
from studio.editor.kit.wording import kind_title
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.templates import linking
from studio.editor.templates.catalog import template_description
from studio.editor.templates.renaming import rename
from studio.editor.templates.subjects import resolve
from studio.editor.window.window import Window
from studio.materialize.field_use import fields_read, fields_written
from studio.sdk.node import Node, takes_delegates
from studio.sdk.plan import PlannedNode
from studio.sdk.registry import agent_types
from studio.sdk.window import Pasted


def node_identity(session: Session) -> tuple[object, ...]:
    return session, session.location, session.selection.nodes


def node_shape(session: Session) -> Hashable:
    """Equal for selections whose pages have the same parts."""
    nodes = session.selected_nodes
    kinds = frozenset(node.kind for node in nodes)
    return (session, kinds, len(nodes) == 1, is_editable(nodes[0].place)) if nodes else None


class _NameSubject(Subject):
    def __init__(self, name: Callable[[], str], rename: Callable[[str], None]) -> None:
        self._name, self._rename = name, rename

    def settings(self) -> Sequence[Setting]:
        schema = {"type": "string", "description": "Edges, routes and selectors follow a rename."}
        return [Setting("name", schema, inline=True, live=False)]

    def shown(self, key: str) -> Shown:
        return Shown(self._name(), self._name(), inherits=True)

    def write(self, key: str, value: Json, merge: str) -> None:
        if value.strip() != self._name():
            self._rename(value.strip())


class NodePage(Page):
    def __init__(self, window: Window, session: Session) -> None:
        super().__init__()
        self.editor_window, self.session = window, session
        self._inside = not session.selected_nodes
        self.subject = FiledSubject(window, session, lambda: session.selected_nodes or [session.container])
        self._icon, self._kind, self._template = label(), ElidedLabel(role="heading"), Link()
        self.column.addLayout(row(self._icon, self._kind, None, self._template))
        first = self.subject.nodes[0]
        if len(self.subject.nodes) == 1 and is_editable(first.place):
            self.add_form(_NameSubject(self._name, self._rename))
        self.fields = FieldChips(session)
        self.column.addWidget(self.fields)
        self.where = Segments("Where edits go")
        self.where.chosen.connect(self._choose)
        self.notices = Remarks()
        self.column.addWidget(self.where)
        self.column.addWidget(self.notices)
        is_alone = len(self.subject.nodes) == 1
        if is_alone and first.kind:
            self._add_links(first.kind)
        self.form = self.add_form(self.subject)
        self.delegates = DelegateList(self.subject) if is_alone and first.kind and takes_delegates(first.kind) else None
        if self.delegates:
            self.column.addWidget(self.delegates)
        self.resources: list[ResourceList] = []
        if first.is_container and is_alone:
            self._add_insides(first)

    def _add_links(self, kind: type[Node]) -> None:
        attempt, subject, links = self.editor_window.workspace.attempt, self.subject, []
        if paste := kind.paste:
            links.append(Link(paste.label, partial(subject.paste, paste, self._fill), icon="content-paste"))
            links[-1].setToolTip(plain_tooltip(paste.hint))
        if probe := kind.probe:
            links.append(Link(probe.label, lambda: attempt(partial(open_probe, subject, probe)), icon="send-outline"))
        if links:
            self.column.addLayout(row(*links, None, spacing=12))

    def _fill(self, pasted: Pasted) -> None:
        for key, value in pasted.settings.items():
            self.subject.write(key, UNSET if value is None else value, "")

    def _add_insides(self, container: PlannedNode) -> None:
        assert container.body
        self.column.addWidget(Link("Retune the agents inside with a rule", self._add_rule, icon="tune-variant"))
        if self._inside:
            self._add_resources("Resources, fresh for each placement", self._resource_owner)
        module = container.body.nodes_place
        if self._inside and not module.declaration and module.file != self.session.path and is_editable(module):
            self.add_heading(f"Module {shared_source(module)[1]}")
            self.add_form(GraphSubject(self.editor_window, self.session, module.file))
            self._add_resources("Resources of the module", lambda: module)

    def _add_rule(self) -> None:
        """It goes first among its owner's, so that what was set for single nodes still wins."""
        self.commit()
        spot = self.subject.view.only_here(self.subject.nodes[0])
        inside = {"path": f"{spot.path}>**", "exact": True} if spot.path else {}
        rule = {
            "mode": "override",
            "select": {"type": agent_types(self.subject.nodes[0].walk())[0], **inside},
            "set": {},
        }
        document = edits.add_rule(self.session.document_of(spot.place), spot.place.declaration, rule, 0)
        self.session.apply("Add a rule", document)
        self.session.reveal(replace(spot.place, rule=0))

    def _add_resources(self, title: str, owner: Callable[[], Place]) -> None:
        self.resources.append(ResourceList(title, self.subject, owner))
        self.column.addWidget(self.resources[-1])

    def _resource_owner(self) -> Place:
        node = self.subject.nodes[0]
        spot = self.subject.destination.spot(node)
        return self.subject.view.place_of(node) if spot.path else spot.place

    def start_over(self) -> None:
        super().start_over()
        self.subject.start_over()

    def refresh(self) -> None:
        subject = self.subject
        subject.update()
        self._show_kind()
        plan, node = subject.view.plan, subject.nodes[0]
        uses = {"Reads": fields_read(plan, node), "Writes": fields_written(plan, node)}
        self.fields.show_fields(uses if len(subject.nodes) == 1 else {"Reads": []})
        options = {destination.label: destination.about for destination in subject.destinations}
        self.where.offer(options if len(options) > 1 else {}, subject.destination.label)
        self.where.setVisible(len(options) > 1)
        super().refresh()
        loose = [problem for problem in subject.problems if problem.place.key not in self.form.rows]
        self.notices.say([*self._purpose(), *self._reach(), *(Notice.of(problem) for problem in loose[:5])])
        for resources in self.resources:
            resources.refresh()
        if self.delegates:
            self.delegates.refresh()

    def _is_template(self) -> bool:
        return self._inside and self.subject.nodes[0].path == self.subject.view.trail[0].path

    def _place(self) -> Place:
        return self.subject.view.place_of(self.subject.nodes[0])

    def _show_kind(self) -> None:
        nodes = self.subject.nodes
        kinds = Counter(kind_title(node.kind) if node.kind else node.type_name or "Unknown type" for node in nodes)
        first = nodes[0].kind
        self._icon.setPixmap(theme.icon(first.icon if first and len(kinds) == 1 else "select-group").pixmap(16))
        counted = ", ".join(f"{count} × {name}" if len(nodes) > 1 else name for name, count in kinds.items())
        self._kind.setText(f"{counted} template" if self._is_template() else counted)
        if first and len(kinds) == 1:
            self._kind.setToolTip(plain_tooltip(f"{first.summary}\nIn a file: {first.type_name}"))
        bases = {node.templates[self._is_template() :][:1] for node in nodes}
        base = bases.pop() if len(bases) == 1 else ()
        self._template.setVisible(bool(base))
        if base:
            opens = partial(self._open_template, base[0]) if is_editable(self._place()) else None
            name = base[0].rpartition("#")[2]
            self._template.point(name, opens, tone="accent" if opens else "muted", icon="content-copy")
            self._template.setToolTip(plain_tooltip(f"Made from the template {base[0]}"))

    def _open_template(self, reference: str) -> None:
        session, place = self.session, self._place()
        self.editor_window.workspace.attempt(
            lambda: linking.edit(session, resolve(reference, session.document_of(place)))
        )

    def _purpose(self) -> list[Notice]:
        """What the template says of itself. For a team from the library, that is what it reads and writes."""
        node, *others = self.subject.nodes
        if others or not node.templates or self._is_template() or not is_editable(self._place()):
            return []
        text = template_description(self.session.document_of(self._place()), node.templates[0])
        return [Notice(text, tone="muted")] if text else []

    def _reach(self) -> list[Notice]:
        """How far an edit goes, if beyond these nodes."""
        subject, node = self.subject, self.subject.nodes[0]
        spot = subject.destination.spot(node)
        if not self._is_template() and spot == subject.view.only_here(node):
            return []
        kind, name = shared_source(spot.place)
        if kind == "module":
            body = subject.view.parent(node).body
            uses = self.session.uses(body.nodes_place) if body else 0
        else:
            uses = self.session.template_uses(spot.place.file, name)
        return [Notice(f"Edits go to {name}, used {uses}×", tone="muted")]

    def _choose(self, destination: str) -> None:
        self.commit()
        self.subject.chosen = destination
        self.refresh()

    def _name(self) -> str:
        return split_key(self._place().declaration)[1].removeprefix("@")

    def _rename(self, name: str) -> None:
        rename(self.editor_window.workspace, self.session, self._place(), name)
        self.identity = node_identity(self.session)  # The page stays, and with it the focus.
        self.subject.update()
