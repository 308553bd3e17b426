"""Answers a form's questions from a tab's plan, and adds and opens resources for it."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path

from studio.base.names import as_name, unique_name
from studio.base.problems import Place, StudioError
from studio.base.values import Json
from studio.editor.forms.context import FormContext
from studio.editor.inspector.resource_dialog import open_resource, write_resource
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.sdk.plan import PlannedNode, PlannedResource, ResourceRef
from studio.sdk.registry import resource_types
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
            if not role or kind.serves(role):
                wanted = role if role == "embedding" else kind.role if kind.role in ("model", "memory") else name
                found[f"New {name} resource…"] = partial(self._create, owner, wanted, {"type": name})
        return found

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
        session, owner = self.session, owner or Place(self.place().file)
        taken = {*self.resources(), *session.document_of(owner).resources(owner.declaration)}
        place = Place(owner.file, owner.declaration, resource=unique_name(as_name(wanted), taken))
        session.commit_pending()
        with session.undo_stack.one_step(f"Add resource {place.resource}"):
            write_resource(session, place, written, "")
            use(place.resource)
        if written.keys() == {"type"}:
            self.edit_resource(place)


def known_tools(node: PlannedNode) -> dict[str, str]:
    """The names of an agent's functions, and of the tools that its resources list."""
    names = {"*": "all tools"}
    for tool in getattr(node.settings, "tools", ()):
        if isinstance(tool, str):
            names[tool.rpartition(":")[2]] = tool.rpartition(":")[0]
        elif isinstance(tool, ResourceRef) and isinstance(only := tool.resource.config.get("only"), list):
            names |= {f"{tool.resource.config.get('prefix', '')}{name}": tool.resource.name for name in only}
    return names
