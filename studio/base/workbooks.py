"""Reads the cells of an Excel or OpenDocument workbook as the text that a CSV file would hold."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from studio.base.encoding import file_error
from studio.base.files import read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_UNPACKED = 1 << 30
_XLSB_SHEET = re.compile(r"xl/worksheets/[^/]+\.bin")
_XLSB_HEAD = re.compile(rb"([\x80-\xff]?[\x00-\x7f])([\x80-\xff]{0,3}[\x00-\x7f])")
"""A record's type and its size, seven bits to a byte."""
_ERROR_MARKS = [
    (re.compile(rb"""(<(?:\w+:)?c\b[^<>]*\st=["'])e(?=["'])"""), rb"\1str"),
    # A program that writes a formula leaves its result to the next spreadsheet that saves the file.
    (
        re.compile(rb'(<c r="\w+"(?: s="\d+")?)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'),
        rb'\1 t="str"><v>#NOT_CALCULATED!</v></c>',
    ),
    (re.compile(rb'(?: office:string-value="")? calcext:value-type="error"'), b""),
]
"""What marks a cell as an error in Excel's and OpenDocument's XML, and what makes it the text that it shows."""


class NumberText(str):
    """A cell that holds a number. Its point is a decimal one, however the cells around it are typed."""


def read_sheets(path: Path) -> dict[str, Collection[list[object]]]:
    """The rows of each sheet that is visible and not empty, by its name. An error is the text that it shows."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data = read_bytes(path)
    try:
        with CalamineWorkbook.from_filelike(_with_errors_as_text(data)) as book:
            sheets = (
                book.get_sheet_by_name(each.name)
                for each in book.sheets_metadata
                if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
            )
            rows: dict[str, list[list[Any]]] = {
                sheet.name: [list(row) for row in sheet.to_python(skip_empty_area=False)]
                for sheet in sheets
                if sheet.height
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise file_error(
            path, f"it cannot be read as a workbook ({error}); save it again, without a password"
        ) from None
    if data.startswith(b"\xd0\xcf"):
        _show_errors_of_xls(data, rows, path)
    return dict(rows)


def _with_errors_as_text(data: bytes) -> io.BytesIO:
    """calamine gives an error as an empty cell, which would take its column's default."""
    if not data.startswith(b"PK"):
        return io.BytesIO(data)
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        if sum(part.file_size for part in old.infolist()) > _MOST_UNPACKED:
            raise zipfile.BadZipFile(f"it unpacks to more than {_MOST_UNPACKED >> 20} MB")
        for name in dict.fromkeys(old.namelist()):
            content = old.read(name)
            for mark, replacement in _ERROR_MARKS if name.endswith(".xml") else ():
                content = mark.sub(replacement, content)
            new.writestr(name, b"".join(_xlsb_records(content)) if _XLSB_SHEET.fullmatch(name) else content)
    result.seek(0)
    return result


def _xlsb_records(sheet: bytes) -> Iterator[bytes]:
    """An error (type 3) or a formula that gave one (11) becomes a text cell (6), at the same place."""
    at = 0
    while head := _XLSB_HEAD.match(sheet, at):
        start, at = at, head.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[2]))
        if head[1] in (b"\x03", b"\x0b"):
            yield b"\x06\x1a" + sheet[head.end() : head.end() + 8] + b"\x07\0\0\0" + "#ERROR!".encode("utf-16-le")
        else:
            yield sheet[start:at]


def _show_errors_of_xls(data: bytes, sheets: dict[str, list[list[Any]]], path: Path) -> None:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO())
    except Exception as error:  # It has no one class for a damaged file.
        raise file_error(path, f"it cannot be read as a workbook ({error}); save it again as .xlsx") from None
    for name, rows in sheets.items():
        for row, cells in zip(rows, book.sheet_by_name(name).get_rows(), strict=False):
            for column, cell in enumerate(cells[: len(row)]):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    row[column] = xlrd.error_text_from_code.get(cell.value, "#N/A")


def as_cells(row: list[object]) -> Iterator[str]:
    for value in row:
        if isinstance(value, bool):
            yield str(value).upper()
        elif isinstance(value, float):  # A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
            yield NumberText(int(value) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}")
        elif isinstance(value, datetime.datetime) and value.time() == datetime.time():
            yield str(value.date())
        else:
            yield str(value).replace("\r\n", "\n")
