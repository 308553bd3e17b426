"""The rows of a batch or an experiment, each with a key that stays when rows move."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from studio.base.expressions import Expression
from studio.base.file_values import files_of, is_data_url
from studio.base.names import CALLER
from studio.base.problems import StudioError, missing_name
from studio.base.reads import stamp_of
from studio.base.rows import layout_of, read_rows
from studio.base.typed_text import Spelling
from studio.base.values import Json
from studio.base.workbooks import NumberText
from studio.engine.log.reuse import digest
from studio.materialize.field_use import reads_caller
from studio.materialize.flow import input_fields
from studio.rows.cells import comparable
from studio.rows.conversations import CONVERSATION, conversation_in
from studio.rows.results import Line
from studio.rows.withholding import WHOLES, Reading, withheld, written_by
from studio.runs.inputs import InputError, checked, converted, file_inputs, takes_file, with_files
from studio.sdk.plan import Plan

_ERROR = re.compile(
    r"#(N/A|N/D|N/B|NV|I/T|Н/Д|SAKNAS!|DIV/0!|ДЕЛ/0!|DEEL/0!|GETTING_DATA|NOT_CALCULATED!|[¡¿]?(NAME|NOM|NOME|NOMBRE|NAAM|NAVN|ИМЯ)\?"
    r"|¡?(NULL|VALUE|REF|NUM|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR|WERT|BEZUG|ZAHL|VALEUR|NOMBRE|VALOR"
    r"|DIV/0|VALORE|RIF|WAARDE|VERW|VERDI|ЗНАЧ|ССЫЛКА|ЧИСЛО)!)|Err:5\d\d"
)
"""What spreadsheets show in a cell whose formula failed, in their commonest languages."""


class Row(NamedTuple):
    number: int
    key: str
    """A digest of `fields`, and which of the rows with that digest this is."""
    cells: dict[str, Json]
    fields: dict[str, Json]
    """The cells that the graph gets."""


class Table:
    """Making one checks every row. It holds none of them."""

    def __init__(
        self, path: Path, plans: Sequence[Plan], expect: Collection[str], readings: Sequence[Reading] = ()
    ) -> None:
        """`plans` are the variants that get its rows, and `readings` what the scores read."""
        self.path, self._plan = path, plans[0]
        inputs = list(input_fields(self._plan) if self._plan.inputs is None else self._plan.inputs)
        self._takes_caller = CALLER not in expect and any(map(reads_caller, plans))
        read = {name for each in readings for name in each.names} - written_by(plans) - {*WHOLES}
        read |= {name for each in readings for name in each.cells}
        self._known = [*sorted(read), *expect, *inputs, *[CALLER] * self._takes_caller]
        self.count = 0
        self.columns: dict[str, None] = {}
        self._spellings: dict[str, Spelling] = defaultdict(Spelling)
        self._survey()
        if not self.count:
            raise StudioError(f"{path} has no {'files' if path.is_dir() else 'rows'}")
        for name in expect:
            if name not in self.columns:
                raise StudioError(f"{path}: {missing_name('column', name, self.columns)}")
            if name in inputs:
                raise StudioError(f"the graph needs the column '{name}' as an input, so it cannot be kept from it")
        self.withheld = withheld(plans, [name for name in self.columns if name not in expect], readings)
        """The columns that are kept from the graph without being listed as expected."""
        self.expect = [*expect, *self.withheld]
        for number, cells in enumerate(self._read(), 1) if self._plan.inputs or CONVERSATION in self.columns else ():
            try:
                kept = (fields := self.fields(cells)).pop(CONVERSATION, {}).get("kept", {})
                checked(self._plan, converted(self._plan, fields), kept)
            except InputError as error:
                raise InputError(f"{path}, row {number}: {error}") from None

    def _read(self) -> Iterator[dict[str, Json]]:
        return table_rows(self.path, self._plan, self._known)

    def _survey(self) -> None:
        """Learns how each column is written, and refuses an error in one that is used."""
        layout = "json" if self.path.is_dir() else layout_of(self.path, self._known)
        for cells in self._read():
            self.count += 1
            self.columns |= dict.fromkeys(cells)
            for name, cell in cells.items():
                if type(cell) is not str:
                    continue
                if layout != "json" and _ERROR.fullmatch(cell) and (self._plan.inputs is None or name in self._known):
                    where = f"{self.path}, row {self.count}"
                    raise InputError(f"{where}: the cell of '{name}' shows the error {cell}; mend it, or empty it")
                self._spellings[name].see(cell)
        marks = {mark for name in self._known for mark in self._spellings[name].decimal_marks}
        # Where a comma parts the cells, a decimal comma is rare. Elsewhere it is as likely as a point.
        usual = marks.pop() if len(marks) == 1 else None if layout in (",", "json") and not marks else ""
        for spelling in self._spellings.values():
            spelling.usual_mark = usual

    def __iter__(self) -> Iterator[Row]:
        seen: Counter[str] = Counter()
        for number, read in enumerate(self._read(), 1):
            yield Row(number, self.key(read, seen), read, self.fields(read))

    def fields(self, cells: Mapping[str, Json]) -> dict[str, Json]:
        if CONVERSATION in cells:
            others = dict(cells)
            said = (
                conversation_in(cell, self.path.parent) if str(cell := others.pop(CONVERSATION) or "").strip() else {}
            )
            return self.fields(others) | ({CONVERSATION: said} if said else {})
        if (inputs := self._plan.inputs) is None:
            return {name: _plain(value) for name, value in cells.items() if name not in self.expect}
        inputs = {CALLER: {"type": "string"}, **inputs} if self._takes_caller else inputs
        fields = {name: self._settled(name, value, inputs[name]) for name, value in cells.items() if name in inputs}
        if not (names := [name for name in file_inputs(self._plan) if name in fields]):
            return fields
        given = converted(self._plan, {name: fields.pop(name) for name in names})
        return {**fields, **with_files(self._plan, given, self._beside)}

    def _beside(self, given: Json, name: str, folder: Path) -> Json:
        """A cell's path starts at the table. It may come from anywhere, so it cannot name a stored file."""
        if not isinstance(given, str):
            raise InputError(f"the input '{name}' takes the path of a file")
        start = folder if folder.is_absolute() else self.path if self.path.is_dir() else self.path.parent
        return given if is_data_url(given) else str((start / Path(given.strip()).expanduser()).absolute())

    def _settled(self, name: str, value: Json, schema: Json) -> Json:
        if type(value) is float and value.is_integer() and schema.get("type") == "integer":
            return int(value)
        try:
            return self._spellings[name].settled(value, schema) if type(value) is str else _plain(value)
        except StudioError as error:
            raise InputError(f"the input '{name}': {error}") from None

    def key(self, cells: Mapping[str, Json], seen: Counter[str]) -> str:
        """A file counts by its name and content, wherever it lies."""
        stamped = (
            with_files(self._plan, self.fields(cells), _stamped) if file_inputs(self._plan) else self.fields(cells)
        )
        seen[content := digest(stamped)] += 1
        return f"{content}_{seen[content]}"

    def contents(self, row: Row) -> list[str]:
        """A digest of each of its files."""
        paths: list[Json] = []
        if file_inputs(self._plan):
            with_files(self._plan, row.fields, lambda path, *_: paths.append(path))
        return [stamp for path in paths if not is_data_url(path) and (stamp := stamp_of(path))]

    def scored_values(self, cells: Mapping[str, Json], output: Mapping[str, Json]) -> dict[str, Json]:
        """What a score can name. A cell that only passed through the graph is still a cell."""
        row = {
            name: comparable(cell, self._spellings[name] if type(cell) is str else Spelling({"."}))
            for name, cell in cells.items()
        }
        own = {name: value for name, value in output.items() if name not in cells or value != cells[name]}
        return {"input": row, "output": output, **row, **own}

    def judged(self, line: Line, check: Expression | None) -> Line:
        """A batch's line, with the check's verdict."""
        line = {key: value for key, value in line.items() if key not in ("passed", "check_error")}
        if check is None:
            return line
        try:
            values = self.scored_values(line.get("input") or {}, line.get("output") or {})
            return {**line, "passed": line["status"] == "done" and bool(check.evaluate(values))}
        except StudioError as error:
            return {**line, "passed": False, "check_error": str(error)}


def table_rows(path: Path, plan: Plan, known: Collection[str]) -> Iterator[dict[str, Json]]:
    """A folder is a table with a row for each file."""
    if not path.is_dir():
        return read_rows(path, known)
    names = [name for name, schema in (plan.inputs or {}).items() if takes_file(schema)]
    if len(names) != 1:
        have = f"several: {', '.join(names)}" if names else 'none; declare one, as in "inputs": {"invoice": "file"}'
        raise StudioError(f"the files of {path} go to the graph's only file input, and it has {have}")
    return ({names[0]: file.name} for file in files_of(path))


def _stamped(path: Json, *_: object) -> Json:
    return path if is_data_url(path) else [Path(path).name, stamp_of(path)]


def _plain(value: Json) -> Json:
    return str(value) if isinstance(value, NumberText) else value
