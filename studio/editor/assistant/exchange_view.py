"""Draws one request, its reply, and the proposal that came of it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QWidget

from studio.editor.assistant.findings import show_findings
from studio.editor.assistant.talk import Exchange, Talk
from studio.editor.chat.fitted import FittedText
from studio.editor.chat.turn_view import Bubble
from studio.editor.forms.widgets import Link, Message
from studio.editor.kit.widgets import column, holding, push_button, row
from studio.editor.runs import figures
from studio.editor.steps.page import Page
from studio.editor.window.window import Window


class ExchangeView(QWidget):
    def __init__(self, window: Window, talk: Talk, exchange: Exchange, show_run: Callable[[str], object]) -> None:
        super().__init__()
        self._window, self._talk, self.exchange, self._show_run = window, talk, exchange, show_run
        bubble, self.reply, self.remark = Bubble(), FittedText("Reply"), Message()
        (said := Page()).say(exchange.message, "text")
        bubble.text.show_page(said)
        self.remark.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._card: ProposalCard | None = None
        self._findings, self._next, self._steps, self._verdict = Link(), Link(), Link(), Message()
        self._steps.setToolTip("The assistant is a graph too. Open it, with this run.")
        self._column = column(
            bubble, self.reply, self.remark, self._verdict, self._findings, self._next, self._steps, spacing=4
        )
        self.setLayout(self._column)

    def draw(self) -> None:
        exchange, review, page = self.exchange, self.exchange.review, Page()
        page.value(exchange.reply, "markdown")
        self.reply.show_page(page)
        self.reply.setVisible(bool(exchange.reply))
        self.remark.say("" if exchange.verdict else exchange.remark, "error" if exchange.failed else "muted")
        undo = ". Undo takes it back." if exchange.verdict.startswith("Accepted") else "."
        self._verdict.say(exchange.verdict and exchange.verdict + undo, "success" if undo != "." else "muted")
        if review and not self._card:
            self._card = ProposalCard(self._window, self._talk, exchange)
            self._column.insertWidget(2, self._card)
        if self._card:
            self._card.draw()
        if findings := exchange.findings:
            show = partial(self._window.workspace.attempt, partial(show_findings, self._window, findings))
            self._findings.point(findings.headline.partition("\n")[0], show, icon="scale-balance")
        self._next.point("Connect a model", partial(self._window.commands.trigger, "model.connect"))
        cost = figures.joined("Show its steps", figures.tokens(exchange.usage), figures.cost(exchange.usage))
        self._steps.point(cost, partial(self._show_run, exchange.run), tone="muted")
        for link, is_shown in (
            (self._findings, findings),
            (self._next, exchange.needs_model),
            (self._steps, exchange.run),
        ):
            link.setVisible(bool(is_shown))


class ProposalCard(QFrame):
    def __init__(self, window: Window, talk: Talk, exchange: Exchange) -> None:
        super().__init__()
        review = exchange.review
        assert review
        self._workspace, self._talk, self._review = window.workspace, talk, review
        self.setProperty("role", "card")
        self._boxes, lines = [], []
        for part in review.proposal.parts:
            self._boxes.append(box := QCheckBox())
            box.setAccessibleName(part.title)
            box.toggled.connect(partial(talk.choose, exchange, part))
            if len(review.proposal.parts) == 1:
                box.hide()
            lines.append(line := row(box, (Message(part.title.replace(">", " › "), ""), 1), spacing=2))
            line.setAlignment(box, Qt.AlignmentFlag.AlignTop)
        self._obstacle, self._show = Message(), Link("Show it on the canvas", review.show)
        self._accept = push_button("Accept", lambda: self._workspace.spawn(talk.accept(exchange)), "primary")
        self._try = push_button("Try It…", lambda: talk.gather_evidence(exchange))
        self._try.setToolTip(
            "Compare before and after, on the graph's experiment or its latest runs. The cost comes first."
        )
        discard = push_button("Discard", lambda: talk.discard(exchange))
        self._buttons = holding(row(self._accept, self._try, discard, spacing=4))
        self.setLayout(column(*lines, self._obstacle, self._show, self._buttons, margin=7, spacing=5))

    def draw(self) -> None:
        review = self._review
        self.setVisible(review.is_open)
        if not review.is_open:
            return
        for box, part in zip(self._boxes, review.proposal.parts, strict=True):
            with QSignalBlocker(box):
                box.setChecked(part in review.chosen)
        self._obstacle.say(obstacle := review.obstacle)
        self._show.setVisible(self._workspace.current is not review.tab)
        taken = len(review.chosen)
        self._accept.setText("Accept" if taken == len(self._boxes) else f"Accept {taken}")
        for button in (self._accept, self._try):
            button.setEnabled(bool(taken) and not obstacle and not self._talk.activity)
