"""Reads what a person typed, or a table's cell holds, as the type that a JSON Schema asks for. It never guesses."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

from studio.base.files import parse_json
from studio.base.problems import StudioError
from studio.base.values import Json

_TRUTHS = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.I | re.A)
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*|[+-]?\d+)(?:(?!\2)[.,](\d+))?", re.A)
_THREE_PLACES = re.compile(r"[+-]?[1-9]\d{0,2}([,.])\d{3}")
_DATE_IN_FIGURES = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})", re.A)
_WORDS = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "array": "a JSON list"}


class AmbiguousError(StudioError):
    """The text can be read in two ways."""


@dataclass
class Spelling:
    """What the cells of a column show of how its numbers and dates are written."""

    decimal_marks: set[str] = field(default_factory=set)
    day_first: set[bool] = field(default_factory=set)
    usual_mark: str | None = None
    """The decimal mark where no cell shows one: that of the rest of the table, or empty if that is in doubt."""

    def see(self, text: str) -> None:
        if len(text) > 40:
            return
        typed = _with_plain_signs(text)
        if figures := _DATE_IN_FIGURES.fullmatch(typed):
            if (int(figures[1]) > 12) != (int(figures[3]) > 12):
                self.day_first.add(int(figures[1]) > 12)
        elif (grouped := _GROUPED_NUMBER.fullmatch(typed)) and not _THREE_PLACES.fullmatch(typed):
            if grouped[3]:
                self.decimal_marks.add(typed[grouped.start(3) - 1])
            elif grouped[2] in (",", "."):
                self.decimal_marks.add("." if grouped[2] == "," else ",")

    def settled(self, text: str, schema: Mapping[str, Json]) -> str:
        """A number or date that alone has two readings, written so that it has one. Other text stays as it is."""
        typed, kinds = _with_plain_signs(text), types_of(schema)
        if schema.get("format") == "date" and (figures := _DATE_IN_FIGURES.fullmatch(typed)):
            first, second = int(figures[1]), int(figures[3])
            orders = self.day_first or ({True} if figures[2] == "." else set())
            if len(orders) == 1 and max(first, second) <= 12:
                day, month = (first, second) if True in orders else (second, first)
                return f"{figures[4]}-{month:02}-{day:02}"
        elif "string" not in kinds and {"integer", "number"} & {*kinds} and (found := _THREE_PLACES.fullmatch(typed)):
            marks: set[str | None] = {*self.decimal_marks} or {self.usual_mark}
            if marks == {found[1]} and (self.decimal_marks or not typed.endswith("00")):
                return _with_one_reading(typed.replace(",", "."))
            if marks == {"." if found[1] == "," else ","}:
                return typed.replace(found[1], "")
            if marks != {None}:
                raise _two_readings(typed, found[1])
        return text


def types_of(schema: Mapping[str, Json]) -> list[str]:
    """The types that it names, itself or in its alternatives."""
    kind = schema.get("type", [])
    options = (each for key in ("anyOf", "oneOf") for each in schema.get(key, ()) if isinstance(each, Mapping))
    return [*([kind] if isinstance(kind, str) else kind), *(name for each in options for name in types_of(each))]


def from_text(text: str, schema: Mapping[str, Json]) -> Json:
    """Raises `StudioError` if the text is not of the type, or could be read in two ways."""
    typed, kinds = text.strip(), types_of(schema)
    if text not in (choices := schema.get("enum", ())):
        alike = [each for each in choices if str(each).casefold() == typed.casefold()]
        if len(alike) == 1:
            return alike[0]
    if schema.get("format") == "date" and typed:
        return _date(typed)
    if not kinds or "string" in kinds:
        return text
    if "null" in kinds and typed in ("", "null"):
        return None
    if {"integer", "number"}.intersection(kinds) and (number := _number(typed, "number" not in kinds)) is not None:
        return number
    if "boolean" in kinds and typed.casefold() in _TRUTHS:
        return _TRUTHS[typed.casefold()]
    if {"array", "object"}.intersection(kinds) and typed.startswith(("[", "{")):
        return parse_json(typed, "its JSON")
    raise StudioError(f"{text[:80]!r} is not {_WORDS.get(kinds[0], f'a JSON {kinds[0]}')}")


def _with_plain_signs(text: str) -> str:
    return re.sub(r"\s", " ", text.strip()).replace("−", "-")


def _with_one_reading(number: str) -> str:
    return number[:-1] if number.endswith("00") else number


def _two_readings(text: str, mark: str) -> AmbiguousError:
    whole, fraction = text.replace(mark, ""), text.replace(",", ".")
    cure = fraction[:-1] if fraction.endswith("0") else f"{fraction}0"
    return AmbiguousError(f"'{text}' could mean {whole} or {fraction}; write {whole} or {cure}")


def _number(typed: str, must_be_whole: bool) -> int | float | None:
    text = _with_plain_signs(typed)
    # Few would give a fraction two needless zeros, so 15.000 may well be a whole number.
    if (mark := _THREE_PLACES.fullmatch(text)) and (mark[1] == "," or must_be_whole or text.endswith("00")):
        raise _two_readings(text, mark[1])
    if not _PLAIN_NUMBER.fullmatch(text):
        if not (grouped := _GROUPED_NUMBER.fullmatch(text)):
            return None
        text = grouped[1].replace(grouped[2] or " ", "") + (f".{grouped[3]}" if grouped[3] else "")
    exact = Decimal(text)
    if exact == exact.to_integral_value() and (must_be_whole or text.lstrip("+-").isdigit()):
        return int(exact)
    return None if must_be_whole else float(exact)


def _date(typed: str) -> str:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(typed).isoformat()
    from dateutil import parser

    try:
        # Two sets of defaults show up a part that was left out, and two orders one that could be day or month.
        readings = {
            parser.parse(typed, default=default, dayfirst=day_first and not typed[:4].isdigit()).date().isoformat()
            for default, day_first in ((datetime(2001, 1, 1), False), (datetime(2002, 3, 3), True))
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1 or not re.search(r"\d{4}", typed):
        fault = AmbiguousError if _DATE_IN_FIGURES.fullmatch(typed) and readings else StudioError
        raise fault(f"{typed[:80]!r} is not a date that can be read in only one way; write it as 2026-03-31")
    return readings.pop()
