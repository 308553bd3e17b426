"""The window in which a node whose type has a `probe` is tried by itself."""

from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QPushButton

from studio.base.own_loop import on_own_loop
from studio.base.problems import StudioError
from studio.base.values import thaw
from studio.editor.forms.notation import read_loose, write_loose
from studio.editor.forms.schema import UNSET
from studio.editor.forms.widgets import Message
from studio.editor.inspector.node_subject import NodeSubject
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import column, label, line_edit, push_button, row
from studio.editor.runs.trust import is_trusted
from studio.sdk.plan import PlannedNode
from studio.sdk.window import Probe
from studio.user.probes import send_probe

_LONGEST_SHOWN = 50_000


async def open_probe(subject: NodeSubject, probe: Probe) -> None:
    plan = subject.session.fresh_plan()
    subject.update()
    node = subject.nodes[0]
    if node.sound_kind is None or any(problem.path == node.path for problem in plan.errors):
        raise StudioError("Mend what is marked in the form first.")
    if await is_trusted(subject.window, subject.session):
        with dialogs.owning(ProbeDialog(subject, node, probe)) as dialog:
            await dialogs.show(dialog)


class ProbeDialog(QDialog):
    """Nothing is sent until the user says so, since the request is a real one."""

    def __init__(self, subject: NodeSubject, node: PlannedNode, probe: Probe) -> None:
        super().__init__(subject.window)
        self._node, self._probe, self._workspace = node, probe, subject.window.workspace
        self.setWindowTitle(f"Test {node.name}")
        known, form = subject.last_values(node.path), QFormLayout()
        self._fields = {name: line_edit(name, "text or JSON") for name in (node.kind.reads(node) if node.kind else ())}
        for name, field in self._fields.items():
            field.setText(write_loose(thaw(known.get(name, UNSET))))
            form.addRow(label(name), field)
        self._status, self._reply = Message(), QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._reply.setAccessibleName("Reply")
        self._reply.setPlaceholderText("The reply is shown here.")
        self._reply.setFont(theme.mono_font())
        self._send, close = QPushButton("Send", default=True), push_button("Close", self.reject)
        self._send.clicked.connect(self._start)
        request = Message(probe.describe(node), "heading")
        caution = Message("It is really sent, even when runs are dry.", "muted")
        layout = column(request, caution, margin=14)
        layout.addLayout(form)
        layout.addLayout(column(self._status, self._reply, row(None, close, self._send)), 1)
        self.setLayout(layout)
        self.resize(560, 420)

    def _start(self) -> None:
        self._send.setEnabled(False)
        self._status.say("Waiting for the reply…", "muted")
        self._reply.clear()
        sending = self._workspace.spawn(self._show_reply())
        self.finished.connect(lambda: sending.cancel())

    async def _show_reply(self) -> None:
        fields = {name: read_loose(field.text()) for name, field in self._fields.items() if field.text()}
        try:
            status, text, failed = await on_own_loop(lambda: send_probe(self._probe, self._node, fields))
        except StudioError as error:
            self._status.say(str(error))
        else:
            self._status.say(status, "error" if failed else "success")
            self._reply.setPlainText(text[:_LONGEST_SHOWN] + "…" * (len(text) > _LONGEST_SHOWN))
        self._send.setEnabled(True)
        self._send.setFocus()
