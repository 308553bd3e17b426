"""Imports a file with the plugin that knows its kind."""

from dataclasses import replace
from pathlib import Path

from studio.base.problems import Problem, StudioError
from studio.document.document import FORMAT, Document
from studio.document.secrets import without_secrets
from studio.document.shape import usable_tree
from studio.document.storage import absolute
from studio.document.tree import Tree
from studio.edits.paths import relative_path
from studio.exchange.layout import laid_out
from studio.sdk.importer import Importer
from studio.sdk.registry import importers
from studio.user.plans import plan_of


def importer_for(path: Path) -> type[Importer] | None:
    return next((kind for kind in importers().values() if path.name.lower().endswith(kind.suffixes)), None)


def import_file(path: Path, out: Path) -> tuple[Document, list[Problem]]:
    """The file as a laid-out document that belongs at `out`, and what its user should know. Writes nothing."""
    kind = importer_for(path) or (next(iter(importers().values())) if len(importers()) == 1 else None)
    if kind is None:
        known = "; ".join(f"{each.title} ({', '.join(each.suffixes)})" for each in importers().values())
        raise StudioError(f"no importer reads {path.name}; there are: {known}")
    data = usable_tree({"format": FORMAT, **kind().convert(absolute(path).resolve())}, absolute(out))
    _shorten_paths(data, absolute(out).parent)
    document, removed = without_secrets(Document(data, absolute(out)))
    # What would stop a run, such as a var that the other tool took from the environment, can be mended in the new file.
    problems = {(problem.place, problem.message): problem for problem in reversed(plan_of(document).problems)}
    return laid_out(document), [*removed, *(replace(each, severity="warning") for each in reversed(problems.values()))]


def _shorten_paths(data: Tree, folder: Path) -> None:
    """An importer does not know where the graph will lie, so it names the documents that it found absolutely."""
    for resource in data.get("resources", {}).values():
        if isinstance(resource, dict) and isinstance(paths := resource.get("paths"), list):
            inside = {each for each in paths if isinstance(each, str) and Path(each).is_relative_to(folder)}
            resource["paths"] = [relative_path(Path(each), folder) if each in inside else each for each in paths]
