"""The buttons in the canvas's corner."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QToolButton

from studio.editor.canvas.viewport import Viewport
from studio.editor.kit import theme
from studio.editor.kit.widgets import row
from studio.editor.window.actions import ActionTable

BAR_ROOM = 36


class ZoomBar(QFrame):
    def __init__(self, view: Viewport, table: ActionTable) -> None:
        super().__init__(view)
        self._view = view
        self.percent = _text_button("", "Actual Size")
        self.percent.setFixedWidth(self.fontMetrics().horizontalAdvance("300%") + 22)
        buttons = {
            "view.zoom_out": _text_button("\N{MINUS SIGN}", "Zoom Out"),
            "view.actual_size": self.percent,
            "view.zoom_in": _text_button("+", "Zoom In"),
            "view.fit": _text_button("Fit", "Fit Graph"),
        }
        for name, button in buttons.items():
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.clicked.connect(lambda _=False, name=name: table.trigger(name))
        theme.set_role(self, "card")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setLayout(row(*buttons.values(), margin=1, spacing=0))
        view.camera_moved.connect(self.follow_view)

    def follow_view(self) -> None:
        view = self._view
        if view.session and (text := f"{view.stage.camera.zoom:.0%}") != self.percent.text():
            self.percent.setText(text)
        self.resize(self.sizeHint())
        self.move(view.width() - self.width() - 10, view.height() - self.height() - 10)


def _text_button(text: str, name: str) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(name)
    button.setAccessibleName(name)
    return button
