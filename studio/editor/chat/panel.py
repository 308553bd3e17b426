"""The graph's conversations on the left; on the right the open one, over the box for the next message."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QPalette

from studio.base.file_values import files_of, files_shown, without_mentions
from studio.editor.chat.composer import Composer
from studio.editor.chat.conversation import Conversation
from studio.editor.chat.remembering import forgetful_agents, remember, remembers
from studio.editor.chat.thread_list import ThreadList
from studio.editor.chat.transcript import Transcript
from studio.editor.chat.turn_view import Standing, TurnView
from studio.editor.chat.turns import Findings, Turn, activity
from studio.editor.forms.widgets import Command, IconButton, Link
from studio.editor.kit import dialogs, theme
from studio.editor.kit.drops import take_drops
from studio.editor.kit.file_view import Chips
from studio.editor.kit.widgets import column, holding, push_button, row, split
from studio.editor.kit.wording import listing
from studio.editor.run_panel.notice_bar import NoticeBar
from studio.editor.runs import figures as words
from studio.editor.runs.archive import Archive
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.live import LiveRun
from studio.editor.sessions.session import Session
from studio.editor.shell.saving import working_folder
from studio.editor.steps.panel import RunningPanel
from studio.engine.execution.scope import Ask
from studio.runs.previews import File
from studio.sdk.plan import Plan
from studio.store.summary import RunSummary

_READ_ONLY = "This is a caller's thread, which is read-only. Typing here makes a branch."
_STREAM_MS = 50
_REST_FOR_EACH_DRAWING = 4
"""A long reply takes longer to lay out, and is then drawn less often."""


class ChatPanel(RunningPanel):
    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        super().__init__(launcher)
        self._archive = archive
        self._conversations: dict[Session, Conversation] = {}
        self._drafts: dict[Conversation, str] = {}
        self._drawn: tuple[Conversation | None, str] = (None, "")
        self._typing_in: Conversation | None = None
        self.notice, self.threads, self.transcript, self.composer = NoticeBar(), ThreadList(), Transcript(), Composer()
        self._new, self._aside, self._send = Link("New chat"), Link(), push_button("Send", self._send_or_stop)
        self._chips = Chips(self._detach, side_by_side=True)
        self._attach = IconButton("paperclip", "Attach files", lambda: self.workspace.spawn(self._choose_files()))
        self._send.setMinimumWidth(70)
        self._aside.hide()
        self._streaming = QTimer(self, singleShot=True)
        self._lay_out()
        self._connect()
        self.setFocusProxy(self.composer)
        self.follow_workspace()
        take_drops(launcher.window, self, lambda paths, _: self._attach_files(paths))

    def _lay_out(self) -> None:
        left = holding(column(row(self._new, None, margin=2), self.threads, margin=4, spacing=2))
        foot = holding(
            column(
                row(self._aside, None),
                self._chips,
                row(self.composer, self._attach, self._send),
                margin=(10, 2, 10, 6),
                spacing=2,
            )
        )
        foot.setMaximumWidth(Transcript.WIDEST)
        right = holding(column(self.notice, (self.transcript, 1), row(foot), spacing=0))
        right.setBackgroundRole(QPalette.ColorRole.Base)
        right.setAutoFillBackground(True)
        self.setLayout(column(split((left, 2), (right, 9))))

    def _connect(self) -> None:
        self.workspace.opened.connect(self._open_tab)
        self.workspace.closed.connect(self._close_tab)
        self.workspace.mode_changed.connect(self.refresh)
        self._streaming.timeout.connect(self._draw_stream)
        self.notice.dismissed.connect(lambda: self.conversation.controller.say(None))
        self.threads.opened.connect(lambda name: self.conversation.open(name))
        self.threads.deleted.connect(lambda name: self.workspace.spawn(self._delete(self.conversation, name)))
        self.transcript.made.connect(self._wire)
        self.transcript.extended.connect(self.refresh)
        self.transcript.questions.located.connect(self._locate)
        self.transcript.questions.document_shown.connect(self.launcher.window.docks.make_room)
        self.transcript.asked.connect(self._turn_to_question)
        self.transcript.answered.connect(self.composer.setFocus)
        self.composer.submitted.connect(self._submit)
        self.composer.escaped.connect(self._escape)
        self.composer.recalled.connect(self._edit_last)
        self.composer.textChanged.connect(self._draw_button)

    @property
    def conversation(self) -> Conversation:
        assert self.session is not None
        return self._conversations[self.session]

    def attach(self, session: Session) -> None:
        super().attach(session)
        self.listen(self.conversation.changed, self.refresh)
        self.listen(session.problems_changed, self.refresh)
        self.listen(self.conversation.controller.inputs.changed, self.refresh)
        if self._typing_in:
            self._drafts[self._typing_in] = self.composer.text()
        self._typing_in = self.conversation
        self.transcript.show_turns([])  # A large graph's own are drawn only once it is planned.
        self.composer.setPlaceholderText("")
        self.composer.set_text(self._drafts.pop(self.conversation, ""))

    def set_in_front(self, is_in_front: bool) -> None:
        super().set_in_front(is_in_front)
        if is_in_front and self.controller and self._drawn[0] is self.conversation:
            self.conversation.reload()

    def visit(self, turn: RunSummary) -> None:
        """Open the thread that a stored run was a turn of."""
        self.launcher.window.show_dock("chat")
        if not self.conversation.current:
            self.conversation.look()
            self.conversation.open(turn.thread, turn.mode)
            self.transcript.wanted = turn.id

    def _open_tab(self, session: Session) -> None:
        conversation = self._conversations[session] = Conversation(self.launcher, self.launcher[session])
        conversation.taken.connect(partial(self._clear_draft, conversation))
        conversation.returned.connect(partial(self._restore_draft, conversation))

    def _close_tab(self, session: Session) -> None:
        self._drafts.pop(conversation := self._conversations.pop(session), None)
        if self._typing_in is conversation:
            self._typing_in = None

    # Drawing

    def draw(self, controller: RunController) -> None:
        conversation = self.conversation
        if controller.session.planner.busy:  # Until then, finding the fields of a large graph would be done here.
            return
        conversation.look()
        if self._drawn != (conversation, conversation.name):
            self._drawn = (conversation, conversation.name)
            self.transcript.begin()
        turns, replaced = conversation.turns, conversation.replacing
        self.transcript.show_turns(turns[: turns.index(replaced)] if replaced in turns and replaced else turns)
        said: set[str] = set()
        for turn, view in self.transcript.views.items():
            view.said_before = frozenset(said)
            said.update(turn.findings.warnings if turn.findings else ())
            self._draw_turn(view)
        if unread := [turn for turn in self.transcript.views if turn.findings is None]:
            for turn in unread:
                turn.findings = Findings()
            self.workspace.spawn(conversation.read_findings(unread[::-1]))
        hint = "" if turns else _hint(controller.session.plan, self.workspace.mode)
        self.transcript.hint.say(conversation.problem or hint, "error" if conversation.problem else "muted")
        command = partial(self.workspace.attempt, partial(remember, controller.session))
        self.transcript.offer.point("Remember the conversation", command, icon="checkbox-blank-outline")
        self.transcript.offer.setVisible(bool(forgetful_agents(controller.session.plan)))
        self.notice.show_notice(controller.notice)
        self.threads.show_names(conversation.names, conversation.name)
        self.threads.setEnabled(not conversation.current)
        may_begin = conversation.name and not conversation.current
        self._new.point(
            "New chat", self._begin if may_begin else None, tone="accent" if may_begin else "disabled", icon="plus"
        )
        self._draw_foot()
        self._draw_stream()

    def draw_progress(self, controller: RunController) -> None:
        """The turn that is under way has a quicker pace of its own."""

    def _draw_stream(self) -> None:
        if not self.controller:
            return
        began, conversation = time.perf_counter(), self.conversation
        conversation.look()
        controller, current = conversation.controller, conversation.current
        self.transcript.show_questions(controller.questions if current else [], controller)
        if current in self.transcript.views and current and not self.visibleRegion().isEmpty():
            self._draw_turn(self.transcript.views[current])
            self._streaming.start(max(_STREAM_MS, int(1000 * _REST_FOR_EACH_DRAWING * (time.perf_counter() - began))))

    def _draw_turn(self, view: TurnView) -> None:
        conversation, turn = self.conversation, view.turn
        shown = conversation.controller.recording
        is_shown = bool(shown and turn.run and shown.id == turn.run)
        view.show_turn(
            conversation.message_of(turn), self._standing(turn), is_shown=is_shown, is_busy=conversation.is_busy
        )

    def _standing(self, turn: Turn) -> Standing | None:
        recording, live = turn.recording, self.conversation.controller.live
        trigger = self.launcher.window.commands.trigger
        if recording is None:
            return None
        if live and turn is self.conversation.current:
            if live.chosen:
                choices = {
                    "Continue": partial(trigger, "run.start"),
                    "Step over": partial(trigger, "run.step_over"),
                    "Show the state": partial(self.launcher.window.show_dock, "run"),
                }
                return Standing("paused", f"Paused at {words.step_name(live.chosen.span)}", choices)
            if live.questions:
                return Standing("waiting", "Waiting for your answer", {})
            return Standing("running", "Stopping…" if live.is_stopping else activity(recording), {})
        resume = partial(self._archive.resume, turn.run)
        again: dict[str, Command] = {
            "Try again": partial(self._try_again, turn),
            "Resume": partial(self.workspace.attempt, resume),
        }
        if self.conversation.is_callers:  # Resuming would add to the caller's thread.
            del again["Resume"]
        error = "" if recording.status == "stopped" else recording.secrets.scrub(recording.trace.error)
        text = error or f"{words.status_words(recording.status)}. The graph will not remember this turn."
        return Standing(words.status_look(recording.status), text, {} if live else again)

    def _draw_foot(self) -> None:
        conversation = self.conversation
        name, field = conversation.controller.session.plan.root.name, conversation.field
        invitation = f"Message {name}" if field == "message" else f"The {field} for {name}"
        inputs = conversation.controller.inputs
        if (files := list(inputs.file_fields())) and field not in inputs.fields():
            invitation = f"Drop or attach the {listing(files)} for {name}"
        self._chips.show_files(conversation.attached)
        self.composer.setPlaceholderText(_READ_ONLY if conversation.is_callers else invitation)
        self.composer.viewport().update()  # Qt does not repaint for a new placeholder.
        others = conversation.other_fields()
        if conversation.replacing:
            where = ", in a new branch" if conversation.would_branch(conversation.replacing) else ""
            self._aside.point(f"Editing your message{where}. Cancel (Esc)", self._escape, icon="pencil-outline")
        elif others:
            show_form = partial(self.launcher.window.show_dock, "run")
            self._aside.point(f"Sent with {listing(others)} from the Run panel", show_form, tone="muted")
        self._aside.setVisible(bool(conversation.replacing or others))
        self._draw_button()

    def _draw_button(self) -> None:
        if self.controller:
            is_stop = self.conversation.current is not None
            self._send.setText("Stop" if is_stop else "Send")
            self._send.setToolTip("Esc" if is_stop else "Enter. Shift+Enter starts a new line.")
            is_ready = bool(self.composer.text().strip() or self.conversation.attached)
            self._send.setEnabled(is_stop or (not self.controller.live and is_ready))
            theme.set_role(self._send, "" if is_stop else "primary")

    # Commands

    def _wire(self, view: TurnView) -> None:
        view.chosen.connect(partial(self._show_run, view.turn))
        view.tried_again.connect(partial(self._try_again, view.turn))
        view.edited.connect(partial(self._edit, view.turn))

    def _submit(self) -> None:
        if self.conversation.current and self.conversation.controller.questions:
            self.workspace.notify("Answer the question above first, or stop this turn.")
        elif self.conversation.controller.live and not self.conversation.current:
            self.workspace.notify("This tab has a run under way. Stop it, or let it end.")
        elif (message := self.composer.text().strip()) or self.conversation.attached:
            self.workspace.spawn(self.conversation.send(message))

    async def _choose_files(self) -> None:
        self._attach_files(await dialogs.ask_open_paths(self, "Attach Files", working_folder(self.session)))

    def _attach_files(self, paths: list[Path]) -> None:
        if self.session:
            found = (file for path in paths for file in (files_of(path) if path.is_dir() else [path]))
            self.conversation.attached += [file for file in found if file not in self.conversation.attached]
            self.composer.setFocus()
            self.refresh()

    def _detach(self, file: File) -> None:
        self.conversation.attached.remove(file)
        self.refresh()

    def _turn_to_question(self) -> None:
        if self.composer.hasFocus() and not self.composer.text():
            self.transcript.focus_answer()

    def _send_or_stop(self) -> None:
        self.composer.setFocus()
        if self.conversation.current:
            self.conversation.controller.drive(LiveRun.stop)
        else:
            self._submit()

    def _escape(self) -> None:
        if self.conversation.current:
            self.conversation.controller.drive(LiveRun.stop)
        elif turn := self.conversation.replacing:
            self.conversation.replacing = None
            self.conversation.attached = [file for file in self.conversation.attached if isinstance(file, Path)]
            self._clear_draft(self.conversation, without_mentions(self.conversation.message_of(turn)))
            self.refresh()

    def _begin(self) -> None:
        self.conversation.open("")
        self.composer.setFocus()

    def _edit(self, turn: Turn) -> None:
        if not self.conversation.is_busy:
            self._escape()
            self.conversation.replacing = turn
            self.conversation.attached += files_shown(turn.input)
            self._restore_draft(self.conversation, without_mentions(self.conversation.message_of(turn)))
            self.composer.setFocus()
            self.transcript.go_to_end()
            self.refresh()

    def _edit_last(self) -> None:
        if turns := self.conversation.turns:
            self._edit(turns[-1])

    def _try_again(self, turn: Turn) -> None:
        self.composer.setFocus()
        self.workspace.spawn(self.conversation.try_again(turn))

    def _show_run(self, turn: Turn) -> None:
        controller = self.conversation.controller
        if not controller.live and not (controller.recording and controller.recording.id == turn.run):
            self.workspace.spawn(self._archive.show_on(controller, turn.run))

    def _locate(self, ask: Ask) -> None:
        self.conversation.controller.focus(ask.span, ask.path)

    async def _delete(self, conversation: Conversation, name: str) -> None:
        text = "The graph forgets it. Its runs stay in Runs."
        if await dialogs.confirm(self, f"Delete the conversation “{name}”?", text, "Delete"):
            await conversation.delete(name)

    def _clear_draft(self, conversation: Conversation, message: str) -> None:
        """Whatever has been typed after the message stays."""
        draft = self._draft(conversation)
        if draft.lstrip().startswith(message):
            self._set_draft(conversation, draft.lstrip().removeprefix(message).lstrip())
        self.transcript.go_to_end()

    def _restore_draft(self, conversation: Conversation, message: str) -> None:
        self._set_draft(conversation, f"{message}\n{self._draft(conversation)}".strip())

    def _draft(self, conversation: Conversation) -> str:
        return self.composer.text() if conversation is self._typing_in else self._drafts.get(conversation, "")

    def _set_draft(self, conversation: Conversation, text: str) -> None:
        if conversation is self._typing_in:
            self.composer.set_text(text)
        else:
            self._drafts[conversation] = text


def _hint(plan: Plan, mode: str) -> str:
    lines = [
        f"Talk to {plan.root.name}. Each message is a run, which the canvas shows as it goes.",
        "" if remembers(plan) else "No agent remembers the conversation, so each message starts afresh.",
        "This is a dry run: a stand-in makes up the replies." if mode == "dry run" else "",
        "This is a trial: nothing outside the conversation is changed." if mode == "trial" else "",
    ]
    return "\n".join(filter(None, lines))
