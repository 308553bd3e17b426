"""The words by which a run is found, and the start of a value for a list."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from studio.base.file_values import by_name, is_file
from studio.base.problems import cut
from studio.base.values import Json

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese put no space between words, so each of their characters counts as one."""
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_LONGEST_WORD = 48
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_PREVIEW = 200
TRIGGERED = "by_trigger"
"""Among the words of a run that a trigger started. No text has it, as a `_` parts words."""


def words_in(text: str) -> list[str]:
    """Each once, without case or accents."""
    plain = text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return list(dict.fromkeys(word[:_LONGEST_WORD] for word in _WORD.findall(plain)))


def text_of(value: Json) -> str:
    """Its texts and numbers, without keys."""
    return ", ".join(_leaves(value))


def preview(text: str) -> str:
    return cut(" ".join(text[: 4 * _LONGEST_PREVIEW].split()), _LONGEST_PREVIEW)


def _leaves(value: Json) -> Iterator[str]:
    if is_file(value) or isinstance(value, str):
        yield from filter(None, [by_name(value)])
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif value not in (None, ""):
        yield str(value)
