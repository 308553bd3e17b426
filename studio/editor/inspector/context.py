"""Answers a form's questions from a tab's plan, and adds and opens resources for it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from PySide6.QtWidgets import QApplication

from studio import edits
from studio.base.files import add_to_env
from studio.base.names import as_name, unique_name
from studio.base.problems import Place, StudioError
from studio.base.values import Json
from studio.editor.forms.context import FormContext
from studio.editor.inspector.prompt_files import may_make_file
from studio.editor.inspector.resource_dialog import open_resource, write_resource
from studio.editor.kit import dialogs
from studio.editor.kit.wording import kind_title
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.sdk.memory import holds_facts
from studio.sdk.plan import PlannedNode, PlannedResource
from studio.sdk.registry import resource_types
from studio.sdk.window import Paste, Pasted
from studio.user.host import make_host
from studio.user.settings import IMPLIED_MODEL_TYPE, load_settings

Use = Callable[[str], None]


class GraphContext(FormContext):
    """Subclasses say where the edited value is written."""

    def __init__(self, window: Window, session: Session) -> None:
        self.window, self.session = window, session

    def place(self) -> Place:
        """The declaration into which edits go."""
        return Place(self.session.path)

    def container(self) -> PlannedNode:
        """The container whose vars and resources can be named there."""
        return self.session.plan.root

    def variables(self) -> Mapping[str, Json]:
        body = self.container().body
        return body.vars if body else {}

    def resources(self) -> Mapping[str, PlannedResource]:
        body = self.container().body
        return body.resources if body else {}

    def folder(self) -> Path:
        file = self.place().file
        return file.parent if file else Path.cwd()

    def new_resources(self, role: str, owner: Place | None = None) -> Mapping[str, Callable[[Use], None]]:
        """For any role if `role` is empty. They go to the root of the file, unless an `owner` is given."""
        found: dict[str, Callable[[Use], None]] = {}
        if role in ("", "model"):
            copied = [resource.config for resource in self.resources().values()]
            for name, config in self._own_models.items():
                if not any(config.items() <= each.items() for each in copied):
                    found[f"Copy of my model {name}"] = partial(
                        self._create, owner, name, {"type": IMPLIED_MODEL_TYPE, **config}
                    )
        for name, kind in resource_types().items():
            if not kind.section and (not role or kind.serves(role)):
                wanted = role if role == "embedding" else kind.role if kind.role in ("model", "memory") else name
                if kind.paste:
                    found[kind.paste.label] = partial(self._paste_resources, kind.paste, owner)
                found[f"{kind_title(kind)}…"] = partial(self._create, owner, wanted, {"type": name})
        return found

    def add_memory(self, paths: Sequence[Path], use: Use) -> None:
        def add() -> None:
            self.session.commit_pending()
            document = self.session.document_of(Place(self.place().file))
            wanted = edits.resource_of_files(document, paths, "memory") if paths else edits.conversation_memory()
            document, name = edits.ensure_resource(document, wanted)
            with self.session.undo_stack.one_step(f"Add {name}"):
                self.session.apply(f"Add {name}", document)
                self.session.fresh_plan()
                use(name)

        self.window.workspace.attempt(add)

    def add_facts(self, use: Use) -> None:
        """Agents share the one that is there. A new one is opened, to say whose facts they are."""
        if known := next((name for name, each in self.resources().items() if holds_facts(each)), None):
            use(known)
        else:
            self.window.workspace.attempt(lambda: self.edit_resource(self._add(None, *edits.fact_memory(), use)))

    def paste(self, paste: Paste, use: Callable[[Pasted], object], owner: Place | None = None) -> None:
        self.window.workspace.attempt(partial(self._paste, paste, use, owner or Place(self.place().file)))

    def _paste_resources(self, paste: Paste, owner: Place | None, use: Use) -> None:
        self.paste(paste, lambda pasted: list(map(use, pasted.resources)), owner)

    async def _paste(self, paste: Paste, use: Callable[[Pasted], object], owner: Place) -> None:
        session, file, notify = self.session, owner.file, self.window.workspace.notify
        session.commit_pending()
        known = make_host(file).environment(self.folder())
        taken = {
            name: PlannedResource(name, None, {}) for name in session.document_of(owner).resources(owner.declaration)
        }
        pasted = paste.read(QApplication.clipboard().text(), {**taken, **self.resources()}, known)
        with session.undo_stack.one_step(paste.label):
            for name, written in pasted.resources.items():
                write_resource(session, Place(file, owner.declaration, resource=name), written, "")
            use(pasted)
        if pasted.warning:
            notify(pasted.warning, error=True)
        lacking = {name: value for name, value in pasted.secrets.items() if name not in known}
        given = {name: value for name, value in lacking.items() if value}
        if given and file and may_make_file(session, Place(file)):
            text = f"A graph holds no secret. The file .env beside {file.name} can. Keep that out of version control."
            if await dialogs.confirm(self.window, f"Keep {', '.join(given)} in .env?", text, "Write to .env"):
                add_to_env(file.parent / ".env", given)
                lacking = {name: value for name, value in lacking.items() if not value}
        if lacking:
            notify(f"A graph holds no secret. Set {', '.join(lacking)} in the environment, or in .env beside it.")

    def open_resource(self, name: str) -> None:
        if resource := self.resources().get(name):
            self.edit_resource(resource.place)

    def light_field(self, name: str) -> None:
        self.session.select_field(name)

    def last_values(self, path: str) -> Mapping[str, Json]:
        return self.session.runs.last_values(path)

    def edit_resource(self, place: Place) -> None:
        open_resource(self.window, self.session, place)

    @cached_property
    def _own_models(self) -> Mapping[str, Mapping[str, Json]]:
        try:
            return load_settings().models
        except StudioError:  # The window has reported the damaged settings file.
            return {}

    def _create(self, owner: Place | None, wanted: str, written: Json, use: Use) -> None:
        place = self._add(owner, wanted, written, use)
        if written.keys() == {"type"}:
            self.edit_resource(place)

    def _add(self, owner: Place | None, wanted: str, written: Json, use: Use) -> Place:
        session, owner = self.session, owner or Place(self.place().file)
        taken = {*self.resources(), *session.document_of(owner).resources(owner.declaration)}
        place = Place(owner.file, owner.declaration, resource=unique_name(as_name(wanted), taken))
        session.commit_pending()
        with session.undo_stack.one_step(f"Add resource {place.resource}"):
            write_resource(session, place, written, "")
            use(place.resource)
        return place
