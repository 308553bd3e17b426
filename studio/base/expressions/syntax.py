"""The allow-list that an expression's syntax tree must pass."""

import ast
import re
import warnings
from dataclasses import dataclass

from studio.base.expressions.functions import FIELD_FUNCTIONS, FUNCTIONS, METHODS, PATTERN_FUNCTIONS, TYPES
from studio.base.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH
from studio.base.patterns import compile_pattern
from studio.base.problems import suggestion

JSON_CONSTANTS = {"true": True, "false": False, "null": None}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ALLOWED = (
    ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice, ast.Attribute, ast.List,
    ast.Tuple, ast.Set, ast.Dict, ast.JoinedStr, ast.FormattedValue, ast.Constant, ast.Load, ast.boolop, ast.cmpop,
    ast.Not, ast.USub, ast.UAdd, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitOr,
    ast.BitAnd, ast.BitXor,
)  # fmt: skip
_REFUSED = {
    ast.NamedExpr: "an assignment", ast.Lambda: "a lambda, other than as key=,", ast.Starred: "* in this place",
    ast.LShift: "<<", ast.RShift: ">>", ast.MatMult: "@", ast.Invert: "~",
}  # fmt: skip
_HINTS = (
    (r"&&|\|\||!(?!=)", "write and, or and not as words"),
    (r"===|!==", "compare with == or !="),
    (r"(?<![=!<>])=(?!=)", "an expression cannot assign; compare with =="),
    ("[“”‘’]", "use straight quotes"),
    (r"\b(AND|OR|NOT)\b", "write and, or and not in lower case"),
)
_SOURCE_NAME = "<expression>"
warnings.filterwarnings("ignore", module=_SOURCE_NAME)  # Else Python prints its own for a pattern such as "\d".
_ANY_FIELD = ""
"""Stands among the names of a part that reads fields through `has` or `get`."""


@dataclass(frozen=True, slots=True)
class Checked:
    tree: ast.expr
    names: frozenset[str]
    constants: list[ast.expr]
    """The largest parts that read no field, and so can be tried out at once."""


def check_syntax(text: str) -> Checked:
    """Raises ValueError with the reason if `text` is no expression, or uses what is not allowed."""
    tree = _parse(text)
    checker = _Checker()
    names = checker.names_in([tree], frozenset(), 0, force=True)
    return Checked(tree, frozenset(names - {_ANY_FIELD}), checker.constants)


def _parse(text: str) -> ast.expr:
    if not text:
        raise ValueError("the expression is empty")
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"it is past the limit of {MAX_EXPRESSION_LENGTH:,} characters")
    try:
        try:
            return ast.parse(text, _SOURCE_NAME, "eval").body
        except SyntaxError:
            if "\n" not in text:
                raise
            return ast.parse(f"({text}\n)", _SOURCE_NAME, "eval").body  # It may be wrapped over several lines.
    except SyntaxError as error:
        code = re.sub(r""""[^"]*"|'[^']*'""", "", text)
        hint = next((f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, code)), "")
        raise ValueError(f"{error.msg}{f' at column {error.offset}' if error.offset else ''}{hint}") from None
    except (RecursionError, MemoryError):
        raise ValueError(f"it is nested past the limit of {MAX_EXPRESSION_DEPTH} levels") from None


class _Checker:
    def __init__(self) -> None:
        self.constants: list[ast.expr] = []

    def names_in(self, parts: list[ast.AST], bound: frozenset[str], depth: int, force: bool = False) -> set[str]:
        """Check `parts` and return the names that they read. Constant parts beside varying ones are noted."""
        if depth > MAX_EXPRESSION_DEPTH:
            raise ValueError(f"it is nested past the limit of {MAX_EXPRESSION_DEPTH} levels")
        found = [self._check(part, bound, depth + 1) for part in parts]
        if force or any(found):
            self.constants += [
                part
                for part, names in zip(parts, found, strict=True)
                if not names and isinstance(part, ast.expr) and not isinstance(part, ast.Constant | ast.Starred)
            ]
        return set().union(*found)

    def _check(self, node: ast.AST, bound: frozenset[str], depth: int) -> set[str]:
        if isinstance(node, ast.Name):
            _refuse_special(node.id)
            return set() if node.id in JSON_CONSTANTS and node.id not in bound else {node.id}
        if isinstance(node, ast.Call):
            return self._call(node, bound, depth)
        if isinstance(node, _COMPREHENSIONS):
            return self._comprehension(node, bound, depth)
        if not isinstance(node, _ALLOWED):
            raise ValueError(f"{_REFUSED.get(type(node), type(node).__name__.lower())} is not allowed")
        if isinstance(node, ast.Attribute):
            _refuse_special(node.attr)
        if isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float | None):
            raise ValueError(f"{ast.unparse(node)} is not a JSON value")
        parts = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.List):
            parts = [item.value if isinstance(item, ast.Starred) else item for item in node.elts]
        return self.names_in(parts, bound, depth)

    def _call(self, node: ast.Call, bound: frozenset[str], depth: int) -> set[str]:
        parts: list[ast.AST] = list(node.args)
        names: set[str] = set()
        if isinstance(node.func, ast.Attribute):
            if node.func.attr not in METHODS:
                raise ValueError(f"the method {node.func.attr}() is not allowed{suggestion(node.func.attr, METHODS)}")
            parts.append(node.func.value)
        elif not isinstance(node.func, ast.Name):
            raise ValueError("only functions and methods can be called")
        elif node.func.id == "isinstance":
            if len(node.args) != 2 or node.keywords or not set(type_names(node.args[1])) <= TYPES.keys():
                raise ValueError(f"isinstance() takes a value and one or more of {', '.join(TYPES)}")
            parts.pop()
        else:
            _check_function(node.func.id, node.args)
            names = {_ANY_FIELD} if node.func.id in FIELD_FUNCTIONS else names
        for keyword in node.keywords:
            if keyword.arg is None:
                raise ValueError("** in a call is not allowed")
            if keyword.arg == "key" and isinstance(node.func, ast.Name) and node.func.id in ("sorted", "min", "max"):
                keyword.value = key = _as_lambda(keyword.value)
                parameter = {key.args.args[0].arg}
                names |= self.names_in([key.body], bound | parameter, depth) - parameter
            else:
                parts.append(keyword.value)
        return names | self.names_in(parts, bound, depth, force=bool(names))

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, bound: frozenset[str], depth: int
    ) -> set[str]:
        names: set[str] = set()
        own: set[str] = set()
        for level, loop in enumerate(node.generators):
            if loop.is_async:
                raise ValueError("async is not allowed")
            names |= self.names_in([loop.iter], bound | own, depth + level, force=True) - own
            own |= _targets(loop.target)
            names |= self.names_in(list(loop.ifs), bound | own, depth + level, force=True) - own
        results: list[ast.AST] = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        return names | self.names_in(results, bound | own, depth + len(node.generators), force=True) - own


def type_names(node: ast.expr) -> list[str]:
    """The names in the second argument of `isinstance`."""
    return [getattr(item, "id", "") for item in (node.elts if isinstance(node, ast.Tuple) else [node])]


def _check_function(name: str, args: list[ast.expr]) -> None:
    if name not in FUNCTIONS:
        raise ValueError(f"there is no function {name}(){suggestion(name, FUNCTIONS)}")
    if name in PATTERN_FUNCTIONS and args and isinstance(args[0], ast.Constant) and isinstance(args[0].value, str):
        compile_pattern(args[0].value)


def _as_lambda(key: ast.expr) -> ast.Lambda:
    """`key=len` and `key=votes.count` become lambdas, so that no function is ever a value."""
    if isinstance(key, ast.Lambda):
        if len(key.args.args) != 1 or ast.unparse(key.args) != key.args.args[0].arg:
            raise ValueError("a lambda takes exactly one argument")
        return key
    item = ast.Name("<item>", ast.Load())
    body = ast.Call(key, [item], [])
    if isinstance(key, ast.Attribute) and isinstance(key.value, ast.Name) and key.value.id == "str":
        body = ast.Call(ast.Attribute(item, key.attr, ast.Load()), [], [])
    return ast.Lambda(ast.arguments([], [ast.arg(item.id)], None, [], [], None, []), body)


def _targets(target: ast.expr) -> set[str]:
    if isinstance(target, ast.Name):
        return {target.id}
    if isinstance(target, ast.Tuple | ast.List):
        return set().union(*map(_targets, target.elts))
    raise ValueError("only names can follow `for`")


def _refuse_special(name: str) -> None:
    if name.startswith("__"):
        raise ValueError(f"names that start with two underscores, such as {name}, are not allowed")
