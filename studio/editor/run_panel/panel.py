"""The whole debugger: the input or the stack, the timeline, a question or a step or the result, and the watches."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QStackedWidget, QToolButton, QWidget

from studio.base.problems import counted
from studio.base.values import Json
from studio.editor.debugger.breakpoints import BreakpointsPanel
from studio.editor.debugger.stack import StackView
from studio.editor.debugger.watches import Watches
from studio.editor.forms.widgets import Command, IconButton, Link
from studio.editor.kit.drops import take_drops
from studio.editor.kit.widgets import column, holding, row, split
from studio.editor.run_panel.dropping import take_dropped
from studio.editor.run_panel.input_form import InputForm
from studio.editor.run_panel.notice_bar import NoticeBar
from studio.editor.run_panel.questions import Questions
from studio.editor.run_panel.status import StatusLine
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launcher
from studio.editor.runs.live import LiveRun
from studio.editor.runs.progress import streamed
from studio.editor.runs.recording import Recording
from studio.editor.sessions.session import Session
from studio.editor.steps.input_view import InputView
from studio.editor.steps.page import Page
from studio.editor.steps.pages import write_fields
from studio.editor.steps.panel import RunningPanel
from studio.editor.steps.report import Report
from studio.editor.steps.step_view import StepView
from studio.editor.timeline.waterfall import Waterfall
from studio.engine.execution.scope import Ask
from studio.engine.log.trace import Trace

_MOST_STREAMS = 3
_STREAM_TAIL = 12_000
_SHARED_TAIL = 200
_MOST_WRITTEN = 20


class RunPanel(RunningPanel):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.form, self.notice, self.status = InputForm(), NoticeBar(), StatusLine()
        self.questions, self.step, self.result = Questions(), StepView(launcher), Report("Result")
        self.stack, self.watches, self.breakpoints = StackView(), Watches(), BreakpointsPanel(launcher)
        self.timeline = Waterfall([launcher.window.commands[f"run.{name}"] for name in ("back", "forward", "present")])
        self.breakpoints_button = QToolButton()
        self.breakpoints_button.setCheckable(True)
        self.breakpoints_button.setAccessibleName("Breakpoints")
        self._links = [Link() for _ in range(7)]
        self._copy = IconButton("content-copy", "Copy the result as JSON", self._copy_result)
        self.tree = InputView()
        self._as_tree = IconButton("file-tree", "Show the result as a tree of plain values", self.refresh)
        self._as_tree.setCheckable(True)
        self.tree.add_button.hide()
        self._written: object = None
        self._front: QWidget | None = None
        self._pages = QStackedWidget()
        for page in (self.result, self.tree, self.step, self.questions, self.breakpoints):
            self._pages.addWidget(page)
        tools = (self._as_tree, self._copy, self.breakpoints_button)
        header = holding(row(self.status, None, *self._links, *tools, margin=(8, 1, 2, 1), spacing=10))
        header.setFixedHeight(26)
        self._left = QStackedWidget()
        self._left.addWidget(self.form)
        self._left.addWidget(self.stack)
        right = holding(column(header, split((self.timeline, 8), (self._pages, 12), (self.watches, 4)), spacing=0))
        self.setLayout(column(self.notice, (split((self._left, 2), (right, 8)), 1), spacing=0))
        self.breakpoints_button.toggled.connect(self.breakpoints.set_in_front)
        self.breakpoints_button.toggled.connect(lambda: self.draw(self.controller) if self.controller else None)
        for link in self._links:
            link.hide()
        self.notice.dismissed.connect(self._dismiss)
        self.form.field_chosen.connect(self._light)
        self.tree.field_chosen.connect(self._light)
        self.questions.document_shown.connect(launcher.window.docks.make_room)
        self.questions.located.connect(self._locate)
        self.workspace.mode_changed.connect(self.refresh)
        self.follow_workspace()
        take_drops(launcher.window, self, self._take_dropped)

    def attach(self, session: Session) -> None:
        super().attach(session)
        self.listen(session.problems_changed, self.refresh)

    def draw(self, controller: RunController) -> None:
        if not controller.session.planner.busy:  # Until then, finding the fields of a large graph would be done here.
            self.form.show_inputs(controller.inputs)
        self.form.setEnabled(self.form.inputs is controller.inputs)
        self.notice.show_notice(controller.notice)
        count = len(controller.breakpoints.marks)
        self.breakpoints_button.setText(f"Breakpoints ({count})" if count else "Breakpoints")
        self._front = None
        self.draw_progress(controller)

    def draw_progress(self, controller: RunController) -> None:
        recording, questions, step = controller.recording, controller.questions, controller.focused
        self.status.show_run(controller, next_mode=self.workspace.mode)
        self.questions.show_questions(questions, controller)
        shows_step = step is not None and not controller.prefers_result
        asks = questions and (not shows_step or any(each.ask.span == step.span for each in questions if step))
        page: QWidget = self.questions if asks else self.step if shows_step else self.result
        page = self.breakpoints if self.breakpoints_button.isChecked() else page
        self._draw_sides(controller, page)
        has_output = page is self.result and recording is not None and recording.trace.output is not None
        if has_output and recording and self._as_tree.isChecked():
            page = self.tree
            self.tree.show_input(recording.id, _latest_first(recording.trace), {}, recording.secrets, "")
        if page is not self._front:
            self._front = page
            self._pages.setCurrentWidget(page)
            self._copy.setVisible(has_output)
            self._as_tree.setVisible(has_output)
            self._offer_links(controller)
        if page is self.step:
            self.step.draw()
        elif page is self.result:
            self._draw_result(recording)

    def _draw_sides(self, controller: RunController, page: QWidget) -> None:
        is_paused = bool(controller.live and controller.live.stops)
        self._left.setCurrentWidget(self.stack if is_paused else self.form)
        needs_room = page is self.breakpoints or (page is self.questions and self.questions.shows_document)
        self.timeline.setVisible(controller.recording is not None and not needs_room)
        self.watches.setVisible(page is self.step and (is_paused or bool(controller.memory.get("watches", []))))
        for part in (self.stack, self.timeline, self.watches):
            if part.isVisibleTo(self):
                part.draw(controller)

    def _draw_result(self, recording: Recording | None) -> None:
        is_alive = recording is not None and recording.alive
        subject = (recording, is_alive, 0 if recording is None or is_alive else len(recording.trace.events))
        if is_alive or subject != self._written:
            self._written = subject
            self.result.show_page(_result_page(recording), subject, grows=is_alive)

    def _offer_links(self, controller: RunController) -> None:
        recording, commands = controller.recording, self.launcher.window.commands
        step = (recording and recording.trace.spans.get(recording.failed_span)) or controller.focused
        links: list[tuple[str, Command]] = []
        if controller.live and controller.live.chosen and controller.live.chosen.reason == "failure":
            links.append(("Try again", partial(self.workspace.attempt, partial(controller.drive, _try_again))))
        if self._pages.currentWidget() is self.step:
            back = "Show the question" if controller.questions else "Show the result"
            links.append((back, partial(controller.show_result, True)))
        elif step and self._pages.currentWidget() is self.result:
            links.append((f"Go to {words.round_name(step.span)}", partial(controller.focus, step.span, step.path)))
        if commands["assistant.why"].isEnabled():
            links.append(("Ask why", partial(commands.trigger, "assistant.why")))
        if commands["run.resume"].isEnabled():
            links.append(("Resume", partial(commands.trigger, "run.resume")))
        if recording and recording.forked_from and commands["run.compare"].isEnabled():
            links.append(("Compare", partial(commands.trigger, "run.compare")))
        if commands["run.fork"].isEnabled():
            links.append(("Fork", partial(commands.trigger, "run.fork")))
        if pins := controller.pins.in_use():
            links.append((f"Remove {counted(len(pins), 'pin')}", partial(commands.trigger, "run.unpin_all")))
        for link, (caption, command) in zip(self._links, links, strict=False):
            link.point(caption, command)
            link.setToolTip(_TIPS.get(caption, ""))
        for index, link in enumerate(self._links):
            link.setVisible(index < len(links))

    def _take_dropped(self, paths: list[Path], under: QWidget | None) -> None:
        if self.controller:
            self.workspace.spawn(take_dropped(self, self.controller, paths, self.form.field_of(under)))

    def _light(self, field: str) -> None:
        if self.session:
            self.session.select_field("" if field == self.session.field else field)

    def _dismiss(self) -> None:
        if self.controller:
            self.controller.say(None)

    def _locate(self, ask: Ask) -> None:
        if self.controller:
            self.controller.focus(ask.span, ask.path)

    def _copy_result(self) -> None:
        if self.controller and (recording := self.controller.recording):
            QApplication.clipboard().setText(recording.secrets.dumps(recording.trace.output, indent=2))


_TIPS = {
    "Try again": "Run the failed node again, and go on. Continue lets the failure stand.",
    "Ask why": "The Assistant reads this run, and may propose a mend.",
    "Resume": "Go on where it stopped, with the graph as it was then.",
    "Fork": "Run the graph as it is now, reusing every result that your changes leave alone.",
    "Compare": "Compare this fork with its original, node by node.",
}


def _try_again(live: LiveRun) -> None:
    live.set_draft()
    if live.chosen:
        live.chosen.retry = True
        live.debugger.resume()


def _result_page(recording: Recording | None) -> Page:
    page = Page(recording.secrets if recording else None)
    if recording is None:
        page.say("Press F5 to run. F9 sets a breakpoint on the selected node, and F11 starts step by step.")
    elif recording.alive:
        _write_streams(page, recording)
    elif recording.trace.output is not None:
        if written := _written_files(recording)[:_MOST_WRITTEN]:
            page.heading("Written")
        for path in written:
            page.file_on_disk(path)
        write_fields(page, _latest_first(recording.trace))
        if not recording.trace.output:
            page.say("No field reached EXIT.")
    elif recording.status in ("stopped", "interrupted"):
        page.say("The finished steps are kept. Resume goes on from there, and repeats none of them.")
    else:
        page.say(recording.trace.error, "error" if recording.status == "failed" else "warning")
    return page


def _written_files(recording: Recording) -> list[Path]:
    """A node that writes a file names it in the note of its result, and needs its folder."""
    paths: dict[Path, None] = {}
    for node in recording.plan.nodes.values() if recording.plan and recording.trace.mode == "live" else ():
        if (kind := node.sound_kind) and kind.works_on_copies:
            notes = (note.data for record in recording.trace.by_path.get(node.path, ()) for note in record.notes)
            names = [note["details"]["id"] for note in notes if note.get("kind") == "tool_result"]
            folders = (Path(need.name).absolute() for need in kind.needs(node) if need.kind == "folder")
            paths |= dict.fromkeys(folder / name for folder in folders for name in names)
    return list(paths)


def _latest_first(trace: Trace) -> dict[str, Json]:
    """The result, led by what was written last. Fields that came with the input follow."""
    output, order = trace.output or {}, dict[str, None]()
    for event in reversed(trace.events):
        if len(order) == len(output):
            break
        if event.event == "node_finished" and not trace.spans[event.span].is_container:
            order.update((key, None) for _, key, _ in trace.spans[event.span].deltas if key in output)
    return {key: output[key] for key in (*order, *output)}


def _write_streams(page: Page, recording: Recording) -> None:
    spans = sorted(recording.progress.working)
    if len(spans) > _MOST_STREAMS:
        page.say(f"{len(spans):,} nodes are running. Click one to read its reply as it comes.")
        return
    tail = _STREAM_TAIL if len(spans) == 1 else _SHARED_TAIL
    step = tail // 2  # The start moves seldom, so that most updates only add to the end.
    for span in spans:
        record = recording.trace.spans[span]
        is_thinking = bool(record.thinking and not record.text)
        page.heading(words.step_name(span), "thinking" if is_thinking else "")
        if text := streamed(record.text or record.thinking, recording.secrets):
            shown = text if len(text) <= tail else "…" + text[(len(text) // step - 1) * step :]
            page.value(shown, "aside" if is_thinking else "")
