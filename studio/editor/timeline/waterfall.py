"""The waterfall's scrolling, mouse and keys."""

from bisect import bisect_right
from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer
from PySide6.QtGui import QAction, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolButton, QToolTip, QWidget

from studio.editor.kit import theme, widgets
from studio.editor.kit.widgets import ICON_SIZE, plain_tooltip
from studio.editor.runs import figures as words
from studio.editor.runs.controller import RunController
from studio.editor.timeline.painting import ARROW, INDENT, ROW, RULER, Drawing, facts_of
from studio.editor.timeline.rows import SpanRow, SpanRows
from studio.editor.timeline.scale import Scale

_NAMES_SHARE, _NAMES_LEAST, _NAMES_MOST = 0.45, 110, 260
_RIGHT_MARGIN, _GRIP = 10, 5
_KEY = Qt.Key


class Waterfall(QAbstractScrollArea):
    def __init__(self, rewinding: Sequence[QAction]) -> None:
        super().__init__()
        buttons = QWidget(self)  # They stand in the ruler, over the column of names.
        buttons.setLayout(widgets.row(*map(_button, rewinding), spacing=0))
        buttons.setGeometry(4, 0, RULER * len(rewinding), RULER)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Timeline")
        self.setMinimumWidth(200)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self.scale, self.spans = Scale(), SpanRows()
        self._controller: RunController | None = None
        self._selected = ""
        self._dragged_to: float | None = None
        # Going back folds the run again from its start, so moves that come meanwhile become one.
        self._seeking = QTimer(self, singleShot=True, interval=0)
        self._seeking.timeout.connect(self._seek)

    def draw(self, controller: RunController) -> None:
        self._controller, recording = controller, controller.recording
        bar = self.verticalScrollBar()
        follows = bar.value() == bar.maximum() and controller.cursor is None
        if recording is None or recording.trace is not self.spans.trace:
            self.spans, self.scale = SpanRows(recording.trace if recording else None), Scale()
        self.spans.catch_up()
        self.scale.total = recording.seconds if recording else 1
        self._fit()
        if follows and recording and recording.alive:
            bar.setValue(bar.maximum())
        record = controller.focused
        if (selected := record.span if record else "") != self._selected:
            self._selected = selected
            self._scroll_to(self.spans.index_of(selected))
            self.setAccessibleDescription(words.step_name(selected) if record else "")
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        controller, area = self._controller, self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(area, theme.color("panel"))
            if not (controller and controller.recording and controller.recording.trace is self.spans.trace):
                return
            drawing = Drawing(painter, area, self.scale, controller.recording, controller.cursor)
            drawing.grid()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            first = self.verticalScrollBar().value()
            for number, row in enumerate(self.spans.rows[first : first + self._rows_in_view + 1]):
                span = row.record.span
                arrow = "chevron-right" if span in self.spans.folded else "chevron-down"
                arrow = arrow if self.spans.has_inside(span) else ""
                drawing.row(row, RULER + number * ROW, arrow=arrow, is_selected=span == self._selected)
            drawing.ruler()
            drawing.playhead()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ToolTip or not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        row, recording = self._row_at(event.y()), self._controller and self._controller.recording
        text = "Drag to rewind. Ctrl+wheel zooms." if event.y() < RULER else ""
        if row and recording and recording.trace is self.spans.trace:
            facts = words.joined(facts_of(row.record, recording), words.cost(row.record.usage))
            text = f"{words.step_name(row.record.span)}\n{facts}"
        QToolTip.showText(event.globalPos(), plain_tooltip(text), self)
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = event.position()
        if event.button() == Qt.MouseButton.LeftButton and self._grips(at):
            self._drag(at.x())
        elif self._controller and (row := self._row_at(at.y())):
            span = row.record.span
            if self.spans.has_inside(span) and at.x() < 2 + row.depth * INDENT + ARROW:
                self._fold(span, span not in self.spans.folded)
            else:
                self._select(row)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_to is not None:
            self._drag(event.position().x())
        elif self._grips(event.position()):
            self.viewport().setCursor(Qt.CursorShape.SplitHCursor)
        else:
            self.viewport().unsetCursor()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._seek()
        self._dragged_to = None

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn, keys = event.angleDelta(), event.modifiers()
        if keys & Qt.KeyboardModifier.ControlModifier:
            self.scale.zoom_at(max(event.position().x(), self.scale.left), 1.25 ** (turn.y() / 120))
        elif keys & Qt.KeyboardModifier.ShiftModifier or abs(turn.x()) > abs(turn.y()):
            self.scale.pan(-(turn.x() or turn.y()) / 2)
        else:
            super().wheelEvent(event)
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        rows, key, page = self.spans.rows, _KEY(event.key()), self._rows_in_view
        moves = {_KEY.Key_Up: -1, _KEY.Key_Down: 1, _KEY.Key_PageUp: -page, _KEY.Key_PageDown: page}
        moves |= {_KEY.Key_Home: -len(rows), _KEY.Key_End: len(rows)}
        if rows and key in moves:
            index = self.spans.index_of(self._selected)
            self._select(rows[min(max((-1 if index is None else index) + moves[key], 0), len(rows) - 1)])
        elif key in (_KEY.Key_Left, _KEY.Key_Right) and self._selected:
            self._fold(self._selected, key == _KEY.Key_Left)
        else:
            super().keyPressEvent(event)

    @property
    def _rows_in_view(self) -> int:
        return max(1, (self.viewport().height() - RULER) // ROW)

    def _fit(self) -> None:
        width = self.viewport().width()
        self.scale.left = min(max(width * _NAMES_SHARE, _NAMES_LEAST), _NAMES_MOST)
        self.scale.width = max(width - self.scale.left - _RIGHT_MARGIN, 1)
        self.verticalScrollBar().setRange(0, max(0, len(self.spans.rows) - self._rows_in_view))
        self.verticalScrollBar().setPageStep(self._rows_in_view)

    def _scroll_to(self, index: int | None) -> None:
        if index is not None:
            bar = self.verticalScrollBar()
            bar.setValue(min(max(bar.value(), index - self._rows_in_view + 1), index))

    def _row_at(self, y: float) -> SpanRow | None:
        index = self.verticalScrollBar().value() + int(y - RULER) // ROW
        return self.spans.rows[index] if y >= RULER and index < len(self.spans.rows) else None

    def _select(self, row: SpanRow) -> None:
        """While rewound, a step that is still to come takes the cursor with it."""
        if (controller := self._controller) and controller.recording:
            span = row.record.span
            if span not in controller.shown.trace.spans:
                controller.seek(controller.recording.progress.extents[span][1] + 1)
            controller.focus(span, row.record.path)
            self.draw(controller)

    def _fold(self, span: str, folded: bool) -> None:
        self.spans.fold(span, folded)
        self._fit()
        self.viewport().update()

    def _grips(self, at: QPointF) -> bool:
        controller = self._controller
        if controller is None or controller.recording is None or at.x() < self.scale.left - _GRIP:
            return False
        second = self.scale.total if controller.cursor is None else controller.shown.clock()
        return at.y() < RULER or abs(at.x() - self.scale.x(second)) <= _GRIP

    def _drag(self, x: float) -> None:
        self._dragged_to = self.scale.second(x)
        self._seeking.start()

    def _seek(self) -> None:
        controller, second = self._controller, self._dragged_to
        if controller and controller.recording and second is not None:
            times = controller.recording.progress.times
            controller.seek(None if second >= self.scale.total else bisect_right(times, second))


def _button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setIconSize(ICON_SIZE)
    button.setAutoRepeat(True)
    button.setDefaultAction(action)
    button.setAccessibleName(action.text())
    return button
