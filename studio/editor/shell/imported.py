"""What needs attention after an import, in one list: the models to map, and what could not be carried over."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QComboBox, QDialog, QFrame, QPushButton, QScrollArea

from studio.base.problems import Problem, counted
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import (
    ICON_SIZE,
    ElidedLabel,
    Part,
    column,
    holding,
    label,
    plain_tooltip,
    push_button,
    row,
)
from studio.editor.kit.wording import below_root
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window
from studio.exchange.importing import original_models, with_models
from studio.user.settings import load_settings

_WIDTH, _MOST_HEIGHT, _MARGIN = 720, 480, 18
_HEADINGS = {"error": "To mend before it runs", "warning": "To know"}


async def review_import(window: Window, session: Session, title: str, problems: Sequence[Problem]) -> None:
    if not (problems or original_models(session.document)):
        window.workspace.notify(f"{title}.")
        return
    with dialogs.owning(ImportDialog(window, session, title, problems)) as dialog:
        await dialogs.show(dialog)
        chosen = {name: box.currentText() for name, box in dialog.models.items() if box.currentIndex() > 0}
    session.apply("Choose Models", with_models(session.document, chosen))


class ImportDialog(QDialog):
    def __init__(self, window: Window, session: Session, title: str, problems: Sequence[Problem]) -> None:
        super().__init__(window)
        self._session = session
        self.setAccessibleName(title)
        self.setWindowTitle("Import")
        self.models = {name: QComboBox() for name in original_models(session.document)}
        parts: list[Part] = [label("Models", "heading")] if self.models else []
        for name, box in self.models.items():
            box.setAccessibleName(f"Model for {name}")
            parts.append(row((ElidedLabel(name), 1), (box, 1)))
        for severity, heading in _HEADINGS.items():
            alike = defaultdict[str, list[Problem]](list)
            for problem in (each for each in problems if each.severity == severity):
                alike[problem.message].append(problem)
            parts += [label(heading, "heading"), *map(self._entry, alike.values())] if alike else []
        entries = holding(column(*parts, None, margin=(0, 0, 8, 0), spacing=10))
        view = QScrollArea(widgetResizable=True)
        view.setFrameShape(QFrame.Shape.NoFrame)
        view.setWidget(entries)
        connect = push_button("Connect a Model…", lambda: window.commands.trigger("model.connect"))
        done = QPushButton("Done", default=True)
        done.clicked.connect(self.accept)
        text = "Nothing is written until you save the graph."
        text += " What concerns a node stays in the Problems list." * any(each.path for each in problems)
        top = column(label(title, "heading", wrap=True), label(text, "muted", wrap=True))
        self.setLayout(column(top, (view, 1), row(connect, None, done), margin=_MARGIN, spacing=14))
        connect.setVisible(bool(self.models))
        window.workspace.settings_changed.connect(self._offer_models)
        self._offer_models()
        needed = max(entries.heightForWidth(_WIDTH - 2 * _MARGIN), entries.minimumSizeHint().height())
        view.setMinimumHeight(min(needed, _MOST_HEIGHT))
        self.setMinimumWidth(_WIDTH)
        self.resize(self.minimumSizeHint())
        done.setFocus()

    def _offer_models(self) -> None:
        for box in self.models.values():
            chosen = box.currentText()
            box.clear()
            box.addItems(["Your default model", *load_settings().models])
            box.setCurrentText(chosen)

    def _entry(self, alike: list[Problem]) -> QBoxLayout:
        first, icon = alike[0], label()
        icon.setPixmap(theme.icon(theme.SEVERITY_ICONS[first.severity], first.severity).pixmap(ICON_SIZE))
        names = [name for each in alike if (name := below_root(each.path))]
        where = f"{names[0]} and {counted(len(names) - 1, 'other')}" if names[1:] else "".join(names)
        message = label(f"{where}: {first.message}" if where else first.message, wrap=True)
        message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        entry = row(icon, (message, 1), spacing=8)
        if names:
            entry.addWidget(show := push_button("Show", partial(self._show, first)))
            show.setAccessibleName(f"Show {names[0]}")
            show.setToolTip(plain_tooltip("\n".join(names)))
        return entry

    def _show(self, problem: Problem) -> None:
        self.accept()
        self._session.reveal(problem.place, problem.path)
