"""What an http node's form has beside its settings: pasting a curl command, and a test request."""

import asyncio
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import dotenv
from PySide6.QtWidgets import QApplication, QDialog, QFormLayout, QPlainTextEdit, QPushButton, QWidget

from studio.base.addresses import public_url
from studio.base.code import in_thread
from studio.base.names import as_name, unique_name
from studio.base.problems import Place, StudioError
from studio.base.values import Json, thaw
from studio.editor.forms.notation import read_loose, to_json, write_loose
from studio.editor.forms.schema import UNSET
from studio.editor.forms.widgets import Link, Message
from studio.editor.inspector.curl import Curl, api_name, read_curl
from studio.editor.inspector.node_subject import NodeSubject
from studio.editor.inspector.prompt_files import may_make_file
from studio.editor.inspector.resource_dialog import write_resource
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import column, label, line_edit, row
from studio.editor.runs.trust import is_trusted
from studio.plugins.web import Http, WebApi
from studio.sdk.plan import PlannedNode
from studio.user.host import make_host, opened

_REQUEST_KEYS = ("method", "path", "query", "json")
_LONGEST_SHOWN = 50_000


class RequestTools(QWidget):
    def __init__(self, subject: NodeSubject) -> None:
        super().__init__()
        self._subject, self._session, self._workspace = subject, subject.session, subject.window.workspace
        paste = Link("Paste curl", partial(self._workspace.attempt, self._paste), icon="content-paste")
        paste.setToolTip("Fill this form from the curl command on the clipboard")
        test = Link("Send a test request…", partial(self._workspace.attempt, self._test), icon="send-outline")
        self.setLayout(row(paste, test, None, spacing=12))

    async def _paste(self) -> None:
        file = self._subject.place().file
        known = make_host(file).environment(file.parent if file else Path.cwd())
        curl = read_curl(QApplication.clipboard().text(), known)
        self._session.commit_pending()
        with self._session.undo_stack.one_step("Paste curl"):
            name, path = self._api_for(curl)
            self._subject.write("api", {"$shared": name}, "")
            for key in _REQUEST_KEYS:
                self._subject.write(key, (path or UNSET) if key == "path" else curl.settings.get(key, UNSET), "")
        if curl.shows_a_secret:
            self._workspace.notify("Its body or path seems to hold a secret, which saving would write.", error=True)
        await self._provide({name: value for name, value in curl.variables.items() if name not in known}, file)

    async def _provide(self, lacking: Mapping[str, str], file: Path | None) -> None:
        """Offers to keep the command's secrets in `.env`."""
        given = {name: value for name, value in lacking.items() if value}
        if given and file and may_make_file(self._session, Place(file)):
            text = f"A graph holds no secret. The file .env beside {file.name} can. Keep that out of version control."
            if await dialogs.confirm(self._subject.window, f"Keep {', '.join(given)} in .env?", text, "Write to .env"):
                _add_to_env(file.parent / ".env", given)
                lacking = {name: value for name, value in lacking.items() if not value}
        if lacking:
            names = ", ".join(lacking)
            self._workspace.notify(f"A graph holds no secret. Set {names} in the environment, or in .env beside it.")

    def _api_for(self, curl: Curl) -> tuple[str, str]:
        """An API that already has this address and these headers, else a new one; and the path below it."""
        resources, path = self._subject.resources(), curl.settings["path"]
        for name, each in resources.items():
            start = str(each.config.get("base_url", "")).partition("?")[0].rstrip("/")
            fits = each.kind is WebApi and curl.headers.items() <= dict(each.config.get("headers") or {}).items()
            is_above = f"{curl.origin}{path}/".startswith(f"{start}/") and start.startswith(curl.origin)
            if fits and is_above and (not curl.secret_query or each.config["base_url"] == curl.base_url(start)):
                return name, f"{curl.origin}{path}".removeprefix(start)
        root = Place(self._subject.place().file)
        name = unique_name(as_name(api_name(curl.origin)), {*resources, *self._session.document_of(root).resources("")})
        written = {"type": WebApi.type_name, "base_url": curl.base_url(curl.origin)}
        headers = {"headers": curl.headers} if curl.headers else {}
        write_resource(self._session, Place(root.file, resource=name), written | headers, "")
        return name, path

    async def _test(self) -> None:
        subject = self._subject
        self._session.fresh_plan()
        subject.update()
        node = subject.nodes[0]
        if node.settings is None or node.settings.api is None:
            raise StudioError("Choose the web API first, and mend what is marked in the form.")
        if await is_trusted(subject.window, self._session):
            with dialogs.owning(TrialDialog(subject, node)) as dialog:
                await dialogs.show(dialog)


class TrialDialog(QDialog):
    """Nothing is sent until the user says so, since the request is a real one."""

    def __init__(self, subject: NodeSubject, node: PlannedNode) -> None:
        super().__init__(subject.window)
        self._node, self._workspace = node, subject.window.workspace
        self.setWindowTitle(f"Test {node.name}")
        known, form = subject.last_values(node.path), QFormLayout()
        self._fields = {name: line_edit(name, "text or JSON") for name in Http.reads(node)}
        for name, field in self._fields.items():
            field.setText(write_loose(thaw(known.get(name, UNSET))))
            form.addRow(label(name), field)
        self._status, self._reply = Message(), QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._reply.setAccessibleName("Reply")
        self._reply.setPlaceholderText("The reply is shown here.")
        self._reply.setFont(theme.mono_font())
        self._send, close = QPushButton("Send", default=True), QPushButton("Close", autoDefault=False)
        self._send.clicked.connect(self._start)
        close.clicked.connect(self.reject)
        settings = node.settings
        address = public_url(str(settings.api.resource.config.get("base_url", ""))).rstrip("/")
        request = Message(f"{settings.verb} {address}/{settings.path.lstrip('/')}", "heading")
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
            status, text = await in_thread(lambda: asyncio.run(_send(self._node, fields)))
        except StudioError as error:
            self._status.say(str(error))
        else:
            self._status.say(f"Status {status}", "error" if status >= 400 else "success")
            self._reply.setPlainText(text[:_LONGEST_SHOWN] + "…" * (len(text) > _LONGEST_SHOWN))
        self._send.setEnabled(True)
        self._send.setFocus()


def _add_to_env(file: Path, values: Mapping[str, str]) -> None:
    try:
        file.touch(0o600)
        for name, value in values.items():
            dotenv.set_key(file, name, value)
    except (OSError, UnicodeError) as error:
        raise StudioError(f"cannot add to {file}: {error}") from error


async def _send(node: PlannedNode, fields: Mapping[str, Json]) -> tuple[int, str]:
    resource, host = node.settings.api.resource, make_host(node.place.file)
    try:
        request = node.settings.request(fields, uuid.uuid4())
        async with opened(resource, host) as api:
            response = await api.send(request)
    except StudioError as error:
        raise StudioError(host.secrets.scrub(str(error))) from None
    value = thaw(response.value())
    return response.status, host.secrets.scrub(value if isinstance(value, str) else to_json(value, 2))
