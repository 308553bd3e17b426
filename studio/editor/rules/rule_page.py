"""The page of one rule. Its matches follow the selector as that is typed, before it is written."""

from collections.abc import Sequence
from functools import cache, partial

from PySide6.QtCore import QModelIndex, Qt, QTimer, Signal

from studio.base.problems import Place, StudioError, counted
from studio.base.values import Json
from studio.editor.forms.base import is_blank
from studio.editor.forms.row import Remarks
from studio.editor.forms.subject import Jump, Notice
from studio.editor.forms.widgets import Segments
from studio.editor.inspector.pages import Page
from studio.editor.kit.wording import below_root, capitalized
from studio.editor.rules.lists import Entry, EntryList
from studio.editor.rules.report import able_to_take, effects_on, matches_of
from studio.editor.rules.subjects import SelectorSubject, SettingsSubject, WrittenRule
from studio.editor.sessions.session import Session
from studio.editor.window.window import Window

PREVIEW_MS = 60
_MODES = {
    "Default": "Fills a setting that neither the node nor its templates give",
    "Override": "Beats the node and its templates",
}
_MOST_DETAILS = 3


def _completed(selector: dict[str, Json]) -> dict[str, Json]:
    """Half-way through `phase > critic`, what could follow is lit."""
    path = selector.get("path")
    return {**selector, "path": f"{path} *"} if isinstance(path, str) and path.rstrip().endswith(">") else selector


class RulePage(Page):
    matched = Signal()

    def __init__(self, window: Window, session: Session, place: Place) -> None:
        super().__init__()
        self.rule = WrittenRule(window, session, place)
        self.mode = Segments("Mode")
        self.mode.chosen.connect(lambda mode: self.rule.update("Set the rule's mode", {"mode": mode.lower()}))
        self.column.addWidget(self.mode)
        self.selector = self.add_form(SelectorSubject(self.rule))
        self.notices = Remarks()
        self.column.addWidget(self.notices)
        self.add_heading("Sets")
        self.settings = self.add_form(SettingsSubject(self.rule))
        self.count = self.add_heading("")
        self.matches = EntryList("Matches")
        self.matches.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.matches.clicked.connect(self._show_match)
        self.matches.activated.connect(self._show_match)
        self.column.addWidget(self.matches)
        self.lit: Sequence[str] = ()
        """The matches whose type has one of the settings."""
        self._asked: object = None
        self._fault = ""
        self._preview = QTimer(self, singleShot=True, interval=PREVIEW_MS)
        self._preview.timeout.connect(self._match)
        self.selector.typed.connect(self._preview.start)

    def refresh(self) -> None:
        self.mode.offer(_MODES, str(self.rule.rule.get("mode")).strip().capitalize())
        self.selector.refresh()
        self._match()
        self.settings.refresh()

    def _typed_selector(self) -> dict[str, Json]:
        typed = {key: row.editor.value() for key, row in self.selector.rows.items() if key != "title"}
        return {key: value for key, value in typed.items() if not is_blank(value) and value is not False}

    def _match(self) -> None:
        if self.selector.shelved:
            return
        reach, selector = self.rule.reach, self._typed_selector()
        if (reach, selector) != self._asked:
            self._asked, self._fault = (reach, selector), ""
            try:
                self.rule.matches = matches_of(reach.plan, _completed(selector), reach.owners)
            except StudioError as error:
                self._fault, self.rule.matches = str(error), ()
        self.lit = able_to_take(reach.plan, self.rule.matches, self.rule.rule)
        self._show_matches()
        self.notices.say(self._notices(selector))
        self.matched.emit()

    def _show_matches(self) -> None:
        plan, rule, place = self.rule.reach.plan, self.rule.rule, self.rule.at
        paths = self.lit

        @cache
        def entry(row: int) -> Entry:
            node = plan.nodes.get(paths[row])
            effects = effects_on(node, rule, place) if node else []
            details = [(effect.text, "highlight" if effect.changes else "muted") for effect in effects]
            return Entry(below_root(paths[row]), details)

        self.count.setText(f"Matches {counted(len(paths), 'node')}")
        self.matches.show_entries(len(paths), entry, 6.5, max(1, min(len(rule.get("set") or {}), _MOST_DETAILS)))

    def _notices(self, selector: dict[str, Json]) -> list[Notice]:
        if self.selector.complains():
            return []
        if self._fault:
            return [Notice(self._fault, tone="error")]
        if not self.rule.reach.owners:
            return [Notice("Nothing uses the template that this rule belongs to.", tone="muted")]
        # A half-typed name is not yet a mistake, and the search for a near one is slow in a large graph.
        at_rest = selector == self.rule.selector and self.rule.session.plan_is_current
        if at_rest and not self.rule.matches and (nearest := self._nearest(selector)):
            use = Jump(nearest, partial(self._use_path, nearest))
            return [Notice("No node matches. The nearest path is", [use])]
        if self.rule.rule.get("enabled") is False:
            return [Notice("Switched off. Below is what it would do.", tone="muted")]
        if not self.rule.rule.get("set") or not at_rest:
            return [] if self.rule.matches else [Notice("No node matches.")]
        loose = [each for each in self.rule.problems() if each.place.key not in self.settings.rows]
        return [Notice(capitalized(each.message), tone=each.severity) for each in loose[:3]]

    def _nearest(self, selector: dict[str, Json]) -> str:
        """A path filter like the one typed, with which the rule would match."""
        reach = self.rule.reach
        if not isinstance(selector.get("path"), str):
            return ""
        path = reach.completers[selector.get("exact") is True].mended(selector["path"])
        return path if path and matches_of(reach.plan, {**selector, "path": path}, reach.owners) else ""

    def _use_path(self, path: str) -> None:
        self.commit()
        self.selector.subject.write("path", path, "")

    def _show_match(self, index: QModelIndex) -> None:
        self.rule.session.reveal(self.lit[index.row()])
