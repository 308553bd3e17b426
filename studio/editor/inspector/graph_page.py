"""The page of the graph itself."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from studio import edits
from studio.base.problems import Place
from studio.base.values import Json
from studio.editor.forms.schema import UNSET, Setting, settings_of
from studio.editor.forms.subject import Notice, Shown, Subject
from studio.editor.inspector.context import GraphContext
from studio.editor.inspector.fields import FieldChips
from studio.editor.inspector.pages import Page
from studio.editor.inspector.resource_list import ResourceList
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.materialize.field_use import field_names
from studio.sdk.container import ContainerConfig

_NAME = Setting("name", {"type": "string", "description": "The start of every path."}, inline=True, live=False)
_DESCRIPTION = Setting("description", {"x-editor": "multiline", "description": "What the graph is for."})
_VARS = Setting("vars", {"type": "object", "description": "Values for ${NAME} in any setting, rule or resource."})


class GraphSubject(Subject, GraphContext):
    """The top-level keys of the tab's file, or of a `module`."""

    def __init__(self, window: Window, session: Session, module: Path | None = None) -> None:
        super().__init__(window, session)
        self.context, self._module = self, module

    def place(self) -> Place:
        return Place(self._module or self.session.path)

    def settings(self) -> Sequence[Setting]:
        shared = [each for each in settings_of(ContainerConfig) if each.key in ("attributes", "reducers", "max_rounds")]
        return [*([] if self._module else [_NAME]), _DESCRIPTION, _VARS, *shared]

    def shown(self, key: str) -> Shown:
        wanted = replace(self.place(), key=key)
        found = (Notice.of(each) for each in self.session.problems if each.place == wanted)
        shown = Shown.plain(self.session.document_of(wanted).data.get(key, UNSET), next(found, None))
        return replace(shown, inherits=key == "name")

    def write(self, key: str, value: Json, merge: str) -> None:
        document = edits.set_field(self.session.document_of(self.place()), "", key, None if value is UNSET else value)
        self.session.apply(f"Set {key}", document, merge=merge)


class GraphPage(Page):
    def __init__(self, window: Window, session: Session) -> None:
        super().__init__()
        subject = GraphSubject(window, session)
        self.add_heading("Graph")
        self.session, self.fields = session, FieldChips(session)
        self.column.addWidget(self.fields)
        self.form = self.add_form(subject)
        self.resources = ResourceList("Resources", subject, subject.place)
        self.column.addWidget(self.resources)

    def refresh(self) -> None:
        super().refresh()
        self.fields.show_fields({"Fields": field_names(self.session.plan)})
        self.resources.refresh()
