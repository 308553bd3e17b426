"""Tells a model of the file format, and of what is installed."""

import json
from collections.abc import Iterator

from studio.base.files import read_text
from studio.base.problems import StudioError, choices_hint
from studio.base.shipped import shipped
from studio.base.values import Json
from studio.document.document import Document
from studio.materialize.config_schema import schema_of
from studio.sdk.container import STRUCTURE_KEYS, Container
from studio.sdk.node import Node
from studio.sdk.registry import node_types, resource_types
from studio.sdk.resource import Resource
from studio.user.library import library_files

_EDITORS = {"prompt": "text with {fields}", "expression": "expression", "target": "node name", "code": "file.py:name"}
_MOST_TEMPLATES = 30


def guide() -> str:
    nodes = [f"{name}: {kind.summary.rstrip('.')}" for name, kind in node_types().items() if not kind.section]
    roles: dict[str, list[str]] = {}
    for name, kind in resource_types().items():
        roles.setdefault(kind.role, []).extend([name] * (not kind.section))
    resources = "; ".join(f"{role}: {', '.join(names)}" for role, names in roles.items())
    templates = ", ".join(list(_templates())[:_MOST_TEMPLATES])
    parts = ["\n".join(["Node types", *nodes]), f"Resource types. {resources}", f"Library templates: {templates}"]
    return "\n\n".join([_topics()[""], *parts])


def described(name: str) -> str:
    """One type, template or topic."""
    kinds: dict[str, type[Node | Resource]] = {**resource_types(), **node_types()}
    topics = _topics()
    if (folded := name.strip().lower()) in kinds:
        return "\n".join([*_lines_of(folded, kinds[folded]), topics.get(folded, "")]).strip()
    if folded in topics:
        return topics[folded]
    templates = _templates()
    for reference, document in templates.items():
        if folded in (reference.lower(), (own := reference.rpartition("#")[2]).lower()):
            return f'Use it as "template": "{reference}".\n{json.dumps(document.templates[own], ensure_ascii=False)}'
    raise StudioError(f"there is no type or topic '{name}'{choices_hint(name, [*kinds, *filter(None, topics)])}")


def _topics() -> dict[str, str]:
    sections = ("\n" + read_text(shipped("assistant", "guide.md"))).split("\n## ")
    return {name: text.strip() for name, _, text in (section.partition("\n") for section in sections)}


def _templates() -> dict[str, Document]:
    files = [(file.reference, file.document) for file in library_files() if file.document]
    return {f"{reference}#{name}": document for reference, document in files for name in document.templates}


def _lines_of(name: str, kind: type[Node | Resource]) -> Iterator[str]:
    yield f"{name}, a {'node' if issubclass(kind, Node) else f'{kind.role} resource'}: {kind.summary}"
    if is_container := issubclass(kind, Container):
        assert issubclass(kind, Container)
        yield f"Its nodes and edges run from {kind.start} to {' or '.join(kind.ends)}. It may have vars and resources."
    for key, schema in schema_of(kind.Config).get("properties", {}).items():
        if not (is_container and key in STRUCTURE_KEYS):
            default = f" = {json.dumps(schema['default'])}" if schema.get("default") not in (None, "", [], {}) else ""
            yield f"- {key}: {_shape(schema)}{default}. {schema.get('description', '')}".rstrip()


def _shape(schema: Json) -> str:
    editor, _, role = schema.get("x-editor", "").partition(":")
    if editor == "resource":
        return f'{{"$shared": a {role} resource}}'
    if options := schema.get("enum") or schema.get("anyOf"):
        return " | ".join(_shape(each) if isinstance(each, dict) else json.dumps(each) for each in options)
    if entries := schema.get("properties") or schema.get("x-entries"):
        return "{" + ", ".join(f"{key}: {_shape(part)}" for key, part in entries.items()) + "}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"{{name: {_shape(values)}}}"
    return f"[{_shape(schema['items'])}]" if "items" in schema else _EDITORS.get(editor, schema.get("type", "any"))
