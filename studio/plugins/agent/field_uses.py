"""What a plan's expressions, maps and placeholders expect of each field, read from their text."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from studio.plugins.agent.prompt import prompt_texts
from studio.plugins.flow import LoopConfig, MapConfig, SetConfig, SwitchConfig
from studio.sdk import CONTROLLER, ENTRY, Json, Plan, PlannedEdge, PlannedNode
from studio.sdk.helpers import placeholders

_SOME_NUMBERS = (1, 10, 100)
_CONVERSIONS = {"int", "float"}
_ON_NUMBERS = {"abs", "round", "floor", "ceil", "sqrt", "log"}
_ON_LISTS_OF_NUMBERS = {"sum", "max", "min"}
_TIDYING = {"lower", "upper", "casefold", "strip", "lstrip", "rstrip", "title"}
_SEARCHES = {"startswith", "endswith"}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_NUMBER_OPERATORS = (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


@dataclass
class Use:
    """How one value is used."""

    values: list[Json] = field(default_factory=list)
    """Values that make its conditions come out each way."""
    phrases: list[str] = field(default_factory=list)
    """Texts that are looked for inside it."""
    as_number: bool = False
    """It is computed with or ordered as it is, without `int` or `float`."""
    measured: bool = False
    """Its length is taken."""
    entries: dict[str, Use] = field(default_factory=dict)
    items: Use | None = None

    def entry(self, key: Json) -> Use:
        if isinstance(key, str):
            return self.entries.setdefault(key, Use())
        self.items = self.items or Use()
        return self.items


_known: WeakKeyDictionary[Plan, dict[str, Use]] = WeakKeyDictionary()


def uses_in(plan: Plan) -> dict[str, Use]:
    """By field name, wherever in the plan: a name seldom means two things in one graph."""
    if plan not in _known:
        reader = _Reader()
        for node in plan.nodes.values():
            reader.read_node(node)
        _known[plan] = reader.fields.entries
    return _known[plan]


def uses_on(edges: Iterable[PlannedEdge]) -> dict[str, Use]:
    reader = _Reader()
    reader.read_edges(edges)
    return reader.fields.entries


class _Reader(ast.NodeVisitor):
    def __init__(self) -> None:
        self.fields = Use()

    def read_edges(self, edges: Iterable[PlannedEdge]) -> None:
        for edge in edges:
            if edge.when:
                self._condition(_parsed(edge.when.text))

    def read_node(self, node: PlannedNode) -> None:
        settings = node.settings
        self.read_edges(edge for edge in node.incoming if edge.source in (ENTRY, CONTROLLER))
        self.read_edges(node.outgoing)
        if isinstance(settings, SwitchConfig):
            for route in settings.routes:
                self._condition(_parsed(route.when))
        elif isinstance(settings, LoopConfig) and settings.until:
            self._condition(_parsed(settings.until))
        elif isinstance(settings, MapConfig):
            self._name_items(settings.item_name, _parsed(settings.over))
        elif isinstance(settings, SetConfig):
            for text in (*settings.compute.values(), *settings.append.values()):
                self.visit(_parsed(text))
            self._read_placeholders(text for text in settings.values.values() if isinstance(text, str))
        elif hasattr(settings, "prompt_template"):
            self._read_placeholders(prompt_texts(settings))

    def _read_placeholders(self, texts: Iterable[str]) -> None:
        for found in (each for text in texts for each in placeholders(text) if each.path):
            use = self.fields.entry(found.field)
            for part in found.path:
                use = use.entry(0 if part.isdigit() else part)

    def _name_items(self, name: str, collection: ast.expr) -> None:
        self.fields.entries[name] = self._use(collection).entry(0)

    def _use(self, node: ast.expr) -> Use:
        """The value that `node` stands for; a throwaway if it is computed."""
        match node:
            case ast.Name(name) | ast.Call(ast.Name("get"), [ast.Constant(str(name)), *_]):
                return self.fields.entry(name)
            case ast.Subscript(owner, ast.Constant(key)) | ast.Call(
                ast.Attribute(owner, "get"), [ast.Constant(key), *_]
            ):
                return self._use(owner).entry(key)
            case ast.Attribute(owner, key):
                return self._use(owner).entry(key)
            case ast.Call(ast.Attribute(owner, method)) if method in _TIDYING:
                return self._use(owner)
            case ast.Call(ast.Name(function), [value]) if function in _CONVERSIONS:
                return self._use(value)
        return Use()

    def _condition(self, node: ast.expr) -> None:
        match node:
            case ast.BoolOp(_, parts):
                for part in parts:
                    self._condition(part)
            case ast.UnaryOp(ast.Not(), operand):
                self._condition(operand)
            case _:
                self._use(node).values += [True, False]
                self.visit(node)

    def _number(self, node: ast.expr, values: Iterable[Json] = _SOME_NUMBERS) -> None:
        use = self._use(node)
        use.values += values
        use.as_number |= not isinstance(node, ast.Call)

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> None:
        self._use(node)
        self.visit(node.value)

    visit_Subscript = visit_Attribute

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self._condition(node.test)
        self.visit(node.body)
        self.visit(node.orelse)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        for loop in node.generators:
            if isinstance(loop.target, ast.Name):
                self._name_items(loop.target.id, loop.iter)
        self.generic_visit(node)

    visit_GeneratorExp = visit_ListComp

    def visit_BinOp(self, node: ast.BinOp) -> None:
        for side, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(node.op, _NUMBER_OPERATORS) or _is_number(_literal(other)):
                self._number(side)
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        match node:
            case ast.Call(ast.Name(function), [value, *_]) if function in _CONVERSIONS | _ON_NUMBERS:
                self._number(node if function in _CONVERSIONS else value)
            case ast.Call(ast.Name(function), [value]) if function in _ON_LISTS_OF_NUMBERS:
                self._use(value).entry(0).values += _SOME_NUMBERS
            case ast.Call(ast.Name("len"), [value]):
                self._use(value).measured = True
            case ast.Call(ast.Attribute(owner, method), [ast.Constant(str(text))]) if method in _SEARCHES:
                self._use(owner).values.append(text)
        for part in (*node.args, *([node.func.value] if isinstance(node.func, ast.Attribute) else [])):
            self.visit(part)

    def visit_Compare(self, node: ast.Compare) -> None:
        for left, operator, right in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
            if isinstance(operator, ast.In | ast.NotIn):
                self._membership(left, right)
                continue
            for side, other in ((left, _literal(right)), (right, _literal(left))):
                if isinstance(operator, _ORDERINGS) and _is_number(other):
                    self._number(side, (other + 1, other, other - 1))
                elif isinstance(operator, _ORDERINGS) and other is None:
                    self._number(side, reversed(_SOME_NUMBERS))
                elif other is not None:
                    self._use(side).values += [other] if isinstance(other, str | list) else [other, not other]
        self.generic_visit(node)

    def _membership(self, member: ast.expr, whole: ast.expr) -> None:
        if isinstance(phrase := _literal(member), str):
            self._use(whole).phrases.append(phrase)
        elif isinstance(choices := _literal(whole), list | tuple):
            self._use(member).values += choices


def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(f"(\n{text}\n)", mode="eval").body
    except SyntaxError:  # `over` may be a field's name that is no expression.
        return ast.Name(text)


def _literal(node: ast.expr) -> Json:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
