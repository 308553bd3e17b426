"""Keeps relative paths pointing at the same files when what holds them moves to another folder."""

import os
from pathlib import Path
from typing import Any

from studio.base.files import read_text
from studio.base.names import DELEGATES, FILE
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.document.text_files import as_setting, text_file, with_files_replaced
from studio.document.tree import Tree, map_document
from studio.sdk.registry import resource_types
from studio.sdk.resource import Resource

_HOLDERS = ("nodes", DELEGATES, "templates", "rules", "source")
"""Keys whose contents are rebased by themselves."""
_PATH_KEYS = ("path", "folder", "workspace", "cwd", "script", "database")
"""Keys of resources and sources that hold a file or folder."""


def relocate(document: Document, path: Path) -> Document:
    """The document as it must read to lie at `path`. A workspace that holds nothing yet goes along with it."""
    if document.path is None or document.folder == path.parent:
        return Document(document.data, path)
    rebaser = _Rebaser(document.folder, path.parent, takes_workspaces=True)
    return Document(map_document(document, rebaser.declaration).data, path)


def rebased(data: Tree, old: Path, new: Path) -> Tree:
    """A graph or fragment that was written in the folder `old`, for the folder `new`."""
    return data if old == new else map_document(Document(data), _Rebaser(old, new).declaration).data


def relative_path(target: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(target, folder)).as_posix()
    except ValueError:  # On another drive.
        return target.as_posix()


class _Rebaser:
    def __init__(self, old: Path, new: Path, *, takes_workspaces: bool = False) -> None:
        self.old, self.new, self.takes_workspaces = old, new, takes_workspaces

    def declaration(self, key: str, declaration: Tree) -> Tree:
        result = dict(declaration) if key else self._config(declaration)
        if key and isinstance(result.get("config"), dict):
            result["config"] = self._config(result["config"])
        if isinstance(result.get("template"), str) and "#" in result["template"]:
            file, _, name = result["template"].rpartition("#")
            result["template"] = f"{self._found(file)}#{name}"
        if result.get("rules"):
            result["rules"] = [{**r, "set": self._config(r["set"])} if r.get("set") else r for r in result["rules"]]
        return declaration if result == declaration else result

    def _config(self, config: Tree) -> Tree:
        result = {
            key: value if key in _HOLDERS else with_files_replaced(value, self._text_file)
            for key, value in config.items()
        }
        for key, value in config.items():
            name = key.partition(".")[0]
            if name in ("call", "tools", "reducers"):
                result[key] = self._code(value)
            elif key == "source":
                result[key] = self._settings(value)
            elif key in ("image_folder", "workspace", "folder") and value and not self._goes_along(key, value):
                result[key] = self._path(value)
            elif key == "images" and isinstance(value, list):
                result[key] = [self._found(item) for item in value]
            elif key == "inputs" and isinstance(value, dict):
                result[key] = {each: self._input(schema) for each, schema in value.items()}
            elif key == "triggers" and isinstance(value, list):
                result[key] = [self._trigger(each) if isinstance(each, dict) else each for each in value]
            elif key in ("source.path", "file"):
                result[key] = self._found(value)
            elif key == "resources" and isinstance(value, dict):
                result[key] = {each: self._settings(resource) for each, resource in value.items()}
        return result

    def _trigger(self, trigger: Tree) -> Tree:
        result, given = dict(trigger), trigger.get("input")
        if trigger.get("folder") and not (trigger.get("create") and self._goes_along("folder", trigger["folder"])):
            result["folder"] = self._path(trigger["folder"])
        if isinstance(given, dict):
            result["input"] = {name: self._found(value) for name, value in given.items()}
        return result

    def _input(self, schema: Any) -> Any:
        match schema:
            case {"type": "file", "default": path}:
                return {**schema, "default": self._found(path)}
            case {"items": "file" | {"type": "file"}, "default": list(paths)}:
                return {**schema, "default": list(map(self._found, paths))}
        return schema

    def _text_file(self, name: str) -> Any:
        """From where the file is out of reach, its text is written out."""
        try:
            file = text_file(name, self.old)
            return {FILE: self._path(name)} if file.is_relative_to(self.new) else as_setting(read_text(file))
        except StudioError:
            return {FILE: name}

    def _settings(self, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        result = dict(settings)
        # A default that is a relative path must be written out to stay the same.
        fields = resource_types().get(str(settings.get("type")), Resource).Config.model_fields
        defaults = {key: fields[key].default for key in _PATH_KEYS if key in fields and "url" not in settings}
        implied = {key: default for key, default in defaults.items() if default and isinstance(default, str)}
        for key, value in {**implied, **settings}.items():
            if key in _PATH_KEYS and not self._goes_along(key, value):
                # A module that is not beside the graph comes from the library, and is found there from anywhere.
                result[key] = (
                    self._found(value) if key == "path" and settings.get("type") == "file" else self._path(value)
                )
            elif key == "paths":
                result[key] = list(map(self._path, value)) if isinstance(value, list) else self._path(value)
            elif key in ("call", "tools"):
                result[key] = self._code(value)
            elif key == "config":
                result[key] = self._settings(value)
        return result

    def _goes_along(self, key: str, value: Any) -> bool:
        is_workspace = self.takes_workspaces and key in ("workspace", "folder")
        if not is_workspace or not isinstance(value, str) or ".." in Path(value).parts:
            return False
        try:
            return not any((self.old / value).iterdir())
        except (OSError, ValueError):
            return True

    def _code(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._code(item) for item in value]
        if isinstance(value, dict):
            return {key: self._code(item) for key, item in value.items()}
        if not isinstance(value, str) or ":" not in value:
            return value
        where, _, name = value.rpartition(":")
        if where.endswith(".py"):
            return f"{self._path(where)}:{name}"
        beside = where.replace(".", "/") + ".py"
        return f"{self._path(beside)}:{name}" if os.path.isfile(self.old / beside) else value  # noqa: PTH113

    def _found(self, value: Any) -> Any:
        # Unlike Path.is_file, this never raises, whatever the text is.
        return self._path(value) if isinstance(value, str) and os.path.isfile(self.old / value) else value  # noqa: PTH113

    def _path(self, value: Any) -> Any:
        if not isinstance(value, str) or value.startswith(("$", "~")) or Path(value).is_absolute():
            return value
        return relative_path(self.old / value, self.new)
