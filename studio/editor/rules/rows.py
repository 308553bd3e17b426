"""What the row of each rule says: what it selects and sets, and how many nodes it matches."""

from collections.abc import Sequence
from dataclasses import replace

from studio.base.problems import Place, Problem, StudioError, counted
from studio.editor.rules.lists import Entry
from studio.editor.rules.report import Rule, describe_selector, describe_settings, matches_of, owners_of
from studio.editor.sessions.session import Session


class RuleRows:
    def __init__(self, session: Session, rules: Sequence[tuple[Place, Rule]]) -> None:
        self._plan, self._file, self._rules = session.plan, session.path, rules
        self._reports = {report.place: report for report in session.plan.rules}
        self._problems: dict[Place, Problem] = {}
        for problem in session.problems:
            if problem.place.rule is not None:
                self._problems.setdefault(replace(problem.place, key=""), problem)
        self._entries: dict[int, Entry] = {}

    def entry(self, row: int) -> Entry:
        if row not in self._entries:
            place, rule = self._rules[row]
            module = place.file.name if place.file and place.file != self._file else ""
            owner = " ".join(filter(None, (module, place.declaration.removeprefix("@"))))
            selected = f"For {describe_selector(rule.get('select') or {})},"
            about = rule.get("title") or selected
            problem = self._problems.get(place)
            self._entries[row] = Entry(
                f"{f'{owner} · ' if owner else ''}{(place.rule or 0) + 1}  {about}",
                [(f"{selected} {describe_settings(rule)}" if rule.get("title") else describe_settings(rule), "muted")],
                *self._status(place, rule, problem),
                tip=problem.message if problem else "",
                checked=rule.get("enabled") is not False,
            )
        return self._entries[row]

    def _status(self, place: Place, rule: Rule, problem: Problem | None) -> tuple[str, str]:
        report = self._reports.get(place)
        if rule.get("enabled") is False:
            return "off", "muted"
        if problem and problem.severity == "error":
            return "error", "error"
        if not rule.get("set"):
            return self._selected(place, rule), "muted"
        if report is None:
            return "unused", "muted"
        if not report.matched:
            return "no match", "warning"
        if not report.won:
            return "overruled", "warning"
        count = counted(len(report.matched), "node")
        share = "" if len(report.won) == len(report.matched) else f"{len(report.won):,} of "
        return share + count, "warning" if problem else "muted"

    def _selected(self, place: Place, rule: Rule) -> str:
        try:
            return counted(len(matches_of(self._plan, rule.get("select") or {}, owners_of(self._plan, place))), "node")
        except StudioError:
            return ""
