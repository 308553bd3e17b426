"""Gives a node a resource without the user having to name or declare it."""

from collections.abc import Sequence
from pathlib import Path

from studio.base.names import as_name, unique_name
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.edits.paths import relative_path
from studio.edits.settings import set_config, set_resource
from studio.materialize.config_schema import schema_of
from studio.sdk.plan import PlannedNode
from studio.sdk.registry import resource_types
from studio.sdk.resource import Resource

Wanted = tuple[str, dict[str, Json]]
"""A name for a resource, and how it is written."""


def conversation_memory() -> Wanted:
    return _memory_of("conversation")


def fact_memory() -> Wanted:
    return _memory_of("facts")


def _memory_of(what: str) -> Wanted:
    for name, kind in resource_types().items():
        if (config := getattr(kind, f"{what}_config", None)) is not None:
            return what, {"type": name, **config}
    raise StudioError(f"no installed type of memory can hold the {what}")


def kind_for_files(paths: Sequence[Path], role: str = "") -> type[Resource] | None:
    """The type that takes all of them, among those that serve in `role`."""
    kinds = [(kind, kind.takes_files) for kind in resource_types().values() if not role or kind.serves(role)]
    for kind, takes in sorted(kinds, key=lambda each: not (each[1] and each[1].claims)):
        if takes and all(
            takes.claims(each) if takes.claims else each.is_dir() or each.suffix.lower() in takes.suffixes
            for each in paths
        ):
            return kind
    return None


def resource_of_files(document: Document, paths: Sequence[Path], role: str = "") -> Wanted:
    kind = kind_for_files(paths, role)
    if kind is None or kind.takes_files is None:
        unread = [each.name for each in paths if not kind_for_files([each], role)] or ["these files together"]
        raise StudioError(f"no installed type reads {', '.join(unread)}")
    # A graph without a file has no folder to be relative to.
    written = [relative_path(path, document.folder) if document.path else path.as_posix() for path in paths]
    return paths[0].stem if len(paths) == 1 else kind.type_name if kind.takes_files.claims else "documents", {
        "type": kind.type_name,
        kind.takes_files.setting: written,
    }


def ensure_resource(document: Document, wanted: Wanted) -> tuple[Document, str]:
    """One of the root that already has these settings is used again."""
    resources, (name, written) = document.resources(""), wanted
    for known, other in resources.items():
        if isinstance(other, dict) and all(other.get(key) == value for key, value in written.items()):
            return document, known
    name = unique_name(as_name(name), set(resources))
    return set_resource(document, "", name, written), name


def setting_for(node: PlannedNode, kind: type[Resource]) -> str:
    """The first of the node's settings that takes a resource of this type."""
    for key, schema in schema_of(node.kind.Config)["properties"].items() if node.kind else ():
        editor, _, role = str(schema.get("items", schema).get("x-editor")).partition(":")
        if (editor == "resource" and kind.serves(role)) or (schema.get("x-editor"), kind.role) == ("tools", "tool"):
            return str(key)
    return ""


def give_resource(document: Document, key: str, node: PlannedNode, setting: str, name: str) -> Document:
    """`node` is declared at `key`. A list keeps what it has."""
    assert node.kind
    reference: Json = {"$shared": name}
    if "items" in schema_of(node.kind.Config)["properties"][setting]:
        before = origins[0].value if (origins := node.origins.get(setting)) else []
        reference = [*(each for each in (before if isinstance(before, list) else []) if each != reference), reference]
    return set_config(document, key, setting, reference)
