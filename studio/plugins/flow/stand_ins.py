"""What Monty lacks or does otherwise than Python, for `rewriting` to put in its place."""

import ast
import codecs
import html
import string
import textwrap
import urllib.parse
import uuid
from typing import Any

from studio.sdk import Json

_LONGEST_LITERAL = 1_000_000


def _recoded(value: str | bytes, encoding: str = "utf-8", errors: str = "strict") -> str | bytes:
    if codecs.lookup(encoding).name in ("punycode", "idna"):  # They are quadratic, and this side has no time limit.
        raise LookupError(f"unknown encoding: {encoding}")
    return value.encode(encoding, errors) if isinstance(value, str) else value.decode(encoding, errors)


def _literal(text: str) -> Json:
    if len(text) > _LONGEST_LITERAL:
        raise MemoryError
    return ast.literal_eval(str(text))


LENT: dict[str, dict[str, Any]] = {
    "_host": {
        "recoded": _recoded,
        "in_order": lambda numbers: list(set(map(int, numbers[:10_000]))),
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

_re__U = _re__UNICODE = 32
_re__X = _re__VERBOSE = 64
_collections__OrderedDict = dict
_json__decoder__JSONDecodeError = _json.JSONDecodeError
_logging__DEBUG, _logging__INFO, _logging__WARNING, _logging__ERROR = 10, 20, 30, 40

class _Pattern:
    """Monty's `$` does not match before a last line break, its words take the joints of emoji, and `sub` misreads."""
    def __init__(self, pattern, flags):
        self.pattern, self.flags, joints = pattern, flags, r"\ufe0f\u200d\u20e3"
        words = {r"\w": rf"[^\W{joints}]", r"\W": rf"[\W{joints}]"}
        parts = [
            f"(?:{each}|[{joints}])" if each.startswith("[^") and r"\w" in each else words.get(each, each)
            for each in _re.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", pattern)
        ]
        self.plain = self.looking_ahead = _re.compile("".join(parts), flags)
        if "$" in parts and not (flags & _re.M or _re.search(r"\(\?[a-z]*m", pattern)):
            self.looking_ahead = _re.compile("".join([r"(?=\n?\Z)" if each == "$" else each for each in parts]), flags)
    def on(self, text): return self.looking_ahead if isinstance(text, str) and text.endswith("\n") else self.plain
    def search(self, string): return self.on(string).search(string)
    def match(self, string): return self.on(string).match(string)
    def fullmatch(self, string): return self.on(string).fullmatch(string)
    def findall(self, string): return self.on(string).findall(string)
    def finditer(self, string): return iter(self.on(string).finditer(string))
    def split(self, string, maxsplit=0): return self.on(string).split(string, maxsplit)
    def sub(self, repl, string, count=0):
        if isinstance(repl, str) and "\\" not in repl:
            return self.on(string).sub(repl, string, count)
        return self.subn(repl, string, count)[0]
    def subn(self, repl, string, count=0):
        parts, done, found = [], 0, list(self.finditer(string))[: count or None]
        for match in found:
            parts += [string[done : match.start()], _call_expand(match, repl) if isinstance(repl, str) else repl(match)]
            done = match.end()
        return "".join([each or "" for each in parts]) + string[done:], len(found)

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
    if isinstance(pattern, str) and (pattern, flags) not in _patterns:
        _patterns[pattern, flags] = _Pattern(pattern, flags)
    return _patterns[pattern, flags] if isinstance(pattern, str) else pattern
def _re__search(pattern, string, flags=0): return _re__compile(pattern, flags).search(string)
def _re__match(pattern, string, flags=0): return _re__compile(pattern, flags).match(string)
def _re__fullmatch(pattern, string, flags=0): return _re__compile(pattern, flags).fullmatch(string)
def _re__findall(pattern, string, flags=0): return _re__compile(pattern, flags).findall(string)
def _re__finditer(pattern, string, flags=0): return _re__compile(pattern, flags).finditer(string)
def _re__split(pattern, string, maxsplit=0, flags=0): return _re__compile(pattern, flags).split(string, maxsplit)
def _re__sub(pattern, repl, string, count=0, flags=0): return _re__compile(pattern, flags).sub(repl, string, count)
def _re__subn(pattern, repl, string, count=0, flags=0): return _re__compile(pattern, flags).subn(repl, string, count)

def _json__loads(s, strict=True, object_pairs_hook=dict, **more):
    def escaped(found):
        return "".join([_json.dumps(each)[1:-1] if each < " " else each for each in found.group()])
    more |= {} if object_pairs_hook is dict else {"object_pairs_hook": object_pairs_hook}
    return _json.loads(s if strict else _re__sub(r'"(?:[^"\\]|\\.)*"', escaped, s), **more)

def _datetime__datetime__today(): return _dates.datetime.now()
def _datetime__datetime__utcnow(): return _dates.datetime.now(_dates.timezone.utc).replace(tzinfo=None)
def _datetime__datetime__utcfromtimestamp(seconds):
    return _dates.datetime.fromtimestamp(seconds, _dates.timezone.utc).replace(tzinfo=None)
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
def _new_list(items=()):
    """Python gives a set of numbers in an order of its own, which is mostly the rising one."""
    if isinstance(items, set) and 1 < len(items) <= 10_000 and all([type(each) is int for each in items]):
        return _host.in_order(list(items))
    return list(items)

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

def _next(items, *default): return next(iter(items), *default)
def _lazy_next(items, results, *default):
    """Monty works out all of a generator at once, also the items that would fail."""
    for item in items:
        for result in results(item):
            return result
    return next(iter([]), *default)
def _lazy_any(items, results): return _lazy_next(items, lambda item: [True] * any(results(item)), False)
def _lazy_all(items, results): return _lazy_next(items, lambda item: [False] * (not all(results(item))), True)
'''
"""It runs inside. `_a__b` stands for `a.b`, `_new_a` for a call of `a`, and `_call_a` for a call of the method `a`."""
