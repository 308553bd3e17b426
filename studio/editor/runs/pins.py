"""One tab's pinned outputs. The settings hold only which step of which stored run each came from."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.editor.runs.recording import Recording
from studio.editor.runs.remembered import FileMemory
from studio.editor.sessions.moves import moved_paths
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.engine.log.reuse import Pin, config_digest, digest
from studio.engine.log.trace import Mode, SpanRecord, Trace


@dataclass(slots=True)
class _Held:
    pin: Pin
    run_id: str
    span: str
    mode: Mode
    """That of the run that it came from."""
    inside: str
    """A digest of the nodes in it, if it is a container."""
    input_differs: bool = False


class Pins(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace, session: Session, memory: FileMemory) -> None:
        super().__init__(session)
        self._workspace, self._session, self._memory = workspace, session, memory
        self._plan = session.plan
        self._held: dict[str, _Held] = {}
        session.plan_changed.connect(self._follow_plan)
        workspace.mode_changed.connect(self._show)

    def in_use(self) -> dict[str, Pin]:
        return {path: held.pin for path, held in self._held.items() if path in self._session.plan.nodes}

    def add(self, record: SpanRecord, run_id: str, trace: Trace) -> None:
        self._held[record.path] = _Held(Pin.of(record), run_id, record.span, trace.mode, self._inside(record.path))
        self._keep()

    def remove(self, *paths: str) -> None:
        for path in paths:
            self._held.pop(path, None)
        self._keep()

    def follow_run(self, recording: Recording) -> None:
        """Only a run can tell whether a pinned node now gets another input."""
        for path, held in self._held.items():
            if rounds := [record for record in recording.trace.by_path.get(path, ()) if record.pinned]:
                held.input_differs = all(record.end.get("stale") for record in rounds)
        self._show()

    async def restore(self) -> None:
        """A pin whose run has been deleted is gone."""
        for path, origin in self._memory.get("pins", {}).items():
            with suppress(StudioError, KeyError, TypeError):
                trace = await in_thread(partial(self._workspace.store.trace, origin["run"]))
                pin = Pin.of(trace.spans[origin["span"]])
                self._held.setdefault(path, _Held(pin, origin["run"], origin["span"], trace.mode, origin["inside"]))
                self._show()

    def _follow_plan(self) -> None:
        before, self._plan = self._plan, self._session.plan
        if self._held:
            moved = moved_paths(before, self._plan)
            self._held = {moved.get(path) or path: held for path, held in self._held.items()}
            self._keep()

    def _keep(self) -> None:
        self._memory.keep(
            pins={
                path: {"run": held.run_id, "span": held.span, "inside": held.inside}
                for path, held in self._held.items()
            }
        )
        self._show()

    def _show(self) -> None:
        self._session.overlay.set_pins({path: self._is_stale(path) for path in self.in_use()})
        self.changed.emit()

    def misleading(self, path: str) -> str:
        """The kind of run that gave the pin, if its output must not stand in the next one."""
        mode = self._held[path].mode
        return "" if mode in ("live", self._workspace.mode) or self._workspace.dry_run else mode

    def _is_stale(self, path: str) -> bool:
        held = self._held[path]
        has_changed = held.pin.is_stale(self._session.plan.nodes[path]) or held.inside != self._inside(path)
        return bool(self.misleading(path)) or held.input_differs or has_changed

    def _inside(self, path: str) -> str:
        node = self._session.plan.nodes.get(path)
        return digest([config_digest(each) for each in node.walk() if each.settings]) if node and node.body else ""
