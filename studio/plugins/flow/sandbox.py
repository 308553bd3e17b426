"""Runs a function's code in Monty, a Python interpreter that can reach nothing but what it is given.

What confines commands cannot serve: it needs a kernel's help and an installed Python, and leaves the system readable.
"""

import ast
import atexit
import functools
import html
import re
import string
import sys
import textwrap
import urllib.parse
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from studio.sdk import Json, StudioError
from studio.sdk.helpers import thaw

SECONDS, MEGABYTES = 10, 512
_WAY_ON = 'Write it another way, or read the code and turn "sandbox" off, which gives it your rights'
_NO_FILES = "the sandbox has no files, network or variables"
_LENT: dict[str, dict[str, Any]] = {
    "uuid": {"uuid4": lambda: str(uuid.uuid4())},
    "html": {"escape": html.escape, "unescape": html.unescape},
    "textwrap": {"dedent": textwrap.dedent},
    "string": {name: value for name, value in vars(string).items() if name in string.__all__ and type(value) is str},
    "urllib.parse": {
        name: getattr(urllib.parse, name)
        for name in ("quote", "quote_plus", "unquote", "unquote_plus", "urlencode", "urljoin", "parse_qs", "parse_qsl")
    },
}
"""Parts of Python's library that Monty lacks, and that only turn one text into another."""
_STAND_INS = r"""
def _substituted(pattern, replacement, string, count=0, flags=0):
    import re
    pattern = re.compile(pattern, flags) if isinstance(pattern, str) else pattern
    if isinstance(replacement, str):
        return pattern.sub(replacement, string, count)
    parts, done = [], 0
    for match in list(pattern.finditer(string))[: count or None]:
        parts += [string[done : match.start()], replacement(match)]
        done = match.end()
    return "".join(parts) + string[done:]
def _next(items, *default):
    return next(iter(items), *default)
def _utcnow():
    import datetime as _dates
    return _dates.datetime.now(_dates.timezone.utc).replace(tzinfo=None)
def _loads(text, strict=True):
    import json
    def escaped(found):
        return "".join(json.dumps(each)[1:-1] if each < " " else each for each in found.group())
    return json.loads(text if strict else _substituted(r'"(?:[^"\\]|\\.)*"', escaped, text))
"""


def without_unused_imports(source: str) -> str:
    """The other lines keep their numbers."""
    tree = _parsed(source)
    used = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
    edits: list[tuple[Any, str]] = []
    for each in ast.walk(tree):
        if isinstance(each, ast.Import | ast.ImportFrom):
            names = [name for name in each.names if (name.asname or name.name).partition(".")[0] in {*used, "*"}]
            if names != each.names:
                each.names = names
                is_alone = each.col_offset == 0 and ";" not in source.split("\n")[(each.end_lineno or 1) - 1]
                edits.append((each, ast.unparse(each) if names else "" if is_alone else "pass"))
    return _edited(source, edits)


@functools.lru_cache(maxsize=256)
def sandbox_problem(source: str) -> str | None:
    """What the sandbox lacks for this code, found without running any of it."""
    import pydantic_monty

    tree = _parsed(runnable := _runnable(source))
    lacking: dict[str, int] = {}
    for line, module, name in _library_uses(tree):
        if not _has(module, ""):
            lacking.setdefault(module, line)
        elif name and not _has(module, name):
            lacking.setdefault(f"{module}.{name}", line)
    if lacking:
        return f"line {min(lacking.values())}: the sandbox has no {', '.join(lacking)}. {_WAY_ON}"
    try:
        _run(f"raise SystemExit\n{runnable}")  # All of it is parsed before the first line runs.
    except (pydantic_monty.MontySyntaxError, pydantic_monty.MontyRuntimeError) as error:
        if not isinstance(error.exception(), SystemExit):
            reason = re.sub(r".*does not yet support", "the sandbox lacks", error.display("msg"))
            return f"line {max((each.line - 1 for each in error.traceback()), default=1)}: {reason}. {_WAY_ON}"
    return None


def run_in_sandbox(source: str, state: Mapping[str, Json], printed: Callable[[str], object]) -> Json:
    """What `run(state)` returns. It blocks."""
    import pydantic_monty

    output = pydantic_monty.CollectString(max_bytes=1_000_000)
    is_async = re.search(r"^async +def +run\b", source, re.M)
    try:
        code = f"{_runnable(source)}\n{'await ' if is_async else ''}run(_state)"
        return _run(code, {"_state": thaw(dict(state))}, output)
    except pydantic_monty.MontyRuntimeError as error:
        lines = [each.line for each in error.traceback() if each.line <= source.count("\n") + 1]
        cause, reason = error.exception(), error.display("type-msg")
        if isinstance(cause, TimeoutError | MemoryError):
            reason = f"the code went past the sandbox's limits of {SECONDS} s, {MEGABYTES} MB and 1 MB of printing"
        elif isinstance(cause, PermissionError) or "not supported in this environment" in reason:
            reason += f"; {_NO_FILES}"
        raise StudioError(f"line {lines[-1]}: {reason}" if lines else reason) from None
    except pydantic_monty.MontyError as error:
        raise StudioError(f"the sandbox stopped the code, which has {SECONDS} s and {MEGABYTES} MB: {error}") from None
    finally:
        if output.output:
            printed(output.output)


def _run(code: str, inputs: dict[str, Json] | None = None, output: Any = None) -> Json:
    limits = {
        "max_feed_duration_secs": SECONDS,
        "max_total_sleep_secs": SECONDS,
        "max_memory": MEGABYTES * 10**6,
        "max_suspensions": 100_000,
    }
    with _pool().checkout(limits=limits, external_modules=_modules()) as session:
        return session.feed_run(code, inputs=inputs, print_callback=output)


@functools.cache
def _pool() -> Any:
    import pydantic_monty

    packed = next(Path(sys._MEIPASS).glob("monty*")) if hasattr(sys, "_MEIPASS") else None  # The stand-alone app's.
    pool = pydantic_monty.Monty(binary_path=packed, max_processes=16, request_timeout=3 * SECONDS).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


@functools.cache
def _modules() -> dict[str, Any]:
    from pydantic_monty import ExternalModule

    modules = {name: ExternalModule(parts) for name, parts in _LENT.items()}
    modules["urllib"] = ExternalModule({"parse": modules.pop("urllib.parse")})
    return modules


@functools.cache
def _has(module: str, name: str) -> bool:
    import pydantic_monty

    try:
        _run(f"from {module} import {name}" if name else f"import {module}")
    except (pydantic_monty.MontyRuntimeError, pydantic_monty.MontySyntaxError):
        return False
    return True


def _library_uses(tree: ast.Module) -> Iterable[tuple[int, str, str]]:
    """Each with its line, its module, and the name in it. An import that is only tried is left out."""
    tried = {id(part) for each in ast.walk(tree) if isinstance(each, ast.Try) and _catches_imports(each)
             for part in each.body}  # fmt: skip
    modules: dict[str, str] = {}
    for each in ast.walk(tree):
        if isinstance(each, ast.Import) and id(each) not in tried:
            modules |= {name.asname or name.name: name.name for name in each.names}
            yield from ((each.lineno, name.name, "") for name in each.names)
        elif isinstance(each, ast.ImportFrom) and id(each) not in tried:
            yield from ((each.lineno, each.module or ".", name.name) for name in each.names)
    local = _own_names(tree)
    for each in ast.walk(tree):
        if isinstance(each, ast.Attribute) and (owner := ast.unparse(each.value)) in modules.keys() - local:
            yield each.lineno, modules[owner], each.attr


def _own_names(tree: ast.Module) -> set[str]:
    names = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    imported = (name for each in ast.walk(tree) if isinstance(each, ast.ImportFrom) for name in each.names)
    names |= {name.asname or name.name for name in imported}
    return names | {each.arg for each in ast.walk(tree) if isinstance(each, ast.arg)}


def _catches_imports(block: ast.Try) -> bool:
    return any(each.type and re.search("Import|ModuleNotFound", ast.unparse(each.type)) for each in block.handlers)


@functools.lru_cache(maxsize=256)
def _runnable(source: str) -> str:
    """Spells out what is common and Monty lacks, such as `del items[key]` or a function for `re.sub`."""
    source = without_unused_imports(source)
    edits: list[tuple[Any, str]] = []
    for each in ast.walk(tree := _parsed(source)):
        match each:
            case ast.Delete([ast.Subscript(owner, key)]) if not isinstance(key, ast.Slice):
                edits.append((each, f"({ast.unparse(owner)}).pop({ast.unparse(key)})"))
            case ast.Call(ast.Attribute(ast.Name("re"), "sub"), [_, put, *_]) if not isinstance(put, ast.Constant):
                edits.append((each.func, "_substituted"))
            case ast.Call(ast.Attribute(ast.Name(pattern), "sub"), [ast.Lambda(), _]):
                edits.append((each.func, f"(lambda put, text: _substituted({pattern}, put, text))"))
            case ast.Call(ast.Name("next"), [ast.GeneratorExp() | ast.Call(), *_]):
                edits.append((each.func, "_next"))
            case ast.Call(ast.Attribute(ast.Name("json"), "loads"), [_], [ast.keyword("strict")]):
                edits.append((each.func, "_loads"))
            case ast.Attribute(_, "utcnow"):
                edits.append((each, "_utcnow"))
            case ast.Attribute(ast.Name("str"), method) if method != "maketrans" and "str" not in _own_names(tree):
                edits.append((each, f"(lambda text, *more: text.{method}(*more))"))
            case ast.Attribute(ast.Call() as call, "hex") if ast.unparse(call).endswith("uuid4()"):
                edits.append((each, f"{ast.unparse(call)}.replace('-', '')"))
    return _edited(source, edits) + _STAND_INS


def _parsed(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Of a pattern such as "\d".
        return ast.parse(source)


def _edited(source: str, edits: list[tuple[Any, str]]) -> str:
    lines, outermost, reached = source.encode().splitlines(keepends=True), [], (0, 0)
    for part, text in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset)):
        if (part.lineno, part.col_offset) >= reached:
            outermost.append((part, text))
            reached = part.end_lineno, part.end_col_offset
    for part, text in reversed(outermost):
        first, last = part.lineno - 1, part.end_lineno - 1
        whole = lines[first][: part.col_offset] + text.encode() + lines[last][part.end_col_offset :]
        lines[first : last + 1] = [whole, *[b"\n"] * (last - first)]
    return b"".join(lines).decode()
