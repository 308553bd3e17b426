"""The turns, one under another. It keeps to its end unless the reader has scrolled away."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame, QScrollArea, QSizePolicy

from studio.editor.chat.turn_view import TurnView
from studio.editor.chat.turns import Turn
from studio.editor.forms.widgets import Link, Message
from studio.editor.kit.widgets import column, discard, holding, row
from studio.editor.run_panel.questions import Questions
from studio.editor.runs.controller import RunController
from studio.editor.runs.live import OpenQuestion
from studio.editor.steps.value_box import ValueBox
from studio.sdk.output import Answer

_PAGE = 20
_QUESTION_HEIGHTS = (120, 190)
_BELOW_THE_CARD = 36


class Transcript(QScrollArea):
    WIDEST = 900
    made = Signal(object)
    """A new `TurnView`."""
    extended = Signal()
    asked = Signal()
    answered = Signal()

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Conversation")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(40)
        self.views: dict[Turn, TurnView] = {}
        self.hint, self.questions = Message(tone="muted"), Questions()
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.hint.setContentsMargins(24, 16, 24, 8)
        self._card, self._turns = QFrame(), column(spacing=0)
        self._card.setProperty("role", "card")
        self._card.setLayout(column(self.questions, margin=5))
        self._card.hide()
        self._earlier = Link("Show earlier turns", self._show_earlier)
        self._earlier.hide()
        self.offer = Link()
        self.offer.hide()
        parts = (row(None, self._earlier, None), self._turns, self._card, self.hint, row(None, self.offer, None))
        inner = holding(column(*parts, None, margin=4, spacing=2))
        inner.setMaximumWidth(self.WIDEST)
        page = holding(row(inner))
        page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setWidget(page)
        self._most, self._follows = _PAGE, True
        self._from_end: int | None = None
        self.wanted = ""
        """The run whose turn is to be brought into view, once it is there."""
        self._anchor: Turn | None = None
        self._open: list[OpenQuestion] = []
        self.verticalScrollBar().rangeChanged.connect(self._keep_place)
        self.verticalScrollBar().actionTriggered.connect(self._note_place)

    def begin(self) -> None:
        """Another conversation is about to be shown."""
        self._most = _PAGE
        self.go_to_end()

    def go_to_end(self) -> None:
        self._follows, self._from_end, self._anchor = True, None, None
        self._keep_place()

    def show_turns(self, turns: Sequence[Turn]) -> None:
        if wanted := next((turn for turn in turns if turn.run == self.wanted != ""), None):
            self._most, self.wanted, self._anchor = max(self._most, len(turns) - turns.index(wanted)), "", wanted
        shown = turns[-self._most :]
        self._earlier.setVisible(len(shown) < len(turns))
        if list(self.views) == shown:
            return
        for turn in self.views.keys() - shown:
            discard(self.views.pop(turn))
        for index, turn in enumerate(shown):
            if turn not in self.views:
                self.views[turn] = TurnView(turn)
                self.views[turn].grown.connect(partial(self._reveal, self.views[turn]))
                self.made.emit(self.views[turn])
            if self._turns.indexOf(self.views[turn]) != index:
                self._turns.insertWidget(index, self.views[turn])
        self.views = {turn: self.views[turn] for turn in shown}

    def show_questions(self, questions: list[OpenQuestion], controller: RunController) -> None:
        new, self._open = [each for each in questions if each not in self._open], questions
        for question in new:
            question.reply.add_done_callback(self._note_answer)
        self.questions.show_questions(questions, controller)
        self._card.setVisible(bool(questions))
        is_long = any(each.ask.question.editable or len(each.ask.question.prompt) > 200 for each in questions)
        height = _QUESTION_HEIGHTS[is_long]
        if self.questions.shows_document:  # As tall as can be seen at once.
            height = max(height, self.viewport().height() - _BELOW_THE_CARD)
        self._card.setFixedHeight(max(height, self._card.minimumSizeHint().height()))
        if new:
            self.go_to_end()
            self.asked.emit()

    def _note_answer(self, reply: Future[Answer | None]) -> None:
        if not reply.cancelled() and reply.result():  # The run's own thread cancels it.
            self.answered.emit()

    def focus_answer(self) -> None:
        """Only a box for a free answer, since a stray key must not press a button."""
        for box in self.questions.findChildren(ValueBox):
            if box.accessibleName() == "Answer" and box.isVisible():
                box.setFocus()

    def _reveal(self, view: TurnView) -> None:
        self._follows, self._from_end, self._anchor = False, None, None
        self.verticalScrollBar().setValue(view.sources.mapTo(self.widget() or self, QPoint()).y() - self.height() // 4)

    def _show_earlier(self) -> None:
        bar = self.verticalScrollBar()
        self._most, self._follows, self._from_end = self._most + _PAGE, False, bar.maximum() - bar.value()
        self.extended.emit()

    def _note_place(self) -> None:
        bar = self.verticalScrollBar()
        self._follows, self._from_end, self._anchor = bar.sliderPosition() >= bar.maximum(), None, None

    def _keep_place(self) -> None:
        bar = self.verticalScrollBar()
        if self._anchor and self._anchor in self.views:
            bar.setValue(self.views[self._anchor].y())
        elif self._follows or self._from_end is not None:
            bar.setValue(bar.maximum() - (self._from_end or 0))
