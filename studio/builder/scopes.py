"""The four `template_*` scopes. Each is a rule, in force for the nodes that are made inside its `with` block."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from studio.builder.templates import NodeTemplate, file_key
from studio.materialize.live import snapshot
from studio.materialize.paths import parse_path_filter
from studio.materialize.selectors import SelectionTarget
from studio.sdk.node import Node

TypeFilter: TypeAlias = type[Node] | str | Iterable[type[Node] | str]
NameFilter: TypeAlias = str | Iterable[str] | re.Pattern[str] | Callable[[str], object]
TemplateFilter: TypeAlias = NodeTemplate | str | Iterable[NodeTemplate | str]
Predicate: TypeAlias = Callable[[SelectionTarget], object]

_INLINE_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}
_active: ContextVar[tuple[RuleScope, ...]] = ContextVar("template_scopes", default=())


@dataclass(frozen=True, eq=False)
class RuleScope:
    """Use it in a `with` statement, or list it in the `rules=` of a graph or a container's template."""

    _mode: Literal["default", "override"]
    _select: Mapping[str, Any] | None
    _values: Mapping[str, Any]
    _title: str = ""

    def titled(self, title: str) -> RuleScope:
        """The same rule, with the title that a saved file and the editor show."""
        return replace(self, _title=title)

    # It keeps no token, so one scope can be in use in several threads and tasks at once.
    def __enter__(self) -> None:
        _active.set((*_active.get(), self))

    def __exit__(self, *_error: object) -> None:
        scopes = _active.get()
        last = max((index for index, scope in enumerate(scopes) if scope is self), default=len(scopes))
        _active.set(scopes[:last] + scopes[last + 1 :])


RuleEntry: TypeAlias = RuleScope | Mapping[str, Any]
"""An item of a `rules=` list: a scope, or a rule as a file writes it."""


def active_scopes() -> tuple[RuleScope, ...]:
    """Outermost first."""
    return _active.get()


def template_defaults(**values: Any) -> RuleScope:
    """Fill these settings wherever no template gives them."""
    return RuleScope("default", None, _settings(values))


def template_overrides(**values: Any) -> RuleScope:
    """Force these settings on every node that has them."""
    return RuleScope("override", None, _settings(values))


def template_defaults_for(
    *,
    type_filter: TypeFilter | None = None,
    name_filter: NameFilter | None = None,
    path_filter: str | None = None,
    template_filter: TemplateFilter | None = None,
    predicate: Predicate | None = None,
    where: str | None = None,
    exact: bool = False,
    **values: Any,
) -> RuleScope:
    """Fill these settings on the nodes that pass every filter, wherever no template gives them."""
    select = _selector(type_filter, name_filter, path_filter, template_filter, predicate, where, exact)
    return RuleScope("default", select, _settings(values))


def template_overrides_for(
    *,
    type_filter: TypeFilter | None = None,
    name_filter: NameFilter | None = None,
    path_filter: str | None = None,
    template_filter: TemplateFilter | None = None,
    predicate: Predicate | None = None,
    where: str | None = None,
    exact: bool = False,
    **values: Any,
) -> RuleScope:
    """Force these settings on the nodes that pass every filter."""
    select = _selector(type_filter, name_filter, path_filter, template_filter, predicate, where, exact)
    return RuleScope("override", select, _settings(values))


def _settings(values: Mapping[str, Any]) -> dict[str, Any]:
    if "name" in values:
        raise TypeError(
            "a scope cannot set name=; to select nodes by name, give name_filter= to a template_*_for scope"
        )
    return {file_key(key): snapshot(value) for key, value in values.items()}


def _selector(
    types: Any, names: Any, path: str | None, templates: Any, predicate: object, where: str | None, exact: bool
) -> dict[str, Any]:
    if path is not None and "${" not in path:
        parse_path_filter(path)
    if predicate is not None and not callable(predicate):
        raise TypeError("predicate is a function that takes a SelectionTarget")
    select = {
        "type": _one_or_many(types, (str, type), "type_filter takes node classes"),
        **_by_name(names),
        "template": _one_or_many(templates, (NodeTemplate, str), "template_filter takes templates or their names"),
        "where": where,
        "predicate": predicate,
        "path": path,
        "exact": exact or None,
    }
    return {key: value for key, value in select.items() if value is not None}


def _by_name(names: Any) -> dict[str, Any]:
    if isinstance(names, re.Pattern):
        flags = "".join(letter for flag, letter in _INLINE_FLAGS.items() if names.flags & flag)
        inline = f"(?{flags})" if flags else ""
        return {"name_regex": names.pattern if names.pattern.startswith(inline) else inline + names.pattern}
    if hasattr(names, "match"):
        return {"name": names.match}
    if callable(names):
        return {"name": names}
    return {"name": _one_or_many(names, (str,), "name_filter takes names, a compiled pattern or a function")}


def _one_or_many(value: Any, kinds: tuple[type, ...], expected: str) -> Any:
    if value is None or isinstance(value, kinds):
        return value
    items = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(item, kinds) for item in items):
        raise TypeError(f"{expected}, not {value!r}")
    return sorted(items, key=str) if isinstance(value, set | frozenset) else items
