"""Writes one document as the Python statements that declare it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import studio
from studio.base.names import DELEGATES, child_key, is_template_key
from studio.base.patterns import search
from studio.base.problems import Place
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.document.tree import Tree
from studio.edits.references import needed_templates
from studio.exchange.python.syntax import (
    Code,
    Group,
    call,
    identifier,
    listing,
    mapping,
    prefixed,
    quoted,
    render,
    string,
    suffixed,
)
from studio.materialize.scopes import lifecycle_of
from studio.materialize.selectors import listed
from studio.materialize.validation import config_keys
from studio.sdk.container import Container
from studio.sdk.registry import node_types

_PUBLIC: dict[str, Any] = {name: kind for name in dir(studio) if isinstance(kind := getattr(studio, name), type)}
NODE_CLASSES = {kind.type_name: name for name, kind in _PUBLIC.items() if issubclass(kind, studio.Node)}
RESOURCE_CLASSES = {kind.type_name: name for name, kind in _PUBLIC.items() if studio.Resource in kind.__mro__[1:]}
_ROOT_KEYS = ("id", "description", "inputs", "keep", "triggers", "vars", "attributes", "reducers", "max_rounds")
_EDGE_OPTIONS = {"choice": "choice", "when": "when", "on": "on", "trigger": "trigger", "break": "breaks"}


@dataclass
class Script:
    """What the graphs of one exported file share."""

    taken: set[str]
    statements: list[list[str]] = field(default_factory=list)
    imported: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)

    def public(self, name: str) -> str:
        self.imported.add(name)
        return name

    def assign(self, wanted: str, code: Code) -> str:
        name = identifier(wanted, self.taken)
        self.statements.append(render(prefixed(f"{name} = ", code)))
        return name


class GraphSource:
    """`module` gives the variable that holds a source's graph, or None if the source must stay as it is written."""

    def __init__(
        self, document: Document, script: Script, module: Callable[[Any, Place], str | None], *, is_root: bool
    ) -> None:
        self._document = document
        self._script = script
        self._module = module
        self._templates: dict[str, str] = {}
        self._objects: dict[tuple[str, str], str] = {}
        """A lifecycle and a resource's name → the variable that holds it."""
        # A container can replace a module's resources by name, so only the root's can do without one.
        inner = {name for key, _ in document.walk() if key for name in document.resources(key)}
        self._as_objects = {
            name: resource
            for name, resource in document.resources().items()
            if is_root
            and name not in inner
            and resource.get("type") in RESOURCE_CLASSES
            and not variable_names(resource)
        }

    def write(self, folder: Code) -> Code:
        """Add its resources and templates to the script, and return the `RootGraph(…)`."""
        document, data = self._document, self._document.data
        every = [{"template": name} for name in document.templates]
        for name, template in needed_templates(document.templates, every).items():
            self._templates[name] = self._script.assign(name, self._declaration(template, f"@{name}"))
        body = {"nodes": self._nodes(document.nodes(), ""), "edges": self._edges(document.edges())}
        body |= self._rules(data, "")
        resources = {name: self._resource(name) for name in document.resources()}
        arguments = {
            "name": quoted(document.name),
            **{key: self._value(data[key], references=False) for key in _ROOT_KEYS if data.get(key)},
            **({"resources": mapping(resources)} if resources else {}),
            "templates": mapping({name: self._templates[name] for name in document.templates}),
            **body,
            "folder": folder,
            **{key: self._value(data[key], references=False) for key in ("notes", "layout") if data.get(key)},
        }
        return call(self._script.public("RootGraph"), (), arguments)

    def _resource(self, name: str) -> Code:
        variable = self._objects.get(("$shared", name)) or self._objects.get(("$factory", name))
        return variable or self._value(self._document.resources()[name])

    def _nodes(self, nodes: list[Tree], scope: str) -> Code:
        entries = []
        for node in nodes:
            code = self._declaration(node, child_key(scope, node["name"]))
            if "nodes" in (node.get("config") or {}):  # On its own, so that deep nesting stays flat.
                code = self._script.assign(node["name"], code)
            entries.append(Group("(", [quoted(node["name"]), code], ")"))
        return listing(entries, one_a_line=True)

    def _declaration(self, written: Tree, key: str) -> Code:
        type_name = self._type_of(written)
        kind = node_types()[type_name]
        config = self._config(written.get("config") or {}, key, issubclass(kind, Container))
        beside: list[str] = [
            name
            for name in ("title", "description", "sealed")
            if name in written and name not in config_keys(kind.Config)
        ]
        arguments = {**config, **{name: self._value(written[name]) for name in beside}, **self._rules(written, key)}
        if "template" not in written:
            return call(self._script.public("NodeTemplate"), [self._type(type_name)], arguments)
        base = self._templates[written["template"]]
        return call(base, (), arguments) if arguments or is_template_key(key) else base

    def _type_of(self, written: Tree) -> str:
        owner = f"@{written['template']}" if "template" in written else None
        return self._document.type_of(owner) if owner else str(written["type"]).strip().lower()

    def _type(self, name: str) -> str:
        public = NODE_CLASSES.get(name.strip().lower())
        return self._script.public(public) if public else quoted(name)

    def _config(self, config: Mapping[str, Any], key: str, is_container: bool) -> dict[str, Code]:
        arguments = {}
        for name, value in config.items():
            code: Code | None = None
            if value and (name == DELEGATES or (is_container and name == "nodes")):
                code = self._nodes(value, key)
            elif is_container and name == "edges" and value:
                code = self._edges(value)
            elif is_container and name == "source" and value:
                code = self._module(value, Place(self._document.path, key, name))
            arguments["as_" if name == "as" else name] = code or self._value(value, references=name != "attributes")
        return arguments

    def _edges(self, edges: list[Tree]) -> Code:
        entries = []
        for edge in edges:
            ends: list[Code] = [quoted(edge["from"]), quoted(edge["to"])]
            ends += [self._value(edge["keys"])] if edge.get("keys") is not None else []
            options = {name: self._value(edge[key]) for key, name in _EDGE_OPTIONS.items() if edge.get(key) is not None}
            entries.append(call(self._script.public("Edge"), ends, options) if options else Group("(", ends, ")"))
        return listing(entries, one_a_line=True)

    def _rules(self, owner: Tree, key: str) -> dict[str, Code]:
        rules = [self._rule(rule, key) for rule in owner.get("rules") or ()]
        return {"rules": listing(rules, one_a_line=True)} if rules else {}

    def _rule(self, rule: Tree, key: str) -> Code:
        if not rule.get("enabled", True):  # Nothing has checked it, so it may be no valid call.
            return self._value(rule, references=False)
        select = rule.get("select")
        function = f"template_{rule['mode']}s{'' if select is None else '_for'}"
        arguments = {**self._filters(select or {}), **self._config(rule["set"], key, is_container=True)}
        code = call(self._script.public(function), (), arguments)
        return suffixed(code, f".titled({quoted(rule['title'])})") if rule.get("title") else code

    def _filters(self, select: Tree) -> dict[str, Code]:
        filters: dict[str, Code] = {}
        types, names, pattern, templates = (select.get(key) for key in ("type", "name", "name_regex", "template"))
        if types is not None:
            filters["type_filter"] = listing(map(self._type, types)) if isinstance(types, list) else self._type(types)
        if names is not None:
            fitting = [name for name in listed(names) if search(pattern, name, from_start=True)] if pattern else names
            filters["name_filter"] = self._value(fitting)
        elif pattern:
            filters["name_filter"] = self._pattern(pattern)
        if templates is not None:
            bare = [name.rpartition("#")[2] for name in listed(templates)]
            filters["template_filter"] = self._value(bare[0] if len(bare) == 1 else bare)
        for key, argument in (("path", "path_filter"), ("where", "where"), ("exact", "exact")):
            if select.get(key):
                filters[argument] = self._value(select[key])
        return filters

    def _pattern(self, pattern: str) -> Code:
        try:
            re.compile(pattern)
            module = "re"
        except re.error:
            module = "regex"  # A file's patterns may use its further syntax, such as \p{Lu}.
        self._script.modules.add(module)
        return call(f"{module}.compile", [quoted(pattern)])

    def _value(self, value: Any, *, references: bool = True) -> Code:
        if references and (lifecycle := lifecycle_of(value)) and str(value[lifecycle]) in self._as_objects:
            return self._object(lifecycle, value[lifecycle])
        if isinstance(value, dict):
            return mapping({key: self._value(item, references=references) for key, item in value.items()})
        if isinstance(value, list):
            return listing(self._value(item, references=references) for item in value)
        return string(value) if isinstance(value, str) else repr(value)

    def _object(self, lifecycle: str, name: str) -> Code:
        if (lifecycle, name) not in self._objects:
            script, resource = self._script, self._as_objects[name]
            config = {key: self._value(item) for key, item in resource.items() if key != "type" and key[:2] != "x-"}
            made = call(script.public(RESOURCE_CLASSES[resource["type"]]), (), config)
            if lifecycle == "$factory":
                made = call(script.public("Factory"), [prefixed("lambda: ", made)])
            self._objects[lifecycle, name] = script.assign(name, made)
        variable = self._objects[lifecycle, name]
        return f"{self._script.public('Shared')}({variable})" if lifecycle == "$shared" else variable
