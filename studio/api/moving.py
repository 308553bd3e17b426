"""Keeps a graph's relative paths pointing at the same files when it is saved in another folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from studio.api.live_values import relative
from studio.document.document import Document
from studio.document.tree import Tree, map_document


def moved(document: Document, target: Path) -> Document:
    """Only paths to files that exist are changed. Any other is meant for the new folder or the library."""
    if document.folder == target.parent:
        return document
    return map_document(document, _Mover(document.folder, target.parent).declaration)


class _Mover:
    def __init__(self, old: Path, new: Path) -> None:
        self._old, self._new = old, new

    def declaration(self, key: str, declaration: Tree) -> Tree:
        result = dict(declaration) if key else self._config(declaration)
        if isinstance(result.get("template"), str):
            result["template"] = self._before("#", result["template"])
        if key and isinstance(result.get("config"), dict):
            result["config"] = self._config(result["config"])
        if result.get("rules"):
            result["rules"] = [{**rule, "set": self._config(rule.get("set") or {})} for rule in result["rules"]]
        return result

    def _config(self, config: Tree) -> Tree:
        result = dict(config)
        for key, value in config.items():
            if key.partition(".")[0] in ("call", "tools", "reducers"):
                result[key] = self._code(value)
            elif key == "source" and isinstance(value, dict):
                result[key] = self._files(value, "path")
                if value.get("type") == "inline":
                    result[key]["folder"] = relative(self._old / value.get("folder", "."), self._new)
            elif key == "resources" and isinstance(value, dict):
                result[key] = {name: self._files(entry, "script") for name, entry in value.items()}
        return result

    def _code(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._code(item) for item in value]
        if isinstance(value, dict):
            return {key: self._code(item) for key, item in value.items()}
        return self._before(":", value) if isinstance(value, str) else value

    def _files(self, settings: Tree, key: str) -> Tree:
        return {
            name: self._file(item) if name == key and isinstance(item, str) else item for name, item in settings.items()
        }

    def _before(self, separator: str, text: str) -> str:
        file, _, name = text.rpartition(separator)
        return f"{self._file(file)}{separator}{name}" if file else text

    def _file(self, name: str) -> str:
        return (
            relative(self._old / name, self._new)
            if not Path(name).is_absolute() and (self._old / name).is_file()
            else name
        )
