"""Runs a function's code in Monty, a Python interpreter that can reach nothing but what it is given.

What confines commands cannot serve: it needs a kernel's help and an installed Python, and leaves the system readable.
"""

import ast
import atexit
import builtins
import functools
import json
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.plugins.flow.rewriting import SAMPLES, Rewritten, rewritten
from studio.plugins.flow.stand_ins import GAP, LENT
from studio.sdk import Json, StudioError
from studio.sdk.helpers import thaw

SECONDS, MEGABYTES = 10, 512
_WAY_ON = 'Write it another way, or read the code and turn "sandbox" off, which gives it your rights'
_NO_FILES = "the sandbox has no files, network or variables"
_HONOURED = re.compile(r"__(init|post_init|str|repr|eq|hash|iter|next|enter|exit|call|contains|[gs]etitem)__")
"""Monty passes over a class's other special methods, such as `__bool__`, without a word."""
_call = threading.local()


@functools.lru_cache(maxsize=256)
def sandbox_problem(source: str) -> str | None:
    """What the sandbox lacks for this code, found without running any of it."""
    import pydantic_monty

    try:
        code = rewritten(source)
    except (ValueError, RecursionError):
        return f"the sandbox cannot read code that is nested so deeply. {_WAY_ON}"
    lacking = {name: line for line, name in sorted([*_gaps(code), *code.refused], reverse=True)}
    if lacking:
        return f"line {min(lacking.values())}: the sandbox has no {', '.join(reversed(lacking))}. {_WAY_ON}"
    try:
        _run(f"raise SystemExit\n{code.text}")  # All of it is parsed before the first line runs.
    except (pydantic_monty.MontySyntaxError, pydantic_monty.MontyRuntimeError) as error:
        if not isinstance(error.exception(), SystemExit):
            reason = re.sub(r".*does not yet support", "the sandbox lacks", error.display("msg"))
            line = max((code.lines.get(each.line - 1, 1) for each in error.traceback()), default=1)
            return f"line {line}: {reason}. {_WAY_ON}"
    return None


def run_in_sandbox(source: str, state: Mapping[str, Json], printed: Callable[[str], object]) -> Json:
    """What `run(state)` returns, as JSON gives it back, so with texts for keys. It blocks."""
    import pydantic_monty

    output = pydantic_monty.CollectString(max_bytes=1_000_000)
    is_async = re.search(r"^async +def +run\b", source, re.M)
    code = rewritten(source)
    try:
        result = _run(f"{code.text}\n{'await ' if is_async else ''}run(_state)", {"_state": thaw(dict(state))}, output)
    except pydantic_monty.MontyRuntimeError as error:
        lines = [code.lines[each.line] for each in error.traceback() if each.line in code.lines]
        cause, reason = error.exception(), error.display("type-msg")
        if isinstance(cause, TimeoutError | MemoryError):
            reason = f"the code went past the sandbox's limits of {SECONDS} s, {MEGABYTES} MB and 1 MB of printing"
        elif isinstance(cause, PermissionError) or "not supported in this environment" in reason:
            reason += f"; {_NO_FILES}"
        elif re.match(GAP, reason):
            reason = re.sub("external function '(.*)' cannot suspend.*", r"\1 cannot be called from here", reason)
            reason += ", perhaps only in the sandbox" * ("sandbox" not in reason) + f". {_WAY_ON}"
        raise StudioError(f"{code.place(lines[-1])}: {reason}" if lines else reason) from None
    except pydantic_monty.MontyError as error:
        raise StudioError(f"the sandbox stopped the code, which has {SECONDS} s and {MEGABYTES} MB: {error}") from None
    finally:
        if output.output:
            printed(output.output)
    with suppress(TypeError, ValueError, RecursionError):  # The field that cannot take it then says why.
        return json.loads(json.dumps(result))
    return result


def _run(code: str, inputs: dict[str, Json] | None = None, output: Any = None) -> Json:
    limits = {
        "max_feed_duration_secs": SECONDS,
        "max_total_sleep_secs": SECONDS,
        "max_memory": MEGABYTES * 10**6,
        "max_suspensions": 100_000,
    }
    with _pool().checkout(limits=limits, external_modules=_modules(), assert_message_annotations=False) as session:
        _call.seconds_outside = 0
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

    modules = {name: ExternalModule({key: _timed(parts[key]) for key in parts}) for name, parts in LENT.items()}
    modules["urllib"] = ExternalModule({"parse": modules.pop("urllib.parse")})
    return modules


def _timed(lent: Any) -> Any:
    """Monty's clock stands still while a lent function runs."""

    def call(*given: Any, **more: Any) -> Any:
        if _call.seconds_outside > SECONDS:
            raise TimeoutError
        start = time.thread_time()
        try:
            return lent(*given, **more)
        finally:
            _call.seconds_outside += time.thread_time() - start

    return call if callable(lent) else lent


@functools.cache
def _lacks(probe: str) -> bool:
    import pydantic_monty

    try:
        _run(probe)
    except pydantic_monty.MontyRuntimeError as error:
        return isinstance(error.exception(), ImportError | AttributeError | NameError)
    except pydantic_monty.MontySyntaxError:
        return True
    return False


def _lacks_attribute(owner: str, name: str, imports: str = "datetime, re") -> bool:
    return all(_lacks(f"import {imports}\n{owner}.{name}{call}") for call in ("", "()"))


def _gaps(code: Rewritten) -> Iterable[tuple[int, str]]:
    """What the code uses and Monty lacks, each with its line. An import that is only tried is left out."""
    parts = list(ast.walk(code.tree))
    tried = {part for each in parts if isinstance(each, ast.Try) and _catches_imports(each) for part in each.body}
    own = code.own | {each.attr for each in parts if isinstance(each, ast.Attribute) and type(each.ctx) is ast.Store}
    own |= {word for each in parts if isinstance(each, ast.Constant) for word in re.findall(r"\w+", str(each.value))}
    for each in (each for each in parts if each not in tried):
        match each:
            case ast.Import(names):
                yield from ((each.lineno, name.name) for name in names if _lacks(f"import {name.name}"))
            case ast.ImportFrom(module, names):
                lacking = [name.name for name in names if _lacks(f"from {module} import {name.name}")]
                yield from ((each.lineno, str(module) + f".{n}" * (not _lacks(f"import {module}"))) for n in lacking)
            case ast.Name(name) if hasattr(builtins, name) and code.library_name(each) == name and _lacks(name):
                yield each.lineno, name
            case ast.Attribute(value, "A" | "ASCII") if code.library_name(value) == "re":  # It would be ignored.
                yield each.lineno, "re.ASCII"
            case ast.Attribute(value, name) if owner := code.library_name(value):
                module = "re" if hasattr(builtins, top := owner.partition(".")[0]) else top
                if not _lacks(f"import {module}\n{owner}") and _lacks_attribute(owner, name, module):
                    yield each.lineno, f"{owner}.{name}"
            case ast.Attribute(_, name) if name not in own:
                samples = [sample for kind, sample in SAMPLES.items() if name in (*dir(kind), "__dict__")]
                if samples and all(_lacks_attribute(sample, name) for sample in samples):
                    yield each.lineno, f".{name}"
            case ast.ClassDef(_, bases, _, body):
                yield from (
                    (each.lineno, f"subclass of {n}") for n in map(code.library_name, bases) if n and n != "object"
                )
                special = (part for part in body if isinstance(part, ast.FunctionDef) and part.name.endswith("__"))
                yield from ((part.lineno, part.name) for part in special if not _HONOURED.fullmatch(part.name))


def _catches_imports(block: ast.Try) -> bool:
    return any(each.type and re.search("Import|ModuleNotFound", ast.unparse(each.type)) for each in block.handlers)
