"""Reads the cells of an Excel or OpenDocument workbook as the text that a CSV file would hold."""

import datetime
import io
from collections.abc import Collection, Iterator
from pathlib import Path

from studio.base.encoding import file_error
from studio.base.files import read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheets(path: Path) -> dict[str, Collection[list[object]]]:
    """The rows of each sheet that is visible and not empty, by its name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path))) as book:
            sheets = (
                book.get_sheet_by_name(each.name)
                for each in book.sheets_metadata
                if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
            )
            return {
                sheet.name: [list(row) for row in sheet.to_python(skip_empty_area=False)]
                for sheet in sheets
                if sheet.height
            }
    except CalamineError as error:
        raise file_error(
            path, f"it cannot be read as a workbook ({error}); save it again, without a password"
        ) from None


def as_cells(row: list[object]) -> Iterator[str]:
    for value in row:
        if isinstance(value, bool):
            yield str(value).upper()
        elif isinstance(value, float):  # A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
            yield str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
        elif isinstance(value, datetime.datetime) and value.time() == datetime.time():
            yield str(value.date())
        else:
            yield str(value).replace("\r\n", "\n")
