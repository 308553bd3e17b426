"""Completion and highlighting for vars, placeholders and expressions, as plain functions of the text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from studio.base.expressions import FUNCTIONS, ExpressionError, parse_expression
from studio.base.placeholders import placeholders
from studio.base.problems import suggestion
from studio.base.values import Json
from studio.editor.forms.context import INPUT, Arriving
from studio.editor.forms.notation import VARIABLE, summary

MAX_OPTIONS = 50
_STRING = r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?"""
_TOKEN = re.compile(rf"{_STRING}|{VARIABLE.pattern}|(?<![\w.])(?P<name>[^\W\d]\w*)")


@dataclass(frozen=True)
class Option:
    text: str
    detail: str = ""
    closing: str = ""
    """Typed after the text, unless it is there already."""


@dataclass(frozen=True)
class Completion:
    typed: str
    """The text before the cursor that an option replaces."""
    options: list[Option]


@dataclass(frozen=True)
class Mark:
    start: int
    end: int
    style: Literal["field", "variable", "error"]


def completion(typed: str, details: Mapping[str, str], closing: str = "", *, everything: bool = False) -> Completion:
    """The names that hold `typed`, or `everything`: an exact match first, then those that start with it."""
    folded = typed.casefold()
    found = [name for name in details if everything or folded in name.casefold()]
    found.sort(key=lambda name: (name != typed, not name.casefold().startswith(folded)))
    return Completion(typed, [Option(name, details[name], closing) for name in found[:MAX_OPTIONS]])


def complete_variable(before: str, variables: Mapping[str, Json]) -> Completion | None:
    started = re.search(r"(?<!\$)\$\{(\w*)$", before)
    return started and completion(started[1], {name: summary(value, 30) for name, value in variables.items()}, "}")


def complete_placeholder(before: str, arriving: Arriving) -> Completion | None:
    started = re.search(r"(?<![{$])\{([\w-]*)$", before)
    offered = {arriving.placeholder(name): arriving.about(name) for name in arriving.sources}
    return started and completion(started[1], offered, "}")


def complete_expression(before: str, arriving: Arriving, asked: bool) -> Completion | None:
    last = next((token for token in _TOKEN.finditer(before) if token.end() == len(before)), None)
    if last is None:
        return completion("", arriving.sources) if asked else None
    if not last["name"]:
        return None
    # Only by prefix, so that `or` and `in` do not offer `score` and `min`.
    names = {
        **{name: arriving.about(name) for name in arriving.sources},
        **{name: "function" for name in FUNCTIONS if name not in arriving.sources},
    }
    return completion(last["name"], {name: about for name, about in names.items() if name.startswith(last["name"])})


def variable_marks(text: str) -> list[Mark]:
    return [Mark(*found.span(), "variable") for found in VARIABLE.finditer(text)]


def placeholder_marks(text: str, arriving: Arriving) -> list[Mark]:
    return [
        Mark(each.start, each.end, "error" if arriving.lacks(each.field) and not each.optional else "field")
        for each in placeholders(_without_variables(text))
    ]


def expression_marks(text: str, arriving: Arriving) -> list[Mark]:
    missing = [name for name in expression_names(text) if arriving.lacks(name)]
    return [
        Mark(*token.span(), "error" if token["name"] in missing else "field")
        for token in _TOKEN.finditer(text)
        if token["name"] in missing or token["name"] in arriving.sources
    ]


def needed_placeholders(text: str) -> list[str]:
    return list(dict.fromkeys(each.field for each in placeholders(_without_variables(text)) if not each.optional))


def expression_names(text: str) -> list[str]:
    try:
        return sorted(parse_expression(text).names)
    except ExpressionError:
        return []


def arrival_warning(names: list[str], arriving: Arriving) -> str:
    """Says which of `names` cannot arrive, or would have to be in the run's input though they look like a slip."""
    lines = []
    for name in names[:MAX_OPTIONS]:
        if arriving.lacks(name):
            lines.append(f"'{name}' cannot arrive here{suggestion(name, arriving.sources)}")
        elif arriving.sources.get(name, INPUT) == INPUT:
            written = [other for other, source in arriving.sources.items() if source != INPUT]
            if hint := suggestion(name, written):
                lines.append(f"No node is known to write '{name}'{hint}")
    return "\n".join(lines[:3])


def expression_problem(text: str) -> str:
    if not text.strip() or VARIABLE.search(text):
        return ""  # With a var in it, it is checked once that is replaced.
    try:
        parse_expression(text)
    except ExpressionError as error:
        return str(error.args[-1])  # The cause, without the text that is there to see.
    return ""


def _without_variables(text: str) -> str:
    return VARIABLE.sub(lambda found: " " * len(found[0]), text)
