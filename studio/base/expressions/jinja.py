"""Jinja templates: Jinja's own sandbox, which has no limits, on the budget of an expression."""

import functools
import json
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError, Undefined, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from studio.base.expressions.budget import Budget, check_bits, check_items, check_size
from studio.base.problems import StudioError, missing_name
from studio.base.values import Json, thaw

_budget: ContextVar[Budget] = ContextVar("budget")
_TAG = re.compile(r"\{[{%].*?[}%]\}", re.S)
_WORD = re.compile(r""""[^"]*"|'[^']*'|(?:[.|]|\bis(?: +not)? ) *\w+|\w+ *=(?!=)|\w+""")
_WIDENING = ("center", "ljust", "rjust", "zfill", "to_bytes", "batch", "slice", "format", "format_map", "%")
_REPEATING = ("join", "replace", "indent", "expandtabs", "wordwrap", "translate", "tojson", "urlize")
_TOLERANT = ("default", "d", "markdown", "defined", "undefined")


def as_markdown(value: Json) -> str:
    """For a person to read: a list as bullets, an object as indented JSON, and nothing for no value."""
    if value is None or isinstance(value, Undefined):
        return ""
    if isinstance(value, list):
        return "\n".join(f"- {item}" for item in value)
    return json.dumps(value, ensure_ascii=False, indent=2) if isinstance(value, dict) else str(value)


def _measure_ahead(name: str, subject: Any, arguments: Iterable[Any]) -> None:
    """Refuses a call that would make a huge value of small ones."""
    budget, arguments = _budget.get(), list(arguments)
    budget.step()
    numbers = [abs(each) for each in arguments if isinstance(each, int)]
    sizes = [budget.size_of(each) for each in arguments if not isinstance(each, int)]
    check_size(sum(sizes))
    if name == "round":
        check_bits(max(numbers, default=0))
    elif name in ("format", "format_map", "%") and isinstance(subject, str):
        widths = re.findall(r"%[-+ #0]*\d*\.?\d+|:[^{}]*\}", subject)
        is_given = re.search(r"%[^a-z%]*\*|:[^{}]*\{", subject)
        written = " ".join([*widths, repr(arguments) if is_given else ""])
        widest = max((int(each[:20]) for each in re.findall(r"\d+", written)), default=0)
        check_size((subject.count("%") + subject.count("{")) * max([widest, *sizes]))
    elif name in _WIDENING:
        check_items(max(numbers, default=0))
    elif name in _REPEATING and isinstance(subject, Sized):
        if name == "replace" and isinstance(subject, str) and arguments and isinstance(arguments[0], str):
            places = subject.count(arguments[0])
        else:
            places = len(subject) if name == "join" else budget.size_of(subject)
        lengths = [len(each) if name == "join" and isinstance(each, Sized) else 0 for each in arguments]
        check_size(places * max([0, *numbers, *(lengths if name == "join" else sizes)]))


def _limited(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        subject, *rest = args[skipped:]
        subject = list(_counted(subject)) if isinstance(subject, Iterator) else subject
        _measure_ahead(name, subject, [*rest, *options.values()])
        return _made(function(*args[:skipped], subject, *rest, **options))

    return call


def _made(value: Any) -> Any:
    budget = _budget.get()
    budget.held = 0  # A loop may well build a text piece by piece. Its time is what limits that.
    return budget.made(value)


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    budget = _budget.get()
    for item in items:
        budget.step()
        yield item


def _joined(pieces: Iterable[Any]) -> str:
    texts, size = [], 0
    for piece in pieces:
        texts.append(str(piece))
        size += len(texts[-1])
        check_size(size)
    return "".join(texts)


class _Missing(Undefined):
    """It can be tested for, but not written out or looped over."""

    __str__ = __iter__ = Undefined._fail_with_undefined_error


class _Environment(SandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))
    concat = staticmethod(_joined)

    def __init__(self, lenient: bool) -> None:
        super().__init__(undefined=Undefined if lenient else _Missing, optimized=False)
        del self.globals["lipsum"]
        self.filters = {name: _limited(name, each) for name, each in {**self.filters, "markdown": as_markdown}.items()}
        for each in (_counted, _joined, _made):  # With a context, they are never called while compiling.
            self.filters[each.__name__] = pass_context(lambda _context, value, each=each: each(value))

    def call(self, context: Context, function: Any, /, *args: Any, **options: Any) -> Any:
        function_itself = getattr(function, "__wrapped__", function)
        given = [*args, *(value for key, value in options.items() if not key.startswith("_"))]
        _measure_ahead(getattr(function, "__name__", ""), getattr(function_itself, "__self__", None), given)
        if getattr(function, "__name__", "") == "extend" and isinstance(owner := function.__self__, list):
            check_items(len(owner))
        return _made(super().call(context, function, *args, **options))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _measure_ahead(operator, left, [right])
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            check_bits((abs(left).bit_length() - 1) * right)
        elif operator == "*":
            for items, times in ((left, right), (right, left)):
                if isinstance(items, str | list | tuple) and isinstance(times, int):
                    check_size(_budget.get().size_of(items) * times)
        return _made(super().call_binop(context, operator, left, right))


class _Metering(NodeTransformer):
    """Routes what the sandbox does not see through the budget."""

    def generic_visit(self, node: nodes.Node, *args: Any, **options: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = self._through("_counted", node.iter)
        elif isinstance(node, nodes.Concat):
            return self._through("_joined", nodes.List(node.nodes))
        elif isinstance(node, nodes.List | nodes.Dict | nodes.Tuple) and getattr(node, "ctx", "load") == "load":
            return self._through("_made", node)
        return node

    def _through(self, name: str, node: nodes.Node) -> nodes.Filter:
        return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


_environment = functools.cache(_Environment)


class Template:
    """Raises `StudioError` for a text that is no template."""

    def __init__(self, text: str, lenient: bool) -> None:
        self.text, self._environment = text, _environment(lenient)
        token = _budget.set(Budget())  # Compiling works out the constant parts.
        try:
            tree = self._environment.parse(text)
            if included := tree.find((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):  # type: ignore[arg-type]
                raise TemplateSyntaxError("a template cannot read another one", included.lineno)
            used = list(tree.find_all(nodes.Name))
            is_plain = all(each.ctx == "load" for each in used) and not tree.find(nodes.Macro)
            outer = {each.name for each in used} if is_plain else meta.find_undeclared_variables(tree)
            self.names = list(dict.fromkeys(each.name for each in used if each.name in outer))
            """The fields that it uses, and any of Jinja's own functions, which a field of that name hides."""
            tests = [vars(each)["test"] for each in tree.find_all((nodes.If, nodes.CondExpr))]
            tests += [each for each in tree.find_all((nodes.Filter, nodes.Test)) if each.name in _TOLERANT]
            tested = {name.name for test in tests for name in nodes.List([test]).find_all(nodes.Name)}
            self.required = [name for name in self.names if name not in tested | self._environment.globals.keys()]
            self._compiled = self._environment.from_string(_Metering().visit(tree).set_environment(self._environment))
        except TemplateSyntaxError as error:
            raise StudioError(f"line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            raise StudioError("the template is nested too deeply, or holds a value that is too large") from None
        finally:
            _budget.reset(token)

    def render(self, fields: Mapping[str, Json]) -> str:
        token = _budget.set(Budget())
        try:  # On copies, since a template may change a list.
            return self._compiled.render({name: thaw(fields[name]) for name in self.names if name in fields})
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError, RecursionError,
                AssertionError) as error:  # fmt: skip
            frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == "<template>"]
            lacking = re.fullmatch(r"'(\w+)' is undefined", str(error))
            reason = missing_name("field", lacking[1], fields) if lacking else str(error)
            raise StudioError(f"line {frames[-1].lineno if frames else 1}: {reason}") from None
        finally:
            _budget.reset(token)

    def renamed(self, names: Mapping[str, str]) -> str | None:
        """Its text with other names for these fields. None if that would change what it means."""
        text = _TAG.sub(lambda tag: _WORD.sub(lambda word: names.get(word[0], word[0]), tag[0]), self.text)
        expected = self._environment.parse(self.text)
        for each in expected.find_all(nodes.Name):
            if each.ctx != "load" and each.name in {*names, *names.values()}:
                return None
            each.name = names.get(each.name, each.name)
        try:
            return text if self._environment.parse(text) == expected else None
        except TemplateSyntaxError:
            return None
