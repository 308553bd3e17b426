"""Imports a file with the plugin that knows its kind."""

from dataclasses import replace
from pathlib import Path

from studio.api.runs import plan_of
from studio.base.problems import Problem, StudioError
from studio.document.document import FORMAT, Document
from studio.document.secrets import without_secrets
from studio.document.shape import usable_tree
from studio.document.storage import absolute
from studio.exchange.layout import laid_out
from studio.sdk.importer import Importer
from studio.sdk.registry import importers


def importer_for(path: Path) -> type[Importer] | None:
    return next((kind for kind in importers().values() if path.name.lower().endswith(kind.suffixes)), None)


def import_file(path: Path, out: Path) -> tuple[Document, list[Problem]]:
    """The file as a laid-out document that belongs at `out`, and what its user should know. Writes nothing."""
    kind = importer_for(path) or (next(iter(importers().values())) if len(importers()) == 1 else None)
    if kind is None:
        known = "; ".join(f"{each.title} ({', '.join(each.suffixes)})" for each in importers().values())
        raise StudioError(f"no importer reads {path.name}; there are: {known}")
    data = usable_tree({"format": FORMAT, **kind().convert(absolute(path).resolve())}, absolute(out))
    document, removed = without_secrets(Document(data, absolute(out)))
    # What would stop a run, such as a var that the other tool took from the environment, can be mended in the new file.
    problems = {(problem.place, problem.message): problem for problem in reversed(plan_of(document).problems)}
    return laid_out(document), [*removed, *(replace(each, severity="warning") for each in reversed(problems.values()))]
