"""Shows a batch's results straight from their file, keeping only where each line starts."""

import bisect
import functools
from array import array
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt

from studio.api.batch.results import Line, Results, Totals
from studio.base.problems import StudioError
from studio.base.variables import as_text
from studio.editor.kit import theme
from studio.editor.kit.widgets import Index, plain_tooltip

COLUMNS = ("Row", "Status", "Tokens", "Input", "Output")
_TOP = QModelIndex()
_ROLE = Qt.ItemDataRole


class ResultsTable(QAbstractTableModel):
    _last: int
    """Where the last line that was taken in starts."""
    _identity: int | None

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.results: Results | None = None
        self.only_failures = False
        self._line_at = functools.lru_cache(200)(self._read)
        self._forget()

    def show(self, results: Results | None) -> None:
        self.beginResetModel()
        self.results = results
        self._forget()
        self.endResetModel()
        self.catch_up()

    def catch_up(self) -> None:
        """Take in the lines that were added since the last call. Raises `StudioError` for a foreign file."""
        if self.results is None or not self.results.path.is_file():
            return
        identity = self.results.path.stat().st_ino
        if self._identity not in (None, identity):  # A batch rewrites the file as it starts.
            self.show(self.results)
            return
        self._identity = identity
        for offset, line in self.results.located(max(self._last, 0)):
            if offset > self._last:
                self._last = offset
                self._add(offset, line)

    def line(self, row: int) -> Line:
        return self._line_at(self._offsets[row])

    def _forget(self) -> None:
        self.totals = Totals()
        self._numbers, self._offsets = array("q"), array("q")
        self._last = -1
        self._identity = None
        self._line_at.cache_clear()

    def _add(self, offset: int, line: Line) -> None:
        self.totals.add(line)
        if not self.only_failures or _verdict(line)[1] == "failed":
            row = bisect.bisect(self._numbers, line["row"])
            self.beginInsertRows(_TOP, row, row)
            self._numbers.insert(row, line["row"])
            self._offsets.insert(row, offset)
            self.endInsertRows()

    def _read(self, offset: int) -> Line:
        try:
            return self.results.line_at(offset) if self.results else {}
        except (StudioError, OSError, StopIteration):  # It was just rewritten; the next look catches up.
            return {}

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self._offsets)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        return COLUMNS[section] if role == _ROLE.DisplayRole and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        if role not in (_ROLE.DisplayRole, _ROLE.ToolTipRole, _ROLE.DecorationRole):
            return None
        line, name = self.line(index.row()), COLUMNS[index.column()]
        if not line:
            return None
        if role == _ROLE.DecorationRole:
            return theme.status_icon(_verdict(line)[1]) if name == "Status" else None
        text = _cell(line, name)[:2000]
        return " ".join(text.split()) if role == _ROLE.DisplayRole else plain_tooltip(text)


def _verdict(line: Line) -> tuple[str, str]:
    """In words, and as a run status for its icon."""
    if line["status"] != "done":
        return "failed", "failed"
    if "passed" not in line:
        return "done", "done"
    return ("passed", "done") if line["passed"] else ("did not pass", "failed")


def _cell(line: Line, name: str) -> str:
    given, usage = line.get("input") or {}, line.get("usage") or {}
    match name:
        case "Row":
            return str(line["row"])
        case "Status":
            return _verdict(line)[0] + (" (dry run)" if line.get("dry_run") else "")
        case "Tokens":
            counts = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
            return "unknown" if None in counts else f"{sum(counts):,}" if usage.get("calls") else ""
        case "Input":
            return _fields(given)
    written = {key: value for key, value in (line.get("output") or {}).items() if given.get(key) != value}
    return line.get("error") or line.get("check_error") or _fields(written)


def _fields(fields: Line) -> str:
    return "\n".join(f"{key}: {as_text(value)}" for key, value in fields.items())
