"""Evaluates a checked syntax tree: simpleeval, with every step that makes a value put on a budget."""

import ast
import operator
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from simpleeval import SimpleEval

from studio.base.expressions.budget import Budget, LimitError, check_bits, check_items, check_size
from studio.base.expressions.functions import FIELD_FUNCTIONS, FUNCTIONS, TYPES, SortedSet, method_of
from studio.base.expressions.syntax import JSON_CONSTANTS, type_names
from studio.base.problems import StudioError, missing_name
from studio.base.values import Json, kind_of

FAULTS = (ValueError, TypeError, ArithmeticError, LookupError, RecursionError, StudioError)
"""What evaluating can raise."""
_SEQUENCES = (str, list, tuple)
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}
_NO_FIELDS: Mapping[str, Any] = {}


class _Evaluator(SimpleEval):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(functions={}, names={})
        self.fields = _NO_FIELDS
        self.bound: dict[str, Json] = {}
        self.budget = Budget()
        self.operators |= {
            ast.Add: operator.add,
            ast.Mult: self._multiply,
            ast.Pow: _power,
            ast.Mod: _remainder,
        }
        self.nodes |= {
            ast.List: self._list,
            ast.Tuple: lambda node: tuple(self._list(node)),
            ast.Set: lambda node: SortedSet(self._list(node)),
            ast.Dict: self._dict,
            ast.ListComp: self._comprehension,
            ast.GeneratorExp: self._comprehension,
            ast.SetComp: lambda node: SortedSet(self._comprehension(node)),
            ast.DictComp: lambda node: dict(self._comprehension(node)),
            ast.Lambda: self._lambda,
            ast.Constant: operator.attrgetter("value"),
        }

    def _eval(self, node: ast.AST) -> Json:
        # simpleeval searches every value for functions, in time that grows with it. Here none can be a value.
        return self.nodes[type(node)](node)

    def _eval_name(self, node: ast.Name) -> Json:
        if node.id in self.bound:
            return self.bound[node.id]
        if node.id in JSON_CONSTANTS:
            return JSON_CONSTANTS[node.id]
        try:
            return self.fields[node.id]
        except KeyError:
            raise ValueError(missing_name("field", node.id, self.fields)) from None

    def _eval_attribute(self, node: ast.Attribute) -> Json:
        value = self._eval(node.value)
        if not isinstance(value, Mapping):
            raise TypeError(f"{ast.unparse(node.value)} is {kind_of(value)}, so it has no key '{node.attr}'")
        return _entry(value, node.attr, node.value)

    def _eval_subscript(self, node: ast.Subscript) -> Json:
        value, key = self._eval(node.value), self._eval(node.slice)
        if isinstance(value, Mapping):
            return _entry(value, key, node.value)
        try:
            return self.budget.made(value[key]) if isinstance(key, slice) else value[key]
        except IndexError:
            raise IndexError(f"{ast.unparse(node.value)} has no item {key}: its length is {len(value)}") from None

    def _eval_binop(self, node: ast.BinOp) -> Json:
        operands = self._eval(node.left), self._eval(node.right)
        result = self.operators[type(node.op)](*operands)
        if type(result) is list and isinstance(node.op, ast.Add):
            return self.budget.made(result, operands)
        return self.budget.made(SortedSet(result) if type(result) is frozenset else result)

    def _eval_call(self, node: Any) -> Json:
        if isinstance(node.func, ast.Attribute):
            args = [self._eval(node.func.value)]
            function = method_of(args[0], node.func.attr)
        elif node.func.id == "isinstance":
            return isinstance(self._eval(node.args[0]), tuple(TYPES[name] for name in type_names(node.args[1])))
        else:
            args = [self.fields] if node.func.id in FIELD_FUNCTIONS else []
            function = FUNCTIONS[node.func.id]
        args += map(self._eval, node.args)
        return self.budget.made(function(*args, **{item.arg: self._eval(item.value) for item in node.keywords}))

    def _eval_joinedstr(self, node: ast.JoinedStr) -> Json:
        return self.budget.made("".join(map(self._eval, node.values)))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Json:
        value = self._eval(node.value)
        if node.conversion in _CONVERSIONS:
            value = _CONVERSIONS[node.conversion](value)
        spec = self._eval(node.format_spec) if node.format_spec else ""
        check_size(sum(int(width[:20]) for width in re.findall(r"[1-9]\d*", spec)))
        return self.budget.made(format(value, spec))

    def _multiply(self, left: Json, right: Json) -> Json:
        items, times = (left, right) if isinstance(left, _SEQUENCES) else (right, left)
        if isinstance(items, _SEQUENCES) and isinstance(times, int) and items:
            check_items(0 if isinstance(items, str) else len(items) * times)
            check_size(self.budget.size_of(items) * times)
        return left * right

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> Json:
        items: list[Json] = []
        for item in node.elts:
            if isinstance(item, ast.Starred):
                items += self.budget.made(FUNCTIONS["list"](self._eval(item.value)))
            else:
                items.append(self._eval(item))
        return self.budget.made(items)

    def _dict(self, node: ast.Dict) -> Json:
        result: dict[Json, Json] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            result |= {**self._eval(value)} if key is None else {self._eval(key): self._eval(value)}
        return self.budget.made(result)

    def _comprehension(self, node: Any) -> list[Json]:
        outer, budget = self.bound, self.budget
        self.bound = dict(outer)
        items, size, held = [], 0, budget.held
        for _ in self._rounds(node.generators):
            item = (self._eval(node.key), self._eval(node.value)) if hasattr(node, "key") else self._eval(node.elt)
            items.append(item)
            size += budget.size_of(item)
            check_size(size)
        self.bound, budget.held = outer, held + size
        return items

    def _rounds(self, loops: Sequence[ast.comprehension]) -> Iterator[None]:
        loop, inner, budget = loops[0], loops[1:], self.budget
        items = self._eval(loop.iter)
        held = budget.held
        for item in items:
            budget.step()
            budget.held = held  # What the last round made is gone, or is counted in the result.
            self._bind(loop.target, item)
            if all(map(self._eval, loop.ifs)):
                yield from self._rounds(inner) if inner else (None,)

    def _bind(self, target: Any, value: Json) -> None:
        if isinstance(target, ast.Name):
            self.bound[target.id] = value
            return
        if len(value) != len(target.elts):
            raise ValueError(f"cannot unpack {len(value)} values into {ast.unparse(target)}")
        for part, item in zip(target.elts, value, strict=True):
            self._bind(part, item)

    def _lambda(self, node: ast.Lambda) -> Callable[[Json], Json]:
        def key(item: Json) -> Json:
            self.budget.step()
            outer, held = self.bound, self.budget.held
            self.bound = {**outer, node.args.args[0].arg: item}
            result = self._eval(node.body)
            self.bound, self.budget.held = outer, held
            return self.budget.made(result)

        return key


def _entry(mapping: Mapping[str, Json], key: Json, source: ast.expr) -> Json:
    if key not in mapping:
        raise ValueError(missing_name("key", key, mapping, f" in {ast.unparse(source)}"))
    return mapping[key]


def _power(base: Json, exponent: Json) -> Json:
    if isinstance(base, int) and isinstance(exponent, int):
        check_bits((abs(base).bit_length() - 1) * exponent if exponent > 0 else 0)
    try:
        return base**exponent
    except OverflowError:
        raise LimitError("a number would be past the limit of what can be stored") from None


def _remainder(left: Json, right: Json) -> Json:
    if isinstance(left, str):
        raise TypeError('% takes numbers; to put a value into text, write f"…{value}…"')
    return left % right


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.evaluator = _Evaluator()


_this_thread = _PerThread()


def evaluate(tree: ast.expr, fields: Mapping[str, Any], budget: Budget | None = None) -> Json:
    evaluator = _this_thread.evaluator
    evaluator.fields, evaluator.bound, evaluator.budget = fields, {}, budget or Budget()
    try:
        result = evaluator.nodes[type(tree)](tree)
    finally:
        evaluator.fields = _NO_FIELDS
    return list(result) if type(result) is SortedSet else result


def try_out(constants: Sequence[ast.expr]) -> None:
    """Raise LimitError if one of these parts is past a limit. Other faults wait, as that part may never be reached."""
    budget = Budget()
    for tree in constants:
        try:
            evaluate(tree, _NO_FIELDS, budget)
        except LimitError:
            raise
        except FAULTS:
            continue
