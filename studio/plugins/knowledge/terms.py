"""Turns text in any script into the terms that are searched."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

MOST_TERMS = 512
_IDEOGRAPHS = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = re.compile(f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\uac00-\ud7a3{_IDEOGRAPHS}]+")
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
_OPTIONAL_MARKS = re.compile("[\xad\u200c\u200d\u2060\u0307\u05b0-\u05bd\u0640\u064b-\u0652]")
"""Soft hyphens, joiners, the dot of a folded İ, and the vowel points of Hebrew and Arabic."""
_JOINED, _DIGIT, _DASHES = re.compile(r"[^\W_]+(?:[-_./][^\W_]+)*"), re.compile(r"\d"), re.compile("[\u2010-\u2013]")
_AMOUNT = re.compile(r"\d{1,3}(?:[-./]\d{1,3})?[^\W\d]*(?:-[^\W\d]+)*|\d{4}|\d+\.\d+")

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.regex(r"[\p{L}\p{M}\p{N}]+"))
    .filter(Filter.remove_long(100))
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .filter(Filter.stemmer("russian"))  # It changes only Cyrillic words, so the two do not clash.
    .build()
)

_FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every all both such other
    i me my we us our you your he him his she her it its they them their there here
    what which who whom whose when where why how whether
    am is are was were be been being do does did done doing have has had having
    can could may might must shall should will would s t d ll m re ve don doesn didn isn aren
    and or but nor if then than so as because while also not no very too just only please
    of in on at to for from by with about into onto upon through during between""".split()  # noqa: SIM905
)


def searchable(text: str) -> str:
    """`text` as the analyzer takes it. A script without spaces is cut into overlapping pairs of characters."""
    if text.isascii():
        return text.lower()
    return _UNSPACED.sub(_pairs, _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKC", text).casefold()))


def _pairs(run: re.Match[str]) -> str:
    text = run[0]
    pairs = [text[start : start + 2] for start in range(len(text) - 1)]
    return f" {' '.join([*pairs, *_IDEOGRAPH.findall(text)]) or text} "


def query_terms(query: str) -> list[str]:
    """Words such as "what" and "is" count only in a query that has no others."""
    text = searchable(query)
    telling = re.sub(r"[^\W_]+", lambda word: "" if word[0] in _FUNCTION_WORDS else word[0], text)
    return list(dict.fromkeys(ANALYZER.analyze(telling) or ANALYZER.analyze(text)))


def codes_in(text: str, *, pieces: bool = False) -> set[str]:
    """Such as t-200, vx70 and 4711-08, but not 2nd or 1.5. `pieces` adds vx70 to ktl-vx70."""
    if not _DIGIT.search(text):
        return set()
    found = {word for word in _JOINED.findall(_DASHES.sub("-", searchable(text))) if not word.isalpha()}
    found |= {piece for word in found for piece in re.split(r"[-_./]", word)} if pieces else set()
    return {word for word in found if 2 < len(word) < 60 and _DIGIT.search(word) and not _AMOUNT.fullmatch(word)}


FUNCTION_TERMS = frozenset(ANALYZER.analyze(" ".join(_FUNCTION_WORDS)))
