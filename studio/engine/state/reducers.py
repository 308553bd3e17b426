"""Combines rival writes of one key."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path

from studio.base.code import load_function
from studio.base.problems import StudioError
from studio.base.values import Json, freeze, kind_of

Reducer = str | Callable[..., Json]


def _concat(values: list[Json]) -> Json:
    if all(isinstance(value, str) for value in values):
        return "".join(values)
    _require(values, list, "all text or all lists")
    return [item for value in values for item in value]


def _merge(values: list[Json]) -> Json:
    _require(values, dict, "objects")
    return {key: item for value in values for key, item in value.items()}


def _sum(values: list[Json]) -> Json:
    _require(values, (int, float), "numbers")
    return sum(values)


def _refuse(values: list[Json]) -> Json:
    raise StudioError(f"{len(values)} branches wrote it")


def _require(values: list[Json], kind: type | tuple[type, ...], words: str) -> None:
    if not all(isinstance(value, kind) for value in values):
        raise StudioError(f"it takes {words}, but got {', '.join(map(kind_of, values[:8]))}")


BUILT_IN: dict[str, Callable[[list[Json]], Json]] = {
    "collect": list,
    "replace": lambda values: values[-1],
    "concat": _concat,
    "merge": _merge,
    "sum": _sum,
    "max": max,
    "min": min,
    "error": _refuse,
}


def reduce_rivals(key: str, values: list[Json], reducer: Reducer) -> Json:
    try:
        if isinstance(reducer, str) and reducer in BUILT_IN:
            return freeze(BUILT_IN[reducer](values))
        function = load_function(reducer, Path.cwd()) if isinstance(reducer, str) else reducer
        return freeze(functools.reduce(function, values) if _takes_pairs(function) else function(values))
    except Exception as error:
        name = Path(reducer).name if isinstance(reducer, str) else getattr(reducer, "__name__", "function")
        raise StudioError(f"the reducer '{name}' could not join the field '{key}': {error}") from error


def _takes_pairs(function: Callable[..., Json]) -> bool:
    """Both `f(values)` and `f(a, b)` are common ways to write a reducer."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    return sum(p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) == 2
