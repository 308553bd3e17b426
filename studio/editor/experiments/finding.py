"""How an experiment begins. Uses no Qt."""

import shutil
from pathlib import Path

from studio.base.files import free_path
from studio.base.problems import writing
from studio.base.shipped import shipped
from studio.base.values import Json
from studio.edits.paths import relative_path
from studio.rows.experiments.file import FORMAT, SUFFIX, ExperimentFile, stem_of
from studio.user.settings import home


def blank(graph: Path, name: str = "", batch: Json = None) -> ExperimentFile:
    """`batch` is what the Batch panel of earlier releases remembered of this graph."""
    path = free_path(graph.parent, name or stem_of(graph.name), SUFFIX)
    file = ExperimentFile({"format": FORMAT, "graph": graph.name}, path)
    if not isinstance(batch, dict) or not batch.get("rows"):
        return file
    check, least = batch.get("check"), batch.get("min_pass")
    return file.with_keys(
        rows=batch["rows"],
        expect=[each.strip() for each in batch.get("expect", "").split(",") if each.strip()] or None,
        scores={"passes": {"check": check}} if check else None,
        require={"passes": least / 100} if check and least else None,
    )


def moved_beside(file: ExperimentFile, graph: Path) -> ExperimentFile:
    """For a graph that has just got a place of its own. Files that were not the user's own are copied there."""
    moved = blank(graph)

    def brought(name: str) -> str:
        source = file.beside(name)
        if source.is_file() and any(source.is_relative_to(folder) for folder in (home(), shipped())):
            with writing(copy := free_path(graph.parent, source.stem, source.suffix)):
                source = shutil.copyfile(source, copy)
        return relative_path(source, graph.parent)

    def rebased(score: Json) -> Json:
        where, _, function = score.get("call", "").rpartition(":")
        return {**score, "call": f"{brought(where)}:{function}"} if where.endswith(".py") else score

    scores = {name: rebased(score) for name, score in file.data.get("scores", {}).items()}
    rows = brought(file.data["rows"]) if "rows" in file.data else None
    return ExperimentFile(file.data, moved.path).with_keys(graph=graph.name, rows=rows, scores=scores or None)
