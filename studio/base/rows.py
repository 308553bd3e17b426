"""Streams the rows of a CSV file, a workbook or a JSON Lines file, as spreadsheets and people save them."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from studio.base.encoding import file_error
from studio.base.files import parse_json, read_json, read_lines
from studio.base.limits import MAX_VALUE_SIZE
from studio.base.problems import GraphError, counted
from studio.base.values import Json
from studio.base.workbooks import WORKBOOK_SUFFIXES, NumberText, as_cells, read_sheets

_DELIMITERS = ",;\t|"
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\n?', re.I)  # Excel's own hint.
_SAMPLE_LINES = 200
_MOST_TITLE_ROWS = 20
_SPACES = " \t\xa0\u3000\u200b\ufeff"


class _Record(NamedTuple):
    line: int
    cells: list[str]
    text: str = ""
    """As it stands in a CSV file."""

    def known(self, fields: dict[str, str]) -> int:
        return sum(_folded(cell) in fields for cell in self.cells)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip(_SPACES)) for cell in self.cells)


def read_rows(path: Path, fields: Collection[str] = ()) -> Iterator[dict[str, Json]]:
    """Each row that is not blank. A table's cell is text.

    `fields` are the names that the reader expects. They tell the header from a title above it, and a column that
    differs from one only in letter case or spacing gets that name.
    """
    folded = {_folded(name): name for name in fields}
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        yield from _rows_of(_sheet_records(path, folded)[1], "", path, folded)
        return
    with closing(read_lines(path)) as lines:
        sample = list(itertools.islice(lines, _SAMPLE_LINES))
        everything = itertools.chain(sample, lines)
        if first := _start_of_json(sample, path):
            is_one_value = first in ("{", "[") or (first.startswith("[") and path.suffix.lower() != ".jsonl")
            yield from _array_rows(path) if is_one_value else _json_rows(everything, path)
        else:
            yield from _table_rows(everything, sample, path, folded)


def layout_of(path: Path, fields: Collection[str] = ()) -> str:
    """`workbook`, `json`, or the character between the cells."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return "workbook"
    with closing(read_lines(path)) as lines:
        sample = list(itertools.islice(lines, _SAMPLE_LINES))
    folded = {_folded(name): name for name in fields}
    return "json" if _start_of_json(sample, path) else _delimiter(sample, path, folded)


class Header(NamedTuple):
    names: list[str]
    line: int
    layout: str
    """The character between the cells, or the name of the sheet."""
    last: int
    """Of a sheet: the number of its last row that holds anything."""


def header_of(path: Path, fields: Collection[str]) -> Header | None:
    """None if the table is empty. `fields` are as for `read_rows`."""
    folded = {_folded(name): name for name in fields}
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        layout, found = _sheet_records(path, folded)
        records = list(found)
    else:
        with closing(read_lines(path)) as lines:
            sample = list(itertools.islice(lines, _SAMPLE_LINES))
        layout, records = _delimiter(sample, path, folded), []
        sample[:1] = ["\n"] if sample and _DECLARED_DELIMITER.fullmatch(sample[0]) else sample[:1]
        with suppress(GraphError):  # The sample may end inside quotes.
            records.extend(_records(sample, layout, path))
    if not records:
        return None
    header = records[_header_index(records[:_MOST_TITLE_ROWS], folded)]
    names = _column_names(header, path, folded)
    width = (
        len(names)
        if len(layout) == 1 and path.suffix.lower() not in WORKBOOK_SUFFIXES
        else max(i for i, n in enumerate(names, 1) if n)
    )
    return Header(names[:width], header.line, layout, records[-1].line)


def _start_of_json(sample: list[str], path: Path) -> str:
    """Its first line; nothing if the file is a table."""
    first, suffix = next((line.strip() for line in sample if line.strip()), ""), path.suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return first or " "
    return first if first[:1] in ("{", "[") and suffix not in (".csv", ".tsv") else ""


def _delimiter(sample: list[str], path: Path, fields: dict[str, str]) -> str:
    declared = sample and _DECLARED_DELIMITER.fullmatch(sample[0])
    return declared[1] if declared else max(_DELIMITERS, key=lambda each: _fit(sample, each, path, fields))


def _json_rows(lines: Iterable[str], path: Path) -> Iterator[dict[str, Json]]:
    for number, line in enumerate(lines, 1):
        if text := line.strip().strip(_SPACES):
            row = parse_json(text, path, number)
            if not isinstance(row, dict):
                raise file_error(path, "a row must be a JSON object, in { }", number)
            yield row


def _array_rows(path: Path) -> Iterator[dict[str, Json]]:
    rows = read_json(path)
    for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        if not isinstance(row, dict):
            raise file_error(path, f"row {number} must be a JSON object, in {{ }}")
        yield row


def _table_rows(
    lines: Iterable[str], sample: list[str], path: Path, fields: dict[str, str]
) -> Iterator[dict[str, Json]]:
    if sample and sample[0].startswith("```"):
        raise file_error(path, "remove the ``` lines around the table", 1)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_SIZE))
    delimiter = _delimiter(sample, path, fields)
    if sample and _DECLARED_DELIMITER.fullmatch(sample[0]):
        lines = itertools.chain(["\n"], itertools.islice(lines, 1, None))
    return _rows_of(_records(lines, delimiter, path), delimiter, path, fields)


def _sheet_records(path: Path, fields: dict[str, str]) -> tuple[str, Iterator[_Record]]:
    """The first sheet's name and records, unless it is a cover, or another has more of the expected columns."""

    def records(rows: Iterable[list[object]]) -> Iterator[_Record]:
        for number, row in enumerate(rows, 1):
            # As in a CSV file that a spreadsheet saves, where only a cell of several lines would be in quotes.
            cells = [c if "\n" in c or isinstance(c, NumberText) else c.strip(_SPACES) for c in as_cells(row)]
            record = _Record(number, cells)
            if record.filled:
                yield record

    def fit(rows: Iterable[list[object]]) -> tuple[int, bool]:
        top = list(itertools.islice(records(rows), _MOST_TITLE_ROWS))
        return max((each.known(fields) for each in top), default=-1), any(each.filled > 1 for each in top)

    name, rows = max(read_sheets(path).items(), key=lambda sheet: fit(sheet[1]), default=("", ()))
    return name, records(rows)


def _rows_of(
    records: Iterator[_Record], delimiter: str, path: Path, fields: dict[str, str]
) -> Iterator[dict[str, Json]]:
    top = list(itertools.islice(records, _MOST_TITLE_ROWS))
    if not top:
        return
    at = _header_index(top, fields)
    if at and delimiter and _may_be_one_column(top, at, delimiter, fields):
        message = (
            f"'{top[0].cells[0][:40]}' may be a title, or the name of the only column; "
            f"delete it if it is a title, or else put the cells that hold {delimiter!r} in quotes"
        )
        raise file_error(path, message, top[0].line)
    header, names = top[at], _column_names(top[at], path, fields)
    for record in itertools.chain(top[at + 1 :], records):
        if record.cells != header.cells or header.filled == 1:  # Files that were joined repeat their header.
            yield _row(record, names, delimiter, path)


def _records(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[_Record]:
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = _without_stray_spaces(taken, delimiter, path, number)
        if cells is None:
            return
        text = "".join(taken)
        record = _Record(number, list(_trimmed(cells, text, delimiter)), text)
        number += len(taken)
        taken.clear()
        if record.filled:
            yield record


def _trimmed(cells: list[str], text: str, delimiter: str) -> Iterator[str]:
    """Spaces around a cell are dropped, unless they are inside its quotes. The reader does not tell which had any."""
    at = 0
    for cell in cells:
        while text.startswith(" ", at):
            at += 1
        is_quoted = text.startswith('"', at)
        yield cell if is_quoted else cell.strip(_SPACES)
        at = text.find(delimiter, at + len(cell) + (cell.count('"') + 2 if is_quoted else 0)) + 1


def _without_stray_spaces(lines: list[str], delimiter: str, path: Path, number: int) -> list[str]:
    """Read a record again, forgiving spaces after a closing quote."""
    tidied = [re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line) for line in lines]
    try:
        return next(csv.reader(tidied, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        cause = 'a quote is not closed, or text follows it; inside quotes, write " as ""'
        raise file_error(path, "a cell is past the size limit" if "limit" in str(error) else cause, number) from None


def _fit(sample: list[str], delimiter: str, path: Path, fields: dict[str, str]) -> tuple[int, bool, bool, float, int]:
    """How well `delimiter` splits the sample into a table. Greater is better."""
    records: list[_Record] = []
    with suppress(GraphError):  # The sample may end inside quotes. A real fault is reported by the full reading.
        records.extend(_records(sample, delimiter, path))
    if not records:
        return -1, False, False, 0, 0
    at = _header_index(records[:_MOST_TITLE_ROWS], fields)
    header = records[at]
    known = header.known(fields)
    is_clean = not any(other in cell for cell in header.cells for other in ";\t")
    alike = sum(len(record.cells) == len(header.cells) for record in records) / len(records)
    return known, len(header.cells) > 1, alike > 0.5 and is_clean, alike, len(header.cells)


def _header_index(top: list[_Record], fields: dict[str, str]) -> int:
    """Which of the first records is the header. Those before it are titles, which are narrower."""
    known = [record.known(fields) for record in top]
    widths = [record.filled for record in top]
    if any(known):
        at = known.index(max(known))
        if all(width < widths[at] or width == 1 for width in widths[:at]):
            return at
    if re.fullmatch(r"[a-z_][a-z0-9_]*", top[0].cells[0]):  # That is how a field is spelled, and not a title.
        return 0
    for at, record in enumerate(top[:-1]):
        below = top[at + 1 :]
        is_table = record.filled > 1 and record.filled >= max(widths[at:])
        if is_table and (at == 0 or (_is_label_row(record) and _lines_up(record, below))):
            return at
        if record.filled > 2 or (record.filled == 2 and not record.cells[0]):  # No title looks like that.
            break
    return 0


def _may_be_one_column(top: list[_Record], at: int, delimiter: str, fields: dict[str, str]) -> bool:
    """`Place` above `Portland, Oregon` looks like a title above a header. A blank row or a known name settles it."""
    header, above = top[at], top[at - 1]
    if header.known(fields) or len(above.cells) > 1:
        return False
    is_spaced_like_prose = header.text.count(f"{delimiter} ") == header.text.count(delimiter)
    is_set_apart = header.line > above.line + 1
    is_spelled_as_fields = all(re.fullmatch(r"[a-z_][a-z0-9_]*", cell) for cell in header.cells)
    return is_spaced_like_prose or not (is_set_apart or is_spelled_as_fields or len(top[0].text.split()) > 2)


def _is_label_row(record: _Record) -> bool:
    return all(len(cell) <= 60 and not re.fullmatch(r"[\d\s.,:/-]+|.*[.!?]", cell) for cell in record.cells)


def _lines_up(header: _Record, below: list[_Record]) -> bool:
    return 2 * sum(len(record.cells) == len(header.cells) for record in below) > len(below)


def _column_names(header: _Record, path: Path, fields: dict[str, str]) -> list[str]:
    cells = (cell.strip(_SPACES) for cell in header.cells)
    names = [cell if cell in fields.values() else fields.get(_folded(cell), cell) for cell in cells]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise file_error(path, f"the column '{name}' is repeated; give each its own name", header.line)
        seen.add(name)
    if all(re.fullmatch(r"[\d.,-]*", name) for name in names):
        raise file_error(path, "the first row must name the columns, but it holds only numbers", header.line)
    return names


def _row(record: _Record, names: list[str], delimiter: str, path: Path) -> dict[str, Json]:
    width = max(index for index, name in enumerate(names, 1) if name)
    if any(record.cells[len(names) :]) or len(record.cells) == 1 < width:
        hint = f"; put a cell that holds {delimiter!r} in quotes" if len(record.cells) > width else ""
        count = counted(len(record.cells), "cell")
        raise file_error(path, f"this row has {count}, but the header has {width}{hint}", record.line)
    row = {}
    for column, (name, cell) in enumerate(
        zip(names, itertools.chain(record.cells, itertools.repeat("")), strict=False)
    ):
        if name:
            row[name] = cell
        elif cell and not (column == 0 and cell.isdigit()):  # Data frames write their row numbers without a name.
            raise file_error(
                path, f"column {column + 1} holds '{cell[:40]}', but has no name in the header", record.line
            )
    return row


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip(_SPACES).casefold())
