"""Reads what a person typed, or a table's cell holds, as the type that a JSON Schema asks for. It never guesses."""

import contextlib
import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal

from studio.base.files import parse_json
from studio.base.problems import StudioError
from studio.base.values import Json

_TRUTHS = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.I | re.A)
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*|[+-]?\d+)(?:(?!\2)[.,](\d+))?", re.A)
_THREE_PLACES = re.compile(r"[+-]?[1-9]\d{0,2}([,.])\d{3}")
_WORDS = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "array": "a JSON list"}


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


def _number(typed: str, must_be_whole: bool) -> int | float | None:
    text = re.sub(r"\s", " ", typed).replace("−", "-")
    if (mark := _THREE_PLACES.fullmatch(text)) and (mark[1] == "," or must_be_whole):
        whole, fraction = text.replace(mark[1], ""), text.replace(",", ".")
        raise StudioError(f"'{typed}' could mean {whole} or {fraction}; write it without a separator of thousands")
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
        raise StudioError(f"{typed[:80]!r} is not a date that can be read in only one way; write it as 2026-03-31")
    return readings.pop()
