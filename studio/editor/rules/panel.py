"""The Rules panel: every rule as a row, and the page of the current one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from PySide6.QtCore import QModelIndex
from PySide6.QtGui import QKeySequence, QShortcut, Qt
from PySide6.QtWidgets import QFrame, QSizePolicy

from studio import edits
from studio.base.problems import Place
from studio.document.document import Document
from studio.editor.forms.widgets import IconButton, Link, Menu, Message
from studio.editor.inspector.destinations import shared_source
from studio.editor.inspector.node_subject import view_of
from studio.editor.inspector.pages import Page, PagePanel
from studio.editor.kit import theme
from studio.editor.kit.widgets import column, holds_focus, row
from studio.editor.rules.lists import EntryList
from studio.editor.rules.proposal import propose_selector
from studio.editor.rules.report import Rule, RuleFinder
from studio.editor.rules.rows import RuleRows
from studio.editor.rules.rule_page import RulePage
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window

NAME = "rules"
_NEW_RULE = {"mode": "override", "set": {}}
_INTRODUCTION = (
    "A rule changes a setting of many nodes at once, however deeply they are nested. A default fills what they "
    "leave unset; an override beats their own value. Among equals, the later rule wins."
)


class RulesPanel(PagePanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setAccessibleName("Rules")
        self.rules: list[tuple[Place, Rule]] = []
        self._current: WeakKeyDictionary[Session, Place | None] = WeakKeyDictionary()
        self._lit: Session | None = None
        self._filling = False
        self._finder = RuleFinder()
        self.list = EntryList("Rules")
        self.list.selectionModel().currentRowChanged.connect(self._picked)
        self.list.entries.toggled.connect(self._switch_rule)
        self.add_link = Link("Add a rule", self._offer_owners, icon="plus")
        self.from_selection = IconButton("selection-search", "Make a rule from the selection", self.add_from_selection)
        self._buttons = {
            "Ctrl+D": IconButton("content-duplicate", "Duplicate the rule", self._duplicate),
            "Alt+Up": IconButton("arrow-up", "Move the rule up", partial(self._move, -1)),
            "Alt+Down": IconButton("arrow-down", "Move the rule down, where it is stronger", partial(self._move, 1)),
            "Delete": IconButton("trash-can-outline", "Delete the rule", self._delete),
        }
        for keys, button in self._buttons.items():
            shortcut = QShortcut(QKeySequence(keys), self.list, context=Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(button.click)
        self._try = IconButton(
            "flask-outline", "Try the rule as a variant", partial(window.commands.trigger, "run.variant")
        )
        tools = row(self.add_link, None, self.from_selection, self._try, *self._buttons.values(), spacing=2)
        tools.setContentsMargins(10, 4, 6, 4)
        top = QFrame()
        theme.set_role(top, "bar")
        top.setLayout(column(tools, self.list, spacing=0))
        top.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setLayout(column(top, self.frame, spacing=0))
        self.follow_workspace()

    @property
    def current(self) -> Place | None:
        return self._current.get(self.session) if self.session else None

    def attach(self, session: Session) -> None:
        super().attach(session)
        self.listen(session.selection_changed, self._enable)
        self.listen(session.revealed, self._reveal)

    def set_in_view(self, in_view: bool) -> None:
        super().set_in_view(in_view)
        self._light()

    def refresh(self) -> None:
        super().refresh()
        self._light()

    def show_session(self, session: Session) -> None:
        self.rules = [rule for document in _documents(session) for rule in self._finder.rules_in(document)]
        places = [place for place, _ in self.rules]
        current = self._current[session] = _surviving(self.current, places)
        self._filling = True
        self.list.show_entries(len(places), RuleRows(session, self.rules).entry, 3.5)
        self.list.setCurrentIndex(self.list.entries.index(places.index(current)) if current else QModelIndex())
        self._filling = False
        self.frame.show_page((session, current or bool(places)), partial(self._make_page, session, current))
        self._enable()

    def choose(self, place: Place | None) -> None:
        if self.session:
            self.session.commit_pending()
            self._current[self.session] = place
            self.refresh()

    def add(self, owner: Place | None = None, rule: Rule = _NEW_RULE) -> None:
        """Add a rule, by default to the file or open template, and put the cursor where the user goes on."""
        assert self.session
        self.session.commit_pending()
        owner = owner or _home(self.session)
        document = self.session.document_of(owner)
        self.session.apply("Add a rule", edits.add_rule(document, owner.declaration, rule))
        self.editor_window.show_dock(NAME)
        self.choose(replace(owner, rule=len(document.rules(owner.declaration))))
        if isinstance(page := self.frame.page, RulePage):
            if "select" in rule:
                page.settings.add_link.setFocus()
            else:
                page.selector.focus("path")

    def add_from_selection(self) -> None:
        session = self.session
        assert session
        session.fresh_plan()
        paths = [node.path for node in session.selected_nodes]
        selector = propose_selector(session.shown_plan, paths, session.trail[0].path)
        self.add(_home(session), {"mode": "override", "select": selector, "set": {}})

    def _make_page(self, session: Session, place: Place | None) -> Page:
        if place is None:
            page = Page()
            page.column.addWidget(Message("Pick a rule to see its matches." if self.rules else _INTRODUCTION, "muted"))
            return page
        page = RulePage(self.editor_window, session, place)
        page.matched.connect(self._light)
        return page

    def _light(self) -> None:
        page = self.frame.page
        if self._lit is not self.session and self._lit in self.workspace.sessions and self._lit:
            self._lit.highlight(())
        if self.session and isinstance(page, RulePage) and self.in_view:
            self._lit = self.session
            self.session.highlight(page.lit)
        elif self.session and self._lit is self.session:
            self._lit = None
            self.session.highlight(())

    def _enable(self) -> None:
        current, places = self.current, {place for place, _ in self.rules}
        self.from_selection.setEnabled(bool(self.session and self.session.selection.nodes))
        is_of_root = current and self.session and current.file == self.session.path and not current.declaration
        self._try.setEnabled(bool(is_of_root))
        for keys, button in self._buttons.items():
            step = {"Alt+Up": -1, "Alt+Down": 1}.get(keys, 0)
            enabled = current is not None and replace(current, rule=(current.rule or 0) + step) in places
            if not enabled and holds_focus(button):
                self.list.setFocus()
            button.setEnabled(enabled)

    def _offer_owners(self) -> None:
        assert self.session
        view = view_of(self.session)
        owners = {"For the whole graph": Place(self.session.path)}
        for node in view.trail:
            if node.body and view.is_local(node) and (place := view.place_of(node)).declaration:
                owners[f"Only inside {node.name}"] = place
            if node.body and (place := node.body.nodes_place) not in owners.values() and is_editable(place):
                owners.setdefault("Inside every use of the {} {}".format(*shared_source(place)), place)
        if len(owners) == 1:
            self.add()
            return
        menu = Menu(self)
        for text, place in owners.items():
            menu.item(text, partial(self.add, place))
        menu.show_below(self.add_link)

    def _picked(self, index: QModelIndex) -> None:
        if index.isValid() and not self._filling:
            self.choose(self.rules[index.row()][0])

    def _reveal(self, place: Place) -> None:
        if place.rule is not None:
            self.editor_window.show_dock(NAME)
            self.choose(replace(place, key=""))
            if isinstance(page := self.frame.page, RulePage) and page.settings.focus(place.key) is None:
                (self.list if page.rule.rule.get("set") else page.settings.add_link).setFocus()

    def _edit(self, label: str, place: Place, edit: Callable[[Document, str, int], Document], step: int = 0) -> None:
        assert self.session and place.rule is not None
        self.session.commit_pending()
        self.session.apply(label, edit(self.session.document_of(place), place.declaration, place.rule))
        self.choose(replace(place, rule=place.rule + step))

    def _switch_rule(self, row: int, enabled: bool) -> None:
        edit = partial(edits.update_rule, changes={"enabled": None if enabled else False})
        self._edit(f"Switch the rule {'on' if enabled else 'off'}", self.rules[row][0], edit)

    def _duplicate(self) -> None:
        def duplicate(document: Document, owner: str, index: int) -> Document:
            return edits.add_rule(document, owner, document.rules(owner)[index], index + 1)

        assert self.current
        self._edit("Duplicate the rule", self.current, duplicate, 1)

    def _move(self, step: int) -> None:
        assert self.current and self.current.rule is not None
        self._edit("Move the rule", self.current, partial(edits.move_rule, to=self.current.rule + step), step)

    def _delete(self) -> None:
        assert self.current
        self._edit("Delete the rule", self.current, edits.remove_rule)


def _home(session: Session) -> Place:
    return view_of(session).home if session.trail[0].body else Place(session.path)


def _documents(session: Session) -> list[Document]:
    """The tab's file, and the modules that have rules or are being looked into."""
    places = [*(report.place for report in session.plan.rules), session.scope, view_of(session).home]
    files = [*session.modules, *(place.file for place in places if is_editable(place))]
    return [session.buffer_of(file).document for file in dict.fromkeys([session.path, *files])]


def _surviving(current: Place | None, places: list[Place]) -> Place | None:
    """`current`, or if that rule is gone, the one before it."""
    if current is None or current in places:
        return current
    siblings = [place for place in places if replace(place, rule=current.rule) == current]
    return siblings[-1] if siblings else None
