"""The page of one or several edges."""

from collections.abc import Sequence
from dataclasses import replace

from studio import edits
from studio.base.problems import Place, Problem
from studio.base.values import Json
from studio.document.spec import EdgeSpec
from studio.editor.forms.context import Arriving
from studio.editor.forms.notation import same
from studio.editor.forms.row import Remarks
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.subject import Notice, Shown, Subject
from studio.editor.inspector.arriving import arriving_at
from studio.editor.inspector.context import GraphContext
from studio.editor.inspector.destinations import shared_source
from studio.editor.inspector.pages import Page
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.materialize.config_schema import schema_of
from studio.materialize.flow import flow_of
from studio.sdk.plan import PlannedNode

# key: (label, what its widget needs to know)
_KEYS: dict[str, tuple[str, dict[str, Json]]] = {
    "choice": ("Only for the answer", {"type": "string"}),
    "keys": ("Fields to carry", {"x-editor": "keys", "x-empty": "Every field"}),
    "when": ("Only when", {"x-editor": "expression", "x-placeholder": "always"}),
    "on": ("Only if the source fails", {"type": "boolean"}),
    "trigger": ("Starts the target", {"type": "boolean", "default": True}),
    "break": ("Ends the cycle that it leaves", {"type": "boolean"}),
}


def edges_place(session: Session) -> Place | None:
    """Where the edges on the canvas are written, if they can be edited and all the selected ones exist."""
    body = session.container.body
    if body is None or not is_editable(body.edges_place):
        return None
    count = len(session.document_of(body.edges_place).edges(body.edges_place.declaration))
    return body.edges_place if max(session.selection.edges) < count else None


class EdgeSubject(Subject, GraphContext):
    def __init__(self, window: Window, session: Session, place: Place) -> None:
        super().__init__(window, session)
        self.context, self._place, self._indexes = self, place, session.selection.edges

    def place(self) -> Place:
        return self._place

    def container(self) -> PlannedNode:
        return self.session.container

    def edges(self) -> list[dict[str, Json]]:
        written = self.session.document_of(self._place).edges(self._place.declaration)
        return [written[index] for index in self._indexes if index < len(written)] or [{"from": "", "to": ""}]

    def problems(self) -> list[Problem]:
        places = [replace(self._place, edge=index) for index in self._indexes[:1]]
        return [each for each in self.session.problems if replace(each.place, key="") in places]

    def settings(self) -> Sequence[Setting]:
        described = schema_of(EdgeSpec)["properties"]
        choices = self._choices()
        own = {"choice": {"enum": choices, "x-unset": "Any answer"}}
        return [
            Setting(key, {**schema, **own.get(key, {}), "description": described[key]["description"]}, label=label)
            for key, (label, schema) in _KEYS.items()
            if key != "choice" or choices
        ]

    def _choices(self) -> list[str]:
        """Those of the edges' sources, and any other that an edge has, so that it can be taken off."""
        nodes, found = body.nodes if (body := self.container().body) else {}, []
        for edge in self.edges():
            source = nodes.get(edge["from"])
            asked = source.sound_kind.choices(source) if source and source.sound_kind else None
            found += [*(asked.options if asked else ()), *filter(None, [edge.get("choice")])]
        return list(dict.fromkeys(map(str, found)))

    def shown(self, key: str) -> Shown:
        values = [True if key == "on" and edge.get(key) else edge.get(key, UNSET) for edge in self.edges()]
        values = [UNSET if value is None else value for value in values]
        if not all(same(value, values[0]) for value in values):
            return Shown(resettable=True, mixed=True)
        found = (Notice.of(each) for each in self.problems() if each.place.key == key)
        return Shown.plain(values[0], next(found, None))

    def write(self, key: str, value: Json, merge: str) -> None:
        value = None if value is UNSET else value
        if key == "on":
            value = "error" if value is True else value or None
        document = self.session.document_of(self._place)
        for index in self._indexes:
            document = edits.update_edge(document, self._place.declaration, index, {key: value})
        self.session.apply(f"Set {key} of the edge", document, merge=merge)

    def arriving(self, key: str) -> Arriving:
        """What the source received, and what it writes."""
        edge, container = self.edges()[0], self.container()
        source = container.body.nodes.get(edge["from"]) if container.body else None
        ends = [f"{source.path}>{end}" for end in getattr(source.kind, "ends", ())[:1]] if source else []
        arriving = arriving_at(self.session.shown_plan, f"{container.path}>{edge['from']}", *ends)
        names = flow_of(self.session.shown_plan).uses_of(source)[1] if source and not source.body else ()
        written = {"error": "the failure"} if edge.get("on") else dict.fromkeys(names or (), str(edge["from"]))
        # A key on the edge can itself make its source write that field.
        is_open = arriving.open or (names is None and not edge.get("on")) or (key == "keys" and source is not None)
        return Arriving({**arriving.sources, **written}, is_open)


class EdgePage(Page):
    def __init__(self, window: Window, session: Session, place: Place) -> None:
        super().__init__()
        self.subject = EdgeSubject(window, session, place)
        self.title = self.add_heading("")
        self.notices = Remarks()
        self.column.addWidget(self.notices)
        self.form = self.add_form(self.subject)

    def refresh(self) -> None:
        edges, place = self.subject.edges(), self.subject.place()
        self.title.setText(f"{len(edges)} edges" if len(edges) > 1 else f"{edges[0]['from']} → {edges[0]['to']}")
        super().refresh()
        loose = [each for each in self.subject.problems() if each.place.key not in _KEYS]
        notices = [] if self.form.complains() else [Notice.of(each) for each in loose]
        if place.declaration.startswith("@") or place.file != self.subject.session.path:
            notices.insert(
                0, Notice("Edits change every use of the {} {}.".format(*shared_source(place)), tone="muted")
            )
        self.notices.say(notices)
