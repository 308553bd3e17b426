"""Rewrites Python, so that it does in Monty what it does elsewhere."""

import ast
import builtins
import datetime
import functools
import re
import warnings
from typing import Any

from studio.plugins.flow.stand_ins import GAP, LENT, SOURCE

SAMPLES: dict[type, str] = {
    **{kind: f"{kind.__name__}()" for kind in (str, bytes, int, float, bool, list, tuple, dict, set)},
    **{kind: f"datetime.{kind.__name__}(1, 1, 1)" for kind in (datetime.datetime, datetime.date, datetime.timedelta)},
    re.Match: "re.match('', '')",
}
"""The types that code commonly meets, and how to get a value of each."""
_KNOWN = f"_GAP = {GAP!r}\n_NAMES = { ({kind.__name__: ' '.join(dir(kind)) for kind in SAMPLES})!r}"
_IMPORTS, *_DEFINITIONS = re.split(r"\n+(?=\S)", SOURCE.lstrip() + _KNOWN)
_DEFINED = {each: set(re.findall(r"\b_\w+", re.split(r"[(:]| = (?!.* = )", each)[0])) for each in _DEFINITIONS}
"""A statement of the stand-ins → the names that it defines."""
_STAND_INS = set().union(*_DEFINED.values())
_USES_ALL = {"list", "tuple", "set", "frozenset", "dict", "sorted", "sum", "min", "max", "collections.Counter"}
_USES_ALL |= {".join", ".extend", ".update"}
_IGNORES_ORDER = {"set", "frozenset", "sorted", "sum", "min", "max", "any", "all", ".update"}
_SHOWS_ORDER = re.compile(r"map|filter|zip|enumerate|iter|str|repr|\.format|dict\.fromkeys|(itertools|collections)\..*")
_LOOKED_UP = {*dir(str), *dir(list), *dir(dict), *dir(set), "msg", "lineno", "colno", "pos"}


def parsed(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Of a pattern such as "\d".
        return ast.parse(source)


def without_unused_imports(source: str) -> str:
    """The other lines keep their numbers."""
    tree, lines = parsed(source), source.encode().splitlines(keepends=True)
    for each in sorted(_pruned_imports(tree), key=lambda each: (each.lineno, each.col_offset), reverse=True):
        first, last = each.lineno - 1, each.end_lineno - 1
        text = ast.unparse(each) if each.names else "" if each.col_offset == 0 and b";" not in lines[last] else "pass"
        whole = lines[first][: each.col_offset] + text.encode() + lines[last][each.end_col_offset :]
        lines[first : last + 1] = [whole, *[b"\n"] * (last - first)]
    return b"".join(lines).decode()


def _pruned_imports(tree: ast.Module) -> list[Any]:
    """Takes the unused names out of the imports, and gives those that changed."""
    used, changed = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}, []
    for each in ast.walk(tree):
        if isinstance(each, ast.Import | ast.ImportFrom):
            names = [name for name in each.names if (name.asname or name.name).partition(".")[0] in {*used, "*"}]
            changed += [each] * (names != each.names)
            each.names = names
    return changed


class Rewritten(ast.NodeTransformer):
    def __init__(self, source: str) -> None:
        self.tree = tree = parsed(source)
        parts = list(ast.walk(tree))
        self.imported: dict[str, str] = {}
        """A name → what it is in the library, such as `datetime.date`."""
        for each in parts:
            if isinstance(each, ast.Import):
                self.imported |= {name.asname or name.name: name.name for name in each.names}
            elif isinstance(each, ast.ImportFrom):
                self.imported |= {name.asname or name.name: f"{each.module}.{name.name}" for name in each.names}
        self.own = {each.id for each in parts if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        self.own |= {each.arg for each in parts if isinstance(each, ast.arg)}
        self.own |= {getattr(each, "name", "") for each in parts if isinstance(each, ast.stmt | ast.ExceptHandler)}
        self._methods = {
            getattr(each, "name", "") for owner in parts if isinstance(owner, ast.ClassDef) for each in owner.body
        }
        self.refused: list[tuple[int, str]] = []
        """What would go otherwise and is not mended, each with its line."""
        self._parts, self._as_written = parts, set[ast.AST]()
        self._has_sets = any(map(self._may_make_set, parts))
        self._calls_host = self._has_sets or any(name.startswith((*LENT, "urllib")) for name in self.imported.values())
        self.visit(tree)
        for each in _pruned_imports(tree):
            each.__class__ = type(each) if each.names else ast.Pass
        ast.fix_missing_locations(tree)
        prelude = _prelude({each.id for each in ast.walk(tree) if isinstance(each, ast.Name)})
        for each in tree.body:  # The stand-ins share its global names.
            for name in [getattr(each, "name", ""), *map(ast.unparse, getattr(each, "targets", []))]:
                if (name in _STAND_INS or hasattr(builtins, name)) and re.search(rf"(?<![\w.]){name}[(\[]", prelude):
                    self.refused.append((each.lineno, f"room for a global named {name}"))
        text = ast.unparse(tree)
        self.text, skipped = prelude + text, prelude.count("\n")
        new, old = ([each for each in ast.walk(root) if isinstance(each, ast.stmt)] for root in (parsed(text), tree))
        self.lines = {each.lineno + skipped: original.lineno for each, original in zip(new, old, strict=True)}
        """A line of `text` → that of the source."""

    def place(self, line: int) -> str:
        """Monty gives an error that has passed an `except` the line of that, and forgets where it came from."""
        for each in reversed(self._parts):
            if isinstance(each, ast.Try) and (each.body[-1].end_lineno or 0) < line <= (each.end_lineno or 0):
                return f"lines {each.lineno} to {line}"
        return f"line {line}"

    def library_name(self, node: ast.AST) -> str:
        """Empty for what is the code's own."""
        if isinstance(node, ast.Attribute):
            owner = self.library_name(node.value)
            return self.imported.get(ast.unparse(node)) or (owner and f"{owner}.{node.attr}")
        if not isinstance(node, ast.Name) or node.id in self.own:
            return ""
        return self.imported.get(node.id) or node.id * hasattr(builtins, node.id)

    def _stand_in(self, node: ast.AST, prefix: str = "_") -> ast.Name | None:
        name = prefix + self.library_name(node).replace(".", "__")
        return ast.copy_location(ast.Name(name, ast.Load()), node) if name in _STAND_INS - self.own else None

    def _may_make_set(self, node: ast.AST) -> bool:
        return _is_of_views(node) or type(node) in (ast.Set, ast.SetComp) or self.library_name(node).endswith("set")

    def _ordered(self, node: ast.expr) -> ast.expr:
        """Visits what may be a set whose order will show."""
        if not self._has_sets or isinstance(node, ast.Constant | ast.Starred | ast.GeneratorExp | ast.List | ast.Tuple):
            return self.visit(node)  # type: ignore[no-any-return]
        return _filled("_set_ordered(_)", self.visit(node))

    def _used_up(self, node: ast.expr, shows_order: bool = True) -> ast.expr:
        """Visits what is read to its end at once, for which Monty's own lists are right, and faster."""
        self._as_written.add(node)
        node = self._ordered(node) if shows_order else self.visit(node)
        return _filled("_drained(_)", node) if self._calls_host and not isinstance(node, ast.Starred) else node

    def generic_visit(self, node: Any) -> Any:
        match node:
            case ast.For() | ast.comprehension() if node not in self._as_written:
                field, visit = "iter", self._ordered
            case ast.Starred(_, ast.Load()) | ast.Assign([ast.Tuple() | ast.List()]):
                field, visit = "value", self._used_up
            case ast.FormattedValue() | ast.AugAssign(_, ast.Add()):
                field, visit = "value", self._ordered
            case ast.BinOp(ast.Constant(str()), ast.Mod()):
                field, visit = "right", self._ordered
            case _:
                return super().generic_visit(node)
        part = visit(vars(node).pop(field))
        setattr(super().generic_visit(node), field, part)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._stand_in(node) or node

    def visit_Attribute(self, node: ast.Attribute, is_called: bool = False) -> Any:
        if stand_in := self._stand_in(node):
            return stand_in
        if (owner := self.library_name(node.value)) == "str":
            return _filled(f"lambda text, *more: text.{node.attr}(*more)")
        if (
            node.attr == "hex"
            and isinstance(node.value, ast.Call)
            and self.library_name(node.value.func) == "uuid.uuid4"
        ):
            return _filled("_.replace('-', '')", node.value)
        self.generic_visit(node)
        is_special = node.attr.startswith("__") and node.attr != "__class__"
        if node.attr in _LOOKED_UP and isinstance(node.ctx, ast.Load) and not (owner or is_called or is_special):
            return _filled(f"_getattr(_, {node.attr!r})", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        function, name, is_lazy = node.func, self.library_name(node.func), node not in self._as_written
        called = name or f".{getattr(function, 'attr', '')}"
        has_key = any(each.arg == "key" for each in node.keywords)
        shows_order = has_key or called not in _IGNORES_ORDER
        match function, node.args:
            case ast.Attribute(owner, "extend" | "update"), [
                (ast.GeneratorExp() | ast.Call(ast.Name("filter"))) as items
            ] if ast.dump(owner) in ast.dump(items):  # Each item has to be in before the next is tested.
                return _filled(f"([_{called}([_item]) for _item in _], None)[1]", self.visit(owner), self.visit(items))
            case _, [ast.GeneratorExp(_, loops) | ast.ListComp(_, loops)] if not shows_order:
                self._as_written.update(loops)
        if called in _USES_ALL and len(node.args) == 1:
            node.args = [self._used_up(node.args[0], shows_order)]
        else:
            node.args = list(map(self._ordered if _SHOWS_ORDER.fullmatch(called) else self.visit, node.args))
        node.keywords = list(map(self.visit, node.keywords))
        if name == "map" and node.args:
            node.args[0] = self._stand_in(node.args[0], "_new_") or node.args[0]
        elif re.fullmatch(r"[\w.]*(Exception|Error)", name) and node.args:  # Monty's take only one text.
            shows_value = any(getattr(each, "attr", "") == "args" for each in self._parts)
            reason = node.args[0] if len(node.args) == 1 else ast.Tuple(node.args, ast.Load())
            is_plain = re.fullmatch("Exception|(Value|Type|Runtime)Error", name) and not shows_value
            node.args = [_filled("'%s' % (_,)" if is_plain else "_only_text(_)", reason)]
        elif called in (".start", ".end", ".span") and node.args and type(getattr(node.args[0], "value", 0)) is str:
            self.refused.append((node.lineno, f"{called} of a group's name"))
        elif name in ("sorted", "min", "max") and has_key and self._calls_host:
            return ast.Call(_filled("_by_key"), [function, *node.args], node.keywords)
        elif name.startswith("re.") and node.args and re.match(r".\(\?[b-z]*a", ast.unparse(node.args[0])):
            self.refused.append((node.lineno, "re.ASCII"))
        is_needed = self._calls_host if called == ".sort" else not name
        if not isinstance(function, ast.Attribute):
            lazy = self._stand_in(function, "_lazy_") if is_lazy else None
            node.func = lazy or self._stand_in(function, "_new_") or self.visit(function)
        elif f"_call_{function.attr}" in _STAND_INS and function.attr not in self._methods and is_needed:
            node.func, node.args = _filled(f"_call_{function.attr}"), [self.visit(function.value), *node.args]
        else:
            node.func = self._stand_in(function, "_new_") or self.visit_Attribute(function, is_called=True)
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        node.value = (node.arg == "key" and self._stand_in(node.value, "_new_")) or self.visit(node.value)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        inside = set(ast.walk(node))
        self.generic_visit(node)
        if node in self._as_written or any(isinstance(each, ast.Await) for each in inside):
            return node
        outside = {each.id for each in self._parts if isinstance(each, ast.Name) and each not in inside}
        if any(isinstance(each, ast.NamedExpr) and each.target.id in outside for each in inside):
            self.refused.append((node.lineno, ":= that reaches out of a generator"))
        result = node.elt
        for loop in reversed(node.generators):
            items, loop.iter = loop.iter, _filled("[_item]")
            step = "_" if result is node.elt else "_Generator(_, lambda _inner: _inner)"
            result = _filled(f"_Generator(_, lambda _item: {step})", items, ast.ListComp(result, [loop]))
        return result

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        if node.conversion < 0 and getattr(node.format_spec, "values", None):
            node.value = _filled("_fit_for_format(_)", node.value)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        node.type, node.name = node.type or _filled("BaseException"), node.name or "_error"
        node.body.insert(0, ast.If(_filled(f"_is_gap({node.name})"), [ast.Raise()], []))
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for target in map(self.visit, node.targets):
            if isinstance(target, ast.Subscript) and not isinstance(target.slice, ast.Slice):
                statements.append(ast.Expr(_filled("_.pop(_)", target.value, target.slice)))
            elif isinstance(target, ast.Name) or (isinstance(target, ast.Subscript) and not vars(target.slice)["step"]):
                statements.append(ast.Assign([target], _filled("None" if isinstance(target, ast.Name) else "[]")))
            else:
                statements.append(ast.Delete([target]))
        return [ast.copy_location(each, node) for each in statements]


def _is_of_views(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and any(
        ast.unparse(each).endswith((".keys()", ".items()"))
        for each in (node.left, node.right)
        if type(each) is ast.Call
    )


def _prelude(names: set[str]) -> str:
    """Only the stand-ins that these names lead to, because Monty reads them anew for each call."""
    text = "\n".join(each for each, defined in _DEFINED.items() if defined & names)
    more = _STAND_INS.intersection(re.findall(r"\w+", text)) - names
    return _prelude(names | more) if more else text and f"{_IMPORTS}\n{text}\n"


def _filled(template: str, *parts: ast.expr) -> ast.expr:
    """The expression, with one of `parts` in place of each `_`."""
    waiting = list(parts)

    class Filling(ast.NodeTransformer):
        def visit(self, node: Any) -> Any:
            if isinstance(node, ast.Name) and node.id == "_":
                return waiting.pop(0)
            vars(node).pop("lineno", None)  # It then gets the line of what is around it.
            return self.generic_visit(node)

    return Filling().visit(ast.parse(template, mode="eval").body)  # type: ignore[no-any-return]


rewritten = functools.lru_cache(maxsize=256)(Rewritten)
