"""Run control: breakpoints, pausing and stepping. Its commands may be called from any thread."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from studio.base.expressions import Expression
from studio.base.problems import StudioError
from studio.base.spans import Frame, is_inside, parent_span, stack_of
from studio.base.values import Json, freeze
from studio.sdk.plan import Plan
from studio.sdk.state import State


@dataclass(eq=False)
class Stop:
    """A node that is held before it runs, or after it failed."""

    path: str
    span: str
    reason: Literal["breakpoint", "step", "pause", "failure"]
    """`pause` is also what holds a parallel branch while another is at a breakpoint."""
    state: State
    is_container: bool
    _previewer: Callable[[Mapping[str, Json]], Awaitable[Json]]
    error: str = ""
    """The failure, or why the breakpoint's condition could not be tested."""
    edits: dict[str, Json] = field(default_factory=dict)
    retry: bool = False
    """Set this after a failure to run the node again. An edit sets it too."""
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    _released: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def stack(self) -> list[Frame]:
        return stack_of(self.span)

    @property
    def values(self) -> dict[str, Json]:
        """The state as the node will see it."""
        return {**self.state, **self.edits}

    def edit(self, key: str, value: Json) -> None:
        """Change a field of the node's input. The change travels on, and is marked in the log."""
        self.edits[key] = freeze(value)
        self.retry = True

    async def preview(self) -> Json:
        """The exact request that an agent is about to send; None for other nodes."""

        async def compute() -> Json:
            return await self._previewer(self.edits)

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(compute(), self._loop))


class RunControl:
    """While one node is held, every other branch is held before its next node. A step runs only the chosen one."""

    def __init__(self, on_stop: Callable[[Stop], None] | None = None) -> None:
        self._conditions: Mapping[str, Sequence[Expression | None]] = {}
        """Path → conditions, of which one must hold. Replace it as a whole to change it during a run."""
        self.break_on_failure = False
        self._on_stop = on_stop
        self._lock = threading.RLock()
        self._stops: list[Stop] = []
        self._holding = False
        self._free = ""
        """The container that is being stepped over or out of."""
        self._stepped = ""
        self._target = ""
        self._ended = False
        self._watchers: list[Callable[[], object]] = []

    @property
    def stops(self) -> list[Stop]:
        with self._lock:
            return list(self._stops)

    @property
    def current(self) -> Stop | None:
        """The stop that a step acts on unless it is given another."""
        stops = self.stops
        causes = [stop for stop in stops if stop.reason != "pause"]
        return causes[-1] if causes else stops[0] if stops else None

    def pause(self) -> None:
        """Hold every branch before its next node. Before a run, this stops at its first node."""
        with self._lock:
            self._holding, self._free = True, ""

    def resume(self) -> None:
        self.run_to("")

    def run_to(self, path: str) -> None:
        """Go on until the node at `path`, or a breakpoint."""
        with self._lock:
            self._holding, self._free, self._stepped, self._target = False, "", "", path
            self._release(self.stops)

    def step_over(self, stop: Stop | None = None) -> None:
        if stop := stop or self.current:
            self._step(stop, stop.span)

    def step_into(self, stop: Stop | None = None) -> None:
        if stop := stop or self.current:
            self._step(stop, "")

    def step_out(self, stop: Stop | None = None) -> None:
        if stop := stop or self.current:
            self._step(stop, parent_span(stop.span))

    async def wait(self) -> Stop | None:
        """The current stop, as soon as there is one; None once the run has ended."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        while True:
            with self._lock:
                if self._stops or self._ended:
                    return self.current
                changed.clear()
                self._watchers.append(lambda: loop.call_soon_threadsafe(changed.set))
            await changed.wait()

    def _step(self, stop: Stop, free: str) -> None:
        with self._lock:
            self._holding, self._free, self._stepped = True, free, free or stop.span
            self._release([each for each in self._stops if each is stop or (free and is_inside(each.span, free))])

    def _release(self, stops: Sequence[Stop]) -> None:
        for stop in stops:
            self._stops.remove(stop)
            stop._loop.call_soon_threadsafe(stop._released.set)

    def _announce(self) -> None:
        watchers, self._watchers = self._watchers, []
        for watcher in watchers:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                watcher()

    def _attach(self, plan: Plan) -> None:
        self._ended = False


class Gate:
    """The engine's side of a `RunControl`, for one run."""

    def __init__(self, control: RunControl, plan: Plan) -> None:
        self._control = control
        control._attach(plan)

    @property
    def holds_failures(self) -> bool:
        return self._control.break_on_failure

    def close(self) -> None:
        control = self._control
        with control._lock:
            control._stops.clear()
            control._ended, control._holding, control._free, control._stepped, control._target = True, False, "", "", ""
            control._announce()

    def reason_to_stop(
        self, path: str, span: str, state: State
    ) -> tuple[Literal["breakpoint", "step", "pause"], str] | None:
        control = self._control
        for condition in control._conditions.get(path, ()):
            try:
                if condition is None or condition.evaluate({"round": _round_of(span), **state}):
                    return "breakpoint", ""
            except StudioError as error:
                return "breakpoint", f"the breakpoint's condition failed: {error}"
        if path == control._target:
            return "step", ""
        if control._holding and not (control._free and is_inside(span, control._free)):
            return "step" if control._stepped else "pause", ""
        return None

    async def hold(self, stop: Stop, held: Callable[[], None]) -> None:
        control = self._control
        with control._lock:
            if stop.reason in ("breakpoint", "failure") or stop.path == control._target:
                control._free, control._target = "", ""
            control._holding, control._stepped = True, ""
            control._stops.append(stop)
            control._announce()
        try:
            held()
            if control._on_stop:
                control._on_stop(stop)
            await stop._released.wait()
        finally:
            with control._lock:
                if stop in control._stops:
                    control._stops.remove(stop)


def _round_of(span: str) -> int:
    """The innermost round of a cycle or pass of a loop."""
    for frame in reversed(stack_of(span)):
        if frame.iteration or frame.rounds:
            return frame.iteration or frame.rounds[-1]
    return 1
