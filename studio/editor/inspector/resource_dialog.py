"""The form of one resource. It edits the document as it is typed, like the inspector."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog
from shiboken6 import isValid

from studio import edits
from studio.base.code import in_thread
from studio.base.own_loop import on_own_loop
from studio.base.problems import Place, Problem, StudioError
from studio.base.values import Json
from studio.document.secrets import resource_without_secrets
from studio.document.tree import changed
from studio.editor.forms.context import FormContext
from studio.editor.forms.schema import Setting, browsable, settings_of, with_given
from studio.editor.forms.subject import Notice, Shown, Subject
from studio.editor.forms.widgets import Message
from studio.editor.inspector.browser import QueryBrowser, lacks_files
from studio.editor.inspector.destinations import changes_for, read_setting
from studio.editor.inspector.fact_list import FactList
from studio.editor.inspector.pages import Page, PageFrame
from studio.editor.inspector.provenance import given_keys
from studio.editor.inspector.signing_in import SignInRow
from studio.editor.kit.widgets import column, push_button, row, split
from studio.editor.kit.wording import kind_title
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.edits.references import visible
from studio.materialize.scopes import plan_resources
from studio.sdk.memory import holds_facts
from studio.sdk.plan import PlannedResource
from studio.sdk.resource import Resource
from studio.sdk.tool import ToolSource
from studio.user.host import list_tools, make_host

NAME = "@name"


def write_resource(session: Session, place: Place, written: Json, merge: str) -> None:
    document = edits.set_resource(session.document_of(place), place.declaration, place.resource, written)
    session.apply(f"Change resource {place.resource}", document, merge=merge)


class ResourceSubject(Subject, FormContext):
    """Reads the document and not the plan, so that it also serves a resource that nothing can reach yet."""

    def __init__(self, session: Session, place: Place) -> None:
        if not is_editable(place):
            raise StudioError(f"'{place.resource}' belongs to a module that is not a file, so it cannot be edited here")
        self.session, self.place, self.context = session, place, self

    @property
    def written(self) -> dict[str, Json]:
        found = self.session.document_of(self.place).resources(self.place.declaration).get(self.place.resource)
        return found if isinstance(found, dict) else {}

    @property
    def planned(self) -> PlannedResource:
        return self._plan()[0][self.place.resource]

    def _plan(self) -> tuple[dict[str, PlannedResource], list[Problem]]:
        """With the resources that it may name."""
        around = visible(self.session.document_of(self.place), self.place.declaration, "resources")
        written = {name: (each, self.place) for name, each in {**around, self.place.resource: self.written}.items()}
        return plan_resources(written, self.variables(), {})

    def variables(self) -> Mapping[str, Json]:
        document = self.session.document_of(self.place)
        return {**self.session.document.vars(), **document.vars(), **document.vars(self.place.declaration)}

    def resources(self) -> Mapping[str, PlannedResource]:
        return {name: each for name, each in self._plan()[0].items() if name != self.place.resource}

    def folder(self) -> Path:
        return self.planned.folder

    def tool_lister(self) -> Callable[[], Awaitable[Mapping[str, str]]] | None:
        kind = self.planned.kind
        return self._list_tools if kind and kind.role == "tool" else None

    def settings(self) -> Sequence[Setting]:
        kind = self.planned.kind
        own = settings_of(kind.Config) if kind else [Setting("type", {"type": "string"}, live=False)]
        own = [replace(each, schema=browsable(each.key, each.schema)) for each in own]
        given = [key for key in given_keys(own, self.written) if key != "type"]
        return [Setting(NAME, {"type": "string"}, label="name", inline=True, live=False), *with_given(own, given)]

    def shown(self, key: str) -> Shown:
        if key == NAME:
            return Shown(self.place.resource, self.place.resource, inherits=True)
        helps = [Notice(each.help, tone="muted") for each in self.settings() if each.key == key and each.help]
        return replace(Shown.plain(read_setting(self.written, key), self.problem(key)), notices=helps)

    def problem(self, key: str) -> Notice | None:
        problems = (each for each in self._plan()[1] if each.place.resource == self.place.resource)
        return next((Notice.of(each) for each in problems if each.place.key == key), None)

    def write(self, key: str, value: Json, merge: str) -> None:
        if key == NAME:
            self._rename(str(value).strip())
            return
        written = changed(self.written, changes_for(self.written, key, value))
        if len(resource_without_secrets(written)[1]) > len(resource_without_secrets(self.written)[1]):
            raise StudioError("A file never holds a secret. Write ${NAME}, and set NAME in the environment or in .env")
        write_resource(self.session, self.place, written, merge)

    def _rename(self, name: str) -> None:
        old = self.place
        if name != old.resource:
            document = edits.rename_resource(self.session.document_of(old), old.declaration, old.resource, name)
            self.place = Place(old.file, old.declaration, resource=name)
            self.session.apply(f"Rename resource {old.resource}", document)

    async def _list_tools(self) -> Mapping[str, str]:
        self.session.commit_pending()
        resource = self.planned
        # On a loop of its own: importing the MCP client alone would stall the window for a second.
        return dict(await on_own_loop(lambda: list_tools(resource, make_host(resource.place.file))))


def open_resource(window: Window, session: Session, place: Place) -> None:
    window.workspace.attempt(lambda: ResourceDialog(window, session, place).open())


class ResourceDialog(QDialog):
    def __init__(self, parent: Window, session: Session, place: Place) -> None:
        subject = ResourceSubject(session, place)
        super().__init__(parent)
        self.subject = subject
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        kind = subject.planned.kind
        self.setWindowTitle(kind_title(kind) if kind else "Resource")
        page = Page()
        page.column.addWidget(Message(kind.summary if kind else "", "muted"))
        page.column.addWidget(problem := Message())
        self._problem, self._warned = problem, False
        self.form = page.add_form(subject)
        self._overview, self._workspace = Message(), parent.workspace
        page.column.addWidget(self._overview)
        self.frame = PageFrame()
        self.frame.show_page(place, lambda: page)
        done = push_button("Done", self.accept)
        has_documents = kind is not None and kind.try_query is not Resource.try_query
        self.browser = QueryBrowser(parent, session, lambda: subject.planned) if has_documents else None
        self.facts = FactList(parent, session) if holds_facts(subject.planned) else None
        beside = self.browser or self.facts
        body = split((self.frame, 2), (beside, 3)) if beside else self.frame
        self.sign_in = SignInRow(parent, lambda: subject.planned)
        self.finished.connect(self.sign_in.stop)
        self.setLayout(column(body, self.sign_in, row(None, done, margin=10), spacing=0))
        self.resize(min(980, parent.width() - 60) if beside else 460, min(600, parent.height() - 60))
        session.document_changed.connect(self._refresh)
        session.committing.connect(self.form.commit)
        self._refresh()
        rows = list(self.form.rows.values())
        rows[min(1, len(rows) - 1)].editor.setFocus()
        if self.browser and not lacks_files(subject.planned):
            self.browser.query.setFocus()
        elif self.facts and subject.written.keys() != {"type"}:
            self.facts.query.setFocus()

    def done(self, result: int) -> None:
        self.form.commit()
        if self.form.holds_draft() and not self._warned:
            self._warned = True
            self._problem.say("What is marked below was not taken. Close again to drop it.")
        else:
            super().done(result)

    async def _show_overview(self, resource: PlannedResource) -> None:
        if not ((kind := resource.kind) and issubclass(kind, ToolSource)):
            return
        try:
            text, tone = await in_thread(lambda: kind.overview(resource)), "muted"
        except StudioError as error:
            text, tone = str(error), "error"
        if isValid(self) and self.subject.written and resource.config == self.subject.planned.config:
            self._overview.say(text, tone)

    def _refresh(self) -> None:
        self.form.refresh()
        if self.browser and self.subject.written:
            self.browser.refresh()
        if self.subject.written:
            self.sign_in.refresh()
            self._workspace.spawn(self._show_overview(self.subject.planned))
        problem = self.subject.problem("")
        self._problem.say(problem.text if problem else "")
