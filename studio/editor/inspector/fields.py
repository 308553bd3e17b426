"""The fields of a node or of the graph, as chips. Choosing one lights it up, and says who writes and reads it."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from studio.editor.forms.notation import summary
from studio.editor.forms.row import Remarks
from studio.editor.forms.subject import Jump, Notice
from studio.editor.forms.widgets import IconButton, Link
from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, column, discard_all, label, plain_caption, row
from studio.editor.kit.wording import below_root
from studio.editor.sessions.session import Session
from studio.editor.templates.field_renaming import ask_to_rename_field
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window
from studio.materialize.field_use import field_use

_MOST_CHIPS, _MOST_NODES, _GAP = 24, 3, 4


class FieldChips(QWidget):
    """Titled runs of chips that wrap."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: Mapping[str, Sequence[str]] = {}
        self._parts: list[QWidget] = []
        self._chips: list[tuple[str, QPushButton]] = []
        session.field_changed.connect(self._mark)

    def show_fields(self, groups: Mapping[str, Sequence[str]]) -> None:
        if groups == self._shown:
            return
        self._shown, self._chips = groups, []
        discard_all(self._parts)
        for title, names in groups.items():
            if names:
                self._parts.append(heading := label(title, "muted"))
                heading.setContentsMargins(8 if len(self._parts) > 1 else 0, 0, 0, 0)
            self._parts += map(self._chip, names[:_MOST_CHIPS])
            self._parts += [label(f"+{len(names) - _MOST_CHIPS:,}", "muted")] if len(names) > _MOST_CHIPS else []
        for part in self._parts:
            part.setParent(self)
            part.show()
        self.setVisible(bool(self._parts))
        self._mark()
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _chip(self, name: str) -> QPushButton:
        chip = QPushButton(plain_caption(summary(name, 26)), autoDefault=False)
        chip.setCheckable(True)
        chip.setProperty("role", "field")
        chip.setAccessibleName(f"Field {name}")
        chip.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        chip.setCursor(Qt.CursorShape.PointingHandCursor)
        chip.setToolTip("Light up who writes and reads it")
        chip.clicked.connect(lambda is_on: self._session.select_field(name if is_on else ""))
        self._chips.append((name, chip))
        return chip

    def _mark(self) -> None:
        for name, chip in self._chips:
            chip.setChecked(name == self._session.field)

    def _arrange(self) -> None:
        x, y, height = 0, 0, self.fontMetrics().height() + 6
        for part in self._parts:
            size = QSize(part.sizeHint().width(), height)
            if x and x + size.width() > self.width():
                x, y = 0, y + height + _GAP
            part.setGeometry(QRect(x, y, size.width(), size.height()))
            x += size.width() + _GAP
        self.setFixedHeight(y + height)


class FieldCard(SessionPanel):
    """About the field that is lit up, if there is one."""

    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._window = window
        self._name, self._uses, card = ElidedLabel(role="heading"), Remarks(), QFrame()
        close = IconButton("close", "Stop lighting up the field", self._clear)
        theme.set_role(card, "card")
        card.setLayout(
            column(row(self._name, None, Link("Rename…", self._rename), close), self._uses, margin=6, spacing=0)
        )
        self.setLayout(column(card, margin=6))
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.listen(session.field_changed, self.refresh)
        self.listen(session.problems_changed, self.refresh)

    def refresh(self) -> None:
        session = self.session
        self.setVisible(bool(session and session.field))
        if session and session.field:
            use = field_use(session.shown_plan, session.field)
            self._name.setText(f"Field {session.field}")
            given = "From the run's input" if use.is_input else ""
            writers = f"{given}, and written by" if given and use.writers else given or "Written by"
            self._uses.say(
                [
                    self._nodes(
                        session, writers if use.writers or given else "No node is known to write it", use.writers
                    ),
                    self._nodes(session, "Read by" if use.readers else "No setting names it", use.readers),
                ]
            )

    @staticmethod
    def _nodes(session: Session, text: str, paths: frozenset[str]) -> Notice:
        ordered = [path for path in session.shown_plan.nodes if path in paths]
        jumps = [
            Jump(path.rpartition(">")[2], partial(session.reveal, path), tip=below_root(path))
            for path in ordered[:_MOST_NODES]
        ]
        more = [Jump(f"+{len(ordered) - _MOST_NODES:,}", tone="muted")] if len(ordered) > _MOST_NODES else []
        return Notice(text, [*jumps, *more], "muted")

    def _clear(self) -> None:
        if self.session:
            self.session.select_field("")

    def _rename(self) -> None:
        if self.session:
            self.workspace.spawn(ask_to_rename_field(self._window, self.session, self.session.field))
