"""Which experiments a graph has, and how one begins. Uses no Qt."""

import shutil
from contextlib import suppress
from pathlib import Path

from studio.base.files import free_path, read_json
from studio.base.problems import StudioError, writing
from studio.base.shipped import shipped
from studio.base.values import Json
from studio.edits.paths import relative_path
from studio.rows.experiments.file import FORMAT, SUFFIX, ExperimentFile
from studio.user.settings import home


def stem_of(graph_file: str) -> str:
    return graph_file.removesuffix(".json").removesuffix(".graph")


def experiments_of(graph: Path) -> list[Path]:
    """Those beside it. One that cannot be read counts if its name begins as the graph's does."""

    def is_its(path: Path) -> bool:
        with suppress(StudioError):
            if isinstance(data := read_json(path), dict) and isinstance(data.get("graph"), str):
                return ExperimentFile(data, path).beside(data["graph"]).resolve() == graph.resolve()
        return path.name.startswith(stem_of(graph.name))

    return list(filter(is_its, sorted(graph.parent.glob(f"*{SUFFIX}"))))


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
