"""Runs an experiment for the tools, and tells which rows got worse."""

from collections.abc import Iterable, Iterator

from studio.assistant.outline import compact
from studio.assistant.trying import Trials
from studio.document.document import SUFFIX, Document
from studio.rows.experiments import reports
from studio.rows.experiments.experiment import Experiment
from studio.rows.experiments.file import ExperimentFile
from studio.rows.experiments.summary import change
from studio.rows.results import Line
from studio.rows.runner import Options
from studio.user.trust import Uses

_MOST_ROWS, _IN_A_ROW = 10, 200


def prepared(trials: Trials, file: ExperimentFile, graph: Document | None = None) -> Experiment:
    """It may block."""
    folder = trials.folder
    graph = graph or folder.load(str(folder.path_of(str(file.beside(file.spec.graph)), SUFFIX)))
    trials.require_trust(of_graph := Uses.of(folder.plan(graph)))
    options = Options(model=trials.model, budget=trials.budget(), store=trials.store)
    experiment = Experiment(file, options, graph, folder.open_documents)
    trials.require_trust(experiment.added_to(of_graph))
    return experiment


async def executed(trials: Trials, experiment: Experiment) -> list[Line]:
    try:
        await experiment.execute()
    finally:
        trials.spend(experiment.runner.paid)
        trials.folder.secrets.include(experiment.runner.secrets)
    return list(experiment.cells.lines())


def report(experiment: Experiment, cells: list[Line], earlier: Iterable[Line]) -> Iterator[str]:
    summary, runner = experiment.summary, experiment.runner
    yield "; ".join(filter(None, [reports.headline(summary), reports.paid_words(runner.paid), runner.kept_words]))
    yield from filter(None, [runner.over_budget, runner.refusal, reports.assumption(summary), *summary.never_held()])
    yield from (" | ".join(row) for row in reports.score_table(summary))
    last_time = {(cell["variant"], cell.get("row_id"), cell["repeat"]): cell["scores"] for cell in earlier}
    groups: dict[str, list[Line]] = {"worse than last time": [], f"worse than {summary.first}": [], "other misses": []}
    for cell in cells:
        before = last_time.get((cell["variant"], cell["row_id"], cell["repeat"]), {})
        verdicts = change(before, cell["scores"]), summary.change(cell["variant"], cell["row"])
        is_miss = "error" in cell or any(score < 1 for score in cell["scores"].values())
        fits = [*(verdict in ("worse", "mixed") for verdict in verdicts), is_miss]
        if any(fits):
            list(groups.values())[fits.index(True)].append(cell)
    for title, group in filter(lambda each: each[1], groups.items()):
        yield f"{title} ({len(group):,}); read_run shows more:"
        for cell in group[:_MOST_ROWS]:
            shown = {key: cell[key] for key in ("input", "output", "error", "scores", "run") if key in cell}
            yield f"- {reports.place_of(cell, summary)}: {compact(shown, _IN_A_ROW)}"
