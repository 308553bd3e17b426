"""What the window shows while no file is open."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLabel, QListWidgetItem, QPushButton, QWidget

from studio.base.shipped import shipped
from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowList
from studio.editor.kit.widgets import ENTER_KEYS, column, holding, label, plain_tooltip, row
from studio.editor.shell.files import Files, example_rows, recent_rows
from studio.editor.window.window import APP_NAME, Window

_PATH = Qt.ItemDataRole.UserRole + 1
_BUTTONS = {
    "file.new": ("New Graph", "file-plus-outline"),
    "file.open": ("Open…", "folder-open-outline"),
    "file.import": ("Import…", "import"),
    "model.connect": ("Connect a Model…", "power-plug-outline"),
}


def app_icon() -> QIcon:
    return QIcon(str(shipped("icons", "studio.png")))


class StartPage(QFrame):
    def __init__(self, window: Window, files: Files) -> None:
        super().__init__()
        self._window, self._files = window, files
        self.setObjectName("start")
        self.examples, self.recent = self._list("Examples"), self._list("Recent files")
        self._none_yet = label("Files that you open or save will be listed here.", "muted", wrap=True)
        self._none_yet.setAlignment(Qt.AlignmentFlag.AlignTop)
        buttons = [self._button(action_id) for action_id in _BUTTONS if action_id in window.commands]
        hint = label("Each runs at once as a dry run, with no model and no key.", "muted")
        lists = row(
            (column(row(label("Examples", "heading"), hint, None, spacing=10), self.examples), 2),
            (column(label("Recent", "heading"), self.recent, self._none_yet), 1),
            spacing=32,
        )
        self._none_yet.setSizePolicy(self.recent.sizePolicy())
        footer = label("Drop a graph file, a bundle, a Dify app or a ChatDev workflow here to open it.", "muted")
        sheet = holding(column(self._masthead(), row(*buttons, None, spacing=8), lists, footer, margin=24, spacing=24))
        sheet.setMaximumSize(1000, 640)
        self.setLayout(row(None, (sheet, 100), None))
        for first, second in zip([*buttons, self.examples], [*buttons[1:], self.examples, self.recent], strict=True):
            QWidget.setTabOrder(first, second)
        self.setFocusProxy(buttons[0])

    def showEvent(self, event: QShowEvent) -> None:
        _fill(self.examples, example_rows())
        _fill(self.recent, recent_rows())
        self.recent.setVisible(self.recent.count() > 0)
        self._none_yet.setVisible(self.recent.count() == 0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        focused = self.focusWidget()
        if event.key() in ENTER_KEYS and isinstance(focused, QPushButton):
            focused.click()
        else:
            super().keyPressEvent(event)

    def _masthead(self) -> QWidget:
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(QSize(52, 52), self.devicePixelRatioF()))
        words = column(label(APP_NAME, "title"), label("Draw, run and debug graphs of LLM agents.", "muted"), spacing=0)
        return holding(row(logo, words, None, spacing=14))

    def _button(self, action_id: str) -> QPushButton:
        text, icon = _BUTTONS[action_id]
        button = QPushButton(theme.icon(icon), f" {text}")
        button.setAccessibleName(text)
        button.clicked.connect(lambda: self._window.commands.trigger(action_id))
        return button

    def _list(self, name: str) -> RowList:
        made = RowList(name, two_lines=True)
        made.setProperty("role", "bare")
        made.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        made.itemClicked.connect(self._open)
        made.itemActivated.connect(self._open)
        return made

    def _open(self, item: QListWidgetItem) -> None:
        self._files.open_soon(Path(item.data(_PATH)))


def _fill(view: RowList, rows: list[tuple[Path, Row]]) -> None:
    view.clear()
    for path, shown in rows:
        item = view.add_row(shown)
        item.setData(_PATH, str(path))
        item.setToolTip(plain_tooltip(shown.detail))
