"""Starts runs in the window's tabs, and ends them when a tab closes."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from PySide6.QtCore import QObject

from studio.base.code import in_thread
from studio.base.problems import GraphError, StudioError, counted
from studio.base.values import Json
from studio.editor.kit import dialogs, preferences
from studio.editor.kit.wording import below_root
from studio.editor.runs.controller import Notice, RunController
from studio.editor.runs.live import Given, LiveRun
from studio.editor.runs.notices import Edits, lost_corrections, say_while
from studio.editor.runs.progress import Progress
from studio.editor.runs.recording import Recording
from studio.editor.runs.renaming import follow_renaming
from studio.editor.runs.trust import is_trusted
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.engine.execution.scope import Responder
from studio.engine.log.trace import SpanRecord, Trace
from studio.engine.run import Run
from studio.runs.debugger import Debugger
from studio.runs.inputs import InputError, as_owner
from studio.runs.origin import resuming
from studio.runs.runner import Runner
from studio.runs.spec import ForkPoint, RunSpec, Setup
from studio.sdk import NO_MODEL
from studio.store.store import new_run_id
from studio.user.plans import plan_of

LEFT_WAITING = "waiting_runs"
"""The preference that lists the runs with a question open when the editor was quit."""
_QUIT_SECONDS = 3


@dataclass(frozen=True)
class Launch:
    """How a run differs from a plain one."""

    paused: bool = False
    until: str = ""
    """The path of a node to stop at."""
    fork: ForkPoint | None = None
    original: Trace | None = None
    """The run that `fork` names."""
    only: SpanRecord | None = None
    input: Mapping[str, Json] | None = None
    vars: Mapping[str, Json] = field(default_factory=dict)
    thread: str = ""
    """Makes it a turn of the thread of this name."""
    files: Sequence[Mapping[str, Json]] = ()
    """Those that its message mentions."""


class Launcher(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self.controllers: dict[Session, RunController] = {}
        self._live: set[LiveRun] = set()
        self._settings_version = 0
        self.workspace.settings_changed.connect(self._note_new_settings)
        self.workspace.opened.connect(self._open)
        self.workspace.closed.connect(self._close)
        self.workspace.close_guards.append(self._may_close)
        self.workspace.on_shutdown.append(self._shut_down)

    def __getitem__(self, session: Session) -> RunController:
        return self.controllers[session]

    @property
    def current(self) -> RunController | None:
        return self.controllers.get(self.workspace.current) if self.workspace.current else None

    def start(self, session: Session, launch: Launch | None = None) -> None:
        launch = launch or Launch()
        self[session].home = "chat" if launch.thread else "run"
        self._when_allowed(session, partial(self._start, self[session], launch))

    def fork(self, session: Session, span: str = "", edits: Edits | None = None) -> None:
        """Run the graph as it is now, reusing what is unchanged since the run shown. `span` runs again in any case."""
        controller = self[session]
        if original := controller.whole_run:
            edits = dict(edits or {})
            if draft := original.draft:
                edits[draft.span] = {**edits.get(draft.span, {}), draft.field: draft.usable()}
            point = ForkPoint(original.id, [span] if span and span not in edits else [], edits)
            input = None if controller.inputs.is_edited else original.trace.input
            self.start(session, Launch(fork=point, input=input, vars=original.vars, original=original.trace))

    async def run_alone(self, session: Session, path: str) -> None:
        """Run one node on the input that it had in the round looked at, or else when it last ran."""
        controller = self[session]
        rounds = [controller.focused, controller.whole_run and controller.whole_run.progress.current(path)]
        record = next((each for each in rounds if each and each.path == path and each.start), None)
        if record is None and controller.previous_id:
            earlier = await in_thread(partial(self.workspace.store.trace, controller.previous_id))
            record = next((each for each in reversed(earlier.by_path.get(path, [])) if each.start), None)
        if controller.is_closed:
            return
        if record is None:
            raise StudioError(f"{path.rpartition('>')[2]} has no input to remember yet. Run the graph as far as it.")
        vars = controller.whole_run.vars if controller.whole_run else {}
        self.start(session, Launch(only=record, input=record.input, vars=vars))

    def resume(self, session: Session, recording: Recording, given: Given | None = None) -> None:
        """Go on with a stored run, in a tab that holds its documents."""
        controller = self[session]
        if recording.only:
            raise StudioError("This run was of one node alone. Run that node again instead.")

        def go_on() -> None:
            pins = controller.pins.in_use() if recording.has_pins else {}
            plan = plan_of(session.document, vars=recording.vars) if recording.is_from_elsewhere else None
            store, budget = self.workspace.store, controller.inputs.budget()

            def spec() -> RunSpec:
                return replace(resuming(store, recording.id, plan=plan, has_pins=True), budget=budget, pins=pins)

            live = LiveRun(replace(recording, progress=Progress(), incoming=deque()), given)
            self._execute(controller, live, spec, None)

        self._when_allowed(session, go_on)

    def _when_allowed(self, session: Session, begin: Callable[[], None]) -> None:
        controller = self[session]

        async def begin_if_allowed() -> None:
            while not controller.is_closed and session.planner.busy:
                await asyncio.sleep(0.02)
            if controller.is_closed or not await is_trusted(self.window, session):
                return
            try:
                if not controller.is_closed and not controller.live:
                    begin()
            except StudioError as error:
                is_budget = str(error) == controller.inputs.budget_problem()
                holds = controller.inputs.budget_problem if is_budget else self._cause_of(session, error)
                say_while(self.workspace, controller, Notice(str(error)), holds)

        session.commit_pending()
        controller.inputs.keep()
        self.workspace.spawn(begin_if_allowed())

    def _start(self, controller: RunController, launch: Launch) -> None:
        session, only = controller.session, launch.only
        pins = {path: pin for path, pin in controller.pins.in_use().items() if not only or path != only.path}
        for path in pins:
            if mode := controller.pins.misleading(path):
                raise StudioError(f"{below_root(path)} is pinned to the output of a {mode}. Unpin it, or run a {mode}.")
        document, plan, workspace = session.document, session.plan, self.workspace
        choices, known_as = (workspace.model, workspace.dry_run, workspace.mode == "trial"), controller.identity
        input, budget = controller.inputs.values() if launch.input is None else launch.input, controller.inputs.budget()

        def spec() -> RunSpec:
            planned = plan_of(document, vars=launch.vars) if launch.vars else plan
            setup, thread = Setup(document, planned, launch.vars, *choices, known_as=known_as), launch.thread or None
            return RunSpec(
                setup,
                as_owner(planned, input),
                new_run_id(),
                thread=thread,
                budget=budget,
                fork=launch.fork,
                pins=pins,
                only=only,
                files=launch.files,
            )

        original = launch.fork.run_id if launch.fork else ""
        live = LiveRun(
            Recording(vars=launch.vars, plan=session.plan, forked_from=original, only=only.span if only else "")
        )
        live.recording.thread = launch.thread
        live.as_trial = lambda: self.workspace.spawn(self._try_instead(controller, live, launch))
        if launch.paused:
            live.pause()
        elif launch.until:
            live.debugger.run_to(launch.until)
        self._execute(controller, live, spec, launch)

    def _execute(
        self, controller: RunController, live: LiveRun, spec: Callable[[], RunSpec], launch: Launch | None
    ) -> None:
        """`spec` may block."""

        def make(debugger: Debugger, person: Responder) -> Run:
            return Runner(self.workspace.store).start(spec(), debugger=debugger, person=person)

        async def see_through() -> None:
            self._live.add(live)
            try:
                await controller.execute(live, make)
            except StudioError as error:
                if not controller.is_closed:
                    notice = self._refusal(controller.session, error, launch)
                    say_while(self.workspace, controller, notice, self._cause_of(controller.session, error))
            else:
                if not controller.is_closed:
                    self._conclude(controller, live.recording, launch.original if launch else None)
            finally:
                self._live.discard(live)

        controller.live = live  # At once, or a second key press could start another.
        controller.attention.emit("start")
        self.workspace.spawn(see_through())

    def _conclude(self, controller: RunController, recording: Recording, original: Trace | None) -> None:
        if record := recording.trace.spans.get(recording.only):
            controller.focus(record.span, record.path, reveal=False)
        else:
            controller.show_result(True)
        if recording.status == "failed" and (name := controller.inputs.empty_field_in(recording.trace.error)):
            inputs = controller.inputs
            notice = Notice(f"The input {name} is empty. Fill it in below, and run again.", "warning")
            say_while(self.workspace, controller, notice, lambda: name in inputs.fields() and not inputs.text(name))
        elif original and recording.status == "done":
            text, edits = lost_corrections(original, recording.trace)
            again = {"Fork with it": partial(self.fork, controller.session, "", edits)} if edits else {}
            if text:
                controller.say(Notice(text, "warning", again))
        controller.attention.emit("run")

    def _refusal(self, session: Session, error: StudioError, launch: Launch | None) -> Notice:
        if not isinstance(error, GraphError):
            return Notice(str(error))
        first, *others = error.problems
        if first.message == NO_MODEL and not others:
            choices = {"Connect a model": partial(self.window.commands.trigger, "model.connect")}
            if launch:
                choices["Dry run"] = partial(self._dry_run, session, launch)
            return Notice(
                "No model is connected. A dry run makes up the replies and contacts nothing.", "warning", choices
            )
        where = below_root(first.path)
        more = f" (and {counted(len(others), 'more problem')})" if others else ""
        text = f"The graph cannot run. {where + ': ' if where else ''}{first.message}{more}"
        return Notice(text, choices={"Show": partial(session.reveal, first.place, first.path)})

    def _cause_of(self, session: Session, error: StudioError) -> Callable[[], object]:
        """Tells whether what kept a run from starting is still so."""
        if isinstance(error, InputError):
            inputs = self[session].inputs
            typed, declared = dict(inputs.typed), inputs.schemas
            return lambda: (inputs.typed, inputs.schemas) == (typed, declared)
        if not isinstance(error, GraphError):
            return lambda: True
        message = error.problems[0].message
        if any(each.message == message for each in session.plan.errors):
            return lambda: any(each.message == message for each in session.plan.errors)

        def circumstances() -> tuple[object, ...]:
            return session.plan, self.workspace.mode, self.workspace.model, self._settings_version

        then = circumstances()
        return lambda: circumstances() == then

    def _note_new_settings(self) -> None:
        self._settings_version += 1

    def _dry_run(self, session: Session, launch: Launch) -> None:
        self.workspace.dry_run = True
        self.start(session, launch)

    async def _try_instead(self, controller: RunController, live: LiveRun, launch: Launch) -> None:
        """As a fork of the stopped run, so that what it has paid for is kept."""
        live.stop()
        while controller.live is live and not controller.is_closed:
            await asyncio.sleep(0.02)
        if not controller.is_closed:
            self.workspace.mode = "trial"
            self.start(controller.session, replace(launch, fork=ForkPoint(live.recording.id), original=None))

    def _open(self, session: Session) -> None:
        controller = self.controllers[session] = RunController(self.workspace, session)
        controller.changed.connect(self.window.commands.refresh)
        session.field_renamed.connect(partial(follow_renaming, controller))
        controller.breakpoints.noticed.connect(self.workspace.notify)

    def _close(self, session: Session) -> None:
        controller = self.controllers.pop(session)
        controller.close()
        if controller.live and not controller.live.ended.is_set():
            self.workspace.spawn(controller.live.put_aside())

    async def _may_close(self, session: Session) -> bool:
        live = self[session].live
        if live is None or live.recording.progress.is_idle:
            return True
        text = "Finished steps are kept, and you can resume the run from Runs."
        return await dialogs.confirm(self.window, f"Stop the run of {session.title}?", text, "Stop and Close")

    async def _shut_down(self) -> None:
        if waiting := [live.recording.id for live in self._live if live.questions]:
            preferences.remember(**{LEFT_WAITING: waiting})
        if ending := [self.workspace.spawn(live.put_aside()) for live in self._live]:
            await asyncio.wait(ending, timeout=_QUIT_SECONDS)
