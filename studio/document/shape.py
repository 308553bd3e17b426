"""Makes a freshly parsed tree usable: checks the shapes that everything relies on, and tidies stray spelling."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from studio.base.limits import MAX_NODES
from studio.base.names import DELEGATES, as_name, child_key, endpoint
from studio.base.problems import GraphError, Place, Problem, suggestion
from studio.document.document import FORMAT, SUFFIX
from studio.sdk.container import Container
from studio.sdk.node import Node, takes_delegates
from studio.sdk.registry import node_types

_MOST_PROBLEMS = 50
_WORDS: dict[type, str] = {list: "a list, in [ ]", dict: "an object, in { }", str: "text, in quotes"}


def usable_tree(data: Any, path: Path | None) -> dict[str, Any]:
    """`data`, tidied in place. Raises GraphError if it is not shaped like a graph file."""
    place = Place(path)
    if not isinstance(data, dict):
        raise GraphError(Problem('this is not a graph file: expected an object with "nodes" and "edges"', place))
    _check_format(data.get("format", FORMAT), place)
    if "name" not in data:
        data["name"] = as_name(path.name.removesuffix(SUFFIX).removesuffix(".json") if path else "", "untitled")
    checker = _Checker()
    checker.root(data, place)
    if checker.problems:
        raise GraphError(*checker.problems[:_MOST_PROBLEMS])
    return data


def _check_format(version: Any, place: Place) -> None:
    number = int(version) if isinstance(version, str) and version.strip().isdecimal() and len(version) < 9 else version
    if isinstance(number, int | float) and number > FORMAT:
        message = (
            f"it has format {version}, which is newer than this version reads ({FORMAT}); update Agent Graph Studio"
        )
        raise GraphError(Problem(message, place))
    if number != FORMAT or number is True:
        raise GraphError(Problem(f"'format' must be the number {FORMAT}, not {version!r:.40}", place))


class _Checker:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._nodes = 0

    def root(self, data: dict[str, Any], place: Place) -> None:
        self._text(data, "name", place, required=True)
        self._part(data, "layout", dict, place)
        self._entries(data, "notes", dict, place)
        self._entries(data, "triggers", list, place)
        self._rules(data, place)
        pending = self._body(data, place)
        pending += [
            (item, Place(place.file, f"@{name}")) for name, item in self._entries(data, "templates", dict, place)
        ]
        for declaration, at in pending:  # Grows as bodies are found.
            if len(self.problems) >= _MOST_PROBLEMS:
                return
            self._text(declaration, "type", at)
            self._text(declaration, "template", at)
            self._rules(declaration, at)
            config = self._part(declaration, "config", dict, at)
            kind = node_types().get(str(declaration["type"]).lower(), Node) if "type" in declaration else Node
            is_container = issubclass(kind, Container)
            if DELEGATES in config and not is_container:
                checker = self if takes_delegates(kind) or "template" in declaration else _Checker()
                pending += checker._members(config, DELEGATES, at)
            elif is_container or "template" in declaration or ("nodes" in config and "edges" in config):
                pending += self._body(config, at)
            elif "nodes" in config or "edges" in config:  # Perhaps a plugin's keys, which may hold anything.
                pending += _Checker()._body(config, at)

    def _body(self, body: dict[str, Any], place: Place) -> list[tuple[dict[str, Any], Place]]:
        self._nodes += len(body["nodes"]) if isinstance(body.get("nodes"), list) else 0
        if self._nodes > MAX_NODES:
            raise GraphError(Problem(f"it is past the limit of {MAX_NODES:,} nodes", Place(place.file)))
        self._part(body, "vars", dict, place)
        self._entries(body, "resources", dict, place)
        for index, edge in self._entries(body, "edges", list, place):
            for end in ("from", "to"):
                if isinstance(edge.get(end), str):
                    edge[end] = endpoint(edge[end])
                else:
                    self._text(edge, end, replace(place, edge=index), required=True)
            _lower(edge, "on")
        return self._members(body, "nodes", place)

    def _members(self, body: dict[str, Any], key: str, place: Place) -> list[tuple[dict[str, Any], Place]]:
        return [
            (node, Place(place.file, child_key(place.declaration, node["name"])))
            for index, node in self._entries(body, key, list, place)
            if self._text(node, "name", Place(place.file, place.declaration, f"node {index + 1}"), required=True)
        ]

    def _rules(self, owner: dict[str, Any], place: Place) -> None:
        for index, rule in self._entries(owner, "rules", list, place):
            _lower(rule, "mode")
            for key in ("select", "set"):
                self._part(rule, key, dict, replace(place, rule=index))

    def _entries(self, owner: dict[str, Any], key: str, kind: type, place: Place) -> list[tuple[Any, dict[str, Any]]]:
        part = self._part(owner, key, kind, place)
        entries = list(part.items() if kind is dict else enumerate(part))
        for name, entry in entries:
            if not isinstance(entry, dict):
                label = f"'{name}'" if kind is dict else f"item {name + 1}"
                self.problems.append(Problem(f"{label} of '{key}' must be {_WORDS[dict]}", place))
        return [(name, entry) for name, entry in entries if isinstance(entry, dict)]

    def _part(self, owner: dict[str, Any], key: str, kind: type, place: Place) -> Any:
        value = owner.get(key)
        if isinstance(value, kind):
            return value
        if value is not None:
            self.problems.append(Problem(f"'{key}' must be {_WORDS[kind]}", place))
        return kind()

    def _text(self, owner: dict[str, Any], key: str, place: Place, required: bool = False) -> bool:
        if text := self._part(owner, key, str, place).strip():
            owner[key] = text
        elif required and isinstance(owner.get(key), str | None) and len(self.problems) < _MOST_PROBLEMS:
            near = next((other for other in owner if other != key and suggestion(other, [key])), None)
            self.problems.append(
                Problem(f"'{key}' is missing" + (f"; is '{near}' meant to be it?" if near else ""), place)
            )
        return bool(text)


def _lower(owner: dict[str, Any], key: str) -> None:
    if isinstance(owner.get(key), str):
        owner[key] = owner[key].strip().lower()
