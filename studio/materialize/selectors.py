"""Which nodes a rule's `select` picks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from studio.base.expressions import parse_expression
from studio.base.patterns import compile_pattern, search
from studio.base.problems import StudioError, suggestion
from studio.materialize.paths import PathAutomaton, parse_path_filter
from studio.sdk.node import Node
from studio.sdk.plan import Plan, PlannedBody
from studio.sdk.registry import type_names

_WHERE_NAMES = ("name", "type", "path")


@dataclass(frozen=True, slots=True)
class SelectionTarget:
    """What a `predicate` is asked about. Rules select declarations, so `obj` is always None."""

    name: str
    cls: type[Node]
    obj: None = None


_Test = Callable[[str, type[Node], str], object]
"""Takes a node's name, type and path."""


class Matcher:
    """Many selectors, each with a bit of its own. Each part of a selector gives a mask, and the masks are ANDed."""

    def __init__(self, selectors: Sequence[Mapping[str, Any]]) -> None:
        self.paths = PathAutomaton()
        self.errors: dict[int, str] = {}
        """Selector index → why it cannot be used. Such a selector matches nothing."""
        self._selectors = selectors
        self._indexes: dict[int, int] = {}
        self._any_name = self._tested = 0
        self._by_name: dict[str, int] = {}
        self._name_tests: dict[int, list[Callable[[str], object]]] = {}
        self._tests: dict[int, list[_Test]] = {}
        self._name_masks: dict[str, int] = {}
        self._kind_masks: dict[tuple[type[Node], tuple[str, ...]], int] = {}
        for index, selector in enumerate(selectors):
            try:
                self._add(index, selector)
            except StudioError as error:
                self.errors[index] = str(error)

    def match(self, state: int, name: str, kind: type[Node], templates: tuple[str, ...], path: str) -> int:
        """The bits of the selectors that pick a node, given the state of `paths` at it."""
        by_kind = self._kind_masks.get((kind, templates))
        if by_kind is None:
            by_kind = self._kind_masks[kind, templates] = self._kind_mask(kind, templates)
        mask = state & by_kind
        if mask:
            by_name = self._name_masks.get(name)
            if by_name is None:
                by_name = self._name_masks[name] = self._name_mask(name)
            mask &= by_name
            if mask & self._tested:
                for bit in _bits(mask & self._tested):
                    if not self._passes(bit, self._tests[bit], name, kind, path):
                        mask ^= bit
        return mask

    def indexes(self, mask: int) -> list[int]:
        return [self._indexes[bit] for bit in _bits(mask)]

    def _add(self, index: int, selector: Mapping[str, Any]) -> None:
        path, names = selector.get("path"), selector.get("name")
        segments = parse_path_filter(path) if path else ()
        name_tests = [names] if callable(names) else []
        if selector.get("name_regex"):
            name_tests.append(_pattern_test(selector["name_regex"]))
        tests = _node_tests(selector)
        bit = self.paths.add(segments, exact=bool(segments and selector.get("exact")))
        self._indexes[bit] = index
        if names is None or callable(names):
            self._any_name |= bit
        else:
            for name in listed(names):
                self._by_name[name.strip()] = self._by_name.get(name.strip(), 0) | bit
        if name_tests:
            self._name_tests[bit] = name_tests
        if tests:
            self._tests[bit] = tests
            self._tested |= bit

    def _kind_mask(self, kind: type[Node], templates: tuple[str, ...]) -> int:
        names = type_names(kind)
        # A linked template also answers to its bare name.
        known = {*templates, *(template.rpartition("#")[2] for template in templates)}
        mask = 0
        for bit, index in self._indexes.items():
            types, wanted = self._selectors[index].get("type"), self._selectors[index].get("template")
            if wanted is not None and known.isdisjoint(name.strip() for name in listed(wanted)):
                continue
            if types is None or any(
                issubclass(kind, one) if isinstance(one, type) else one.strip().lower() in names
                for one in listed(types)
            ):
                mask |= bit
        return mask

    def _name_mask(self, name: str) -> int:
        mask = self._any_name | self._by_name.get(name, 0)
        for bit, tests in self._name_tests.items():
            if mask & bit and not self._passes(bit, tests, name):
                mask ^= bit
        return mask

    def _passes(self, bit: int, tests: Sequence[Callable[..., object]], name: str, *more: object) -> bool:
        index = self._indexes[bit]
        if index in self.errors:  # Else a slow pattern would use up its time once for each node.
            return False
        try:
            for test in tests:
                if not test(name, *more):
                    return False
        except Exception as error:
            cause = error if isinstance(error, StudioError) else repr(error)
            self.errors[index] = f"its selector failed on '{name}': {cause}"
        return index not in self.errors


def select_paths(plan: Plan, selector: Mapping[str, Any], owner_path: str = "") -> list[str]:
    """The nodes inside `owner_path` (by default the root) that `selector` picks, sealed ones included.

    Raises `StudioError` if the selector cannot be used.
    """
    matcher = Matcher([selector])
    owner = plan.root if owner_path in ("", plan.root.path) else plan.nodes.get(owner_path)
    found: list[str] = []

    def visit(body: PlannedBody, state: int) -> None:
        for name, node in body.nodes.items():
            inner = matcher.paths.step(state, name)
            if inner and matcher.match(inner, name, node.kind or Node, node.templates, node.path):
                found.append(node.path)
            if inner and node.body:
                visit(node.body, inner)

    if owner and owner.body:
        visit(owner.body, matcher.paths.start(owner.path.split(">")))
    if matcher.errors:
        raise StudioError(matcher.errors[0])
    return found


def listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest
        mask ^= lowest


def _pattern_test(pattern: str) -> Callable[[str], object]:
    compile_pattern(pattern)
    return lambda name: search(pattern, name, from_start=True)


def _node_tests(selector: Mapping[str, Any]) -> list[_Test]:
    tests: list[_Test] = []
    if selector.get("where"):
        expression = parse_expression(selector["where"])
        for unknown in sorted(set(expression.names).difference(_WHERE_NAMES)):
            raise StudioError(
                f"where knows name, type and path, but not '{unknown}'{suggestion(unknown, _WHERE_NAMES)}"
            )
        tests.append(lambda name, kind, path: expression.evaluate({"name": name, "type": kind.type_name, "path": path}))
    if predicate := selector.get("predicate"):
        tests.append(lambda name, kind, _path: predicate(SelectionTarget(name, kind)))
    return tests
