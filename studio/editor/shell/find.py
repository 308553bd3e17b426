"""Finds nodes at any depth by name, title, template or the text of a setting, and templates by the same."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from studio.base.problems import Place
from studio.base.values import strings_in
from studio.editor.kit import theme
from studio.editor.kit.picker import MOST_ROWS, Choice, Picker
from studio.editor.kit.rows import Row
from studio.editor.sessions.builds import icon_of, names_below
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.window import Window
from studio.sdk.plan import PlannedNode

_LEAD = 24
"""Characters shown before a match."""


def install(window: Window) -> None:
    def find(session: Session) -> None:
        session.fresh_plan()
        Picker(window, "Find a name, a title or the text of a prompt", partial(_search, window, session)).drop_down()

    window.commands.add(Action("edit.find", "Find…", find, "Edit", "8 find", "Ctrl+F", "magnify"))


def _search(window: Window, session: Session, typed: str) -> list[Choice]:
    def go(place: Place, path: str) -> None:
        window.focus_canvas()
        session.reveal(place, path)

    pattern = re.compile(r"\s+".join(map(re.escape, typed.split())), re.IGNORECASE)
    found = islice(chain(_in_nodes(session, pattern), _in_templates(session, pattern)), MOST_ROWS + 1)
    return [Choice(row, partial(go, place, path)) for row, place, path in found]


def _in_nodes(session: Session, pattern: re.Pattern[str]) -> Iterator[tuple[Row, Place, str]]:
    """Exact names first, then parts of names and titles, then all else."""
    named: list[PlannedNode] = []
    others: list[PlannedNode] = []
    for node in session.plan.nodes.values():
        (named if pattern.search(node.name) or pattern.search(node.title) else others).append(node)
    for node in sorted(named, key=lambda node: not pattern.fullmatch(node.name)):
        yield _row(session, node, node.name if node.title else ""), node.place, node.path
    for node in others:
        if template := next(filter(pattern.search, node.templates), None):
            yield _row(session, node, f"template {template}"), node.place, node.path
        elif match := _in_config(node.config, pattern):
            yield _row(session, node, match[1]), replace(node.place, key=match[0]), node.path


def _in_templates(session: Session, pattern: re.Pattern[str]) -> Iterator[tuple[Row, Place, str]]:
    for name in session.document.templates:
        config = session.document.config(f"@{name}")
        own = {key: value for key, value in config.items() if key not in ("nodes", "edges")}
        inner = own if session.template_uses(session.path, name) else config  # A used one's nodes were found above.
        match = ("", "") if pattern.search(name) else _in_config(inner, pattern)
        if match:
            row = Row(name, match[1], theme.icon("puzzle-outline"), "template")
            yield row, Place(session.path, f"@{name}", match[0]), ""


def _row(session: Session, node: PlannedNode, detail: str) -> Row:
    around = " › ".join(names_below(session.plan.root, node.path)[:-1])
    return Row(node.title or node.name, detail, theme.icon(icon_of(node)), around)


def _in_config(config: object, pattern: re.Pattern[str]) -> tuple[str, str] | None:
    """The first key whose value holds a match, and an excerpt."""
    for key, value in config.items() if isinstance(config, Mapping) else ():
        for text in strings_in(value):
            if match := pattern.search(text):
                start = max(0, match.start() - _LEAD)
                return key, f"{key}: {'…' if start else ''}{text[start : match.end() + 200]}"
    return None
