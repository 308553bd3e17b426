"""What Monty lacks or does otherwise than Python, for `rewriting` to put in its place."""

import ast
import codecs
import datetime
import html
import json
import string
import textwrap
import urllib.parse
import uuid
from typing import Any

from studio.sdk import Json

_LONGEST_LITERAL = 1_000_000
GAP = (
    r"NotImplementedError: .*(sandbox|onty|support|suspend|implement)|PermissionError: Permission denied"
    r"|(Timeout|Memory)Error: $|(Runtime|OS)Error: .*not supported in this|(re\.)?PatternError: (Error|Parsing error) "
    r"|TypeError: .*(\(\) takes|keyword argument|not yet supported|must be string or compiled)"
    r"|AttributeError: (module |'(_[A-Z]\w+|ParseResult|\w+\.\w+)' object|.*'move_to_end')"
)
"""An error that may be the sandbox's and not the code's. An `except` would turn it into another result."""


def _recoded(value: str | bytes, encoding: str = "utf-8", errors: str = "strict") -> str | bytes:
    if codecs.lookup(encoding).name in ("punycode", "idna"):  # They are quadratic, and this side has no time limit.
        raise LookupError(f"unknown encoding: {encoding}")
    return value.encode(encoding, errors) if isinstance(value, str) else value.decode(encoding, errors)


def _literal(text: str) -> Json:
    if len(text) > _LONGEST_LITERAL:
        raise MemoryError
    return ast.literal_eval(str(text))


def _json_fault(text: str, strict: bool, otherwise: str) -> str:
    if len(text) > _LONGEST_LITERAL:
        return otherwise
    try:
        json.loads(text, strict=strict)
    except json.JSONDecodeError as error:
        return str(error)
    return ""


def _in_order(items: list[Any]) -> list[Any]:
    """As a set gives them that was filled in this order."""
    numbers = [number for each in items for number in (each if type(each) is tuple else [each])]
    is_small = len(numbers) <= 10_000 and all(isinstance(each, int | float) and abs(each) < 1e30 for each in numbers)
    return list(set(items)) if is_small else items  # Clashing hashes would make it slow.


LENT: dict[str, dict[str, Any]] = {
    "_host": {
        "recoded": _recoded,
        "in_order": _in_order,
        "from_iso": datetime.datetime.fromisoformat,
        "json_fault": _json_fault,
        "urlparse": lambda *given: tuple(urllib.parse.urlparse(*given)),
    },
    "ast": {"literal_eval": _literal},
    "uuid": {"uuid4": lambda: str(uuid.uuid4())},
    "html": {"escape": html.escape, "unescape": html.unescape},
    "textwrap": {"dedent": textwrap.dedent},
    "string": {name: value for name, value in vars(string).items() if name in string.__all__ and type(value) is str},
    "urllib.parse": {
        name: getattr(urllib.parse, name)
        for name in ("quote", "quote_plus", "unquote", "unquote_plus", "urlencode", "urljoin", "parse_qs", "parse_qsl")
    },
}
"""Parts of Python's library that only turn one value into another. They run outside the sandbox."""

SOURCE = r'''
import _host, collections as _collections, datetime as _dates, json as _json, re as _re, unicodedata as _unicode

def _is_gap(error): return _re.match(_GAP, f"{type(error).__name__}: {error}")

_re__U = _re__UNICODE = 32
_re__X = _re__VERBOSE = 64
_collections__OrderedDict = dict
_json__decoder__JSONDecodeError = _json.JSONDecodeError
_logging__DEBUG, _logging__INFO, _logging__WARNING, _logging__ERROR = 10, 20, 30, 40

class _Pattern:
    """Monty's `$`, `\\w` and `\\s` differ, it passes over matches beside an empty one, and its `sub` misreads."""
    def __init__(self, pattern, flags):
        _re.search(pattern, "", flags)
        self.pattern, self.flags, self.sources = pattern, flags, {}
        self.head = _re.match(r"(\(\?[a-z]+\))*", pattern).group()
        self.comment = r"#[^\n]*|" * bool(flags & 64 or "x" in self.head)
        token = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|[a-z]+)|."
        self.parts = _re.findall("(?s)" + self.comment + token, pattern[len(self.head) :])
        if flags & 256 or any([each[:2] == "(?" and "a" in each for each in [self.head, *self.parts]]):
            raise NotImplementedError("the sandbox has no re.ASCII")
        self.has_end = "$" in self.parts and not (flags & _re.M or "m" in self.head)
        self.has_classes = _re.search(r"\\[wWsSbB]", pattern)
        loose = dict.fromkeys(r"^ $ \A \Z \b \B".split(), "x?") | dict.fromkeys("(?= (?! (?<= (?<!".split(), "(?:|")
        self.may_be_empty = _re.search(self.head + "".join([loose.get(each, each) for each in self.parts]), "", flags)
        self.is_greedy = not (any([each in loose for each in self.parts]) or _re.search(r"[*+?}]\s*\?|\|", pattern))
    def on(self, text):
        """The pattern to give Monty for this text. Mending one slows it, so that is done only where it matters."""
        if not isinstance(text, str):
            raise TypeError(f"expected string or bytes-like object, got {type(text).__name__!r}")
        key = _misread(text) if self.has_classes else "", self.has_end and text.endswith("\n")
        if key not in self.sources:
            self.sources[key] = self.head + "".join([_mended(each, *key) for each in self.parts])
        return self.sources[key]
    def search(self, string): return _re.search(self.on(string), string, self.flags)
    def match(self, string): return _re.match(self.on(string), string, self.flags)
    def fullmatch(self, string): return _re.fullmatch(self.on(string), string, self.flags)
    def finditer(self, string):
        source, found, at, must_move = self.on(string), [], 0, False
        if not self.may_be_empty:
            return iter(_re.finditer(source, string, self.flags))
        if self.is_greedy:  # Then it matches nothing wherever it matches no more, which is much faster to fill in.
            for match in _re.finditer(source, string, self.flags):
                found += [_Match(self.may_be_empty, at), match] if must_move and match.start() > at else [match]
                at, must_move = match.end(), bool(match.group())
            return iter(found + [_Match(self.may_be_empty, at)] * must_move)
        # A search cannot start in the middle, so it gets the rest and as much before that as it may look back at.
        source, reach = source[len(self.head) :] + "\n" * bool(self.comment), 1
        if "(?<=" in self.parts or "(?<!" in self.parts:
            reach = len(self.parts) * max([1, *map(int, _re.findall(r"\{(\d+)", self.pattern))])
        while True:
            back = min(at, reach)
            step = f"{self.head}(?<=(?s:.{{{back}}}))(?:{source})" + f"(?<=(?s:.{{{back + 1}}}))" * must_move
            if not (match := _re.search(step, string[at - back :], self.flags)):
                return iter(found)
            found.append(_Match(match, at - back))
            at, must_move = at - back + match.end(), not match.group()
    def findall(self, string):
        if not self.may_be_empty:
            return _re.findall(self.on(string), string, self.flags)
        found = [[each or "" for each in match.groups()] or [match.group()] for match in self.finditer(string)]
        return [tuple(each) if len(each) > 1 else each[0] for each in found]
    def pieces(self, string, count, between):
        parts, done, found = [], 0, list(self.finditer(string))[: max(count, 0) if count else None]
        for match in found:
            parts += [string[done : match.start()], *between(match)]
            done = match.end()
        return [*parts, string[done:]], len(found)
    def split(self, string, maxsplit=0):
        if self.may_be_empty:
            return self.pieces(string, maxsplit, lambda match: match.groups())[0]
        return _re.split(self.on(string), string, maxsplit, self.flags)
    def sub(self, repl, string, count=0):
        if isinstance(repl, str) and "\\" not in repl and not self.may_be_empty:
            return _re.sub(self.on(string), repl, string, count, self.flags)
        return self.subn(repl, string, count)[0]
    def subn(self, repl, string, count=0):
        parts, count = self.pieces(string, count, lambda m: [_call_expand(m, repl) if type(repl) is str else repl(m)])
        return "".join([each for each in parts if each is not None]), count

class _Match:
    def __init__(self, found, at): self.found, self.at = found, at
    def __getitem__(self, group): return self.found.group(group)
    def group(self, *groups): return self.found.group(*groups)
    def groups(self): return self.found.groups()
    def groupdict(self, default=None): return self.found.groupdict(default)
    def span(self, group=0): return self.start(group), self.end(group)
    def start(self, group=0): return at if (at := self.found.start(group)) < 0 else at + self.at
    def end(self, group=0): return at if (at := self.found.end(group)) < 0 else at + self.at

def _is_in_words(letter): return letter == "_" or _unicode.category(letter)[0] in "LN"
def _misread(text):
    """The characters that Monty's `\\w` or `\\s` takes otherwise, such as ², ① and the joints of emoji."""
    rare = set("".join(_re.findall(r"[^\t-\r -~\u4e00-\u9fa5，。]+", text)))
    return "".join(sorted([c for c in rare if "\x1c" <= c <= "\x1f" or _is_in_words(c) != bool(_re.match(r"\w", c))]))
def _mended(part, misread, ends_in_break):
    if part == "$" and ends_in_break:
        return r"(?:$|(?=\n\Z))"
    if misread and part in (r"\b", r"\B"):
        word, (after_word, after_other) = _mended(r"\w", misread, False), "!=" if part == r"\b" else "=!"
        return f"(?:(?<={word})(?{after_word}{word})|(?<!{word})(?{after_other}{word}))"
    if not misread or part[0] == "#" or not _re.search(r"\\[wWsS]", part):
        return part
    def members(escape):
        fits = _is_in_words if escape in "wW" else lambda letter: letter <= "\x1f"
        return "0" + "".join([each for each in misread if fits(each) == escape.islower()])
    pieces = _re.findall(r"(?s)\\.|.", part if part[0] == "[" else f"[{part}]")
    right = "".join([members(each[1]) if each[1:] in list("wWsS") else each for each in pieces])
    return f"(?:(?![{misread}]){part}|(?=[{misread}]){right})"

def _call_expand(match, template):
    parts = _re.split(r"(?s)\\(g<\w+>|[1-9][0-9]?|.)", template)
    for at in range(1, len(parts), 2):
        name = parts[at][2:-1] or parts[at]
        if name in list("abfnrtv0\\") and name == parts[at]:
            parts[at] = "\a\b\f\n\r\t\v\0\\"["abfnrtv0\\".index(name)]
        elif name.isdigit() or name != parts[at]:
            parts[at] = match.group(int(name) if name.isdigit() else name) or ""
        elif name.isascii() and name.isalpha():
            raise _re.error("bad escape \\" + name)
        else:
            parts[at] = "\\" + name
    return "".join(parts)

_re__Pattern = _Pattern
_patterns = {}
def _re__compile(pattern, flags=0):
    if not isinstance(pattern, _Pattern) and (pattern, flags) not in _patterns:
        _patterns[pattern, flags] = _Pattern(pattern, flags)
    return _patterns.get((pattern, flags), pattern)
def _re__search(pattern, string, flags=0): return _re__compile(pattern, flags).search(string)
def _re__match(pattern, string, flags=0): return _re__compile(pattern, flags).match(string)
def _re__fullmatch(pattern, string, flags=0): return _re__compile(pattern, flags).fullmatch(string)
def _re__findall(pattern, string, flags=0): return _re__compile(pattern, flags).findall(string)
def _re__finditer(pattern, string, flags=0): return _re__compile(pattern, flags).finditer(string)
def _re__split(pattern, string, maxsplit=0, flags=0): return _re__compile(pattern, flags).split(string, maxsplit)
def _re__sub(pattern, repl, string, count=0, flags=0): return _re__compile(pattern, flags).sub(repl, string, count)
def _re__subn(pattern, repl, string, count=0, flags=0): return _re__compile(pattern, flags).subn(repl, string, count)

def _asked(lent, otherwise, *given):
    try:
        return lent(*given)
    except NotImplementedError:  # It was called from within a built-in function.
        return otherwise

def _json__loads(s, strict=True, object_pairs_hook=dict, **more):
    def escaped(part):
        return "".join([_json.dumps(c)[1:-1] if c < " " else c for c in part]) if part[0] == '"' else part
    more |= {} if object_pairs_hook is dict else {"object_pairs_hook": object_pairs_hook}
    try:
        parts = [] if strict else _re.findall(r'(?s)"(?:[^"\\]|\\.)*"|[^"]+|"', s)
        return _json.loads(s if strict else "".join([escaped(each) for each in parts]), **more)
    except _json.JSONDecodeError as error:  # Code that repairs JSON goes by the words and the place, which differ.
        fault = _asked(_host.json_fault, str(error), s, strict, str(error))
        raise _json.JSONDecodeError(fault) if fault else NotImplementedError(f"the sandbox cannot read this: {error}")

def _datetime__datetime__today(): return _dates.datetime.now()
def _datetime__datetime__utcnow(): return _dates.datetime.now(_dates.timezone.utc).replace(tzinfo=None)
def _datetime__datetime__utcfromtimestamp(seconds):
    return _dates.datetime.fromtimestamp(seconds, _dates.timezone.utc).replace(tzinfo=None)
def _datetime__datetime__fromisoformat(text):
    try:
        return _dates.datetime.fromisoformat(text)
    except ValueError:  # Monty knows fewer forms.
        return _asked(_host.from_iso, None, text) or _dates.datetime.fromisoformat(text)
def _datetime__datetime__strptime(text, format):
    """Monty takes a year of two digits for %Y, and overlooks spaces, so that the wrong one of two formats would fit."""
    shapes = {"%Y": r"\d{4}", "%y": r"\d\d", "%d": r" ?\d\d?"} | {"%" + each: r"\d\d?" for each in "mHIMS"}
    shape = "".join([
        shapes.get(each, ".+") if each[0] == "%" else r"\s+" if each.isspace() else _re.escape(each)
        for each in _re.findall(r"%.|\s+|.", format)
    ])
    if not _re.fullmatch(shape, text, _re.I):
        raise ValueError(f"time data {text!r} does not match format {format!r}")
    return _dates.datetime.strptime(text, format)
def _new_datetime__timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0):
    seconds += ((weeks * 7 + days) * 24 + hours) * 3600 + minutes * 60
    whole, rest = divmod(round(seconds * 10**6 + milliseconds * 1000 + microseconds), 10**6)
    return _dates.timedelta(seconds=whole, microseconds=rest)
def _call_isocalendar(day):
    return _collections.namedtuple("IsoCalendarDate", "year week weekday")(*map(int, day.strftime("%G %V %u").split()))

class _Lines:
    def __init__(self, text): self.text, self.at = text, 0
    def __enter__(self): return self
    def __exit__(self, *error): pass
    def __iter__(self): return iter(self.readlines())
    def close(self): pass
    def getvalue(self): return self.text
    def seek(self, at): self.at = at
    def readlines(self): return _re.findall(r"[^\n]*\n|[^\n]+", self.read())
    def read(self):
        rest, self.at = self.text[self.at :], len(self.text)
        return rest
    def write(self, text):
        self.text, self.at = self.text[: self.at] + text + self.text[self.at + len(text) :], self.at + len(text)
        return len(text)
def _new_io__StringIO(initial_value="", newline=""): return _Lines(initial_value)

class _Logger:
    def info(self, message, *values, **more): print(message % values if values else message)
    def setLevel(self, level): pass
_Logger.debug = _Logger.warning = _Logger.error = _Logger.exception = _Logger.info
def _logging__getLogger(name=""): return _Logger()
def _logging__info(message, *values, **more): _Logger().info(message, *values)
_logging__debug = _logging__warning = _logging__error = _logging__exception = _logging__info
def _logging__basicConfig(*given, **more): pass

def _urllib__parse__urlparse(*given):
    return _collections.namedtuple("ParseResult", "scheme netloc path params query fragment")(*_host.urlparse(*given))

def _str__maketrans(old, new="", dropped=""):
    pairs = old if isinstance(old, dict) else dict(zip(old, new)) | dict.fromkeys(dropped)
    return {ord(key) if isinstance(key, str) else key: pairs[key] for key in pairs}
def _call_translate(text, table):
    return "".join([chr(new) if isinstance(new, int) else new or "" for new in [table.get(ord(c), c) for c in text]])
def _call_format_map(text, values): return text.format(**values)
def _call_encode(value, *given, **more):
    try:
        return value.encode(*given, **more) if isinstance(value, str) else value.decode(*given, **more)
    except LookupError:
        return _host.recoded(value, *given, **more)
_call_decode = _call_encode

def _narrow(value):
    is_wide = isinstance(value, str) and not value.isascii() and _re.fullmatch(r"[\d\s.+-]+", value)
    return _unicode.normalize("NFKC", value) if is_wide else value
def _new_int(value=0, *base, **more): return int(_narrow(value), *base, **more)
def _new_float(value=0): return float(_narrow(value))
def _only_text(reason):
    if not isinstance(reason, str):
        raise NotImplementedError("the sandbox's errors can carry only one text")
    return reason
def _fit_for_format(value):
    if value is None or type(value) in (list, dict, tuple):
        raise TypeError(f"unsupported format string passed to {type(value).__name__}.__format__")
    return value

def _has_fixed_hash(value):
    return all(map(_has_fixed_hash, value)) if type(value) is tuple else isinstance(value, (int, float))
def _set_ordered(items):
    """Python gives a set of numbers in the order of a table, where Monty keeps that of insertion."""
    if not isinstance(items, (set, frozenset)) or len(items) < 2 or not all(map(_has_fixed_hash, items)):
        return items
    size = max(8, 2 ** (len(items) * 5 // 3 + 1).bit_length())  # The table has at least so many places.
    rises = all([isinstance(each, int) for each in items]) and 0 <= min(items) // size == max(items) // size
    order = sorted(items) if rises else _asked(_host.in_order, list(items), list(items))
    return items if order == list(items) else type(items)(order)

def _callable(value): return type(value).__name__ in ("function", "builtin_function_or_method", "method", "type")
def _getattr(value, name, *default):
    """In Monty a built-in type's method can only be called, and an error of JSON has only its message."""
    kind = type(value).__name__
    if name == "__class__":
        return type(value)
    if kind == "JSONDecodeError" and name in ("msg", "lineno", "colno", "pos"):
        found = _re.match(r"(?P<msg>.*): line (?P<lineno>\d+) column (?P<colno>\d+) \(char (?P<pos>\d+)", str(value))
        return found[name] if name == "msg" else int(found[name])
    if name in _NAMES.get("dict" if isinstance(value, dict) else kind, "").split() and not hasattr(value, name):
        method = eval(f"lambda value, *given, **more: value.{name}(*given, **more)")
        return lambda *given, **more: method(value, *given, **more)
    return getattr(value, name, *default)
def _hasattr(value, name): return _getattr(value, name, _patterns) is not _patterns

class _Generator:
    """Monty makes a list of a generator, and of what `zip`, `enumerate` and `reversed` give."""
    def __init__(self, items, results): self.items, self.results, self.waiting = iter(items), results, ()
    def __iter__(self): return self
    def __next__(self):
        for result in self.waiting:
            return result
        for item in self.items:
            self.waiting = iter(self.results(item))
            for result in self.waiting:
                return result
        raise StopIteration
def _lazy_zip(*given, strict=False):
    return map(lambda *items: items, *given) if given and not strict else iter(zip(*given, strict=strict))
def _lazy_enumerate(iterable, start=0): return map(lambda *pair: pair, range(start, 2**62), iterable)
def _lazy_reversed(items):
    return map(lambda at: items[at], range(len(items))[::-1]) if type(items) is list else iter(reversed(items))

def _drained(items):
    """What runs outside can be called from a loop, but not from within a built-in function."""
    return [each for each in items] if type(items).__name__ in ("map", "filter", "_Generator") else items
def _new_any(items): return bool(next(filter(None, items), False))
def _new_all(items): return not next(filter(None, map(lambda each: not each, items)), False)
def _by_key(call, *given, key, **more):
    items = list(given[0] if len(given) == 1 else given)
    keys = iter([key(each) if key else each for each in items])
    return call(items, key=lambda each: next(keys), **more)
def _call_sort(items, key=None, reverse=False): items[:] = _by_key(sorted, items, key=key, reverse=reverse)
'''
"""It runs inside. `_a__b` stands for `a.b`, `_new_a` for a call of `a`, and `_call_a` for a call of the method `a`.

`_lazy_a` stands for a call of `a` whose result is not used up at once.
"""
