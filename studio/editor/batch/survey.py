"""What can be said of a file of rows before it runs, and how it went on other models. Uses no Qt."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from studio.api.batch.results import Results, Totals
from studio.document.problems import StudioError
from studio.document.rows import read_rows
from studio.engine.plan import Plan
from studio.materialize.flow import input_fields

_MOST_COLUMNS = 12


@dataclass(frozen=True)
class Survey:
    rows: int = 0
    about: str = ""
    fault: str = ""
    model: str = ""
    """Whose results are on show, if their name tells."""
    others: Sequence[str] = ()
    """The totals of each other model."""


def survey(plan: Plan, rows: Path, results: Mapping[str, Path], shown: Path | None, most: int) -> Survey:
    wanted, count = list(input_fields(plan)), 0
    columns: dict[str, None] = {}
    try:
        for row in read_rows(rows, wanted):
            count += 1
            columns.update(dict.fromkeys(row))
    except StudioError as error:
        return Survey(fault=str(error))
    about = f"Rows: {count:,}. Columns: {', '.join(list(columns)[:_MOST_COLUMNS]) or 'none'}."
    if missing := [name for name in wanted if name not in columns]:
        about += f" No column gives the input {', '.join(missing)}."
    models = [getattr(node.settings, "model", False) for node in plan.nodes.values()]
    if any(models) and None not in models:
        about += " Every agent names its own model, so the toolbar's is not used."
    others = []
    for name, path in [each for each in results.items() if each[1] != shown][:most]:
        with suppress(StudioError, OSError):  # Only its name is that of a results file.
            others.append(f"{name}: {_totals(path, count)}")
    return Survey(count, about, model=next((name for name in results if results[name] == shown), ""), others=others)


def _totals(path: Path, rows: int) -> Totals:
    totals = Totals()
    for line in Results(path).lines():
        totals.add(line)
    totals.rows = max(rows, totals.done + totals.failed)
    return totals
