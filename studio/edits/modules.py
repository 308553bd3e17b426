"""Moves a container's body to a file of its own, and back."""

from pathlib import Path

from studio.base.names import as_name
from studio.base.problems import StudioError
from studio.document.document import SUFFIX, Document
from studio.document.tree import REMOVE, changed, declared, with_config, with_fields, with_root
from studio.edits.bodies import effective, is_container, node_scope
from studio.edits.fragments import ORIGIN, adopt, packed
from studio.edits.paths import rebased, relative_path
from studio.edits.places import add_places, below, places_in, rekey, section_of
from studio.edits.references import needed_templates, resource_names, visible
from studio.edits.templates import detach
from studio.sdk.registry import resource_types
from studio.sdk.resource import Resource


def extract_module(document: Document, key: str, path: Path) -> tuple[Document, Document]:
    """Returns the document, whose container now names the file at `path`, and the module to save there.

    The module gets copies of the templates and resources that it uses. Vars still reach it from around it.
    """
    if not key or not is_container(document, key):
        raise StudioError("only a container can become a module")
    if document.path is None:
        raise StudioError("save this file first, so that the module can be named relative to it")
    if path == document.path:
        raise StudioError("a module needs a file of its own")
    if node_scope(document, key) != key or "edges" not in document.config(key):
        document = detach(document, key) if "template" in declared(document, key) else document
    body = packed(document, key, document.nodes(key), document.edges(key), places_in(document.data, key))
    name = as_name(path.name.removesuffix(SUFFIX).removesuffix(".json"), "module")
    module = with_root(Document(body), {"name": name, ORIGIN: REMOVE, "vars": REMOVE, "nodes": document.nodes(key)})
    source = {"type": "file", "path": relative_path(path, document.folder)}
    document = with_config(document, key, {"nodes": REMOVE, "edges": REMOVE, "source": source})
    document = rekey(document, lambda old: None if below(old, key) else old)
    return document, Document(rebased(module.data, document.folder, path.parent), path)


def inline_module(document: Document, key: str, module: Document) -> Document:
    """Copy `module`, the source of the container at `key`, into it. The module's file stays as it is."""
    if not effective(document, key, "source"):
        raise StudioError(f"'{key}' is not a module")
    if "source" not in document.config(key) or "template" in declared(document, key):
        document = detach(document, key)
    data = rebased(module.data, module.folder, document.folder)
    templates = needed_templates(section_of(data, "templates"), data.get("nodes") or [])
    # A module's vars and resources hold only inside it, so they go to the container and not to the root.
    document, data = adopt(
        document, key, changed(data, {"templates": templates, "vars": {}, "resources": {}, ORIGIN: REMOVE})
    )
    around, used = visible(document, key, "resources"), set(resource_names([data, templates]))
    own = rebased({"resources": module.resources()}, module.folder, document.folder)["resources"]
    given = {
        "vars": module.vars(),
        "resources": {
            name: item for name, item in own.items() if name in used and not _is_twin(item, around.get(name))
        },
        "attributes": section_of(data, "attributes"),
        "reducers": section_of(data, "reducers"),
    }
    config = document.config(key)
    changes = {name: {**values, **(config.get(name) or {})} for name, values in given.items() if values}
    if "max_rounds" in data and "max_rounds" not in config:
        changes["max_rounds"] = data["max_rounds"]
    body = {"source": REMOVE, "nodes": data.get("nodes") or [], "edges": data.get("edges") or []}
    document = with_config(document, key, {**changes, **body})
    document = with_fields(document, key, {"rules": [*(data["rules"] or ()), *document.rules(key)] or REMOVE})
    return add_places(document, key, places_in(data, ""))


def _is_twin(resource: dict[str, object], other: object) -> bool:
    """Whether `other` can stand in for a module's resource. A memory cannot: each placement has its own."""
    return resource == other and resource_types().get(str(resource.get("type")), Resource).role != "memory"
