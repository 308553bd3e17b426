"""The page of the graph itself."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from studio import edits
from studio.base.names import EXIT, unique_name
from studio.base.problems import Place
from studio.base.values import Json
from studio.editor.forms.base import Editor
from studio.editor.forms.context import Arriving
from studio.editor.forms.schema import UNSET, Setting, settings_of
from studio.editor.forms.subject import Jump, Notice, Shown, Subject
from studio.editor.inspector.arriving import arriving_at
from studio.editor.inspector.context import GraphContext
from studio.editor.inspector.fields import FieldChips
from studio.editor.inspector.pages import Page
from studio.editor.inspector.resource_list import ResourceList
from studio.editor.inspector.triggers import TriggersEditor
from studio.editor.kit.wording import capitalized
from studio.editor.sessions.session import Session
from studio.editor.templates.field_renaming import rename_output
from studio.editor.window.window import Window
from studio.materialize.field_use import field_names
from studio.materialize.flow import input_fields
from studio.materialize.triggers import file_takers
from studio.runs.identity import watches_a_folder, with_needed_id
from studio.sdk.container import ContainerConfig

_NAME = Setting("name", {"type": "string", "description": "The start of every path."}, inline=True, live=False)
_DESCRIPTION = Setting("description", {"x-editor": "multiline", "description": "What the graph is for."})
_VARS = Setting("vars", {"type": "object", "description": "Values for ${NAME} in any setting, rule or resource."})
_INPUTS = Setting(
    "inputs",
    {
        "x-editor": "inputs",
        "x-empty": "Not declared: a run takes any fields",
        "description": "The fields that a run takes.",
    },
    live=False,  # Or half of a name would rename the readers.
)
_KEEP = Setting(
    "keep",
    {
        "type": "array",
        "items": {"x-editor": "field"},
        "description": "The output fields that a conversation carries into its next turn.",
    },
    label="kept between turns",
)
_TRIGGERS = Setting(
    "triggers",
    {
        "type": "array",
        "items": {"type": "object"},
        "x-empty": "None. Add a schedule, a timer or a folder…",
        "description": "What starts runs by itself, while the graph is served.",
    },
)


class GraphSubject(Subject, GraphContext):
    """The top-level keys of the tab's file, or of a `module`."""

    def __init__(self, window: Window, session: Session, module: Path | None = None) -> None:
        super().__init__(window, session)
        self.context, self._module = self, module

    def place(self) -> Place:
        return Place(self._module or self.session.path)

    def settings(self) -> Sequence[Setting]:
        shared = [each for each in settings_of(ContainerConfig) if each.key in ("attributes", "reducers", "max_rounds")]
        if self._module:
            return [_DESCRIPTION, _VARS, *shared]
        return [_NAME, _DESCRIPTION, _INPUTS, replace(_KEEP, tier="rare"), _VARS, *shared]

    def arriving(self, key: str) -> Arriving:
        plan = self.session.plan
        return arriving_at(plan, f"{plan.root.path}>{EXIT}") if key == _KEEP.key else Arriving()

    def shown(self, key: str) -> Shown:
        wanted = replace(self.place(), key=key)
        found = (Notice.of(each) for each in self.session.problems if each.place == wanted)
        shown = Shown.plain(self.session.document_of(wanted).data.get(key, UNSET), next(found, None))
        return replace(shown, inherits=key == "name", notices=self._undeclared() if key == _INPUTS.key else ())

    def _undeclared(self) -> list[Notice]:
        """Offers the fields that the nodes are known to need."""
        plan = self.session.plan
        if plan.inputs is not None or not (needed := input_fields(plan)):
            return []
        inputs = {name: about or "string" for name, about in needed.items()}
        return [Notice("", [Jump(f"Declare {', '.join(needed)}", partial(self.write, _INPUTS.key, inputs, ""))])]

    def write(self, key: str, value: Json, merge: str) -> None:
        document = edits.set_field(self.session.document_of(self.place()), "", key, None if value is UNSET else value)
        old = list(self.session.plan.inputs or ()) if key == _INPUTS.key and isinstance(value, dict) else []
        pairs = [pair for pair in zip(old, value if old else (), strict=False) if pair[0] != pair[1]]
        if len(pairs) == 1 and len(old) == len(value):
            write = partial(self.session.apply, f"Set {key}", document)
            rename_output(self.window.workspace, self.session, *pairs[0], write, is_input=True)
        else:
            self.session.apply(f"Set {key}", document, merge=merge)


class _EntrySubject(GraphSubject):
    def settings(self) -> Sequence[Setting]:
        return [_INPUTS, _KEEP]


class TriggerSubject(GraphSubject):
    def settings(self) -> Sequence[Setting]:
        return [_TRIGGERS]

    def special_editor(self, setting: Setting) -> Editor:
        return TriggersEditor(setting, self, lambda: self.session.plan)

    def shown(self, key: str) -> Shown:
        """Each trigger's own faults stand here together, with the remedies that take one click."""
        plan, problems = self.session.plan, [each for each in self.session.problems if each.place.key == key]
        notices = [Notice(capitalized(each.message), tone=each.severity) for each in problems]
        written, watches = self.session.document.data.get(key, UNSET), watches_a_folder(self.session.document)
        if watches and not self.session.document.data.get("id"):
            notices.append(Notice("", [Jump("Give it an id", partial(self.write, key, written, ""))]))
        if watches and not file_takers(plan):
            notices.append(Notice("", [Jump("Add an input for the file", self._declare_file)]))
        return replace(Shown.plain(written), notices=notices)

    def write(self, key: str, value: Json, merge: str) -> None:
        document = edits.set_field(self.session.document, "", key, None if value is UNSET else value)
        self.session.apply(f"Set {key}", with_needed_id(document), merge=merge)

    def _declare_file(self) -> None:
        """If the nodes read one field that nothing gives, that is meant to be the file."""
        written = self.session.document.data.get("inputs")
        needed = list(input_fields(self.session.plan)) if written is None else []
        inputs = dict(written) if isinstance(written, dict) else dict.fromkeys(written or needed, "string")
        inputs[needed[0] if len(needed) == 1 else unique_name("file", inputs)] = "file"
        self.session.apply("Set inputs", edits.set_field(self.session.document, "", "inputs", inputs))


class EntryPage(Page):
    """Of the root's ENTRY card."""

    def __init__(self, window: Window, session: Session) -> None:
        super().__init__()
        self.add_heading("What a run takes")
        self.form = self.add_form(_EntrySubject(window, session))
        self.triggers = self.add_form(TriggerSubject(window, session))


class GraphPage(Page):
    def __init__(self, window: Window, session: Session) -> None:
        super().__init__()
        subject = GraphSubject(window, session)
        self.add_heading("Graph")
        self.session, self.fields = session, FieldChips(session)
        self.column.addWidget(self.fields)
        self.form = self.add_form(subject)
        self.triggers = self.add_form(TriggerSubject(window, session))
        self.resources = ResourceList("Resources", subject, subject.place)
        self.column.addWidget(self.resources)

    def refresh(self) -> None:
        super().refresh()
        self.fields.show_fields({"Fields": field_names(self.session.plan)})
        self.resources.refresh()
