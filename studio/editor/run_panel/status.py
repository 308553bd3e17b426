"""The run's state in one line."""

from PySide6.QtWidgets import QWidget

from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, label, row
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.steps.glyph import Glyph
from studio.engine.log.trace import Mode

_TIPS = {
    "dry run": "A stand-in makes up every reply. No model is contacted.",
    "trial": "The real models answer, but nothing outside the run is changed.",
}


class StatusLine(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._icon, self._status, self._facts = Glyph(), label(role="heading"), ElidedLabel(role="muted")
        self._mode = label("Dry run", "chip")
        self._mode.setFixedHeight(self.fontMetrics().height() + 3)
        self._shown: tuple[str, str, Mode] | None = None
        self.setLayout(row(self._icon, self._status, self._mode, self._facts))

    def show_run(self, controller: RunController, *, next_mode: Mode) -> None:
        recording, live = controller.recording, controller.live
        is_starting = live is not None and live.recording is not recording
        is_shown = recording is not None and not is_starting
        status = controller.status if is_shown else "running" if is_starting else ""
        headline = _headline(controller) if is_shown else "Starting…" if is_starting else "Not run yet"
        mode = recording.trace.mode if recording and is_shown else next_mode
        if (status, headline, mode) != self._shown:
            self._shown = (status, headline, mode)
            self._icon.setVisible(bool(status))
            self._icon.show_icon(theme.status_icon(words.status_look(status)))
            self._status.setText(headline)
            self._mode.setText(mode.capitalize())
            self._mode.setToolTip(_TIPS.get(mode, ""))
            self._mode.setVisible(mode != "live")
        self._facts.setText(_facts(controller) if is_shown else "")


def _headline(controller: RunController) -> str:
    live = controller.live
    if live and (live.is_stopping or live.is_pausing):
        return "Stopping…" if live.is_stopping else "Pausing before the next node…"
    if not live and controller.status == "running":
        return "Running in another process"
    return words.status_words(controller.status)


def _facts(controller: RunController) -> str:
    recording = controller.recording
    assert recording is not None
    usage, reused = recording.trace.usage, recording.progress.reused
    rewound = "" if controller.cursor is None else f"rewound to {words.duration(controller.shown.clock())} of "
    return words.joined(
        recording.only and f"{words.round_name(recording.only)} alone",
        rewound + words.duration(recording.seconds),
        words.tokens(usage),
        words.cost(usage),
        recording.forked_from and f"fork, {reused:,} reused",
    )
