"""Writes a document as JSON that diffs well.

Where lines break depends only on the structure, never on a value's length: one line for each setting, edge, rule
and position. Inside a node, brackets close on the last line, so even its first setting touches just three lines.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from studio.base.names import child_key
from studio.base.problems import GraphError, Place, Problem
from studio.document.document import is_node

_INDENT = "  "
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def format_tree(data: dict[str, Any], path: Path | None = None) -> str:
    """Raises GraphError, naming the declaration and key, for a value that JSON cannot hold."""
    writer = _Writer(path)
    return "{\n" + ",\n".join(f"{_INDENT}{_encode(key)}: {writer.section(key, data[key])}" for key in data) + "\n}\n"


class _Writer:
    def __init__(self, path: Path | None) -> None:
        self.path = path

    def section(self, key: str, value: Any) -> str:
        if not value or not isinstance(value, dict | list):
            return self._flat(value, "", key)
        if key == "templates" and isinstance(value, dict):
            lines = [f"{_encode(name)}: {self._declaration(item, f'@{name}', 2)}" for name, item in value.items()]
        else:
            lines = self._lines(value, "", key, 2)
        return _block(value, lines, 2, f"\n{_INDENT}")

    def _lines(self, value: Any, scope: str, key: str, level: int) -> list[str]:
        if isinstance(value, dict):
            return [f"{_encode(name)}: {self._flat(item, scope, f'{key}.{name}')}" for name, item in value.items()]
        lines = []
        for item in value:  # Not a comprehension, which would take another stack frame for each level of nesting.
            if key == "nodes" and is_node(item):
                lines.append(self._declaration(item, child_key(scope, item["name"]), level))
            else:
                lines.append(self._flat(item, scope, key))
        return lines

    def _declaration(self, declaration: Any, key: str, level: int) -> str:
        if not isinstance(declaration, dict):
            return self._flat(declaration, key, "")
        parts = []
        for name, value in declaration.items():
            if name == "config" and value and isinstance(value, dict):
                text = self._config(value, key, level + 1)
            else:
                text = self._part(name, value, key, level)
            parts.append(f"{_encode(name)}: {text}")
        return "{" + ", ".join(parts) + "}"

    def _config(self, config: dict[str, Any], key: str, level: int) -> str:
        lines = []
        for name, value in config.items():
            lines.append(f"{_encode(name)}: {self._part(name, value, key, level)}")
        return _block(config, lines, level)

    def _part(self, name: str, value: Any, key: str, level: int) -> str:
        if name in ("nodes", "edges", "rules", "resources", "routes") and value and isinstance(value, dict | list):
            return _block(value, self._lines(value, key, name, level + 1), level + 1)
        return self._flat(value, key, name)

    def _flat(self, value: Any, declaration: str, key: str) -> str:
        try:
            return _encode(value)
        except (TypeError, ValueError, RecursionError) as error:
            raise GraphError(
                Problem(f"it cannot be saved as JSON: {error}", Place(self.path, declaration, key))
            ) from None


def _block(value: object, lines: Iterable[str], level: int, before_closing: str = "") -> str:
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    indent = "\n" + _INDENT * level
    return opening + indent + f",{indent}".join(lines) + before_closing + closing
