"""Share: `studio serve` for the open graph, in a process of its own."""

from functools import partial

from studio.editor.runs.archive import Archive
from studio.editor.runs.following import Following
from studio.editor.runs.launcher import Launcher
from studio.editor.serving.inbox import InboxButton
from studio.editor.serving.panel import ServePanel
from studio.editor.serving.servers import Servers
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(launcher: Launcher, archive: Archive, following: Following) -> None:
    window = launcher.window
    servers = Servers(launcher, following)
    panel = ServePanel(launcher, servers)
    window.add_toolbar_widget(inbox := InboxButton(launcher, archive))
    window.add_toolbar_widget(panel.button)

    async def serve(session: Session) -> None:
        panel.open()
        if not servers[session].is_alive:
            await servers.start(session)

    def is_serving(session: Session) -> bool:
        return session in servers and servers[session].is_alive

    servers.changed.connect(window.commands.refresh)
    row = partial(Action, menu="Run", group="9 serve")
    window.commands.add(
        row("run.serve", "Serve This Graph", serve, icon="server-network"),
        row("run.inbox", "Inbox", lambda _: inbox.offer()),
        row("run.stop_serving", "Stop Serving", lambda session: servers[session].stop(), enabled=is_serving),
    )
