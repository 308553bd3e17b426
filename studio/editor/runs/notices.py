"""What the Run panel says of a run that cannot start or has ended, for as long as that is true."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QObject

from studio.base.values import Json
from studio.editor.kit.wording import listing
from studio.editor.runs import figures as words
from studio.editor.runs.controller import Notice, RunController
from studio.editor.sessions.workspace import Workspace
from studio.engine.log.trace import Trace

Edits = Mapping[str, Mapping[str, Json]]
"""Span → values that a person put in its input."""


def say_while(workspace: Workspace, controller: RunController, notice: Notice, holds: Callable[[], object]) -> None:
    """The notice goes once its cause is mended."""
    signals = (
        controller.session.problems_changed,
        controller.inputs.changed,
        workspace.settings_changed,
        workspace.mode_changed,
    )

    def look() -> None:
        if controller.notice is notice and not controller.is_closed and not holds():
            controller.say(None)
        if controller.notice is not notice or controller.is_closed:
            while connections:
                QObject.disconnect(connections.pop())

    connections = [signal.connect(look) for signal in signals]
    controller.say(notice)


def lost_corrections(original: Trace, fork: Trace) -> tuple[str, Edits]:
    """Says which of the original's corrections a fork went without and why, and gives those that could be forced."""
    lines = []
    possible: dict[str, Mapping[str, Json]] = {}
    for span, record in original.spans.items():
        twin = fork.spans.get(span)
        if lost := {key: value for key, value in record.edits.items() if not twin or key not in twin.edits}:
            ran = twin is not None and bool(twin.start)
            why = "the value that it replaced has changed" if ran else "that step did not run"
            lines.append(f"{', '.join(lost)} at {words.step_name(span)}, as {why}")
            possible |= {span: lost} if ran else {}
    return (f"This fork went without your correction of {listing(lines, '; ')}." if lines else ""), possible
