"""Loads and saves graph files."""

import os
from pathlib import Path

from studio.base.encoding import decode, file_error
from studio.base.files import parse_json, read_bytes, write_atomically
from studio.base.problems import GraphError
from studio.document.document import Document
from studio.document.formatting import format_tree
from studio.document.secrets import without_secrets
from studio.document.shape import usable_tree


def absolute(path: Path | str) -> Path:
    """The path as documents hold it. Links are kept, as files beside a link are what the user sees."""
    return Path(os.path.normpath(Path(path).absolute()))


def load_document(path: Path | str) -> Document:
    """Raises GraphError only if the tree is unusable. Other problems are found by materializing it."""
    file = absolute(path)
    return parse_document(read_bytes(file), file)


def parse_document(data: bytes | str, path: Path | None = None) -> Document:
    name = path or "the graph"
    text = decode(data, name) if isinstance(data, bytes) else data
    try:
        tree = parse_json(text, name)
    except GraphError:
        if path and path.suffix.lower() in (".yaml", ".yml"):
            raise file_error(name, "this is YAML, not a graph file; convert it with `studio import`") from None
        raise
    return Document(usable_tree(tree, path), path)


def dump_document(document: Document) -> str:
    """The text of the file, without literal secrets. `without_secrets` says which those are."""
    text = format_tree(without_secrets(document)[0].data, document.path)
    return text if text.isascii() else text.encode(errors="replace").decode()  # Half a character cannot be written.


def save_document(document: Document, path: Path | str | None = None) -> Document:
    """Write the file atomically, and return the document as it now lies at `path`."""
    if not (target := path or document.path):
        raise file_error(document.name, "it has no file yet; choose where to save it")
    file = absolute(target)
    write_atomically(file, dump_document(document).encode())
    return document if file == document.path else Document(document.data, file)
