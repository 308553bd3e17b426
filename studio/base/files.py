"""Reads text, JSON and `.env` files as people save them, and writes files so that a failure loses nothing."""

import io
import itertools
import json
import math
import os
import re
import shutil
from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from studio.base.encoding import NOT_TEXT, damaged, decode, encoding_of, file_error
from studio.base.limits import MAX_FILE_BYTES, MAX_JSON_DEPTH, MAX_JSON_VALUES, MAX_VALUE_SIZE
from studio.base.problems import StudioError, writing
from studio.base.values import Json

__all__ = ["decode", "parse_json", "read_bytes", "read_env", "read_json", "read_lines", "read_text", "write_atomically"]

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKENS = re.compile(rf"({_STRING})(\s*:)?|[\[\]{{}}]|-?(?:Infinity|\d[\d.eE+-]*)|NaN")
_TOO_DEEP = f"it is nested past the limit of {MAX_JSON_DEPTH} levels"
_HINTS = (
    (r"//|/\*|#", "JSON has no comments"),
    (r"['“”‘’]", 'JSON needs straight double quotes (")'),
    (r"True|False|None", "JSON writes true, false and null"),
    (r"[\xa0\u200b\u3000\ufeff]", "there is an invisible character that is not a plain space"),
    (r"```", "remove the ``` lines around it"),
    (r"<<<<<<<|=======", "a merge conflict is left in the file"),
)


class _SuspectError(Exception):
    """The parser met something that JSON should not hold, but cannot say where."""


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size, and is read only up to the limit.
            data = b"" if size > MAX_FILE_BYTES else file.read() if size else file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise file_error(path, unreadable(path, error)) from None
    if max(size, len(data)) > MAX_FILE_BYTES:
        raise file_error(path, f"it is past the size limit of {MAX_FILE_BYTES // 1_000_000} MB")
    return data


def unreadable(path: Path, error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return f"the file {path} does not exist"
    return f"cannot read {path}: {getattr(error, 'strerror', None) or error}"


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_lines(path: Path) -> Generator[str, None, None]:
    """The lines of a text file of any size, decoded as `read_text` would."""
    try:
        if not path.is_file():  # A pipe cannot be read twice.
            yield from io.StringIO(read_text(path))
            return
        with path.open("rb") as file:
            text = io.TextIOWrapper(file, encoding_of(file))
            for number, line in enumerate(iter(lambda: text.readline(MAX_VALUE_SIZE), ""), 1):
                if len(line) == MAX_VALUE_SIZE:
                    raise file_error(path, f"the line is past the size limit of {MAX_VALUE_SIZE:,} characters", number)
                if "\0" in (line := line.lstrip("\ufeff").rstrip("\x1a\0")):
                    raise file_error(path, NOT_TEXT, number)
                yield line
    except UnicodeDecodeError as error:
        raise damaged(path, error, None) from None
    except OSError as error:
        raise file_error(path, unreadable(path, error)) from None


def read_json(path: Path) -> Json:
    return parse_json(read_text(path), path)


def parse_json(text: str, name: str | Path, first_line: int = 1) -> Json:
    """Strict JSON within the limits: no repeated key, no NaN. `name` is the file or option that errors cite."""
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise file_error(name, "it is empty")
    if len(text) > MAX_JSON_VALUES and _count_values(text) > MAX_JSON_VALUES:
        raise file_error(name, f"it is past the limit of {MAX_JSON_VALUES:,} values")
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") > MAX_JSON_DEPTH:
            _check_depth(value)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            json.dumps(value, ensure_ascii=False).encode(errors="strict")
    except json.JSONDecodeError as error:
        message, position = _syntax_fault(error)
    except (_SuspectError, RecursionError, ValueError):
        message, position = _find_fault(text)
    else:
        return value
    raise file_error(name, message, first_line + text.count("\n", 0, position))


def _count_values(text: str) -> int:
    rough = sum(map(text.count, ",[{"))
    if rough <= MAX_JSON_VALUES or text.count('"') > 4 * MAX_JSON_VALUES:
        return rough
    return rough - sum(sum(map(match[0].count, ",[{")) for match in re.finditer(_STRING + "?", text))


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    result = dict(pairs)
    if len(result) != len(pairs):
        raise _SuspectError
    return result


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise _SuspectError
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)


def _check_depth(value: Json) -> None:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_JSON_DEPTH):
        level = [
            item
            for owner in level
            for item in (owner.values() if type(owner) is dict else owner)
            if type(item) in (dict, list)
        ]
        if not level:
            return
    raise _SuspectError


def _syntax_fault(error: json.JSONDecodeError) -> tuple[str, int]:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 20]
    if before.endswith(",") and rest[:1] in ("]", "}"):
        return "not valid JSON: remove the comma before the closing bracket", len(before)
    hint = next((hint for pattern, hint in _HINTS if re.match(pattern, rest)), "")
    if "escape" in error.msg:
        hint = "write a backslash as \\\\"
    elif "control character" in error.msg:
        hint = "inside quotes, write a line break as \\n and a tab as \\t"
    elif not rest.strip():
        hint = "it ends too early"
    what = error.msg.removesuffix(" at").removesuffix(" starting")
    return (
        f"not valid JSON: {what[0].lower()}{what[1:]} at column {error.colno}{f'; {hint}' if hint else ''}",
        error.pos,
    )


def _find_fault(text: str) -> tuple[str, int]:
    """The slow second look, which knows where it is."""
    open_keys: list[set[str]] = []
    for token in _TOKENS.finditer(text):
        if token[0] in ("[", "{"):
            open_keys.append(set())
            if len(open_keys) > MAX_JSON_DEPTH:
                return _TOO_DEEP, token.start()
        elif token[0] in ("]", "}"):
            open_keys.pop()
        elif token[1]:
            string = json.loads(token[1])
            if re.search("[\ud800-\udfff]", string):
                return "a \\u escape is only half of a character", token.start()
            if token[2] and string in open_keys[-1]:
                return f"the key '{string}' is repeated; keep one of them", token.start()
            if token[2]:
                open_keys[-1].add(string)
        elif len(token[0]) > 4300 or not (token[0].lstrip("-").isdigit() or math.isfinite(float(token[0]))):
            return f"{token[0][:20]} is not a JSON number, or is past the limit of what can be stored", token.start()
    return _TOO_DEEP, 0


def read_env(path: Path) -> dict[str, str]:
    """The variables of a `.env` file; none if there is no such file. Errors never quote a value."""
    if not path.is_file():
        return {}
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    text = read_text(path)
    for entry in parse_stream(io.StringIO(text)):  # The library would pass over a bad line, and a key would be missing.
        written = entry.original.string
        line = entry.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if entry.error or (entry.key and entry.value is None and not entry.key.isidentifier()):
            raise file_error(path, "expected NAME=value, with any quotes closed", line)
        if entry.key is None or entry.value is None:
            continue
        if entry.value.startswith(("“", "‘")):
            raise file_error(path, f"the value of {entry.key} is in curly quotes; use straight ones or none", line)
    return {name: value for name, value in dotenv_values(stream=io.StringIO(text)).items() if value is not None}


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Replace the file in one step, so that it is whole whatever fails. A link is followed, and the mode kept."""
    target, pieces = Path(os.path.realpath(path)), [data] if isinstance(data, bytes) else data
    temporary = target.with_name(f".{os.urandom(6).hex()}.tmp")
    with writing(path):
        if path.exists() and not path.is_file():  # A device or pipe must be written to, not replaced.
            path.write_bytes(b"".join(pieces))
            return
        if target.exists() and not os.access(target, os.W_OK):
            raise StudioError(f"cannot write {path}: the file is read-only")
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StudioError(f"cannot make the folder {folder}: {error.strerror}") from error


def free_path(folder: Path, stem: str, suffix: str, is_open: Callable[[Path], object] = lambda _path: False) -> Path:
    """The first of `stem`, `stem-2`, `stem-3`, … that no file has, on disk or yet to be saved."""
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in itertools.count(1))
    return next(path for path in paths if not (path.exists() or is_open(path)))


def file_uri(path: PurePath) -> str:
    """`as_uri` would make the server of a UNC path the URI's host, and SQLite allows none."""
    return f"file:{quote(bytes(path), safe='')}"


def add_to_env(file: Path, values: Mapping[str, str]) -> None:
    import dotenv

    try:
        file.touch(0o600)
        for name, value in values.items():
            dotenv.set_key(file, name, value)
    except (OSError, UnicodeError) as error:
        raise StudioError(f"cannot add to {file}: {error}") from error


Stamp = tuple[int, int] | None


def stamp_of(path: Path | None) -> Stamp:
    """What changes when a file is written; None if there is no such file."""
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return (status.st_mtime_ns, status.st_size) if status else None
