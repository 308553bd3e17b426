"""A batch's results file, its totals, and its form as a spreadsheet."""

from __future__ import annotations

import csv
import json
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TextIO

from studio.document.problems import StudioError, writing
from studio.document.values import Json
from studio.document.variables import as_text
from studio.engine.output import Usage
from studio.engine.reuse import digest

Line = dict[str, Json]
_PLAIN_COLUMNS = ("row", "status", "passed", "dry_run", "error", "check_error")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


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

    def add(self, line: Line) -> None:
        self.done += line["status"] == "done"
        self.failed += line["status"] != "done"
        self.checked += "passed" in line
        self.passed += bool(line.get("passed"))
        usage = line.get("usage") or {}
        self.usage += Usage(*(usage.get(key, 0) for key in ("input_tokens", "output_tokens", "cost", "calls")))

    def __str__(self) -> str:
        parts = [f"{self.done} of {self.rows} done" + (f" ({self.kept} from before)" if self.kept else "")]
        parts += [f"{self.failed} failed"] if self.failed else []
        parts += [f"{self.passed} of {self.checked} passed ({self.passed / self.checked:.0%})"] if self.checked else []
        return ", ".join(parts + ([str(self.usage)] if self.usage.calls else []))


class Results:
    """One line for each row, in the order in which they finished. Nothing here holds all rows at once."""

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
                if line:
                    yield offset, line
                offset += len(text)

    def keep_done(
        self,
        rows: Iterator[tuple[int, Line]],
        dry_run: bool,
        revise: Callable[[Line], Line],
        report: Callable[[Line], None],
    ) -> set[int]:
        """Drop the lines of the rows that must run again: failed, changed since, or only a dry run."""
        inputs = {
            line["row"]: digest(line["input"]) if "input" in line else None
            for line in self.lines()
            if line["status"] == "done" and (dry_run or not line.get("dry_run"))
        }
        again = set()
        done: set[int] = set()
        for number, row in rows:
            if number in inputs and inputs[number] in (None, digest(row)):
                done.add(number)
            elif self.path.exists():
                again.add(number)
        target = self.path.resolve()  # A file can be renamed only within its own file system.
        temporary = target.with_name(f".{target.name}.tmp")
        with writing(self.path):
            with _open_lines(temporary, "w") as file:
                for line in self.lines():
                    if line["row"] in done and line["status"] == "done":
                        report(line := revise(line))
                    elif line["row"] in done or line["row"] in again:
                        continue
                    file.write(json.dumps(line, ensure_ascii=False) + "\n")
            if self.path.exists():
                shutil.copymode(self.path, temporary)
            temporary.replace(target)
        return done

    def append(self, text: str) -> None:
        with writing(self.path), _open_lines(self.path, "a") as file:
            file.write(text + "\n")

    def write_csv(self, target: Path) -> None:
        """In row order, with a byte-order mark for Excel, and with no cell that a spreadsheet would run."""
        offsets: dict[int, int] = {}
        columns: dict[str, None] = {}
        for offset, line in self.located():
            offsets[line["row"]] = offset
            columns.update(dict.fromkeys(_cells(line)))
        names = sorted(columns, key=lambda name: 1 if name.startswith("input.") else 2 if "." in name else 0)
        with writing(target), target.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(names)
            for row in sorted(offsets):
                cells = _cells(self.line_at(offsets[row]))
                writer.writerow(_inert(cells.get(name)) for name in names)


def _open_lines(path: Path, mode: Literal["w", "a"]) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="\n")


def _cells(line: Line) -> Line:
    cells: Line = {key: line[key] for key in _PLAIN_COLUMNS if key in line}
    for part in ("input", "output", "usage"):
        cells |= {f"{part}.{key}": value for key, value in (line.get(part) or {}).items()}
    return {**cells, "run": line.get("run")}


def _inert(value: Json) -> str:
    text = "" if value is None else as_text(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text
