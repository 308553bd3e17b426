"""Rewrites Python, so that it does in Monty what it does elsewhere."""

import ast
import builtins
import datetime
import functools
import re
import warnings
from typing import Any

from studio.plugins.flow.stand_ins import SOURCE

SAMPLES: dict[type, str] = {
    **{kind: f"{kind.__name__}()" for kind in (str, bytes, int, float, bool, list, tuple, dict, set)},
    **{kind: f"datetime.{kind.__name__}(1, 1, 1)" for kind in (datetime.datetime, datetime.date, datetime.timedelta)},
    re.Match: "re.match('', '')",
}
"""The types that code commonly meets, and how to get a value of each."""
_STAND_INS = set(re.findall(r"(?:^def |^|= |, )(_\w+)(?=\(| =|, _)", SOURCE, re.M))
_PRELUDE = f"{SOURCE}_NAMES = { ({kind.__name__: ' '.join(dir(kind)) for kind in SAMPLES})!r}\n"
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
        self.visit(tree)
        for each in _pruned_imports(tree):
            each.__class__ = type(each) if each.names else ast.Pass
        ast.fix_missing_locations(tree)
        names = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and each.id.startswith("_")}
        prelude, text = _PRELUDE * bool(names & _STAND_INS), ast.unparse(tree)
        self.text, skipped = prelude + text, prelude.count("\n")
        new, old = ([each for each in ast.walk(root) if isinstance(each, ast.stmt)] for root in (parsed(text), tree))
        self.lines = {each.lineno + skipped: original.lineno for each, original in zip(new, old, strict=True)}
        """A line of `text` → that of the source."""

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
        function, name = node.func, self.library_name(node.func)
        node.args, node.keywords = list(map(self.visit, node.args)), list(map(self.visit, node.keywords))
        match node.args:
            case [ast.GeneratorExp(result, [first, *others]) as items, *rest] if name in ("any", "all", "next"):
                if not any(isinstance(each, ast.NamedExpr | ast.Await) for each in ast.walk(items)):
                    source, first.iter = first.iter, _filled("[_item]")
                    results = _filled("lambda _item: _", ast.ListComp(result, [first, *others]))
                    return ast.Call(_filled(f"_lazy_{name}"), [source, results, *rest], [])
            case [reason] if re.fullmatch("Exception|(Value|Type|Runtime)Error", name):  # They take only a text.
                node.args = [_filled("str(_)", reason)]
        if not isinstance(function, ast.Attribute):
            node.func = self._stand_in(function, "_new_") or self.visit(function)
        elif f"_call_{function.attr}" in _STAND_INS and function.attr not in self._methods and not name:
            node.func, node.args = _filled(f"_call_{function.attr}"), [self.visit(function.value), *node.args]
        else:
            node.func = self._stand_in(function, "_new_") or self.visit_Attribute(function, is_called=True)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.Assign:
        self.generic_visit(node)
        if isinstance(node.value, ast.GeneratorExp):  # Monty's is a list, which is never used up.
            node.value = _filled("iter(_)", node.value)
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for target in map(self.visit, node.targets):
            if isinstance(target, ast.Subscript) and not isinstance(target.slice, ast.Slice):
                statements.append(ast.Expr(_filled("_.pop(_)", target.value, target.slice)))
            elif isinstance(target, ast.Subscript | ast.Name):
                statements.append(ast.Assign([target], _filled("None" if isinstance(target, ast.Name) else "[]")))
            else:
                statements.append(ast.Delete([target]))
        return [ast.copy_location(each, node) for each in statements]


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
