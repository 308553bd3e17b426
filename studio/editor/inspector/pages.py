"""A page of forms, and the scrolling frame that swaps one page for another."""

from collections.abc import Callable, Hashable

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from studio.editor.forms.form import Form
from studio.editor.forms.subject import Subject
from studio.editor.kit import theme
from studio.editor.kit.widgets import ElidedLabel, column, discard, holding, holds_focus
from studio.editor.sessions.session import Session
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window

_NARROWEST = 290
_NESTING = 10
_SAME_LINE = 8


class Page(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.identity: Hashable = None
        """What it is the page of."""
        self.shape: Hashable = None
        self.forms: list[Form] = []
        self.column = column(spacing=6)
        self.setLayout(column(self.column, None, margin=10))

    def add_form(self, subject: Subject) -> Form:
        self.forms.append(form := Form(subject))
        self.column.addWidget(form)
        return form

    def add_heading(self, text: str) -> ElidedLabel:
        self.column.addWidget(heading := ElidedLabel(text, "heading"))
        return heading

    def refresh(self) -> None:
        for form in self.forms:
            form.refresh()

    def start_over(self) -> None:
        """Get ready to show something else of the same shape."""
        for form in self.forms:
            form.start_over()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Tab follows what is seen. Left alone, Qt puts widgets that were added later last."""
        _lay_out()
        stops = [each for each in _tab_stops(self) if each.isEnabled()]
        focused = self.window().focusWidget()
        if focused not in stops:
            return super().focusNextPrevChild(forward)
        index = stops.index(focused) + (1 if forward else -1)
        target = stops[index] if 0 <= index < len(stops) else self._stop_outside(forward) or stops[index % len(stops)]
        target.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
        return True

    def _stop_outside(self, forward: bool) -> QWidget | None:
        step = QWidget.nextInFocusChain if forward else QWidget.previousInFocusChain
        widget = step(self)
        while widget is not None and widget is not self:
            usable = _takes_tab(widget) and widget.isEnabled() and not widget.visibleRegion().isEmpty()
            if usable and widget.window() is self.window() and not self.isAncestorOf(widget):
                return widget
            widget = step(widget)
        return None

    def commit(self) -> None:
        for form in self.forms:
            form.commit()

    def holds_draft(self) -> bool:
        return any(form.holds_draft() for form in self.forms)


def _lay_out() -> None:
    """Bring geometry up to date at once. Left alone, Qt does one level of nesting at a time, in view."""
    for _ in range(_NESTING):
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


def _takes_tab(widget: QWidget) -> bool:
    return bool(widget.focusPolicy().value & Qt.FocusPolicy.TabFocus.value)


def _tab_stops(parent: QWidget) -> list[QWidget]:
    """In reading order, by geometry: PySide keeps the wrapper of a layout's item after Qt has freed the item."""
    children = [each for each in parent.children() if isinstance(each, QWidget) and not each.isWindow()]
    lines: list[list[QWidget]] = []
    for child in sorted(filter(QWidget.isVisible, children), key=QWidget.y):
        if not lines or child.y() - lines[-1][0].y() > _SAME_LINE:
            lines.append([])
        lines[-1].append(child)
    ordered = (child for line in lines for child in sorted(line, key=QWidget.x))
    stops = [stop for child in ordered for stop in ([child] if _takes_tab(child) else _tab_stops(child))]
    return list(getattr(parent, "tab_stops", iter)(stops))


class PageFrame(QScrollArea):
    """A page with input that could not be written is kept, and comes back as it was left."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.page = Page()
        self._stack = column(self.page)
        self.setWidget(holding(self._stack))
        self._drafts: dict[Hashable, Page] = {}
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow_focus)

    def show_page(self, identity: Hashable, make: Callable[[], Page], shape: Hashable = None) -> None:
        """Show the page for `identity`. One of the same `shape` is reused, which is quicker and keeps its place."""
        if identity != self.page.identity:
            self.page.commit()
            reusable = shape is not None and shape == self.page.shape and not self.page.holds_draft()
            if reusable and identity not in self._drafts:
                self.page.start_over()
            else:
                self._swap(self._drafts.pop(identity) if identity in self._drafts else make())
            self.page.identity, self.page.shape = identity, shape
        self.page.refresh()
        self.page.show()
        _lay_out()

    def _swap(self, new: Page) -> None:
        old, self.page = self.page, new
        for form in old.forms:
            form.shelved = True
        for form in new.forms:
            form.shelved = False
            form.unfolded = type(old) is type(new) and any(earlier.unfolded for earlier in old.forms)
        if holds_focus(old):
            self.setFocus()  # Or it would jump to another panel.
        if old.holds_draft():
            self._drafts[old.identity] = old
            old.hide()
        else:
            discard(old)
        self._stack.addWidget(new)
        self.verticalScrollBar().setValue(0)

    def forget(self, session: Session) -> None:
        """Drop the drafts of a tab that was closed. Their identities start with it."""
        for identity in [each for each in self._drafts if isinstance(each, tuple) and each[0] is session]:
            self._drafts.pop(identity).deleteLater()

    def _follow_focus(self, _old: QWidget | None, new: QWidget | None) -> None:
        by_keyboard = QApplication.mouseButtons() == Qt.MouseButton.NoButton
        if new is not None and by_keyboard and self.page.isAncestorOf(new):
            _lay_out()
            self.ensureWidgetVisible(new, 0, 24)


class PagePanel(SessionPanel):
    """Follows the plan once for each burst of signals, and not at all while it cannot be seen."""

    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self.editor_window = window
        self.setMinimumWidth(_NARROWEST)
        self.frame = PageFrame()
        self.in_view = False
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._refresh_in_view)
        self.workspace.closed.connect(self.frame.forget)
        theme.changed.connect(self.refresh_soon)

    def attach(self, session: Session) -> None:
        # `problems_changed` follows each new plan, once its flow is known as well.
        for signal in (session.problems_changed, session.location_changed):
            self.listen(signal, self.refresh_soon)
        self.listen(session.committing, self._commit)

    def show_session(self, session: Session) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        self._soon.stop()
        if self.session is None:
            self.frame.show_page(None, Page)
        else:
            self.show_session(self.session)

    def refresh_soon(self) -> None:
        self._soon.start()

    def set_in_view(self, in_view: bool) -> None:
        self.in_view = in_view
        self.refresh_soon()

    def _refresh_in_view(self) -> None:
        if self.in_view:
            self.refresh()

    def _commit(self) -> None:
        self.frame.page.commit()
