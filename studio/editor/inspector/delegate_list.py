"""The nodes that an agent may hand a task to."""

from functools import partial

from PySide6.QtWidgets import QWidget

from studio import edits
from studio.base.names import DELEGATES
from studio.base.problems import Place
from studio.editor.forms.widgets import IconButton, Link, Message
from studio.editor.inspector.node_subject import NodeSubject
from studio.editor.kit.widgets import ElidedLabel, column, discard_all, holding, row
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.builds import icon_of


class DelegateList(QWidget):
    def __init__(self, subject: NodeSubject) -> None:
        super().__init__()
        self._subject, self._session = subject, subject.session
        self.add_button = IconButton(
            "plus", "Add a delegate", partial(subject.window.commands.trigger, "canvas.add_delegate")
        )
        self._empty = Message("Nodes that it may hand a task to. Add one here, or drop one on its card.", "muted")
        self._column = column(row(ElidedLabel("Delegates"), None, self.add_button), self._empty, spacing=1)
        self.setLayout(self._column)
        self._lines: list[QWidget] = []
        self._shown: object = None

    def refresh(self) -> None:
        agent = self._subject.nodes[0]
        can_edit = is_editable(self._place())
        shown = [(each.path, each.name, icon_of(each), each.description) for each in agent.delegates.values()]
        if (shown, can_edit) == self._shown:
            return
        self._shown = (shown, can_edit)
        discard_all(self._lines)
        for path, name, icon, description in shown:
            about = ElidedLabel(description or "needs a description", "muted" if description else "warning")
            line = row(Link(name, partial(self._session.reveal, path), icon=icon), about, None)
            if can_edit:
                line.addWidget(IconButton("close", f"Remove delegate {name}", partial(self._remove, name)))
            self._lines.append(holding(line))
            self._column.addWidget(self._lines[-1])
        self._empty.setVisible(not shown)
        self.add_button.setVisible(can_edit)

    def _place(self) -> Place:
        """Where its delegates are written, which may be its template."""
        agent = self._subject.nodes[0]
        return (
            agent.body.nodes_place if agent.body and DELEGATES in agent.origins else self._subject.view.place_of(agent)
        )

    def _remove(self, name: str) -> None:
        place = self._place()
        self.add_button.setFocus()
        document = edits.remove_nodes(self._session.document_of(place), place.declaration, [name])
        self._session.apply(f"Remove delegate {name}", document)
