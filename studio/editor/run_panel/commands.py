"""The Run and Debug menus."""

from collections.abc import Callable
from functools import partial
from typing import Any

from studio.base.code import in_thread
from studio.cluster.tickets import Tickets
from studio.editor.history.comparison import compare_runs
from studio.editor.runs.archive import Archive
from studio.editor.runs.breakpoints import Mark
from studio.editor.runs.controller import RunController
from studio.editor.runs.launcher import Launch, Launcher
from studio.editor.runs.live import LiveRun
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.engine.control import RunControl, Stop
from studio.engine.log.trace import SpanRecord
from studio.sdk.plan import PlannedNode

Command = Callable[[RunController], object]
Step = Callable[[RunControl, Stop], None]


class RunCommands:
    def __init__(self, launcher: Launcher, archive: Archive) -> None:
        self._launcher, self._archive = launcher, archive
        self._add_running()
        self._add_stepping()
        self._add_breakpoints()
        self._add_reuse()

    def _add(self, group: str, name: str, title: str, run: Command, enabled: Command, **looks: Any) -> None:
        def on_tab(command: Command) -> Callable[[Session], object]:
            return lambda session: session in self._launcher.controllers and command(self._launcher[session])

        looks = {"menu": "Run", "group": group, **looks}
        row = Action(f"run.{name}", title, on_tab(run), enabled=on_tab(enabled), **looks)
        self._launcher.window.commands.add(row)

    def _add_running(self) -> None:
        add = partial(self._add, "0 run")
        add("start", "Run", self._run, _can_go, shortcut="F5", icon="play", toolbar=True, labelled=True)
        add("pause", "Pause", _drive(LiveRun.pause), _can_pause, shortcut="Ctrl+F6", icon="pause", toolbar=True)
        add("stop", "Stop", self._stop, _can_stop, shortcut="Shift+F5", icon="stop", toolbar=True)
        add("resume", "Resume This Run", self._resume, _can_resume, icon="play-pause")
        add(
            "clear",
            "Clear the Run from the Canvas",
            lambda tab: tab.show(None),
            lambda tab: tab.recording and not tab.live,
        )

    def _add_stepping(self) -> None:
        add = partial(self._add, "1 step", menu="Debug")
        for name, step, key in (("Over", RunControl.step_over, "F10"), ("Into", RunControl.step_into, "F11")):
            run, icon = partial(self._step, step), f"debug-step-{name.lower()}"
            add(f"step_{name.lower()}", f"Step {name}", run, _can_step, shortcut=key, icon=icon, toolbar=True)
        out = partial(self._step, RunControl.step_out)
        add("step_out", "Step Out", out, _chosen, shortcut="Shift+F11", icon="debug-step-out", toolbar=True)
        add("to_node", "Run to This Node", self._run_to, _can_run_to, shortcut="Ctrl+F10", context=("node",))
        back, forward = (lambda tab: tab.step_in_time(-1)), (lambda tab: tab.step_in_time(1))
        add("back", "Step Back", back, lambda tab: tab.recording, shortcut="Alt+Left", icon="step-backward")
        add("forward", "Step Forward", forward, _is_rewound, shortcut="Alt+Right", icon="step-forward")
        add("present", "Back to the Present", lambda tab: tab.seek(None), _is_rewound, icon="skip-forward", menu="")

    def _add_breakpoints(self) -> None:
        add = partial(self._add, "2 breakpoints", menu="Debug", context=("node",))
        add("breakpoint", "Toggle Breakpoint", _toggle_here, _has_nodes, shortcut="F9", icon="record-circle-outline")
        add("break_everywhere", "Break on Every Instance", _toggle_everywhere, _has_instances, shortcut="Shift+F9")
        add("break_if", "Break If…", _break_if, _has_one_node, shortcut="Ctrl+F9")
        add = partial(self._add, "2 breakpoints", menu="Debug")
        add("break_on_failure", "Break on Any Failure", _toggle_on_failure, bool, checked=self._breaks_on_failure)
        add("no_breakpoints", "Remove All Breakpoints", _remove_breakpoints, lambda tab: tab.breakpoints.marks)

    def _add_reuse(self) -> None:
        add = partial(self._add, "3 reuse")
        add("fork", "Fork: Run Only What Changed", self._fork, _can_fork, shortcut="Ctrl+F5", icon="source-fork")
        add("fork_here", "Fork from This Step", self._fork_here, _can_fork_here, context=("node",))
        add(
            "alone", "Run This Node Alone", self._run_alone, _can_run_alone, shortcut="Ctrl+Shift+F5", context=("node",)
        )
        add("pin", "Pin or Unpin Output", _toggle_pin, _can_pin, icon="pin-outline", context=("node",))
        add(
            "unpin_all",
            "Remove All Pins",
            lambda tab: tab.pins.remove(*tab.pins.in_use()),
            lambda tab: tab.pins.in_use(),
            menu="",
        )
        add("compare", "Compare with the Run Before", self._compare, _can_compare, icon="compare-horizontal")

    def _breaks_on_failure(self) -> bool:
        return (tab := self._launcher.current) is not None and tab.breakpoints.on_failure

    def _run(self, tab: RunController) -> None:
        if tab.live:
            _go_on(tab, lambda live: live.debugger.resume())
        else:
            self._launcher.start(tab.session)

    def _step(self, step: Step, tab: RunController) -> None:
        if stop := _chosen(tab):
            _go_on(tab, lambda live: step(live.debugger, stop))
        else:
            self._launcher.start(tab.session, Launch(paused=True))

    def _stop(self, tab: RunController) -> object:
        if tab.live or not tab.recording:
            return _drive(LiveRun.stop)(tab)
        return in_thread(partial(Tickets(self._launcher.workspace.store).stop, tab.recording.id))

    def _run_to(self, tab: RunController) -> None:
        path = _placed(tab)[0].path
        if tab.live:
            _go_on(tab, lambda live: live.debugger.run_to(path))
        else:
            self._launcher.start(tab.session, Launch(until=path))

    async def _resume(self, tab: RunController) -> None:
        if tab.recording:
            await self._archive.resume(tab.recording.id)

    def _fork(self, tab: RunController) -> None:
        self._launcher.fork(tab.session)

    def _fork_here(self, tab: RunController) -> None:
        if record := tab.focused:
            self._launcher.fork(tab.session, record.span)

    async def _run_alone(self, tab: RunController) -> None:
        await self._launcher.run_alone(tab.session, _path(tab))

    async def _compare(self, tab: RunController) -> None:
        if tab.recording:
            await compare_runs(self._launcher.window, _run_before(tab), tab.recording.id)


def _go_on(tab: RunController, command: Callable[[LiveRun], object]) -> None:
    tab.session.commit_pending()
    if tab.live:
        tab.live.set_draft()
    tab.drive(command)


def _drive(command: Callable[[LiveRun], object]) -> Command:
    return lambda tab: tab.drive(command)


def _can_stop(tab: RunController) -> bool:
    return tab.live is not None or bool(tab.recording and tab.recording.is_with_workers)


def _is_rewound(tab: RunController) -> bool:
    return tab.cursor is not None


def _chosen(tab: RunController) -> Stop | None:
    return tab.live.chosen if tab.live else None


def _can_go(tab: RunController) -> bool:
    return tab.live is None or bool(tab.live.stops) or tab.live.is_pausing


def _can_step(tab: RunController) -> bool:
    return tab.live is None or tab.live.chosen is not None


def _can_pause(tab: RunController) -> bool:
    return tab.live is not None and not tab.live.stops and not tab.live.is_pausing


def _can_resume(tab: RunController) -> bool:
    return bool(tab.recording and not tab.live and not tab.recording.only and tab.status not in ("done", "running"))


def _placed(tab: RunController) -> list[PlannedNode]:
    """The selected nodes, unless they are those of a template that is open by itself."""
    return [] if tab.session.location.template else tab.session.selected_nodes


def _path(tab: RunController) -> str:
    """The node that a command is about: that of the step looked at, or else the selected one."""
    nodes = _placed(tab)
    return record.path if (record := tab.focused) else nodes[0].path if len(nodes) == 1 else ""


def _can_run_to(tab: RunController) -> bool:
    return len(_placed(tab)) == 1


def _has_nodes(tab: RunController) -> bool:
    return bool(tab.session.selection.nodes)


def _has_one_node(tab: RunController) -> bool:
    return len(tab.session.selected_nodes) == 1


def _has_instances(tab: RunController) -> bool:
    session = tab.session
    is_shared = session.uses(session.scope) > 1 or session.location.template
    return any(is_shared or node.templates for node in session.selected_nodes)


def _marks_here(tab: RunController) -> list[Mark]:
    everywhere = [Mark.everywhere(node, tab.session) for node in tab.session.selected_nodes]
    return [Mark.at(node.path) for node in _placed(tab)] or everywhere


def _toggle_here(tab: RunController) -> None:
    """A dot that comes from a breakpoint on every instance goes with that breakpoint."""
    everywhere = [Mark.everywhere(node, tab.session) for node in tab.session.selected_nodes]
    is_everywhere = all(tab.breakpoints.index_of(mark) is not None for mark in everywhere)
    tab.breakpoints.toggle(everywhere if is_everywhere else _marks_here(tab))


def _toggle_everywhere(tab: RunController) -> None:
    tab.breakpoints.toggle([Mark.everywhere(node, tab.session) for node in tab.session.selected_nodes])


def _break_if(tab: RunController) -> None:
    mark = _marks_here(tab)[0]
    if tab.breakpoints.index_of(mark) is None:
        tab.breakpoints.toggle([mark])
    tab.attention.emit("breakpoints")
    tab.breakpoints.condition_wanted.emit(tab.breakpoints.index_of(mark))


def _toggle_on_failure(tab: RunController) -> None:
    tab.breakpoints.set_on_failure(not tab.breakpoints.on_failure)


def _remove_breakpoints(tab: RunController) -> None:
    tab.breakpoints.replace_all([])


def _can_fork(tab: RunController) -> bool:
    return bool(tab.whole_run and not tab.live)


def _can_fork_here(tab: RunController) -> bool:
    return _can_fork(tab) and tab.focused is not None


def _can_run_alone(tab: RunController) -> bool:
    return bool(not tab.live and _path(tab) and (tab.recording or tab.previous_id))


def _result(tab: RunController) -> SpanRecord | None:
    return record if (record := tab.focused) and record.has_result and not record.pinned else None


def _can_pin(tab: RunController) -> bool:
    return _result(tab) is not None or _path(tab) in tab.session.overlay.pins


def _toggle_pin(tab: RunController) -> None:
    if _path(tab) in tab.session.overlay.pins:
        tab.pins.remove(_path(tab))
    elif tab.recording and (record := _result(tab)):
        tab.pins.add(record, tab.recording.id, tab.recording.trace)


def _run_before(tab: RunController) -> str:
    if tab.recording and tab.recording.only and tab.whole_run:
        return tab.whole_run.id
    return (tab.recording and tab.recording.forked_from) or tab.previous_id


def _can_compare(tab: RunController) -> bool:
    return bool(tab.recording and not tab.live and _run_before(tab) not in ("", tab.recording.id))
