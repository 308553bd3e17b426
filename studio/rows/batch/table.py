"""The rows of a batch or an experiment, each with a key that stays when rows move."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from studio.base.problems import StudioError, missing_name
from studio.base.rows import read_rows
from studio.base.values import Json
from studio.engine.log.reuse import digest
from studio.materialize.flow import input_fields
from studio.runs.inputs import InputError, checked, converted
from studio.sdk.plan import Plan


class Row(NamedTuple):
    number: int
    key: str
    """A digest of `fields`, and which of the rows with that digest this is."""
    cells: dict[str, Json]
    fields: dict[str, Json]
    """The cells that the graph gets."""


class Table:
    """Making one checks every row. It holds none of them."""

    def __init__(self, path: Path, plan: Plan, expect: Collection[str], also_read: Sequence[str] = ()) -> None:
        self.path, self._plan, self._expect = path, plan, expect
        inputs = list(input_fields(plan) if plan.inputs is None else plan.inputs)
        self._known = [*also_read, *expect, *inputs]
        self.count = 0
        self.columns: dict[str, None] = {}
        for row in self:
            self.count += 1
            try:
                checked(plan, converted(plan, row.fields))
            except InputError as error:
                raise InputError(f"{path}, row {row.number}: {error}") from None
            self.columns |= dict.fromkeys(row.cells)
        if not self.count:
            raise StudioError(f"{path} has no rows")
        for name in expect:
            if name not in self.columns:
                raise StudioError(f"{path}: {missing_name('column', name, self.columns)}")
            if name in inputs:
                raise StudioError(f"the graph needs the column '{name}' as an input, so it cannot be kept from it")

    def __iter__(self) -> Iterator[Row]:
        seen: Counter[str] = Counter()
        for number, cells in enumerate(read_rows(self.path, self._known), 1):
            yield Row(number, self.key(cells, seen), cells, self.fields(cells))

    def fields(self, cells: Mapping[str, Json]) -> dict[str, Json]:
        if self._plan.inputs is not None:
            return {name: value for name, value in cells.items() if name in self._plan.inputs}
        return {name: value for name, value in cells.items() if name not in self._expect}

    def key(self, cells: Mapping[str, Json], seen: Counter[str]) -> str:
        seen[content := digest(self.fields(cells))] += 1
        return f"{content}_{seen[content]}"
