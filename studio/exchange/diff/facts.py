"""All that decides what a plan does, in a form that can be compared. Layout, order and templates leave no trace."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from studio.base.code import code_file
from studio.base.files import read_text
from studio.base.names import without_root
from studio.base.problems import StudioError
from studio.base.triggers import Trigger
from studio.base.values import Json
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.document.secrets import names_a_secret, resource_without_secrets, without_secrets
from studio.edits.paths import relative_path
from studio.materialize.validation import config_keys
from studio.sdk.container import STRUCTURE_KEYS
from studio.sdk.plan import DEFAULT_MAX_ROUNDS, Plan, PlannedEdge, PlannedNode, PlannedResource
from studio.sdk.resource import Need

Settings = dict[str, Json]
_IN_THE_BODY = (*STRUCTURE_KEYS, "reducers", "max_rounds")
_SALT = os.urandom(16)
"""A secret's mark tells whether it changed, and is of no use for guessing it."""


@dataclass
class Facts:
    """Paths here leave out the root's name, so the root's own is empty."""

    plan: Plan
    nodes: dict[str, Settings] = field(default_factory=dict)
    edges: dict[tuple[str, str, str], list[Settings]] = field(default_factory=dict)
    """By container, source and target."""
    own_paths: dict[str, str] = field(default_factory=dict)
    """Of the nodes that are listed under a later name."""

    def node(self, path: str) -> PlannedNode:
        path = self.own_paths.get(path, path)
        return self.plan.nodes[f"{self.plan.root.path}>{path}"] if path else self.plan.root


def facts_of(plan: Plan, read_code: Callable[[Path], str] = read_text) -> Facts:
    facts, reader = Facts(plan), _Reader(plan, read_code)
    for node in (plan.root, *plan.nodes.values()):
        path = without_root(node.path)
        facts.nodes[path] = reader.settings(node)
        for edge in node.body.edges if node.body else ():
            facts.edges.setdefault((path, edge.source, edge.target), []).append(edge_settings(edge))
    root: Settings = {"inputs": plan.inputs and dict(plan.inputs), "keep": sorted(plan.keep) or None}
    root |= {"triggers": [_trigger_settings(each, plan.root.folder_of("")) for each in plan.triggers] or None}
    facts.nodes[""] |= {key: value for key, value in root.items() if value is not None}
    return facts


def _trigger_settings(trigger: Trigger, home: Path) -> Settings:
    given = {key: getattr(trigger, key) for key in ("schedule", "timezone", "every", "into", "create", "input")}
    if trigger.folder:
        given |= {"folder": relative_path(trigger.folder, home), "pattern": trigger.pattern}
    return {key: value for key, value in given.items() if value}


def edge_settings(edge: PlannedEdge) -> Settings:
    given = {
        "choice": edge.choice,
        "when": edge.when and edge.when.text,
        "keys": None if edge.keys is None else dict(edge.keys) if any(edge.keys.values()) else sorted(edge.keys),
        "on": "error" if edge.on_error else None,
        "trigger": None if edge.trigger else False,
        "break": edge.breaks or None,
    }
    return {key: value for key, value in given.items() if value is not None}


def canonical(value: Json) -> str:
    """Equal for equal values, whatever the order of their keys. `==` would take 1 for true."""
    return json.dumps(value, sort_keys=True, default=repr)


class _Reader:
    """Nodes that were resolved alike share their settings, so each set is read once."""

    def __init__(self, plan: Plan, read_code: Callable[[Path], str]) -> None:
        self._plan, self._read_code = plan, read_code
        self._folder = plan.root.folder_of("")
        self._configs: dict[tuple[int, int], Settings] = {}
        self._resources: dict[PlannedResource, Settings] = {}
        self._owners: dict[PlannedResource, str] = {}
        self._texts: dict[Path, str] = {}

    def settings(self, node: PlannedNode) -> Settings:
        """Call it for a container before what that holds."""
        parent = self._plan.nodes.get(node.path.rpartition(">")[0], self._plan.root)
        around = None if node is self._plan.root else parent.body
        if node.body and not (around and around.resources is node.body.resources):
            for resource in node.body.resources.values():
                self._owners.setdefault(resource, without_root(node.path))
        if (key := (id(node.config), id(node.settings))) not in self._configs:
            self._configs[key] = self._config(node)
        own: Settings = {"type": node.type_name, "title": node.title}
        own["description"] = node.description if parent.delegates or node.is_member else ""  # A model reads these.
        if body := node.body:
            rounds, reducers = (around.max_rounds, around.reducers) if around else (DEFAULT_MAX_ROUNDS, {})
            own["max_rounds"] = body.max_rounds if body.max_rounds != rounds else None
            added = {name: str(each) for name, each in body.reducers.items() if reducers.get(name) != each}
            own["reducers"] = {name: Path(each).name for name, each in added.items()}
            own |= self._code(code_file(each, self._folder) for each in added.values() if ":" in each)
        return {**{key: value for key, value in own.items() if value}, **self._configs[key]}

    def _config(self, node: PlannedNode) -> Settings:
        given = {key: value for key, value in node.config.items() if not (node.is_container and key in _IN_THE_BODY)}
        given = _without_defaults(given, node.kind.Config if node.kind else None)
        if isinstance(given.get("model_settings"), dict):
            given["model_settings"] = _masked(given["model_settings"])
        if named := {ref.resource.name: ref.resource for ref in node.resource_refs()}:
            given = self._with_resources(given, named)
        return given | self._code(_files(node.sound_kind.needs(node) if node.sound_kind else ()))

    def _with_resources(self, value: Json, named: Mapping[str, PlannedResource]) -> Json:
        match value:
            case {"$shared": str(name)} | {"$factory": str(name)} if name in named:
                return {**value, **self._resource(named[name])}
            case dict():
                return {key: self._with_resources(item, named) for key, item in value.items()}
            case list():
                return [self._with_resources(item, named) for item in value]
        return value

    def _resource(self, resource: PlannedResource) -> Settings:
        if resource not in self._resources:
            kind = resource.kind
            own = {
                "type": kind and kind.type_name,
                "shared within": self._owners.get(resource),
                "vars": _vars_in(resource),
            }
            given = _without_defaults(resource.config, kind.Config if kind else None)
            self._resources[resource] = {
                **_masked({**{key: value for key, value in own.items() if value}, **given}),
                **{key: {**given[key], **self._resource(ref.resource)} for key, ref in resource.refs.items()},
                **self._code(_files(kind.needs(resource) if kind else ())),
            }
        return self._resources[resource]

    def _code(self, files: Iterable[Path | None]) -> Settings:
        found = {}
        for file in filter(None, files):
            if file not in self._texts:
                self._texts[file] = self._read(file)
            name = file.relative_to(self._folder).as_posix() if file.is_relative_to(self._folder) else file.name
            found[f"file {name}"] = self._texts[file]
        return found

    def _read(self, file: Path) -> str:
        try:
            return self._read_code(file).replace("\r\n", "\n")
        except StudioError:
            return "(it cannot be read)"


def _files(needs: Iterable[Need]) -> list[Path | None]:
    return [need.file for need in needs if need.kind == "code"]


def _without_defaults(config: Mapping[str, Json], model: type[BaseModel] | None) -> Settings:
    defaults = {key: model.model_fields[name].default for key, name in config_keys(model).items()} if model else {}
    usual = {key for key in config.keys() & defaults.keys() if canonical(config[key]) == canonical(defaults[key])}
    return {key: value for key, value in config.items() if key not in usual}


def _vars_in(resource: PlannedResource) -> Settings:
    """The graph's own. Any other is taken from the environment of a run."""
    used = {name: resource.vars[name] for name in variable_names(resource.config) if name in resource.vars}
    plain = without_secrets(Document({"resources": {"": dict(resource.config)}, "vars": used}))[0].data["vars"]
    return {name: each if name in plain and not names_a_secret(name) else _mark(each) for name, each in used.items()}


def _masked(settings: Settings) -> Settings:
    clean = resource_without_secrets(settings)[0]
    hidden = {key: value for key, value in settings.items() if clean.get(key) != value}
    return {**clean, "(secret)": _mark(hidden)} if hidden else settings


def _mark(secret: Json) -> str:
    return f"hidden, {hashlib.sha256(_SALT + canonical(secret).encode()).hexdigest()[:8]}"
