"""Makes a node that was just added ready for use."""

from studio.document.document import Document
from studio.edits.settings import set_config
from studio.sdk.container import Container
from studio.sdk.registry import node_types


def ready_for_use(document: Document, key: str, name: str) -> Document:
    """A new node gets its first settings, and a new container an edge from end to end into which to drop a node."""
    kind = node_types().get(str((document.declaration(key) or {}).get("type")))
    for setting, value in (kind.initial_config(name) if kind else {}).items():
        document = set_config(document, key, setting, value)
    if (
        kind
        and issubclass(kind, Container)
        and not kind.hands_off
        and is_empty_container(document, key)
        and not document.edges(key)
    ):
        document = set_config(document, key, "edges", [{"from": kind.start, "to": kind.ends[0]}])
    return document


def is_empty_container(document: Document, key: str) -> bool:
    kind = node_types().get(str((document.declaration(key) or {}).get("type")))
    return bool(kind and issubclass(kind, Container)) and not (
        document.nodes(key) or document.config(key).get("source")
    )
