"""The resources that a graph or container declares."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from studio import edits
from studio.base.problems import Place
from studio.base.values import Json
from studio.editor.forms.notation import summary
from studio.editor.forms.widgets import IconButton, Link, Menu, Message
from studio.editor.inspector.context import GraphContext
from studio.editor.kit.widgets import ElidedLabel, column, discard_all, holding, plain_tooltip, row
from studio.editor.sessions.buffers import is_editable
from studio.edits.bodies import holder
from studio.sdk.registry import resource_types

_ICONS = {
    "model": "brain",
    "memory": "history",
    "facts": "card-account-details-outline",
    "tool": "wrench-outline",
    "knowledge": "book-open-variant",
}
_TELLING_KEYS = ("model_name", "command", "script", "workspace", "paths", "about")


class ResourceList(QWidget):
    def __init__(self, title: str, context: GraphContext, owner: Callable[[], Place]) -> None:
        super().__init__()
        self._context, self._owner = context, owner
        self.add_button = IconButton("plus", f"Add to {title}", self._offer)
        self._empty = Message("Models, memories and tool servers that nodes can share.", "muted")
        self._column = column(
            row(ElidedLabel(title, "heading"), None, self.add_button), self._empty, margin=(0, 6, 0, 0), spacing=1
        )
        self.setLayout(self._column)
        self._lines: list[QWidget] = []
        self._shown: object = None

    def refresh(self) -> None:
        session, owner = self._context.session, self._owner()
        self.setVisible(is_editable(owner))
        if not is_editable(owner):
            return
        document = session.document_of(owner)
        owner = replace(owner, declaration=holder(document, owner.declaration, "resources") or owner.declaration)
        resources = document.resources(owner.declaration)
        faults = {
            each.place.resource: each.message
            for each in session.problems
            if each.place.resource and (each.place.file, each.place.declaration) == (owner.file, owner.declaration)
        }
        if (owner, resources, faults) == self._shown:
            return
        self._shown = (owner, resources, faults)
        discard_all(self._lines)
        for name, written in resources.items():
            self._lines.append(self._line(replace(owner, resource=name), written, faults.get(name, "")))
            self._column.addWidget(self._lines[-1])
        self._empty.setVisible(not resources)

    def _line(self, place: Place, written: Json, fault: str) -> QWidget:
        written = written if isinstance(written, dict) else {}
        kind = resource_types().get(str(written.get("type")))
        icon = "alert-outline" if fault else _ICONS.get(kind.role if kind else "", "cube-outline")
        opens = partial(self._context.edit_resource, place)
        link = Link(place.resource, opens, tone="error" if fault else "accent", icon=icon)
        link.setToolTip(plain_tooltip(fault or "Edit this resource"))
        about = " · ".join(summary(written[key]) for key in ("type", *_TELLING_KEYS) if key in written)
        remove = IconButton("close", f"Remove resource {place.resource}", partial(self._remove, place))
        return holding(row(link, ElidedLabel(about, "muted"), None, remove))

    def _offer(self) -> None:
        menu = Menu(self)
        for text, create in self._context.new_resources("", self._owner()).items():
            menu.item(text, partial(create, lambda _name: None))
        menu.show_below(self.add_button)

    def _remove(self, place: Place) -> None:
        session = self._context.session
        self.add_button.setFocus()
        document = edits.remove_resource(session.document_of(place), self._owner().declaration, place.resource)
        session.apply(f"Remove resource {place.resource}", document)
