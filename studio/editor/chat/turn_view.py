"""Draws one turn: the message, the reply, its sources, and what can be done with it."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from studio.base.file_values import by_name, files_shown, without_mentions
from studio.base.problems import counted
from studio.editor.chat.fitted import FittedText
from studio.editor.chat.turns import Findings, Turn
from studio.editor.forms.widgets import Command, IconButton, Link, Message
from studio.editor.kit import theme
from studio.editor.kit.passages import source_address, source_name
from studio.editor.kit.widgets import column, holding, row
from studio.editor.kit.wording import listing
from studio.editor.steps.glyph import Glyph
from studio.editor.steps.page import LONGEST_SHOWN, Page, Piece, clipped
from studio.runs.citations import Source

_MOST_SOURCES, _MOST_WARNINGS, _MOST_CHOICES, _MOST_SPEAKERS = 8, 20, 3, 5
_LONGEST_MESSAGE, _LONGEST_ERROR = 3000, 600
_LONGEST_REPLY = 100_000
"""Once it has ended. Until then it is laid out again and again, so less is shown."""
_BUBBLE_SHARE, _BUBBLE_PADDING = 0.75, 10


@dataclass(frozen=True)
class Standing:
    """Where a turn stands that has no reply yet."""

    look: str
    text: str
    choices: Mapping[str, Command]


class Bubble(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.text = FittedText("Your message")
        self.setLayout(row(self.text, margin=(_BUBBLE_PADDING, 4, _BUBBLE_PADDING, 4)))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.color("selection"))
            painter.drawRoundedRect(self.rect(), 10, 10)


class TurnView(QWidget):
    chosen = Signal()
    tried_again = Signal()
    edited = Signal()
    grown = Signal()

    def __init__(self, turn: Turn) -> None:
        super().__init__()
        self.turn = turn
        self._is_shown, self._message, self._reply = False, "", ""
        self._found: object = None
        self._detailed: object = None
        self.said_before = frozenset[str]()
        """The warnings of the turns above, which are not said again."""
        self._bubble, self.reply = Bubble(), FittedText("Reply")
        self.speaker = QLabel(textFormat=Qt.TextFormat.RichText, indent=4)
        self.speaker.setAccessibleName("Speaker")
        self.speaker.setMinimumWidth(1)
        self.speaker.setProperty("role", "muted")
        self._edit = IconButton("pencil-outline", "Edit this message, in a branch", self.edited.emit)
        self._glyph, self._status = Glyph(), Message(tone="muted")
        self._status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._choices = [Link() for _ in range(_MOST_CHOICES)]
        self.sources = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.sources.setAccessibleName("Sources")
        self.sources.setTextInteractionFlags(
            Qt.TextInteractionFlag.LinksAccessibleByMouse | Qt.TextInteractionFlag.LinksAccessibleByKeyboard
        )
        self.sources.setMinimumWidth(1)
        self.sources.setProperty("role", "muted")
        self._warnings, self.details = Link(), FittedText("Details")
        self._figures, self._again = Link(), Link()
        self._again.setToolTip("Send this message again, to the graph as it is now. That makes a new branch.")
        self._figures.setToolTip("Show this turn's run on the canvas")
        copy = IconButton("content-copy", "Copy the reply", lambda: QApplication.clipboard().setText(turn.reply))
        self._standing = holding(row(self._glyph, (self._status, 1), *self._choices, spacing=8))
        self._footer = holding(row((self.sources, 1), self._warnings, self._figures, self._again, copy, spacing=10))
        said = row(None, self._edit, self._bubble, spacing=4)
        said.setAlignment(self._edit, Qt.AlignmentFlag.AlignTop)
        self.setLayout(
            column(
                said,
                self.speaker,
                self.reply,
                self._standing,
                self._footer,
                self.details,
                margin=(12, 5, 8, 3),
                spacing=3,
            )
        )
        self.reply.hide()
        self.details.hide()
        for text in (self.reply, self._bubble.text):
            text.clicked.connect(self.chosen)
        self.sources.linkActivated.connect(self._show_passage)

    def show_turn(self, message: str, standing: Standing | None, *, is_shown: bool, is_busy: bool) -> None:
        if message != self._message:
            self._message, page = message, Page()
            if words := without_mentions(message):
                page.say(clipped(words, _LONGEST_MESSAGE), "text")
            page.files(files_shown(message))
            self._bubble.text.show_page(page)
            self._fit_bubble()
        if (reply := clipped(self.turn.reply, LONGEST_SHOWN if standing else _LONGEST_REPLY)) != self._reply:
            self._reply, page = reply, Page()
            if len(reply) > LONGEST_SHOWN:
                page.lines.append([Piece(reply, "markdown")])
            else:
                page.result(reply)
            self.reply.show_page(page)
            self.reply.setVisible(bool(reply))
        if is_shown != self._is_shown:
            self._is_shown = is_shown
            self.update()
        self._edit.setEnabled(not is_busy)
        self._again.point(
            "Try again from here",
            None if is_busy else self.tried_again.emit,
            tone="disabled" if is_busy else "muted",
            icon="refresh",
        )
        self._show_standing(standing or (None if self._reply else Standing("done", "The reply is empty.", {})))
        self._footer.setVisible(standing is None)
        self._show_findings(self.turn.findings or Findings())

    def _show_standing(self, standing: Standing | None) -> None:
        self._standing.setVisible(standing is not None)
        if standing:
            self._glyph.show_icon(theme.status_icon(standing.look))
            self._status.say(clipped(standing.text, _LONGEST_ERROR), "error" if standing.look == "failed" else "muted")
            choices = list(standing.choices.items())
            for index, link in enumerate(self._choices):
                link.setVisible(index < len(choices))
                if index < len(choices):
                    link.point(*choices[index])

    def _show_findings(self, findings: Findings) -> None:
        if self._found == (found := (findings, findings.read, self.said_before)):
            return
        self._found = found
        *earlier, last = [html.escape(name) for name in findings.speakers.values()] or [""]
        earlier = ["…", *earlier[-_MOST_SPEAKERS:]] if len(earlier) > _MOST_SPEAKERS else earlier
        self.speaker.setText(" → ".join([*earlier, f"<b>{last}</b>"]))
        self.speaker.setVisible(bool(last))
        links = [
            f'<a href="{place}" style="text-decoration: none">{html.escape(_title(source))}</a>'
            for place, source in enumerate(findings.sources)
        ]
        used = {"Sources": links, "Tools": [html.escape(name) for name in findings.tools]}
        lines = (f"{title}: {listing(names, ' · ', _MOST_SOURCES)}" for title, names in used.items() if names)
        self.sources.setText("&emsp;".join(lines))
        warnings = [each for each in findings.warnings if each not in self.said_before]
        (page := Page()).say(listing(warnings, "\n", _MOST_WARNINGS), "warning")
        show = partial(self._toggle, "warnings", page)
        self._warnings.point(counted(len(warnings), "warning"), show, tone="warning", icon="alert-outline")
        self._warnings.setVisible(bool(warnings))
        self._figures.point(findings.figures, self.chosen.emit, tone="muted")
        self._figures.setVisible(bool(findings.figures))

    def _toggle(self, subject: object, page: Page) -> None:
        """Show more under the reply, or take it away again."""
        self._detailed = None if subject == self._detailed else subject
        self.details.show_page(page)
        self.details.setVisible(self._detailed is not None)
        QTimer.singleShot(0, self, self.grown.emit)

    def _show_passage(self, place: str) -> None:
        assert self.turn.findings
        page, (_, passage, folder) = Page(), self.turn.findings.sources[int(place)]
        page.link(source_name(passage), source_address(folder, passage), "")
        page.say(str(passage["text"]), "aside")
        self._toggle(place, page)

    def _fit_bubble(self) -> None:
        lines = by_name(self._message)[:_LONGEST_MESSAGE].expandtabs().splitlines()
        widest = max(map(self.fontMetrics().horizontalAdvance, lines), default=0) + 2 * _BUBBLE_PADDING + 6
        widest += 40 * bool(files_shown(self._message))  # For the icon.
        self._bubble.setFixedWidth(min(widest, int(self.width() * _BUBBLE_SHARE)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_bubble()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.chosen.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        """A bar marks the turn whose run is on the canvas."""
        if self._is_shown:
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(theme.color("accent"))
                top = self._bubble.geometry().bottom() + 4
                painter.drawRoundedRect(QRectF(2, top, 3, self.height() - top - 5), 1.5, 1.5)


def _title(source: Source) -> str:
    return f"{f'[{source.number}] ' if source.number else ''}{source_name(source.passage).rpartition('/')[2]}"
