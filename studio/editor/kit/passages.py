"""Lists the passages that a search found, and opens their sources."""

import html
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QToolTip, QWidget

from studio.base.values import Json
from studio.editor.kit import theme
from studio.editor.kit.markdown import MarkdownView
from studio.editor.kit.widgets import plain_tooltip

_EXCERPT = 320
_SAFE_TO_OPEN = re.compile(r"\.(mdx?|markdown|x?html?|pdf|docx|te?xt|rst|adoc|[ct]sv)", re.I)


def source_name(passage: Mapping[str, Json]) -> str:
    within = (f"{key} {passage[key]}" for key in ("page", "sheet") if passage.get(key))
    return ", ".join([str(passage.get("source")), *within])


def excerpt(passage: Mapping[str, Json]) -> str:
    text = " ".join(str(passage.get("text")).replace("\n\n", " · ").split())
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"


def source_address(folder: Path | str, passage: Mapping[str, Json]) -> str:
    """A link to it, for `open_source`. `folder` is the one in the `passages` note."""
    address = QUrl.fromLocalFile(str(Path(folder) / str(passage.get("source"))))
    if passage.get("page"):
        address.setFragment(f"page={passage['page']}")
    return address.toString(QUrl.ComponentFormattingOption.FullyEncoded)


def open_source(address: QUrl, near: QWidget) -> None:
    """Open a document in the user's own program. For any other file its folder opens, since it might be run."""
    file = Path(address.toLocalFile())
    if not _SAFE_TO_OPEN.fullmatch(file.suffix) and (file.suffix or not file.is_dir()):
        address = QUrl.fromLocalFile(str(file.parent))
    if not file.exists():
        QToolTip.showText(near.cursor().pos(), plain_tooltip(f"{file} is no longer there."), near)
    elif not QDesktopServices.openUrl(address):
        QToolTip.showText(near.cursor().pos(), plain_tooltip(f"No program is set up to open {file}."), near)


class SourceView(MarkdownView):
    """A view in which a link made by `source_address` opens its file."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.anchorClicked.connect(self._open_source)

    def _open_source(self, address: QUrl) -> None:
        if address.isLocalFile():
            open_source(address, self)


class PassageList(SourceView):
    """Each passage's source as a link, over the start of its text."""

    def __init__(self) -> None:
        super().__init__("Passages")
        self._passages: Sequence[Mapping[str, Json]] = ()
        self._folder = Path()

    def show_passages(self, passages: Sequence[Mapping[str, Json]], folder: Path | str) -> None:
        self._passages, self._folder = passages, Path(folder)
        self.write()

    def write(self) -> None:
        self.setHtml("".join(map(self._entry, self._passages)))

    def _entry(self, passage: Mapping[str, Json]) -> str:
        accent, muted = theme.color("accent").name(), theme.color("muted").name()
        text = html.escape(excerpt(passage))
        address, name = html.escape(source_address(self._folder, passage)), html.escape(source_name(passage))
        return (
            f'<p style="margin: 0 0 8px 0"><a href="{address}" style="color: {accent}">{name}</a>'
            f'<span style="color: {muted}">&nbsp; {passage.get("score", 0):.3g}</span><br>{text}</p>'
        )
