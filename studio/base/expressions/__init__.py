"""Expressions: a safe subset of Python over a node's fields, checked when they are loaded."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from studio.base.expressions.budget import LimitError
from studio.base.expressions.evaluator import FAULTS, evaluate, try_out
from studio.base.expressions.functions import FUNCTIONS, METHODS
from studio.base.expressions.syntax import check_syntax
from studio.base.problems import StudioError
from studio.base.values import Json

if TYPE_CHECKING:
    from studio.base.expressions.jinja import Template

__all__ = ["FUNCTIONS", "METHODS", "Expression", "ExpressionError", "parse_expression", "parse_template"]


class ExpressionError(StudioError, ValueError):
    """An expression is not allowed, or cannot be evaluated."""

    def __init__(self, text: str, cause: object) -> None:
        super().__init__(text, str(cause))

    def __str__(self) -> str:
        text, cause = self.args
        return f"in `{text if len(text) <= 200 else text[:200] + '…'}`: {cause}" if text else str(cause)


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    names: frozenset[str] = field(compare=False)
    """The fields that it reads, but for those that it only asks after with `has` or `get`."""
    _tree: ast.expr = field(compare=False, repr=False)

    def evaluate(self, fields: Mapping[str, Any]) -> Json:
        try:
            return evaluate(self._tree, fields)
        except FAULTS as error:
            cause = str(error).replace("FrozenList", "list").replace("FrozenDict", "dict")
            raise ExpressionError(self.text, f"{cause}{self._cure(error, fields)}") from None

    def _cure(self, error: Exception, fields: Mapping[str, Any]) -> str:
        """CSV cells, `--set` values and plain replies are text, even when they read as a number."""
        if (
            isinstance(error, TypeError)
            and re.search(r"\bstr\b", str(error))
            and re.search(r"\b(int|float)\b", str(error))
        ):
            for name in sorted(self.names):
                if isinstance(value := fields.get(name), str) and re.fullmatch(r"\s*[-+]?[\d.]+\s*", value):
                    return f"; {name} is text, so write int({name}) or float({name})"
        return ""

    def __str__(self) -> str:
        return self.text


@lru_cache(maxsize=8192)
def parse_expression(text: str) -> Expression:
    text = text.strip()
    try:
        checked = check_syntax(text)
    except ValueError as error:
        raise ExpressionError(text, error) from None
    try:
        try_out(checked.constants)
    except LimitError as error:
        raise ExpressionError(text, error) from None
    return Expression(text, checked.names, checked.tree)


@lru_cache(maxsize=8192)
def parse_template(text: str, lenient: bool = False) -> "Template":
    """A Jinja template. If it is `lenient`, what is missing reads as nothing."""
    from studio.base.expressions.jinja import Template

    return Template(text, lenient)
