"""Shows a model's text as Markdown. HTML in it stays text, and nothing that it names is ever loaded."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QTextCursor
from PySide6.QtWidgets import QTextBrowser, QToolTip

from studio.editor.kit import theme
from studio.editor.kit.widgets import plain_tooltip

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FILE_SCHEME = "studio-file"
"""Of a link to a file in the run store."""
_OPENED_SCHEMES = ("http", "https")


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # A model's line breaks are meant, as in a poem. Without the rule for images, one becomes a link to it.
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    return parser.disable(["image", "code", "lheading"])


def insert_markdown(cursor: QTextCursor, text: str) -> None:
    """Write `text` from the start of an empty block."""
    shade, border, muted = (theme.color(name).name() for name in ("hover", "border_strong", "muted"))
    style = f"""
        p, ul, ol, pre, table {{ margin-top: 3px; margin-bottom: 3px; }}
        p, li {{ white-space: normal; }}
        h1, h2, h3, h4, h5, h6 {{ font-size: medium; font-weight: 600; margin-top: 7px; margin-bottom: 2px; }}
        h1, h2 {{ font-size: large; }}
        pre, code {{ font-family: '{theme.mono_font().family()}'; background-color: {shade}; white-space: pre-wrap; }}
        blockquote {{ color: {muted}; margin-left: 12px; }}
        table {{ border-collapse: collapse; }}
        td, th {{ border: 1px solid {border}; padding: 2px 6px; }}
        a {{ color: {theme.color("accent").name()}; }}
    """
    cursor.document().setIndentWidth(18)
    body = _parser().render(text).replace("\n</code></pre>", "</code></pre>")
    # Qt merges the first block into the one at the cursor, and would drop its list or its shading.
    lead = "" if body.startswith("<p>") else '<p style="font-size: 1px; margin: 0">&#8203;</p>'
    cursor.insertHtml(f"<style>{style}</style>{lead}{body}")


class MarkdownView(QTextBrowser):
    """Read-only. A link shows its address under the mouse, and a click opens a web address in the browser."""

    def __init__(self, name: str) -> None:
        super().__init__(openLinks=False)
        self.setTabChangesFocus(True)
        self.setAccessibleName(name)
        self.setStyleSheet("QTextEdit { border: none; border-radius: 0; background: palette(base); }")
        self.anchorClicked.connect(self._open)
        self.highlighted.connect(self._show_address)
        theme.changed.connect(self.write)

    def write(self) -> None:
        """Fill the view anew, in the colours of the theme."""

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        return None

    def _open(self, address: QUrl) -> None:
        if address.scheme() in _OPENED_SCHEMES:
            QDesktopServices.openUrl(address)

    def _show_address(self, address: QUrl) -> None:
        QToolTip.showText(
            self.cursor().pos(), plain_tooltip(address.toString() * (address.scheme() != FILE_SCHEME)), self
        )
