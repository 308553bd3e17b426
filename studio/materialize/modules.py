"""Finds and reads the other documents that a graph names."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from studio.base.files import read_bytes
from studio.base.names import as_name
from studio.base.problems import StudioError, choices_hint, suggestion
from studio.base.values import Json
from studio.document.document import Document
from studio.document.shape import usable_tree
from studio.document.storage import absolute, parse_document
from studio.document.text_files import load_text, text_file, text_in
from studio.materialize.live import snapshot
from studio.materialize.memo import Memo
from studio.materialize.sources import OWN_SOURCES, FileSource, InlineSource, source_types
from studio.materialize.validation import complaints
from studio.sdk.plan import TEXT_SOURCE


@lru_cache(maxsize=256)
def _parsed(text: bytes | str, path: Path) -> Document:
    # Keyed by the text: a time stamp would miss an edit of the same length within one tick of the clock.
    return parse_document(text, path)


def _from_tree(data: Json, path: Path) -> Document:
    return Document(usable_tree(snapshot(data), path), path)  # The tree is tidied in place.


class Modules:
    """The documents that one materialization reads. Each is read once."""

    def __init__(
        self,
        root: Document,
        memo: Memo,
        library: Sequence[Path],
        open_documents: Mapping[Path, Document],
        stored: Mapping[str, Json] | None,
    ) -> None:
        self.used: dict[str, Json] = {}
        self._memo = memo
        self._library = library
        self._open = {**open_documents, **({root.path: root} if root.path else {})}
        self._stored = stored or {}
        self._root = root
        self._spellings = {_identity(path): path for path in self._open}
        self._found: dict[tuple[str, Path], Document] = {}
        self._read: dict[str, Document] = {}

    def of_source(self, source: Json, folder: Path) -> Document:
        config = _source_config(source)
        if isinstance(config, FileSource):
            return self.of_file(config.path, folder)
        if isinstance(config, InlineSource):
            graph = source.get("graph") or source.get("config", {}).get("graph", config.graph)
            path = absolute(folder / config.folder) / f"({as_name(str(graph.get('name')))}, inline)"
            return self._memo.get(("inline", id(graph), path), _from_tree, graph, path)
        key = f"{source['type'].strip().lower()}:{_digest(source, folder)}"
        if key not in self._read:
            # It has no file, so it gets a made-up one beside the graph, for its relative paths and for messages.
            path = folder / f"({key.replace(':', ' source ')})"
            data = self._stored[key] if key in self._stored else _load(config, folder)
            self._remember(key, _parsed(data if isinstance(data, str) else _as_text(data), path))
        return self._read[key]

    def of_file(self, name: str, folder: Path) -> Document:
        if (name, folder) not in self._found:
            path = self._locate(name, folder)
            if path == self._root.path:
                return self._root
            key = str(path)
            if key not in self._read:
                self._remember(key, self._document_at(path))
            self._found[name, folder] = self._read[key]
        return self._found[name, folder]

    def text(self, name: str, folder: Path) -> str:
        file = text_file(name, folder)
        key = f"{TEXT_SOURCE}{file}"
        if key not in self.used:
            self.used[key] = self._stored.get(key) or {"text": text_in(self._open.get(file) or load_text(file))}
        return str(self.used[key]["text"])

    def _document_at(self, path: Path) -> Document:
        if str(path) in self._stored:
            return _from_tree(self._stored[str(path)], path)
        return self._open.get(path) or _parsed(read_bytes(path), path)

    def _remember(self, key: str, document: Document) -> None:
        self._read[key] = document
        self.used[key] = document.data

    def _locate(self, name: str, folder: Path) -> Path:
        written = name.strip().replace("\\", "/")
        folders = [folder, *self._library]
        try:
            candidates = [absolute(base / written) for base in folders]
            for path in candidates:
                if str(path) in self._stored:
                    return path
            for path in candidates:
                if path in self._open or path.is_file():
                    return self._spellings.setdefault(_identity(path), path)
        except (OSError, ValueError, RuntimeError) as error:
            raise StudioError(f"cannot look for the file {name!r}: {error}") from error
        hint = suggestion(candidates[0].name, (path.name for path in candidates[0].parent.glob("*.json")))
        raise StudioError(f"the file '{name}' is neither in {folder} nor in a library folder{hint}")


def _identity(path: Path) -> Path:
    """The same for a file however linked folders lead to it, so that an include cycle through a link is seen."""
    return path.parent.resolve() / path.name


def _source_config(source: Json) -> Any:
    name = source.get("type") if isinstance(source, dict) else None
    known = OWN_SOURCES if isinstance(name, str) and name in OWN_SOURCES else source_types()
    if not isinstance(name, str):
        raise StudioError(f'a source is an object with a "type", one of: {", ".join(known)}')
    kind = known.get(name.strip().lower())
    if kind is None:
        raise StudioError(f"there is no subgraph source of type '{name}'{choices_hint(name, known)}")
    given = {key: value for key, value in source.items() if key != "type" and not key.startswith("x-")}
    if list(given) == ["config"] and "config" not in kind.config_cls.model_fields:
        given = given["config"]  # As ChatDev nests it.
    try:
        return kind.config_cls.model_validate(given)
    except ValidationError as error:
        faults = complaints(error, kind.config_cls, f"a '{kind.name}' source")
        raise StudioError("; ".join(fault.message for fault in faults)) from None


def _digest(source: Json, folder: Path) -> str:
    text = json.dumps([source, str(folder)], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _load(config: Any, folder: Path) -> Json:
    try:
        return config.load(folder)
    except StudioError:
        raise
    except Exception as error:
        raise StudioError(f"the source could not be loaded: {error!r}") from error


def _as_text(data: Json) -> str:
    try:
        return json.dumps(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise StudioError(f"the source gave something that is not JSON: {error}") from error
