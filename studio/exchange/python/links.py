"""Copies the templates that a document links from other files into it, with their resources and vars."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from studio.base.problems import StudioError
from studio.base.values import map_strings
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.document.tree import Tree, map_declaration, map_document
from studio.edits.fragments import free_names
from studio.edits.paths import rebased
from studio.edits.references import needed_templates, resource_names, with_resources_renamed, with_templates_renamed


def without_links(document: Document, read: Callable[[str, Path], Document]) -> Document:
    copier = _Copier(document, read)
    data = map_document(document, copier.relinked).data
    added = {"vars": copier.vars, "resources": copier.resources, "templates": copier.templates}
    return Document(
        {**data, **{key: {**(data.get(key) or {}), **new} for key, new in added.items() if new}}, document.path
    )


class _Copier:
    def __init__(self, host: Document, read: Callable[[str, Path], Document]) -> None:
        self.vars: Tree = {}
        self.resources: Tree = {}
        self.templates: Tree = {}
        self._host = host
        self._read = read
        self._files: dict[Path | None, tuple[Document, dict[str, str]]] = {}
        self._taken = {
            "vars": set(host.vars()),
            "resources": {name for key, _ in host.walk() for name in host.resources(key)},
            "templates": set(host.templates),
        }

    def relinked(self, _key: str, declaration: Tree) -> Tree:
        file, _, name = str(declaration.get("template", "")).strip().rpartition("#")
        return {**declaration, "template": self._copied(file, name)} if file else declaration

    def _copied(self, file: str, name: str) -> str:
        original = self._read(file, self._host.folder)
        if original.path == self._host.path:
            return name
        if original.path not in self._files:
            self._files[original.path] = self._renamed(original)
        linked, names = self._files[original.path]
        if name not in names:
            raise StudioError(f"there is no template '{name}' in {file}")
        needed = needed_templates(linked.templates, [{"template": names[name]}])
        new = {each: template for each, template in needed.items() if each not in self.templates}
        self.templates |= new  # Before their own links are followed, as two files may link each other.
        self.templates |= {each: map_declaration(template, "@", self.relinked) for each, template in new.items()}
        resources = {each: linked.resources()[each] for each in resource_names(new) if each in linked.resources()}
        self.resources |= resources
        self.vars |= {each: linked.vars()[each] for each in variable_names([new, resources]) if each in linked.vars()}
        return names[name]

    def _renamed(self, original: Document) -> tuple[Document, dict[str, str]]:
        """The linked file with no name that the host has, and its templates' new names."""
        data = rebased(original.data, original.folder, self._host.folder)
        same = {name for name, value in original.vars().items() if self._host.vars().get(name, self) == value}
        names = {
            key: free_names((data.get(key) or {}).keys() - (same if key == "vars" else set()), taken)
            for key, taken in self._taken.items()
        }
        parts = {}
        for key, taken in self._taken.items():
            taken.update(names[key].values())
            parts[key] = {names[key].get(name, name): item for name, item in (data.get(key) or {}).items()}
        templates = {
            name: with_templates_renamed(item, names["templates"]) for name, item in parts["templates"].items()
        }
        parts["templates"] = _with_vars_renamed(with_resources_renamed(templates, names["resources"]), names["vars"])
        parts["resources"] = _with_vars_renamed(parts["resources"], names["vars"])
        return Document(parts), names["templates"]


def _with_vars_renamed(value: Any, names: dict[str, str]) -> Any:
    def renamed(found: re.Match[str]) -> str:
        return found[1] + names.get(found[2], found[2])

    return map_strings(value, lambda text: re.sub(r"((?<!\$)\$\{ *)([\w-]+)", renamed, text))
