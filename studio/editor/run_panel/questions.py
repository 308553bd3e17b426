"""Barriers and approvals, answered in place while the rest of the window goes on working."""

import time
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from studio.base.file_values import files_shown, is_file
from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.values import InvalidValueError, Json, freeze
from studio.editor.forms.notation import summary
from studio.editor.forms.widgets import Combo, Link, Message
from studio.editor.kit import theme
from studio.editor.kit.file_view import FileView
from studio.editor.kit.widgets import (
    ElidedLabel,
    column,
    discard,
    holding,
    line_edit,
    plain_caption,
    plain_tooltip,
    push_button,
    row,
    split,
)
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.runs.live import OpenQuestion
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.editor.steps.value_box import ValueBox
from studio.sdk.output import Answer

_MOST_BUTTONS = 4
_CAPTION_LENGTH = 22
_REJECT = "reject"


class QuestionCard(QWidget):
    def __init__(self, asked: OpenQuestion, secrets: Secrets, state: Mapping[str, Json]) -> None:
        super().__init__()
        self._asked, self._secrets, self._question = asked, secrets, asked.ask.question
        self._problem, self._countdown = Message(), ElidedLabel(role="warning")
        self._boxes = {key: self._box(key, value) for key, value in self._question.editable.items()}
        self._reason = line_edit("Reason", "Why reject it? The model is told.")
        is_approval = self._question.purpose == "approval"
        # The boxes hold the whole call, and unlike the prompt they go on showing it once it is edited.
        is_in_boxes = is_approval and self._boxes and not any(box.obstacle for box in self._boxes.values())
        heading = Message(secrets.scrub(self._question.prompt.partition("\n")[0]) if is_in_boxes else "", "heading")
        parts: list[QWidget] = [] if is_in_boxes else [self._prompt()]
        for key, box in self._boxes.items():
            lines = box.document().blockCount()  # So that nothing waits unseen below the box's edge.
            length = f" ({lines} lines)" * (lines > 1)
            title = ElidedLabel(f"{secrets.scrub(key)}{length}: {box.obstacle or 'you may edit this'}", "muted")
            parts.append(holding(column(title, box, margin=4, spacing=2)))
        body, files = split(*((part, 1) for part in parts)), _documents(self._question.prompt, state)
        if files:
            body.setOrientation(Qt.Orientation.Vertical)
        controls = row(*self._controls(), self._countdown, margin=6)
        controls.setStretch(controls.count() - 1 if self._question.choices else 0, 1)
        layout = column(heading, (body, 1), self._problem, controls, spacing=0)
        if is_approval:
            self._reason.returnPressed.connect(self._reject)
            controls.insertWidget(controls.count() - 1, self._reason, 8)
        self.document = FileView(files) if files else None
        self.setLayout(row(split((holding(layout), 2), (self.document, 3))) if self.document else layout)
        for message in (heading, self._problem):
            message.setContentsMargins(6, 2, 6, 0)
        self.tick()

    def _prompt(self) -> Report:
        prompt, page = Report("Question"), Page(self._secrets)
        page.value(self._question.prompt)
        prompt.show_page(page)
        return prompt

    def _reject(self) -> None:
        if self._reason.text().strip():
            self._answer(_REJECT)

    def tick(self) -> None:
        if (deadline := self._asked.ask.deadline) is not None:
            default = self._question.default
            then = f"“{self._secrets.scrub(summary(default.value, 4000))[:30]}”" if default else "It fails"
            left = max(0, round(deadline - time.time()))
            self._countdown.setText(f"{then} in {f'{left} s' if left < 60 else words.duration(left)}")

    def _box(self, key: str, value: Json) -> ValueBox:
        box = ValueBox(key)
        box.show_value(value, self._secrets)
        if self._question.purpose == "approval":
            box.setFont(theme.mono_font())
        return box

    def _controls(self) -> list[QWidget]:
        choices = self._question.choices
        if 0 < len(choices) <= _MOST_BUTTONS:
            buttons = [self._choice_button(choice, is_first=not index) for index, choice in enumerate(choices)]
            return [*buttons, *self._trial_button()]
        if choices:
            listed = Combo("Answer", [self._secrets.scrub(choice) for choice in choices])
            listed.setMinimumWidth(160)
            return [listed, push_button("Send", lambda: self._answer(choices[listed.currentIndex()]), "primary")]
        typed = ValueBox("Answer")
        typed.setPlaceholderText("Your answer (Ctrl+Enter sends it)")
        typed.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 16)
        send = push_button("Send", lambda: self._answer(typed.value()), "primary")
        typed.submitted.connect(send.click)
        return [typed, send]

    def _trial_button(self) -> list[QPushButton]:
        if self._question.purpose != "again" or not (as_trial := self._asked.as_trial):
            return []
        button = push_button("Run as a Trial", as_trial, "primary")
        button.setToolTip("Go on with the real models, and change nothing outside the run.")
        button.clicked.connect(lambda: self.setEnabled(False))
        return [button]

    def _choice_button(self, choice: str, *, is_first: bool) -> QPushButton:
        text = self._secrets.scrub(choice)
        button = push_button(plain_caption(summary(text, _CAPTION_LENGTH)), lambda: self._answer(choice))
        button.setAccessibleName(text)
        button.setToolTip(plain_tooltip(text if len(text) > _CAPTION_LENGTH else ""))
        if is_first and self._question.purpose == "barrier":  # Side effects are not the suggested answer.
            theme.set_role(button, "primary")
        return button

    def _answer(self, value: Json) -> None:
        is_refusal = self._question.purpose == "approval" and value == _REJECT
        try:
            edits = {key: freeze(box.value()) for key, box in self._boxes.items() if box.is_changed and not is_refusal}
        except (StudioError, InvalidValueError) as error:
            self._problem.say(str(error))
        else:
            self._asked.answer(Answer(value, edits, self._reason.text().strip() if is_refusal else ""))
            self.setEnabled(False)


def _documents(prompt: str, state: Mapping[str, Json]) -> list[Mapping[str, Json]]:
    """Those that the question names come first, and then those that are a field of their own, as a map's item is."""
    alone = [value for value in state.values() if is_file(value)]
    return sorted(files_shown(state), key=lambda file: (file["name"] not in prompt, file not in alone))


class Questions(QWidget):
    """One question at a time. What is typed into one stays while another is looked at."""

    located = Signal(object)
    """The Ask whose node should be shown."""

    document_shown = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._list, self._stack, self._count = Combo("Open questions"), QStackedWidget(), ElidedLabel(role="muted")
        self._list.setMaximumWidth(300)
        self._place = Link()
        self._open: list[OpenQuestion] = []
        self._cards: dict[OpenQuestion, QuestionCard] = {}
        self._secrets = Secrets()
        self._states: dict[str, Mapping[str, Json]] = {}
        header = row(self._list, self._count, self._place, None, margin=(8, 0, 8, 2))
        self.setLayout(column(header, self._stack, spacing=0))
        self._list.activated.connect(self._show_current)

    def show_questions(self, questions: list[OpenQuestion], controller: RunController) -> None:
        spans = controller.recording.trace.spans if controller.recording else {}
        questions = [each for each in questions if each.ask.span in spans]  # Its node's start is a moment behind.
        if questions != self._open:
            self._states = {each.ask.span: spans[each.ask.span].input for each in questions}
            current = self._open[self._list.currentIndex()] if self._open else None
            self._open, self._secrets = questions, controller.secrets
            for gone in [asked for asked in self._cards if asked.reply.done()]:
                discard(self._cards.pop(gone))
            self._list.clear()
            self._list.addItems([words.step_name(asked.ask.span) for asked in questions])
            self._list.setCurrentIndex(questions.index(current) if current in questions else 0)
            self._list.setVisible(len(questions) > 1)
            self._count.setText(f"{len(questions)} questions")
            self._count.setVisible(len(questions) > 1)
            self._show_current()
        if questions:
            self._cards[questions[self._list.currentIndex()]].tick()

    @property
    def shows_document(self) -> bool:
        return isinstance(card := self._stack.currentWidget(), QuestionCard) and card.document is not None

    def _show_current(self) -> None:
        if not self._open:
            return
        asked = self._open[self._list.currentIndex()]
        if asked not in self._cards:
            self._cards[asked] = QuestionCard(asked, self._secrets, self._states[asked.ask.span])
            self._stack.addWidget(self._cards[asked])
            if self._cards[asked].document:
                self.document_shown.emit()
        self._stack.setCurrentWidget(self._cards[asked])
        caption = "Show the node" if len(self._open) > 1 else f"{words.step_name(asked.ask.span)} asks"
        self._place.point(caption, partial(self.located.emit, asked.ask), icon="account-question-outline")
