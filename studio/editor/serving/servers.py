"""Starts and ends each tab's server, behind the same questions as a run."""

import asyncio
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from studio.base.code import in_thread
from studio.base.problems import StudioError, writing
from studio.base.processes import own_command
from studio.base.values import Json
from studio.editor.kit import dialogs
from studio.editor.runs.following import Following
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.trust import is_trusted
from studio.editor.serving.process import EVERY_ADDRESS, LOOPBACK, ServerProcess
from studio.editor.sessions.buffers import DRAWING_KEYS
from studio.editor.sessions.session import Session
from studio.editor.shell.saving import Saving
from studio.engine.log.reuse import digest
from studio.exchange.service_files import Service
from studio.exchange.snippets import TOKEN_VARIABLE
from studio.user.settings import home
from studio.user.tokens import Tokens, tokens_in

USUAL_PORT = 8000
ALONE, HERE, NETWORK = REACHES = ("alone", "here", "network")
"""Who can use a server: its owner alone, guests on this computer, or guests on the network."""
_PORTS_TRIED = 20
_QUIT_SECONDS = 3
_ON_NETWORK = f"--host={EVERY_ADDRESS}"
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
        self._tokens: dict[Session, Tokens] = {}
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

    def likely_port(self, session: Session) -> str:
        """Guests' links hold it, so the one that they were last given is kept if it can be."""
        memory, typed = self._launcher[session].memory, self.port(session).lstrip("0")
        return str(self[session].url.rpartition(":")[2] or typed or memory.get("last_port", str(USUAL_PORT)))

    def reach(self, session: Session) -> str:
        """A copy of a file is not put on the network because its original was."""
        kept = self._launcher[session].memory.get("reach", {})
        return str(kept["is"]) if kept.get("is") in REACHES and kept.get("of") in ("", str(session.path)) else ALONE

    def set_reach(self, session: Session, reach: str) -> None:
        file = "" if session.is_draft or not session.path else str(session.path)
        self._launcher[session].memory.keep(reach={"is": reach, "of": file})
        self.changed.emit()

    def tokens(self, session: Session) -> Tokens:
        """Those of its running server."""
        alone = Tokens(os.environ.get(TOKEN_VARIABLE, "").strip())
        return self._tokens.get(session, alone) if self[session].is_alive else alone

    def is_on_network(self, session: Session) -> bool:
        return self[session].is_alive and _ON_NETWORK in self._versions[session].options

    def service(self, session: Session) -> Service:
        """The same server, with the same links, for the system to keep running."""
        if session.is_draft or session.path is None:
            raise StudioError("Save the graph first.")
        words = [*self._version(session).options, f"--port={self.likely_port(session)}", "--", str(session.path)]
        return Service.of(session.plan, session.path, [*own_command(), "serve", *words])

    async def ready_service(self, session: Session) -> Service:
        """One whose port and tokens are settled, even if the graph has never been served."""
        memory, reach = self._launcher[session].memory, self.reach(session)
        port = self.likely_port(session)
        is_settled = self[session].url or self.port(session) or memory.get("last_port", "")
        memory.keep(last_port=port if is_settled else _free_port(reach, port))
        if reach != ALONE:
            await in_thread(lambda: _tokens_of(session, False))
        return self.service(session)

    def installed(self, session: Session) -> tuple[str, Tokens] | None:
        """The URL and tokens of its service, if the saved file starts the server that is chosen here."""
        with suppress(StudioError, OSError, ValueError):
            if self.service(session).is_saved():
                tokens = Tokens("") if self.reach(session) == ALONE else tokens_in(_tokens_file(session))
                return f"http://{LOOPBACK}:{self.likely_port(session)}", tokens
        return None

    async def renew_tokens(self, session: Session) -> None:
        text = "Today's links stop working, but for a service that is running, until it is restarted. "
        text += "Guests who get the new link find their conversations again."
        if not await dialogs.confirm(self._window, "Make new links?", text, "Make New Links"):
            return
        if self[session].is_alive:
            await self.start(session, renews=True)
        else:
            await in_thread(lambda: _tokens_of(session, True))
            self.changed.emit()

    def is_behind(self, session: Session) -> bool:
        """Whether the tab says something else by now than its server was started with."""
        with suppress(StudioError):
            return self[session].is_alive and self._version(session) != self._versions[session]
        return True

    async def start(self, session: Session, *, renews: bool = False) -> None:
        """A server that is running is replaced, on the same port."""
        if session in self._starting:
            return
        self._starting.add(session)
        try:
            if not await self.is_allowed(session):
                return
            server, version, file = self[session], self._version(session), session.path
            reach, last = self.reach(session), self.likely_port(session)
            self.set_reach(session, reach)  # By now the graph has its file.
            port = server.url.rpartition(":")[2] or self.port(session) or _free_port(reach, last)
            tokens = None if reach == ALONE else await in_thread(lambda: _tokens_of(session, renews))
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
            self._tokens.pop(session, None)
            if tokens:
                self._tokens[session] = tokens
                is_new = int(port) and not self.installed(session)  # A service keeps its port.
                self._launcher[session].memory.keep(last_port=port if is_new else last)
            server.start([*version.options, f"--port={port}", "--", str(file)])
            self._following.turn(session, True)
        finally:
            self._starting.discard(session)

    async def is_allowed(self, session: Session) -> bool:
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
        options += [f"--tokens={_tokens_file(session)}"] * (self.reach(session) != ALONE)
        options += [_ON_NETWORK] * (self.reach(session) == NETWORK)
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
        self._tokens.pop(session, None)
        if (server := self._processes.pop(session)).is_alive:
            self._leaving.add(server)
            self._workspace.spawn(let_go(server))
        else:
            server.deleteLater()

    async def _may_close(self, session: Session) -> bool:
        if not self[session].is_alive or self[session].is_stopping:
            return True
        text = "Nobody will reach it any more. Unfinished runs go on when it is served again."
        text += " To keep it running without this window, see Service in Share."
        return await dialogs.confirm(self._window, f"Stop serving {session.title}?", text, "Stop and Close")

    async def _shut_down(self) -> None:
        servers = [server for server in (*self._processes.values(), *self._leaving) if server.is_alive]
        await asyncio.gather(*(server.end(_QUIT_SECONDS) for server in servers))


def _tokens_file(session: Session) -> Path:
    return home() / "tokens" / f"{digest(str(session.path))}.json"


def _tokens_of(session: Session, renews: bool) -> Tokens:
    file = _tokens_file(session)
    if renews:
        with writing(file):
            file.unlink(missing_ok=True)
    return tokens_in(file)


def _free_port(reach: str, last: str) -> str:
    for port in (last, *map(str, range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED))):
        with suppress(OSError, ValueError, OverflowError):
            socket.create_server((EVERY_ADDRESS if reach == NETWORK else LOOPBACK, int(port))).close()
            return port
    return "0"
