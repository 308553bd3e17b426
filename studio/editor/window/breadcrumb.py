"""The way from the root to the container that fills the canvas, and whether editing here changes other places too."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, discard_all, label, plain_caption, plain_tooltip, row
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.builds import SEPARATOR, Location
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.panel import SessionPanel

_MAX_CRUMBS, _CRUMBS_WIDTH = 5, 440

Crumb = tuple[str, Location]


def describe_scope(session: Session) -> str:
    """Such as `template Phase, used 2×`. Empty where an edit changes only this place."""
    scope, parts = session.scope, []
    if not is_editable(scope):
        return "supplied by its source; only rules can change it"
    template = session.location.template
    if scope.declaration.startswith("@"):
        template = scope.declaration[1:].partition(SEPARATOR)[0]
    if template:
        parts.append(f"template {template}")
    if scope.file and scope.file != session.path:
        parts.append(f"module {scope.file.name}")
    if not parts:
        return ""
    uses = session.uses(scope) if session.container.body else session.template_uses(scope.file, template)
    return f"{' in '.join(parts)}, {f'used {uses}×' if uses else 'not used yet'}"


def _crumbs(session: Session) -> list[Crumb]:
    location = session.focus
    crumbs = [(session.plan.root.name, Location())]
    if location.template:
        crumbs.append((location.template, replace(location, names=())))
    for depth, node in enumerate(session.trail[1 : len(location.names) + 1], 1):
        crumbs.append((node.title or node.name, replace(location, names=location.names[:depth])))
    if len(crumbs) > _MAX_CRUMBS:
        crumbs[1 : 2 - _MAX_CRUMBS] = [("…", crumbs[1 - _MAX_CRUMBS][1])]
    return crumbs


class Breadcrumb(SessionPanel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.crumbs: list[Crumb] = []
        self.note = ElidedLabel(role="warning")
        self._trail = row(spacing=0)
        self._parts: list[QWidget] = []
        self.setLayout(row(self._trail, self.note, None, margin=(6, 0, 8, 0), spacing=10))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setMinimumWidth(_CRUMBS_WIDTH // 2)
        self.setAccessibleName("Breadcrumb")
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.listen(session.location_changed, self.refresh)
        self.listen(session.plan_changed, self.refresh)

    def refresh(self) -> None:
        self.note.setText(describe_scope(self.session) if self.session else "")
        crumbs = _crumbs(self.session) if self.session else []
        if crumbs == self.crumbs:
            return
        self.crumbs = crumbs
        discard_all(self._parts)
        for index, (text, location) in enumerate(crumbs):
            self._parts.append(label("›", "muted"))
            self._parts.append(self._button(text, location, is_last=index == len(crumbs) - 1))
        for part in self._parts:
            self._trail.addWidget(part)

    def _button(self, text: str, location: Location, *, is_last: bool) -> QToolButton:
        button = QToolButton()
        room = _CRUMBS_WIDTH // len(self.crumbs)
        shown = self.fontMetrics().elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, room)
        button.setText(plain_caption(shown))
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setAccessibleName(text)
        button.setToolTip(plain_tooltip(text if shown != text else ""))
        theme.set_role(button, "" if is_last else "muted")
        button.clicked.connect(lambda: self.session.go(location, focus=True) if self.session else None)
        return button
