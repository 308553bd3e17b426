"""One tab's run: which one is shown, at which moment, and which of its steps is looked at."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from studio.base.masking import Secrets
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.runs.breakpoints import Breakpoints
from studio.editor.runs.edges import fired_now
from studio.editor.runs.inputs import Inputs
from studio.editor.runs.live import Given, LiveRun, OpenQuestion, RunMaker
from studio.editor.runs.picks import is_picked
from studio.editor.runs.pins import Pins
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.editor.runs.remembered import UNFILED_KEY, FileMemory
from studio.editor.runs.rewinder import Rewinder
from studio.editor.sessions.run_marks import FiredEdge, NodeView
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.engine.control import Stop
from studio.engine.log.reuse import config_digest
from studio.engine.log.trace import SpanRecord
from studio.runs.facts import StoredFacts
from studio.runs.identity import Identity, new_id
from studio.runs.outcomes import open_questions
from studio.runs.threads import gather_threads
from studio.sdk.output import Answer
from studio.sdk.plan import Plan

NOTICE_MS = 30_000
_BATCH_MS = 40
_BATCH_SECONDS = 0.008
"""However many events wait, the window spends no longer than this on them at a time."""


@dataclass(frozen=True)
class Notice:
    """Something that the Run panel says until it is dismissed or a run starts. One without choices goes by itself."""

    text: str
    tone: str = "error"
    choices: Mapping[str, Callable[[], object]] = field(default_factory=dict)


class RunController(QObject):
    changed = Signal()
    """Anything but the mere progress of a run."""
    progressed = Signal()
    attention = Signal(str)
    """Why the user should look: `start`, `stop`, `breakpoints`, or `run` for a question, a notice or the end."""
    answered = Signal(object)
    """The `Given` with which the stored run that is shown should go on."""

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(session)
        self.session, session.runs = session, self
        self.memory = FileMemory(session)
        self.inputs = Inputs(session, self.memory)
        self.breakpoints = Breakpoints(session, self.memory)
        self.pins = Pins(workspace, session, self.memory)
        self.recording: Recording | None = None
        self.whole_run: Recording | None = None
        """The latest one shown that was not of one node alone."""
        self.previous_id = ""
        """The whole run before that; at first, the file's latest stored run."""
        self.live: LiveRun | None = None
        self.notice: Notice | None = None
        self.cursor: int | None = None
        """How many of the run's events are shown; None for all, and all that come."""
        self.prefers_result = False
        """The Run panel shows the result although a step is looked at."""
        self.home = "run"
        """The panel that shows the questions and the end of the run."""
        self.own_runs: set[str] = set()
        """The ids of those that this tab has executed."""
        self.is_closed = False
        self._stored_questions: tuple[object, list[OpenQuestion]] = (None, [])
        self._past = Progress()
        self._rewinder: Rewinder | None = None
        self._path = self._span = ""
        self._timer = QTimer(self, interval=_BATCH_MS)
        self._timer.timeout.connect(self._take_in)
        session.selection_changed.connect(self._follow_selection)
        session.reselected.connect(self._look_again)
        session.plan_changed.connect(self._follow_plan)
        session.overlay.picked.connect(self._follow_pick)
        self.breakpoints.changed.connect(self._rearm)
        self.pins.changed.connect(self.changed)
        self._has_file = session.path is not None
        session.file_changed.connect(partial(self._follow_file, workspace))

    def say(self, notice: Notice | None) -> None:
        self.notice = notice
        self.changed.emit()
        if notice:
            self.attention.emit("run")
        if notice and not notice.choices:
            QTimer.singleShot(NOTICE_MS, self, lambda: self.say(None) if self.notice is notice else None)

    def close(self) -> None:
        self.is_closed = True
        self._timer.stop()
        self.inputs.keep()

    # The run

    @property
    def status(self) -> str:
        if self.live and self.live.stops:
            return "paused"
        if self.live and self.live.questions:
            return "waiting"
        return self.recording.status if self.recording else ""

    @property
    def questions(self) -> list[OpenQuestion]:
        """A stored run is taken up only once there is an answer, so until then anyone else may give one too."""
        recording = self.recording
        if self.live or not recording or recording.status != "waiting":
            return self.live.questions if self.live else []
        if self._stored_questions[0] != (moment := (recording, events := len(recording.trace.events))):
            self._stored_questions = moment, [OpenQuestion(ask) for ask in open_questions(recording.trace)]
            for question in self._stored_questions[1]:
                question.reply.add_done_callback(partial(self._pass_on, question.ask.span, events))
        return self._stored_questions[1]

    @property
    def secrets(self) -> Secrets:
        recording = self.live.recording if self.live else self.recording
        return recording.secrets if recording else Secrets()

    def _pass_on(self, span: str, events: int, reply: Future[Answer | None]) -> None:
        self._stored_questions = (None, [])
        if answer := reply.result():
            self.answered.emit(Given(span, answer, events))
        self.changed.emit()

    @property
    def identity(self) -> Identity:
        """A graph without a file gets a key of its own. What is stored under that stays with it once it is saved."""
        known, unfiled = Identity.of(self.session.document), self.memory.get(UNFILED_KEY, "")
        if known.file or self.session.document.data.get("id"):
            return known._replace(keys=(*known.keys, unfiled)) if unfiled else known
        if not unfiled:
            self.memory.keep(**{UNFILED_KEY: (unfiled := new_id())})
        return Identity(known.name, "", (unfiled,))

    def _follow_file(self, workspace: Workspace) -> None:
        """Only this window knows the key that the graph had before its first save, and a server needs its facts too."""
        had_file, self._has_file = self._has_file, self.session.path is not None
        if self._has_file and not had_file and (graph := self.identity).keys[1:]:
            with suppress(StudioError):  # The next turn tries again.
                StoredFacts(lambda: workspace.store, graph).gather()
                gather_threads(workspace.store, graph, self.secrets)

    def show(self, recording: Recording | None) -> None:
        if recording is None or not recording.only:
            if self.whole_run and self.whole_run.id != (recording and recording.id):
                self.previous_id = self.whole_run.id
            self.whole_run, self.inputs.is_edited = recording, False
        self.recording, self.cursor, self.notice, self._span = recording, None, None, ""
        self._rewinder = None
        self.session.overlay.picks.clear()
        self._timer.start()
        self.repaint()

    async def execute(self, live: LiveRun, make: RunMaker) -> None:
        """The run that was shown stays until the new one has really started."""
        self.live, self.notice, live.recording.alive = live, None, True
        self.breakpoints.arm(live.debugger)
        self._timer.start()
        self.changed.emit()
        try:
            outcome = await live.execute(make)
            while live.recording.incoming and not self.is_closed:
                self._take_in()
                await asyncio.sleep(0.001)
            # A store that broke is known only after the last event.
            live.recording.trace.status, live.recording.trace.error = outcome.status, outcome.error
        finally:
            self.live, live.recording.alive = None, False
            self.own_runs.add(live.recording.id)
            if not self.is_closed:
                self.pins.follow_run(live.recording)
                self.repaint()

    def drive(self, command: Callable[[LiveRun], object]) -> None:
        """Give the running engine a command, and show its effect at once."""
        if self.live:
            command(self.live)
            self.seek(None)
            self._take_in()
            self.changed.emit()

    def catch_up(self) -> None:
        """Events have been handed to the recording that is shown."""
        if not self._timer.isActive():
            self._timer.start()

    def _rearm(self) -> None:
        if self.live:
            self.breakpoints.arm(self.live.debugger)
        self.changed.emit()

    def _take_in(self) -> None:
        live = self.live
        if live and live.recording is not self.recording and live.recording.incoming:
            self.show(live.recording)
        recording = self.recording
        has_news = recording is not None and recording.take_in(_BATCH_SECONDS)
        if recording and self.cursor is None and (changed := recording.progress.take_changed()):
            self.session.overlay.update(self._views(changed), self._fired())
        if has_news:
            self.progressed.emit()
        elif not live and not (recording and recording.alive):
            self._timer.stop()
        if live and live.recording is recording:
            self._look_at(live)

    def _look_at(self, live: LiveRun) -> None:
        chosen, asked = live.chosen, set(live.questions)
        if not live.look():
            return
        if live.chosen and live.chosen is not chosen:
            self.choose(live.chosen)
            self.attention.emit("stop")
        if not asked.issuperset(live.questions):
            self.prefers_result = True
            self.attention.emit("run")
        self.changed.emit()

    def last_values(self, path: str) -> Mapping[str, Json]:
        """What the node at `path` got when it last ran. Before that, the input that the next run gets."""
        for run in filter(None, (self.recording, self.whole_run)):
            if (record := run.progress.current(path)) and record.start:
                return run.secrets.scrub_value({**record.attributes, **record.input})  # type: ignore[no-any-return]
        return self.inputs.usable_values()

    def last_failure(self, path: str, key: str, value: Json) -> str:
        """Empty unless the node failed while its setting `key` had this value."""
        run = self.recording
        if not run or not run.plan or (record := run.progress.current(path)) is None or record.status != "failed":
            return ""
        is_same = (then := run.plan.nodes.get(path)) and then.config.get(key) == value
        return f"The last run failed: {run.secrets.scrub(record.error)}" if is_same else ""

    # The moment

    @property
    def shown(self) -> Progress:
        """The run as it stood at the cursor."""
        return self.recording.progress if self.recording and self.cursor is None else self._past

    def seek(self, cursor: int | None) -> None:
        events = self.recording.trace.events if self.recording else []
        cursor = None if cursor is None or cursor >= len(events) else max(cursor, 1)
        if cursor == self.cursor:
            return
        if self.recording and cursor is not None:
            self._rewinder = self._rewinder or Rewinder(self.recording.progress)
            self._past = self._rewinder.at(cursor)
            self._path, self._span = events[cursor - 1].path, events[cursor - 1].span
        self.cursor = cursor
        self.repaint()

    def step_in_time(self, direction: int) -> None:
        """Go to the start of the node before the cursor, or after it. Past the last one lies the present."""
        events = self.recording.trace.events if self.recording else []
        here = len(events) if self.cursor is None else self.cursor
        indexes = range(here - 2, -1, -1) if direction < 0 else range(here, len(events))
        found = next((index for index in indexes if events[index].event == "node_started"), None)
        if found is not None:
            self.seek(found + 1)
            self.focus(events[found].span, events[found].path)
        elif direction > 0:
            self.seek(None)
            if self.live and self.live.chosen:
                self.choose(self.live.chosen)

    def repaint(self) -> None:
        if self.cursor is None:
            self._past = Progress()
        self.session.overlay.replace(self._views(self.shown.paths), self._fired())
        self.changed.emit()

    def _follow_plan(self) -> None:
        if self.recording:
            self.repaint()

    def _fired(self) -> Collection[FiredEdge]:
        return fired_now(
            self.shown.fired_in(self.session.overlay.picks),
            self.recording.plan if self.recording else None,
            self.session.plan,
        )

    def _views(self, paths: Iterable[str]) -> dict[str, NodeView]:
        if self.recording is None:
            return {}
        progress, secrets = self.shown, self.recording.secrets
        alive = self.recording.alive or self.cursor is not None
        nodes, picks = self.session.plan.nodes, self.session.overlay.picks
        found = ((path, progress.view(path, secrets, alive=alive, node=nodes.get(path), picks=picks)) for path in paths)
        views = {path: view for path, view in found if view}
        return self._as_drawn(views, self.recording.plan) if self.recording.vars else views

    def _as_drawn(self, views: dict[str, NodeView], plan: Plan | None) -> dict[str, NodeView]:
        """Vars that were given for the run change its settings, and must not pass for an edit."""
        nodes = plan.nodes if plan else {}
        return {
            path: replace(view, config=config_digest(nodes[path]) if view.config and path in nodes else "")
            for path, view in views.items()
        }

    def _follow_pick(self) -> None:
        self._span = ""
        self.repaint()

    # The step

    @property
    def focused(self) -> SpanRecord | None:
        return self.shown.trace.spans.get(self._span) or self.shown.current(self._path, self.session.overlay.picks)

    @property
    def focused_stop(self) -> Stop | None:
        record = self.focused
        stops = self.live.stops if self.live and self.cursor is None else []
        return next((stop for stop in stops if record and stop.span == record.span), None)

    def focus(self, span: str, path: str, *, reveal: bool = True) -> None:
        if reveal and path in self.session.plan.nodes:
            self.session.reveal(path)
        self._path, self._span = path, span
        self.show_result(False)

    def show_result(self, prefers_result: bool) -> None:
        self.prefers_result = prefers_result
        self.changed.emit()

    def choose(self, stop: Stop) -> None:
        """Make `stop` the one that steps act on, and show it."""
        if self.live:
            self.live.chosen = stop
            if not is_picked(stop.span, self.session.overlay.picks):
                self.session.overlay.picks.clear()
                self.repaint()
            self.seek(None)
            self.focus(stop.span, stop.path)

    def _look_again(self) -> None:
        if self.prefers_result and self.session.selection.nodes:
            self.show_result(False)

    def _follow_selection(self) -> None:
        nodes = self.session.selected_nodes
        self._path, self._span = nodes[0].path if len(nodes) == 1 else "", ""
        self.prefers_result = False
        if self.recording:
            self.changed.emit()
