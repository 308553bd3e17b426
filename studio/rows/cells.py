"""A table's cells as a score sees them: each takes the type of what it is compared with."""

import operator
import re
from collections.abc import Callable
from typing import Any

from studio.base.problems import StudioError
from studio.base.typed_text import AmbiguousError, Spelling, from_text
from studio.base.values import Json

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_Operation = Callable[[Any, Any], Any]


def _comparison(operation: _Operation) -> Any:
    def compare(cell: "Cell", other: Json) -> Any:
        if isinstance(other, Cell):
            are_numbers = all(isinstance(each.like(0), int | float) for each in (cell, other))
            other = other.like(0) if are_numbers and operation not in (operator.eq, operator.ne) else str(other)
        return operation(cell.like(other), other)

    return compare


def _arithmetic(operation: _Operation) -> tuple[Any, Any]:
    def operands(cell: "Cell", other: Json) -> tuple[Json, Json]:
        if isinstance(other, Cell) and operation is not operator.add:
            return cell.like(0), other.like(0)
        return (str(cell), str(other)) if isinstance(other, str) else (cell.like(0), other)

    return lambda *both: operation(*operands(*both)), lambda *both: operation(*reversed(operands(*both)))


class Cell(str):
    """It is text, until it meets a number, a truth, a date, a list or an object."""

    spelling = Spelling()

    def like(self, other: Json) -> Json:
        """Its value in the type of `other`; its text if it has none."""
        text = str(self)
        if other is None:
            return None if text.strip() in ("", "null") else text
        if isinstance(other, str):
            schema = {"format": "date"} if _ISO_DATE.fullmatch(other) else {}
        else:
            kinds = ((bool, "boolean"), (int | float, "number"), (dict, "object"), (object, "array"))
            schema = {"type": next(name for kind, name in kinds if isinstance(other, kind))}
        try:
            return from_text(self.spelling.settled(text, schema), schema)
        except AmbiguousError:
            raise
        except StudioError:
            return text

    def __float__(self) -> float:
        return float(self.like(0))

    def __int__(self) -> int:
        return int(self.like(0))

    def __abs__(self) -> float:
        return abs(float(self))

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    __hash__ = str.__hash__
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)


class _WholeCell(int):
    """A whole number from JSON, such as an order's, which a model may well give as text."""

    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        return (str(self) if isinstance(other, str) else int(self)) == other

    def __ne__(self, other: object) -> bool:
        return not self == other


def comparable(value: Json, spelling: Spelling) -> Json:
    if not isinstance(value, str):
        return _WholeCell(value) if type(value) is int else value
    cell = Cell(value)
    cell.spelling = spelling
    return cell
