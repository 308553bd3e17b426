"""Starts and ends each tab's server, behind the same questions as a run."""

import asyncio
import socket
from contextlib import suppress
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.kit import dialogs
from studio.editor.runs.following import Following
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.trust import is_trusted
from studio.editor.serving.process import ServerProcess
from studio.editor.sessions.buffers import DRAWING_KEYS
from studio.editor.sessions.session import Session
from studio.editor.shell.saving import Saving

USUAL_PORT = 8000
_PORTS_TRIED = 20
_QUIT_SECONDS = 3
_FLAGS = {"dry run": "--dry-run", "trial": "--trial"}


@dataclass(frozen=True)
class _Version:
    """What a server was started with."""

    name: str
    graph: dict[str, Json]
    sources: dict[str, Json]
    options: list[str]


class Servers(QObject):
    """A server never reloads, since a changed file would then run without the question of trust."""

    changed = Signal()
    failed = Signal(str)

    def __init__(self, launcher: Launcher, following: Following) -> None:
        super().__init__(launcher.window)
        self._launcher, self._following = launcher, following
        self._window, self._workspace = launcher.window, launcher.workspace
        self._processes: dict[Session, ServerProcess] = {}
        self._versions: dict[Session, _Version] = {}
        self._starting: set[Session] = set()
        self._leaving: set[ServerProcess] = set()
        self._workspace.opened.connect(self._open)
        self._workspace.closed.connect(self._close)
        self._workspace.close_guards.append(self._may_close)
        self._workspace.on_shutdown.append(self._shut_down)

    def __getitem__(self, session: Session) -> ServerProcess:
        return self._processes[session]

    def __contains__(self, session: Session) -> bool:
        return session in self._processes

    def served_name(self, session: Session) -> str:
        return self._versions[session].name if self[session].is_alive else session.plan.root.name

    def mode(self, session: Session) -> str:
        """Empty for a live server."""
        return next((mode for mode, flag in _FLAGS.items() if flag in self._versions[session].options), "")

    def port(self, session: Session) -> str:
        """As it was typed. If it is empty, a free one is found."""
        return str(self._launcher[session].memory.get("port", ""))

    def set_port(self, session: Session, text: str) -> None:
        self._launcher[session].memory.keep(port=text.strip())
        self.changed.emit()

    def is_behind(self, session: Session) -> bool:
        """Whether the tab says something else by now than its server was started with."""
        with suppress(StudioError):
            return self[session].is_alive and self._version(session) != self._versions[session]
        return True

    async def start(self, session: Session) -> None:
        """A server that is running is replaced, on the same port."""
        if session in self._starting:
            return
        self._starting.add(session)
        try:
            if not await self._is_allowed(session):
                return
            server, version, file = self[session], self._version(session), session.path
            port = server.url.rpartition(":")[2] or self.port(session) or _free_port()
            await server.end()
            if session not in self:
                return
            if (
                session.modified
                or any(buffer.changed_on_disk for buffer in session.buffers)
                or version != self._version(session)
            ):
                raise StudioError(f"{session.title} has changed meanwhile. Serve it again.")
            self._versions[session] = version
            server.start([*version.options, f"--port={port}", "--", str(file)])
            self._following.turn(session, True)
        finally:
            self._starting.discard(session)

    async def _is_allowed(self, session: Session) -> bool:
        session.commit_pending()
        if errors := session.fresh_plan().errors:
            raise StudioError(f"The graph cannot be served. {errors[0].message}")
        if not (port := self.port(session) or "0").isdecimal() or int(port) > 65_535:
            raise StudioError(f"The port must be a number up to 65535, or empty; it is '{port}'.")
        if session.modified or session.is_draft or not (session.path and session.path.exists()):
            agreed = await dialogs.confirm(self._window, "Save first?", "A server reads the graph from disk.", "Save")
            if not agreed or not await Saving(self._window).save(session):
                return False
        judged = self._version(session)
        return await is_trusted(self._window, session) and session in self and judged == self._version(session)

    def _version(self, session: Session) -> _Version:
        budget, plan = self._launcher[session].inputs.budget(), session.plan
        given = {
            "model": self._workspace.model,
            "max-tokens": budget and budget.tokens,
            "max-cost": budget and budget.cost,
        }
        options = [f"--{name}={value}" for name, value in given.items() if value]
        options += [_FLAGS[self._workspace.mode]] if self._workspace.mode in _FLAGS else []
        graph = {key: value for key, value in session.document.data.items() if key not in DRAWING_KEYS}
        return _Version(plan.root.name, graph, dict(plan.sources), options)

    def _open(self, session: Session) -> None:
        server = self._processes[session] = ServerProcess(self)

        def report() -> None:
            if server.problem:
                self.failed.emit(server.problem)
            self.changed.emit()

        server.changed.connect(report)

    def _close(self, session: Session) -> None:
        async def let_go(server: ServerProcess) -> None:
            await server.end()
            self._leaving.discard(server)
            server.deleteLater()

        self._versions.pop(session, None)
        if (server := self._processes.pop(session)).is_alive:
            self._leaving.add(server)
            self._workspace.spawn(let_go(server))
        else:
            server.deleteLater()

    async def _may_close(self, session: Session) -> bool:
        if not self[session].is_alive or self[session].is_stopping:
            return True
        text = "Callers will no longer reach it. Unfinished runs go on when it is served again."
        return await dialogs.confirm(self._window, f"Stop serving {session.title}?", text, "Stop and Close")

    async def _shut_down(self) -> None:
        servers = [server for server in (*self._processes.values(), *self._leaving) if server.is_alive]
        await asyncio.gather(*(server.end(_QUIT_SECONDS) for server in servers))


def _free_port() -> str:
    for port in range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return str(port)
    return "0"
