"""Imports a file with the plugin that knows its kind."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from studio.base.names import as_name, unique_name
from studio.base.problems import GraphError, Place, Problem, StudioError, missing_name
from studio.document.document import FORMAT, Document
from studio.document.secrets import without_secrets
from studio.document.shape import usable_tree
from studio.document.storage import absolute
from studio.document.tree import Tree, with_config, with_root
from studio.edits.paths import relative_path
from studio.exchange.layout import laid_out
from studio.sdk.importer import Importer
from studio.sdk.registry import importers
from studio.user.models import known_model, named_model
from studio.user.plans import plan_of
from studio.user.settings import IMPLIED_MODEL_TYPE, load_settings

_MODEL = "x-model"


def importer_for(path: Path) -> type[Importer] | None:
    return next((kind for kind in importers().values() if path.name.lower().endswith(kind.suffixes)), None)


def import_file(path: Path, out: Path) -> tuple[Document, list[Problem]]:
    """The file as a laid-out document that belongs at `out`, and what its user should know. Writes nothing.

    An error among those would stop a run, and can be mended in the new file.
    """
    data, warnings = _converted(absolute(path).resolve())
    data = usable_tree({"format": FORMAT, **data}, absolute(out))
    _shorten_paths(data, absolute(out).parent)
    document, removed = without_secrets(Document(data, absolute(out)))
    problems = {(problem.place, problem.message): problem for problem in reversed(plan_of(document).problems)}
    general = (Problem(each, severity="warning") for each in warnings)
    return laid_out(document, makes_room=True), [*removed, *reversed(problems.values()), *general]


def _converted(path: Path) -> tuple[Tree, Sequence[str]]:
    """By the first importer for its suffix that knows its content."""
    kinds = [kind for kind in importers().values() if path.name.lower().endswith(kind.suffixes)]
    if not kinds:
        known = "; ".join(f"{each.title} ({', '.join(each.suffixes)})" for each in importers().values())
        raise StudioError(f"no importer reads {path.name}; there are: {known}")
    for kind in kinds:
        if (data := (importer := kind()).convert(path)) is not None:
            return data, importer.warnings
    titles = " nor ".join(f"a {kind.title}" for kind in kinds)
    raise GraphError(Problem(f"this is {'neither' if kinds[1:] else 'not'} {titles}", Place(path)))


def original_models(document: Document) -> list[str]:
    """What the other tool called the models of the nodes that now use the default one."""
    return list(dict.fromkeys(node[_MODEL] for _, node in document.walk() if isinstance(node.get(_MODEL), str)))


def with_models(document: Document, chosen: Mapping[str, str]) -> Document:
    """`chosen` maps original names to saved models, which are copied into the file. They hold no key."""
    saved, resources = load_settings().models, dict(document.resources())
    names: dict[str, str] = {}

    def copied(name: str) -> Tree:
        if name not in names:
            names[name] = unique_name(as_name(known_model(name, saved)), resources)
            resources[names[name]] = {}
            settings = {
                key: copied(each) if (each := named_model(value)) else value for key, value in saved[name].items()
            }
            resources[names[name]] = {"type": IMPLIED_MODEL_TYPE, **settings}
        return {"$shared": names[name]}

    for original, name in chosen.items():
        if original not in original_models(document):
            raise StudioError(missing_name("model", original, original_models(document), " in the file"))
        for key in [key for key, node in document.walk() if node.get(_MODEL) == original]:
            document = with_config(document, key, {"model": copied(name)})
    return with_root(document, {"resources": resources}) if chosen else document


def _shorten_paths(data: Tree, folder: Path) -> None:
    """An importer does not know where the graph will lie, so it names the documents that it found absolutely."""
    for resource in data.get("resources", {}).values():
        if isinstance(resource, dict) and isinstance(paths := resource.get("paths"), list):
            inside = {each for each in paths if isinstance(each, str) and Path(each).is_relative_to(folder)}
            resource["paths"] = [relative_path(Path(each), folder) if each in inside else each for each in paths]
