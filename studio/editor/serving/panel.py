"""Share: the server's switch and links, snippets that call it, its service file, and its log."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QTabBar, QToolButton, QWidget

from studio.base.code import in_thread
from studio.base.files import make_folder, write_atomically
from studio.base.names import CALLER
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.forms.widgets import Link, Message, Segments
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import ElidedLabel, column, label, line_edit, push_button, row, short_path, split
from studio.editor.run_panel.notice_bar import NoticeBar
from studio.editor.runs.controller import Notice, RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.serving.links import CopyLink, Links
from studio.editor.serving.servers import ALONE, HERE, NETWORK, USUAL_PORT, Servers
from studio.editor.sessions.session import Session
from studio.editor.steps.glyph import Glyph
from studio.editor.steps.panel import RunningPanel
from studio.exchange.snippets import Snippets, without_secret_values
from studio.runs.inputs import OWNER
from studio.sdk.plan import Plan
from studio.user.guests import guests_warning, leaks_between_guests

_BEHIND = "The graph or its settings have changed. Callers still get the version that the server began with."
_SERVICE = "Service"
_REACHES = {
    ALONE: ("Only me", "A page for you, and an API for your programs, on this computer. There are no guests."),
    HERE: (
        "Guests on this computer",
        "To try it as a guest, or to put a proxy with TLS in front. Guests see only their own runs, and no prompts.",
    ),
    NETWORK: (
        "Guests on the network",
        "The link is not encrypted: without a proxy in front there is no TLS, so others on the network can read "
        "the link and all that is sent. Whoever has the link can run the graph, at your cost.",
    ),
}
"""→ its caption, and what it means."""


class ServePanel(RunningPanel):
    def __init__(self, launcher: Launcher, servers: Servers) -> None:
        super().__init__(launcher)
        self._servers = servers
        self._snippets: dict[str, str] = {}
        self._dismissed = ""
        self._shown_notice: Notice | None = None
        self.button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        """For the toolbar. It says when a server is running, since one is easy to forget."""
        self.dialog = QDialog(launcher.window)
        self.dialog.setWindowTitle("Share")
        self.dialog.setLayout(row(self))
        self.dialog.resize(900, 480)
        self.dialog.finished.connect(lambda: self.set_in_front(False))
        self.button.clicked.connect(self.open)
        self._switch_button, self._port = push_button("Serve", self._start_or_stop), line_edit("Port", "any")
        self._glyph, self._status, self._notice = Glyph(), ElidedLabel(), NoticeBar()
        self.kinds, self.snippet, self.log = QTabBar(expanding=False), _code_view("Snippet"), _code_view("Server log")
        self.kinds.setAccessibleName("Ways to call it")
        self._reach, self._meaning, self._caution = Segments("Who can use it"), Message(), Message()
        self.links = Links(partial(self._for_this_tab, servers.renew_tokens))
        self._install = Link("Install…", partial(self._for_this_tab, self._install_service), icon="download")
        self._lay_out()
        self._reach.chosen.connect(self._set_reach)
        self._port.textEdited.connect(self._set_port)
        self._port.returnPressed.connect(self._start)
        self._notice.dismissed.connect(self._dismiss)
        self.kinds.currentChanged.connect(self._show_snippet)
        for signal in (servers.changed, self.workspace.mode_changed, self.workspace.settings_changed):
            signal.connect(self.refresh)
        servers.failed.connect(self._report)
        self.follow_workspace()

    def _lay_out(self) -> None:
        self._switch_button.setMinimumWidth(80)
        self._port.setFixedWidth(60)
        self._port.setToolTip(f"Left empty, it is the first free one from {USUAL_PORT}.")
        self.log.setPlaceholderText("A line for each request will stand here.")
        self.log.setLineWrapMode(QPlainTextEdit.LineWrapMode.WidgetWidth)
        history = Link("Requests in Runs", partial(self.launcher.window.show_dock, "runs"))
        history.clicked.connect(self.dialog.close)
        self._reach.setFixedWidth(540)
        top = column(
            row(label("Who can use it"), self._reach, None, label("Port", "muted"), self._port, spacing=10),
            self._meaning,
            self._caution,
            row(self._switch_button, self._glyph, (self._status, 1), spacing=8),
            self.links,
            margin=(14, 14, 14, 12),
            spacing=10,
        )
        left, right, heads = QWidget(), QWidget(), (QWidget(), QWidget())
        heads[0].setLayout(row(self.kinds, None, self._install, CopyLink("Copy", self._current_snippet)))
        heads[1].setLayout(row(history, None))
        for side, head, view in zip((left, right), heads, (self.snippet, self.log), strict=True):
            head.setFixedHeight(30)
            head.setContentsMargins(8 * (side is right), 0, 8, 0)
            side.setLayout(column(head, view, spacing=0))
        self.setLayout(column(self._notice, top, (split((left, 3), (right, 2)), 1), spacing=0))

    def open(self) -> None:
        self.set_in_front(True)
        self.dialog.show()
        self.dialog.activateWindow()

    def _report(self, problem: str) -> None:
        if not self.isVisible():
            self.workspace.notify(problem, error=True)

    def attach(self, session: Session) -> None:
        super().attach(session)
        self._port.setText(self._servers.port(session))
        for signal in (session.problems_changed, session.plan_changed, self.launcher[session].inputs.changed):
            self.listen(signal, self.refresh)
        self.listen(self._servers[session].logged, self._draw_soon)

    def refresh(self) -> None:
        url = self._servers[self.session].url if self.session and self.session in self._servers else ""
        is_open = url and self.session and self._servers.is_on_network(self.session)
        where = "on the network" if is_open else f"at {url.removeprefix('http://')}"
        self.button.setText(f"Serving {where}" if url else "Share")
        self.button.setIcon(theme.icon("server-network", "success") if url else theme.icon("share-variant-outline"))
        self.button.setEnabled(self.session is not None)
        if self.session is None:
            self.dialog.close()
        super().refresh()

    def draw(self, controller: RunController) -> None:
        session = controller.session
        server, name = self._servers[session], self._servers.served_name(session)
        self._switch_button.setText("Stop now" if server.is_stopping else "Stop" if server.is_alive else "Serve")
        theme.set_role(self._switch_button, "" if server.is_alive else "primary")
        self._port.setEnabled(not server.is_alive)
        reach, tokens = self._servers.reach(session), self._servers.tokens(session)
        self._reach.offer(dict(_REACHES.values()), _REACHES[reach][0])
        self._meaning.say(_REACHES[reach][1], "warning" if reach == NETWORK else "muted")
        if installed := None if server.is_alive or session.planner.busy else self._servers.installed(session):
            self.links.show_server(*installed, is_on_network=reach == NETWORK)
        else:
            url = "" if server.is_stopping else server.url
            self.links.show_server(url, tokens, is_on_network=self._servers.is_on_network(session))
        if server.is_stopping:
            look, status = "paused", "Stopping, once the calls in flight have ended…"
        elif server.url:
            look, status = "done", " · ".join(filter(None, (f"Serving {name}", self._servers.mode(session))))
        elif server.is_alive:
            look, status = "waiting", "Starting…"
        elif installed:
            look, status = "", f"{name} has a service file. These links work while that service runs."
        else:
            look, status = "", f"Start a server for {name}, and get its link."
        self._glyph.setVisible(bool(look))
        self._glyph.show_icon(theme.status_icon(look or "done"))
        self._status.setText(status)
        theme.set_role(self._status, "heading" if server.url else "muted")
        self._draw_notice(session)
        if not session.planner.busy:
            self._caution.say(*(("", "warning") if reach == ALONE else _caution_for(session.plan)))
            url, has_token = f"http://127.0.0.1:{self._servers.likely_port(session)}", tokens.owner or reach != ALONE
            snippets = Snippets(url, name, _example_input(controller), bool(has_token), _example_files(controller))
            self._offer({**snippets.by_title(), _SERVICE: self._service_text(session)})
        self.draw_progress(controller)

    def draw_progress(self, controller: RunController) -> None:
        text, bar = "\n".join(self._servers[controller.session].log), self.log.verticalScrollBar()
        if text != self.log.toPlainText():
            place = None if bar.value() == bar.maximum() else bar.value()
            self.log.setPlainText(text)
            self.log.moveCursor(self.log.textCursor().MoveOperation.End)
            bar.setValue(bar.maximum() if place is None else place)

    def _draw_notice(self, session: Session) -> None:
        server = self._servers[session]
        text = server.problem or (_BEHIND if self._servers.is_behind(session) and not server.is_stopping else "")
        self._dismissed = self._dismissed if text == self._dismissed else ""
        text = "" if self._dismissed else text
        if text != (self._shown_notice.text if self._shown_notice else ""):
            behind = Notice(text, "warning", {"Serve the changes": self._start})
            self._shown_notice = behind if text == _BEHIND else Notice(text) if text else None
            self._notice.show_notice(self._shown_notice)

    def _dismiss(self) -> None:
        self._dismissed = self._shown_notice.text if self._shown_notice else ""
        self.refresh()

    def _offer(self, snippets: dict[str, str]) -> None:
        if snippets == self._snippets:
            return
        before, self._snippets = list(self._snippets), snippets
        if before != list(snippets):
            while self.kinds.count():
                self.kinds.removeTab(0)
            for title in snippets:
                self.kinds.addTab(title)
        self._show_snippet()

    def _show_snippet(self) -> None:
        self.snippet.setPlainText(self._current_snippet())
        self._install.setVisible(self.kinds.tabText(self.kinds.currentIndex()) == _SERVICE)

    def _current_snippet(self) -> str:
        return self._snippets.get(self.kinds.tabText(self.kinds.currentIndex()), "")

    def _service_text(self, session: Session) -> str:
        try:
            return self._servers.service(session).file().text
        except StudioError as error:
            return str(error)

    async def _install_service(self, session: Session) -> None:
        def save() -> None:
            make_folder(file.path.parent)
            write_atomically(file.path, file.text.encode())

        if not await self._servers.is_allowed(session):
            return
        file = (service := await self._servers.ready_service(session)).file()
        text = "It keeps the graph running when this window is closed, with the same links. "
        text += f"It is saved as {short_path(file.path)}{', in place of the one there' * file.path.exists()}."
        if await dialogs.confirm(self.dialog, "Save the service file?", text, "Save"):
            await in_thread(save)
            self.refresh()
            last = "Stop the server here, since it has the same port. " * self._servers[session].is_alive
            last += "Start the service in a terminal:"
            text = "\n\n".join([*service.to_do, last])
            await dialogs.tell(self.dialog, "The service file is saved", text, file.commands)

    def _for_this_tab(self, command: Callable[[Session], object]) -> None:
        if self.session:
            self.workspace.attempt(partial(command, self.session))

    def _set_reach(self, caption: str) -> None:
        """A running server ends at once, so that it is never open to more people than is shown."""
        if (session := self.session) and _REACHES[self._servers.reach(session)][0] != caption:
            self._servers.set_reach(session, next(each for each in _REACHES if _REACHES[each][0] == caption))
            if self._servers[session].is_alive and not self._servers[session].is_stopping:
                self._servers[session].stop()
                self._start()

    def _set_port(self) -> None:
        if self.session:
            self._servers.set_port(self.session, self._port.text())

    def _start(self) -> None:
        if self.session:
            self._dismissed = ""
            self.workspace.spawn(self._servers.start(self.session))

    def _start_or_stop(self) -> None:
        if self.session and self._servers[self.session].is_alive:
            self._servers[self.session].stop()
        else:
            self._start()


def _code_view(name: str) -> QPlainTextEdit:
    view = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
    view.setAccessibleName(name)
    view.setFont(theme.mono_font())
    view.setMinimumSize(60, 30)
    view.setStyleSheet("QPlainTextEdit { border: none; border-radius: 0; background: palette(base); }")
    view.setTextInteractionFlags(
        Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
    )
    return view


def _example_input(controller: RunController) -> dict[str, Json]:
    """What the Run panel's form holds, so that a pasted snippet works at once."""
    inputs, declared = controller.inputs, controller.session.plan.inputs or {}
    given: dict[str, Json] = {name: "…" for name in inputs.fields() if "default" not in declared.get(name, {})}
    given |= inputs.usable_values()
    if given.get(CALLER) == OWNER:  # The server fills that in, and without it a chat client can call the graph.
        del given[CALLER]
    return without_secret_values({name: value for name, value in given.items() if name not in inputs.file_fields()})


def _example_files(controller: RunController) -> list[tuple[str, str]]:
    inputs = controller.inputs
    chosen = ((name, file) for name in inputs.file_fields() for file in inputs.files(name) or [Path(f"{name}.pdf")])
    return [(name, str(file) if isinstance(file, Path) else file["name"]) for name, file in chosen]


def _caution_for(plan: Plan) -> tuple[str, str]:
    leaks = "\n".join(f"Not for guests: {each.message}." for each in leaks_between_guests(plan))
    return (leaks, "error") if leaks else (guests_warning(plan), "warning")
