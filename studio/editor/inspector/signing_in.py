"""The row of a resource's form in which the user signs in to its server."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from studio.base.own_loop import on_own_loop
from studio.base.problems import StudioError
from studio.editor.forms.widgets import Message
from studio.editor.kit.widgets import push_button, row
from studio.editor.window.window import Window
from studio.sdk.plan import PlannedResource
from studio.sdk.resource import Resource
from studio.user.host import make_host, opened


class SignInRow(QWidget):
    _address_known = Signal(str)

    def __init__(self, window: Window, planned: Callable[[], PlannedResource]) -> None:
        super().__init__()
        self._workspace, self._planned = window.workspace, planned
        self._config: object = None
        self._task: asyncio.Future[Any] | None = None
        self.status, self.button = Message(), push_button("Sign in", self._clicked)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._address_known.connect(self._open_browser)
        self.setLayout(row((self.status, 1), self.button, margin=(10, 10, 10, 0)))

    def refresh(self) -> None:
        resource = self._planned()
        self.setVisible(bool(resource.kind and resource.kind.signs_in(resource)))
        if not self.isHidden() and resource.config != self._config:
            self._config = resource.config
            self._start(None)

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    def _clicked(self) -> None:
        if self._workspace.current:
            self._workspace.current.commit_pending()
        if self.button.text() == "Sign in":
            self._start(lambda server: server.sign_in(self._address_known.emit))
            self.status.say("Contacting the server…", "muted")
            self.button.setText("Cancel")
        else:
            self._start(None if self.button.text() == "Cancel" else lambda server: server.sign_out())

    def _open_browser(self, address: str) -> None:
        self.status.say(f"Go on in your browser. If none opens, go to {address}", "muted")
        QDesktopServices.openUrl(QUrl(address))

    def _start(self, change: Callable[[Resource], Awaitable[None]] | None) -> None:
        self.stop()
        self._task = self._workspace.spawn(self._show(self._planned(), change))

    async def _show(self, resource: PlannedResource, change: Callable[[Resource], Awaitable[None]] | None) -> None:
        async def work() -> bool:
            async with opened(resource, make_host(resource.place.file)) as server:
                if change:
                    await change(server)
                return bool(await server.is_signed_in())

        is_in, fault = False, ""
        try:
            is_in = await on_own_loop(work)
        except StudioError as error:
            fault = str(error) if change else ""  # The form itself marks what is wrong with a setting.
        text = "You are signed in." if is_in else "Sign in if this server wants an account."
        self.status.say(fault or text, "error" if fault else "success" if is_in else "muted")
        self.button.setText("Sign out" if is_in else "Sign in")
