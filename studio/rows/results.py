"""A file of results, a batch's totals, and their form as a spreadsheet."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from studio.base.files import write_atomically
from studio.base.problems import StudioError, writing
from studio.base.sheets import sheet_bytes
from studio.base.values import Json
from studio.engine.log.trace import Mode, mode_of
from studio.sdk.output import Usage

Line = dict[str, Json]
VERSION = 3
"""Of a line. One that names none is of version 1, and has no `key` or `recipe`."""
_PLAIN_COLUMNS = ("row", "variant", "repeat", "status", "passed", "dry_run", "trial", "error", "check_error")


@dataclass
class Totals:
    rows: int = 0
    done: int = 0
    failed: int = 0
    kept: int = 0
    """Of the done rows, those from an earlier time."""
    checked: int = 0
    passed: int = 0
    usage: Usage = field(default_factory=Usage)

    def count(self, line: Line) -> None:
        self.done += line["status"] == "done"
        self.failed += line["status"] != "done"
        self.checked += "passed" in line
        self.passed += bool(line.get("passed"))

    def meets(self, min_pass: float | None) -> bool:
        """Whether at least this share of all rows passed. Without one, every row must."""
        if min_pass is None:
            return not self.failed and self.passed == self.checked
        return self.passed / self.rows >= min_pass - 1e-12

    def __str__(self) -> str:
        parts = [f"{self.done} of {self.rows} done"]
        parts += [f"{self.failed} failed"] if self.failed else []
        parts += [f"{self.passed} of {self.checked} passed ({self.passed / self.checked:.0%})"] if self.checked else []
        return ", ".join(parts + ([str(self.usage)] if self.usage.calls else []))


def usage_of(line: Line) -> Usage:
    return Usage(**{key: value for key, value in (line.get("usage") or {}).items() if key in Usage.__match_args__})


def mode_of_line(line: Line) -> Mode:
    return mode_of(line.get("dry_run", False), line.get("trial", False))


def twin(path: Path, mode: Mode) -> Path:
    """Where a trial or a dry run writes in place of a file with results that are worth more."""
    return path.with_suffix(f".{mode.replace(' ', '-')}{path.suffix}")


class Results:
    """One line for each row, added as it finishes. Nothing here holds all rows at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def lines(self) -> Iterator[Line]:
        return (line for _, line in self.located())

    def line_at(self, offset: int) -> Line:
        return next(self.located(offset))[1]

    def located(self, offset: int = 0) -> Iterator[tuple[int, Line]]:
        """Each line from `offset` on, with its own offset."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as file:
            file.seek(offset)
            for number, text in enumerate(file, 1):
                try:
                    line = json.loads(text) if text.strip() else None
                    if line is not None and not (isinstance(line["row"], int) and line["status"]):
                        raise ValueError
                except (ValueError, LookupError, TypeError):
                    if not text.endswith(b"\n") and b'{"row"'.startswith(text[:6]):
                        return  # A kill cut the last line short; its row is run again.
                    raise StudioError(f"{self.path}, line {number}: this is no result of a batch") from None
                if line and line.get("version", 1) not in range(1, VERSION + 1):
                    raise StudioError(f"{self.path} was written by a newer Agent Graph Studio")
                if line:
                    yield offset, line
                offset += len(text)

    def outranks(self, mode: Mode) -> bool:
        """Whether it holds results that those of `mode` must not replace."""
        return mode != "live" and any(mode_of_line(line) not in (mode, "dry run") for line in self.lines())

    @contextlib.contextmanager
    def locked(self, refusal: str = "") -> Iterator[None]:
        """The lock lies beside the file, so that it holds for every user, run store and spelling of the path."""
        target = self.path.resolve()
        lock = FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
        with writing(self.path):
            self.path.parent.stat()  # Or the lock would make a folder that was mistyped.
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise StudioError(refusal or f"another batch is writing {self.path}") from None
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # While it is held: filelock takes no file that has been removed.
                Path(lock.lock_file).unlink()
            lock.release()

    def replace(self, texts: Iterable[str]) -> None:
        """Put these lines in place of all others, in one step."""
        write_atomically(self.path, map(_encoded, texts))

    def keep_only(self, offsets: Iterable[int]) -> None:
        """The lines at these places, in this order."""

        def texts() -> Iterator[str]:
            with self.path.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    yield file.readline().decode().rstrip("\n")

        self.replace(texts())

    def append(self, text: str) -> int:
        """Gives the line's offset."""
        with writing(self.path), self.path.open("ab") as file:
            offset = file.tell()
            file.write(_encoded(text))
        return offset

    def write_sheet(self, target: Path, suffix: str) -> None:
        """In row order, as `.csv` or `.xlsx`."""
        offsets: dict[tuple[int, int, str], int] = {}
        columns: dict[str, None] = {}
        for offset, line in self.located():
            offsets[line["row"], line.get("repeat", 1), line.get("variant", "")] = offset
            columns.update(dict.fromkeys(_cells(line)))
        names = sorted(columns, key=lambda name: 1 if name.startswith("input.") else 2 if "." in name else 0)
        rows = (_cells(self.line_at(offsets[row])) for row in sorted(offsets, key=lambda place: place[:2]))
        write_atomically(target, sheet_bytes(suffix, names, rows))


def _encoded(line: str) -> bytes:
    return f"{line}\n".encode(errors="backslashreplace")


def _cells(line: Line) -> Line:
    cells: Line = {key: line[key] for key in _PLAIN_COLUMNS if key in line}
    for part in ("input", "output", "scores", "reasons", "usage"):
        cells |= {f"{part}.{key}": value for key, value in (line.get(part) or {}).items()}
    return {**cells, "run": line.get("run")}
