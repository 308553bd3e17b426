"""What can be said of a file of rows before it runs, and how it went on other models. Uses no Qt."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from studio.api.batch.checking import leaks
from studio.api.batch.recipe import recipe_of
from studio.api.batch.results import Results, Totals
from studio.api.host import host_problems, make_host
from studio.base.expressions import parse_expression
from studio.base.problems import StudioError
from studio.base.rows import read_rows
from studio.materialize.flow import input_fields
from studio.sdk.plan import Plan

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
    columns: Sequence[str] = ()
    leaks: Mapping[str, str] = field(default_factory=dict)
    """A column that the check reads → a node that sends it to a model."""
    outdated: bool = False
    """The results on show came from another graph, model or code."""


@dataclass(frozen=True)
class Choices:
    rows: Path
    out: Path | None
    check: str
    expect: Collection[str]
    dry_run: bool
    model: str | None


def survey(plan: Plan, choices: Choices, results: Mapping[str, Path], most: int) -> Survey:
    shown = choices.out
    wanted, count = list(input_fields(plan)), 0
    columns: dict[str, None] = {}
    try:
        for row in read_rows(choices.rows, [*choices.expect, *wanted]):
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
    model = next((name for name in results if results[name] == shown), "")
    leaked: dict[str, str] = {}
    with suppress(StudioError):  # There is no check, or it is half typed.
        leaked |= leaks(plan, parse_expression(choices.check), [name for name in columns if name not in choices.expect])
    return Survey(count, about, "", model, others, list(columns), leaked, _is_outdated(plan, choices))


def _is_outdated(plan: Plan, choices: Choices) -> bool:
    with suppress(StudioError, OSError):  # The batch reports it.
        if choices.out and not plan.errors and (line := next(Results(choices.out).lines(), None)) and "recipe" in line:
            host = make_host(plan.root.place.file, dry_run=choices.dry_run, model=choices.model)
            host_problems(plan, host)
            return bool(line["recipe"] != recipe_of(plan, host).digest)
    return False


def _totals(path: Path, rows: int) -> Totals:
    totals = Totals()
    for line in Results(path).lines():
        totals.add(line)
    totals.rows = max(rows, totals.done + totals.failed)
    return totals
