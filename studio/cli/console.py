"""Standard output carries only the result. Everything else goes to standard error."""

import contextlib
import io
import json
import locale
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from studio.base.encoding import encoding_of
from studio.base.problems import Problem, cut
from studio.base.values import Json

DONE, RUN_FAILED, UNUSABLE, WAITING, INTERRUPTED = 0, 1, 2, 3, 130

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Model text must not be able to send a terminal commands."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        say(f"{problem.severity}: {problem}")


def print_json(value: Json) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None), flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(set_cell_size, row, widths)).rstrip()))


def shortened(text: str, width: int) -> str:
    return cut(" ".join(text.split()), width)


@contextlib.contextmanager
def output_guarded() -> Iterator[None]:
    """Sends what the user's code and its child processes print to standard error."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def use_utf8() -> list[str]:
    """Make paths, files and output UTF-8 whatever the locale, and return the arguments."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode and not getattr(sys, "frozen", False):
        # The encoding of paths is fixed when Python starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    return sys.argv[1:]


def typed_text(argument: str) -> str:
    """An argument that was typed in a locale's own encoding, not UTF-8, as the text that was meant."""
    data = argument.encode("utf-8", "surrogateescape")
    for encoding in ("utf-8", locale.getencoding()):
        with contextlib.suppress(UnicodeError):
            return data.decode(encoding)
    return data.decode(encoding_of(io.BytesIO(data)), "replace")
