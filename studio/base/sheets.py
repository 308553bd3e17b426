"""Writes objects as the rows of a CSV file or a workbook. Text stays text, whatever it starts with."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from studio.base.encoding import encoding_of
from studio.base.file_values import by_name
from studio.base.files import write_atomically
from studio.base.problems import StudioError, writing
from studio.base.rows import Header, header_of
from studio.base.values import Json
from studio.base.variables import as_text

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_LONGEST_CELL, _MOST_ROWS = 32_767, 1_048_576
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_IN_XML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_FORMULA = re.compile(rb"<f\b([^<>]*?)(?:/>|>([^<]*)</f>)")
_RESULT = re.compile(rb'(<c r="\w+"(?: s="\d+")?)(?: t="\w+")?>(%s)<v>[^<]*</v>' % _FORMULA.pattern)
_NO_REFERENCE = re.compile(rb'"[^"]*"|(?!OFFSET|INDIRECT)\b[A-Z.\d]+\(|TRUE|FALSE|\w+\[\[#This Row\],\[[^]]*\]\]')
Row = Mapping[str, Json]


def sheet_bytes(suffix: str, names: Sequence[str], rows: Iterable[Row]) -> bytes:
    """A whole file. A CSV file has a byte order mark, for Excel."""
    lines: list[list[Json]] = [list(names), *([row.get(name) for name in names] for row in rows)]
    if suffix != ".xlsx":
        return _as_csv(lines, "\t" if suffix == ".tsv" else ",").encode("utf-8-sig", "backslashreplace")
    import xlsxwriter

    with xlsxwriter.Workbook(result := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.set_column(0, max(len(names) - 1, 0), 18)
        for number, line in enumerate(lines):
            _require_room(number + 1)
            for column, value in enumerate(map(_cell, line)):
                if value != "":
                    (sheet.write_string if isinstance(value, str) else sheet.write)(number, column, value)
    return result.getvalue()


def append_rows(path: Path, rows: Sequence[Row]) -> None:
    """Under the file's own header, which gains any column that it lacks. The caller keeps other writers away."""
    names, suffix = list({name: None for row in rows for name in row}), path.suffix.lower()
    header = header_of(path, names) if path.exists() and path.stat().st_size else None
    if header is None and (suffix != ".xlsx" or not path.exists() or not path.stat().st_size):
        write_atomically(path, sheet_bytes(suffix, names, rows))
        return
    header = header or Header([], 1, "", 1)
    added = [name for name in names if name not in header.names]
    lines = [[row.get(name) for name in (*header.names, *added)] for row in rows]
    (_append_to_workbook if suffix == ".xlsx" else _append_to_csv)(path, header, added, lines)


def _cell(value: Json) -> str | float | bool:
    if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 10**15):  # It keeps 15 digits.
        return value
    text = ("" if value is None else as_text(by_name(value))).encode(errors="backslashreplace").decode()
    if len(text) > _LONGEST_CELL:
        raise StudioError(f"'{text[:40]}…' is past a workbook's limit of {_LONGEST_CELL:,} characters in a cell")
    return text


def _require_room(rows: int) -> None:
    if rows > _MOST_ROWS:
        raise StudioError(f"a workbook takes at most {_MOST_ROWS:,} rows")


def _as_csv(lines: Iterable[Sequence[Json]], delimiter: str, decimal: str = ".", end: str = "\r\n") -> str:
    def inert(value: Json) -> str:
        text = "" if value is None else as_text(by_name(value))
        is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
        text = text.replace(".", decimal) if isinstance(value, float) else text
        return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text

    csv.writer(result := io.StringIO(), delimiter=delimiter, lineterminator=end).writerows(map(inert, x) for x in lines)
    return result.getvalue()


def _append_to_csv(path: Path, header: Header, added: list[str], lines: list[list[Json]]) -> None:
    """In the file's own separator, decimal mark, line ends and encoding."""
    data = path.read_bytes()
    old = data.decode(encoding := encoding_of(io.BytesIO(data)))
    uses_commas = header.layout == ";" and not re.search(r"(^|;)-?\d+\.\d{1,2}\s*(;|$)", old, re.M)
    end = "\r\n" if "\r\n" in old else "\n"
    new = end * (not old.endswith(("\n", "\r"))) + _as_csv(lines, header.layout, "," if uses_commas else ".", end)
    if not added and new.encode(encoding, "replace").decode(encoding) == new:
        with writing(path), path.open("ab") as file:
            file.write(new.encode(encoding))
        return
    kept = re.split(r"(?<=\n)|(?<=\r)(?!\n)", old.removeprefix("\ufeff"))
    top = kept[header.line - 1].rstrip("\r\n")
    kept[header.line - 1] = kept[header.line - 1].replace(
        top, top + _as_csv([["", *added]] * bool(added), header.layout, end=""), 1
    )
    write_atomically(path, ("".join(kept) + new).encode("utf-8-sig", "backslashreplace"))


def _append_to_workbook(path: Path, header: Header, added: list[str], lines: list[list[Json]]) -> None:
    """It edits the XML, as a library that loads the workbook would drop its drawings and computed values."""
    _require_room(header.last + len(lines))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        target = _part_of_sheet(old, header.layout)
        links = target.replace("/sheet", "/_rels/sheet") + ".rels"
        tables = re.findall(r"tables/[\w.]+", old.read(links).decode()) if links in old.namelist() else []
        for name in dict.fromkeys(old.namelist()):
            content = old.read(name)
            if name == target:
                content = _with_rows(content.decode(), header, added, lines, path).encode()
            if name.startswith("xl/worksheets/") and b"<f" in content:
                content = _without_totals(content)
            if name == target or (name.removeprefix("xl/") in tables and b"totalsRowCount" not in content):
                ending = rb'(<(?:table|autoFilter)\b[^<>]* ref="[A-Z]+\d+:[A-Z]+)%d"' % header.last
                content = re.sub(ending, rb'\g<1>%d"' % (header.last + len(lines)), content)
            elif name == "xl/workbook.xml" and b"fullCalcOnLoad" not in content:  # Its totals are now out of date.
                content = content.replace(b"<calcPr", b'<calcPr fullCalcOnLoad="1"')
            new.writestr(name, content, compresslevel=1)
    write_atomically(path, result.getvalue())


def _without_totals(sheet: bytes) -> bytes:
    """New rows may change any formula that looks beyond its own row, so its last result must not be read as true."""
    outdated: set[bytes] = set()

    def cleared(row: re.Match[bytes]) -> bytes:
        looks_beyond = False
        for attributes, text in _FORMULA.findall(row[0]):
            shared = re.findall(rb'si="\d+"', attributes)  # Only the first cell of a filled range has the text.
            rest = re.sub(rb"\b[A-Z]{1,3}%s\b" % row[1], b"", _NO_REFERENCE.sub(b"", text))
            if re.search(rb"[A-Za-z!\x80-\xff]|\d:", rest) or outdated.intersection(shared):
                looks_beyond = True
                outdated.update(shared)
        return _RESULT.sub(rb"\1>\2", row[0]) if looks_beyond else row[0]

    return re.sub(rb'(?s)<row [^<>]*?\br="(\d+)"[^<>]*(?<!/)>.*?</row>', cleared, sheet)


def _part_of_sheet(book: zipfile.ZipFile, sheet: str) -> str:
    from xml.etree import ElementTree

    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).findall(".//{*}sheet")
    chosen = next((each for each in sheets if each.get("name") == sheet), sheets[0])
    link = next(value for key, value in chosen.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _with_rows(xml: str, header: Header, added: list[str], lines: list[list[Json]], path: Path) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    def cells(number: int, values: Iterable[Json], first: int = 0) -> str:
        places = ((xl_rowcol_to_cell(number - 1, column), _cell(value)) for column, value in enumerate(values, first))
        return "".join(_cell_xml(place, value) for place, value in places if value != "")

    xml = re.sub(r"<dimension [^>]*/>", "", xml.replace("<sheetData/>", "<sheetData></sheetData>"), count=1)
    start, found, rest = xml.partition("</sheetData>")
    # Rows that are only formatted may follow the last one that holds something.
    below = next((row for row in re.finditer(r'<row [^>]*?\br="(\d+)"', start) if int(row[1]) > header.last), None)
    top = re.search(rf'<row [^>]*?\br="{header.line}"[^>]*>.*?(?=</row>)', start, re.S)
    if not found or (below and re.search("<f[ >]", start[below.start() :])) or (header.names and not top):
        raise StudioError(f"rows cannot be added to {path.name}: it has formulas below its rows, or an unusual layout")
    start = start[: below.start()] if below else start
    if top and header.names and added:
        own = re.sub(r' spans="[^"]*"|<c [^>]*/>(?=(<c [^>]*/>)*$)', "", top[0])
        start = start.replace(top[0], own + cells(header.line, added, len(header.names)), 1)
    numbered = enumerate(lines, header.last + 1) if header.names else enumerate([added, *lines], 1)
    return start + "".join(f'<row r="{number}">{cells(number, line)}</row>' for number, line in numbered) + found + rest


def _cell_xml(place: str, value: str | float | bool) -> str:
    if isinstance(value, str):
        text = _NOT_IN_XML.sub(lambda sign: f"_x{ord(sign[0]):04X}_", value).translate(_IN_XML)
        return f'<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    return (
        f'<c r="{place}" t="b"><v>{value:d}</v></c>'
        if isinstance(value, bool)
        else f'<c r="{place}"><v>{value}</v></c>'
    )
