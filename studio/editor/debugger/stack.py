"""Where the run is: its stops, and the containers around the step that is looked at."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QListWidgetItem, QWidget

from studio.base.spans import Frame, stack_of
from studio.editor.forms.widgets import Message
from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import column, label, plain_tooltip
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.runs.live import LiveRun
from studio.engine.control import Stop

_REASONS = {"breakpoint": "breakpoint", "step": "step", "pause": "held", "failure": "failed"}
_MOST_STOPS = 200


class StackView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setMinimumWidth(120)
        self.stops, self.frames = RowList("Paused branches"), RowList("Stack")
        self._stops_title, self._trouble = _title(""), Message()
        self._trouble.setContentsMargins(8, 4, 4, 4)
        self._controller: RunController | None = None
        self._stops: list[Stop] = []
        self._frames: list[Frame] = []
        self._drawn: object = None
        self.setLayout(column(self._stops_title, self.stops, _title("Stack"), self.frames, self._trouble, spacing=0))
        for listed, choose in ((self.stops, self._choose_stop), (self.frames, self._choose_frame)):
            listed.setMinimumHeight(24)
            listed.itemClicked.connect(choose)
            listed.itemActivated.connect(choose)

    def draw(self, controller: RunController) -> None:
        live, record = controller.live, controller.focused
        chosen = live.chosen if live and controller.cursor is None else None
        stops = live.stops if live else []
        span = chosen.span if chosen else record.span if record else ""
        focused = record.span if record else ""
        self._controller = controller
        if (state := (stops, chosen, span, focused, chosen and chosen.retry)) == self._drawn:
            return
        self._drawn = state
        self._list_stops(stops, live)
        self._list_frames(span, focused, chosen)
        trouble = live.recording.secrets.scrub(_trouble(chosen)) if live and chosen else ""
        self._trouble.say(trouble if len(trouble) < 140 else trouble[:140] + "…")
        self._trouble.setToolTip(plain_tooltip(trouble))

    def _list_stops(self, stops: list[Stop], live: LiveRun | None) -> None:
        chosen = live.chosen if live else None
        has_choice = len(stops) > 1 or (bool(stops) and chosen is None)
        self._stops = stops[:_MOST_STOPS]
        self._stops_title.setText(f"Paused: {len(stops)}. A step runs only ▸")
        self._stops_title.setVisible(has_choice)
        self.stops.setVisible(has_choice)
        self.stops.clear()
        for stop in self._stops:
            icon = theme.icon("play", "warning") if stop is chosen else theme.icon("pause")
            item = self.stops.add_row(Row(words.round_name(stop.span), "", icon, _REASONS[stop.reason]))
            item.setToolTip(plain_tooltip(words.step_name(stop.span)))
            if stop is chosen:
                self.stops.setCurrentItem(item)

    def _list_frames(self, span: str, focused: str, stop: Stop | None) -> None:
        self._frames = stack_of(span)[::-1] if span else []
        self.frames.clear()
        for depth, frame in enumerate(self._frames):
            at_stop = stop if not depth else None
            icon = (
                theme.icon("play", "warning") if at_stop else theme.icon("layers-outline" if depth else "circle-small")
            )
            numbers = words.frame_numbers(frame)
            item = self.frames.add_row(Row(frame.name, numbers, icon, _REASONS[at_stop.reason] if at_stop else ""))
            item.setToolTip(plain_tooltip(frame.path))
            if frame.span == focused:
                self.frames.setCurrentItem(item)

    def _choose_stop(self, item: QListWidgetItem) -> None:
        if self._controller:
            self._controller.choose(self._stops[self.stops.row(item)])

    def _choose_frame(self, item: QListWidgetItem) -> None:
        frame = self._frames[self.frames.row(item)]
        if self._controller and frame is self._frames[-1]:
            self._controller.session.reveal(frame.path)
        elif self._controller:
            self._controller.focus(frame.span, frame.path)


def _title(text: str) -> QLabel:
    made = label(text, "muted")
    made.setAlignment(Qt.AlignmentFlag.AlignVCenter)
    made.setContentsMargins(8, 3, 4, 3)
    made.setMinimumWidth(1)
    return made


def _trouble(stop: Stop) -> str:
    return f"Will run again. {stop.error}" if stop.reason == "failure" and stop.retry else stop.error
