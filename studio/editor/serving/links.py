"""The links to a server's page: one for guests, and the owner's own."""

from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtNetwork import QAbstractSocket, QNetworkInterface
from PySide6.QtWidgets import QApplication, QGridLayout, QWidget

from studio.editor.forms.widgets import Combo, Link
from studio.editor.kit.widgets import label, line_edit, row
from studio.user.tokens import Tokens

_COPIED_MS = 1500
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "bridge", "tun", "utun")


def network_addresses() -> list[str]:
    """This computer's, the likeliest first."""
    cards = [each for each in QNetworkInterface.allInterfaces() if each.flags() & each.InterfaceFlag.IsRunning]
    cards.sort(key=lambda each: each.humanReadableName().lower().startswith(_VIRTUAL))
    found = (entry.ip() for card in cards for entry in card.addressEntries())
    version = QAbstractSocket.NetworkLayerProtocol.IPv4Protocol
    return [each.toString() for each in found if each.protocol() == version and each.isGlobal()]


class CopyLink(Link):
    def __init__(self, caption: str, text: Callable[[], str]) -> None:
        super().__init__()
        self._usual, self._text = caption, text
        self._rest()
        self.setMinimumWidth(self.sizeHint().width() + 14)

    def _rest(self) -> None:
        self.point(self._usual, self._copy, icon="content-copy")

    def _copy(self) -> None:
        QApplication.clipboard().setText(self._text())
        self.point("Copied", self._copy, tone="success", icon="check")
        QTimer.singleShot(_COPIED_MS, self, self._rest)


class Links(QWidget):
    def __init__(self, renew: Callable[[], object]) -> None:
        super().__init__()
        self._url, self._tokens, self._is_on_network = "", Tokens(""), False
        self._guests, self._own = line_edit("Link for guests"), line_edit("Your own link")
        self._address = Combo("Address of this computer")
        self._address.setFixedWidth(130)
        self._address.activated.connect(self._draw)
        renewing = Link("New links…", renew)
        renewing.setToolTip("Shut out everyone who has today's links.")
        self._token = CopyLink("Copy the token", lambda: self._tokens.owner)
        self._token.setToolTip("For your programs, as STUDIO_TOKEN.")
        self._for_guests: list[QWidget] = []
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(10)
        grid.setColumnStretch(1, 1)
        lines = (("For guests", self._guests, True, renewing), ("For you", self._own, False, self._token))
        for number, (caption, field, is_for_guests, last) in enumerate(lines):
            link = partial(self.link, is_for_guests=is_for_guests)
            opening = Link("Open", lambda link=link: QDesktopServices.openUrl(QUrl(link())), icon="open-in-new")  # type: ignore[misc]
            cells = (label(caption), CopyLink("Copy link", link), opening, last)
            for place, cell in zip((0, 2, 3, 4), cells, strict=True):
                grid.addWidget(cell, number, place)
            field.setReadOnly(True)
            grid.addLayout(row((field, 1), *[self._address] * is_for_guests), number, 1)
            self._for_guests += [field, *cells] * is_for_guests

    def link(self, *, is_for_guests: bool) -> str:
        """The token comes after the #, which a browser sends to no server or proxy."""
        url, token = self._url, self._tokens.guest if is_for_guests else self._tokens.owner
        if is_for_guests and self._address.count():
            url = f"http://{self._address.currentText()}:{url.rpartition(':')[2]}"
        return f"{url}/#token={quote(token, safe='')}" if token else f"{url}/"

    def show_server(self, url: str, tokens: Tokens, *, is_on_network: bool) -> None:
        if (url, tokens, is_on_network) != (self._url, self._tokens, self._is_on_network):
            self._url, self._tokens, self._is_on_network = url, tokens, is_on_network
            self._address.clear()
            self._address.addItems(network_addresses() if is_on_network else [])
            self._draw()
        self.setVisible(bool(url))

    def _draw(self) -> None:
        for widget in self._for_guests:
            widget.setVisible(bool(self._tokens.guest))
        self._address.setVisible(self._address.count() > 1)
        self._token.setVisible(bool(self._tokens.owner))
        self._guests.setText(self.link(is_for_guests=True))
        self._guests.setCursorPosition(0)
        # It reads every conversation, so it is kept off a screen that others may see.
        self._own.setText(f"{self._url}/" + "#token=••••••••" * bool(self._tokens.owner))
