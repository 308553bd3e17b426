"""Rewrites the rules that spell out a node's name, when the node is renamed or moves to another level."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from studio.base.limits import MAX_CONTAINER_DEPTH, MAX_NODES
from studio.base.names import child_key, is_within, split_key
from studio.document.document import Document, members_key
from studio.document.tree import Tree, map_document
from studio.edits.bodies import holder, is_elsewhere
from studio.edits.routes import takes_routes, with_target_renamed

Respelling: TypeAlias = Callable[[list[str], int, bool], list[str]]
"""Takes a filter's segments, the index of one that names the node, and `exact`. Returns the new segments."""


def follow_rename(document: Document, key: str, name: str) -> Document:
    old = split_key(key)[1] or document.name
    rewriter = _Rewriter(document, {key}, {old}, lambda parts, at, _: [*parts[:at], name, *parts[at + 1 :]], name)
    return map_document(document, rewriter.rules)


def follow_move(document: Document, keys: Collection[str], respell: Respelling) -> Document:
    """Call it before the nodes at `keys` move."""
    return map_document(document, _Rewriter(document, keys, {split_key(key)[1] for key in keys}, respell).rules)


@dataclass(eq=False, slots=True)
class _Instance:
    """One place where a declaration ends up, once this file's templates are expanded."""

    key: str
    path: tuple[str, ...]
    owners: dict[str, int]
    """The containers around it and their templates → the length of their path."""
    children: list["_Instance"] = field(default_factory=list)
    siblings: Sequence["_Instance"] = ()
    is_opaque: bool = False


class _Rewriter:
    def __init__(
        self, document: Document, keys: Collection[str], names: set[str], respell: Respelling, new_name: str = ""
    ) -> None:
        self.document, self.keys, self.names, self.respell, self.new_name = document, keys, names, respell, new_name

    @cached_property
    def instances(self) -> dict[str, list[_Instance]]:
        found: dict[str, list[_Instance]] = {name: [] for name in self.names}
        for instance in _expand(self.document):
            if instance.path[-1] in found:
                found[instance.path[-1]].append(instance)
        return found

    def rules(self, owner: str, declaration: Tree) -> Tree:
        old = self.document.rules(owner) if declaration.get("rules") else []
        new = [
            {**rule, "select": selector} if selector is not rule.get("select") else rule
            for rule in (self._with_new_routes(each, owner) for each in old)
            for selector in self._selectors(rule.get("select"), owner)
        ]
        return declaration if new == old else {**declaration, "rules": new}

    def _with_new_routes(self, rule: Tree, owner: str) -> Tree:
        """A route names a sibling of the switch. One that also serves a namesake stays, and shows as a problem."""
        settings, selector = rule.get("set"), rule.get("select") or {}
        if not self.new_name or not isinstance(settings, dict) or not isinstance(selector, dict):
            return rule
        (old,) = self.names
        if (renamed := with_target_renamed(settings, old, self.new_name)) == settings:
            return rule
        parts, exact, names = _segments(selector), bool(selector.get("exact")), selector.get("name")

        def is_retuned(one: _Instance) -> bool:
            is_named = names is None or one.path[-1] in (names if isinstance(names, list) else [names])
            return is_named and _selects(one, owner, parts, exact) and takes_routes(self.document, one.key)

        meant = [one for one in self._within(owner, old) if any(map(is_retuned, one.siblings))]
        return {**rule, "set": renamed} if meant and all(one.key in self.keys for one in meant) else rule

    def _selectors(self, selector: Tree | None, owner: str) -> list[Tree | None]:
        """What a selector becomes: two, if its path must go on matching a namesake."""
        if not isinstance(selector, dict):
            return [selector]
        path, parts, exact = selector.get("path"), _segments(selector), bool(selector.get("exact"))
        if self.new_name:
            selector = self._with_new_name(selector, owner, parts, exact)
        for at, part in enumerate(parts):
            meant = [one for one in self._within(owner, part) if _aligns(one, owner, parts, at, exact)]
            if any(one.key in self.keys for one in meant) and (respelled := self.respell(parts, at, exact)) != parts:
                new = {**selector, "path": (" > " if " > " in str(path) else ">").join(respelled)}
                return [new] if all(one.key in self.keys for one in meant) else [selector, new]
        return [selector]

    def _with_new_name(self, selector: Tree, owner: str, parts: list[str], exact: bool) -> Tree:
        (old,) = self.names
        names, where = selector.get("name"), selector.get("where")
        listed = names if isinstance(names, list) else [names]
        quoted = re.compile(rf"""(["']){re.escape(old)}\1""")
        in_where = isinstance(where, str) and quoted.search(where)
        if old not in listed and not in_where:
            return selector
        meant = [one for one in self._within(owner, old) if _selects(one, owner, parts, exact)]
        if not any(one.key in self.keys for one in meant):
            return selector
        is_alone = all(one.key in self.keys for one in meant)
        if old in listed:
            new = [self.new_name if name == old else name for name in listed] if is_alone else [*listed, self.new_name]
            selector = {**selector, "name": new if isinstance(names, list) or not is_alone else new[0]}
        if in_where and is_alone:
            selector = {**selector, "where": quoted.sub(lambda match: match[1] + self.new_name + match[1], str(where))}
        return selector

    def _within(self, owner: str, name: str) -> list[_Instance]:
        """The nodes of this name that the rules of `owner` can see: those inside it, and those around it."""
        found = self.instances[name] if name in self.names else []
        return [one for one in found if not owner or owner in one.owners or is_within(owner, one.key)]


def _expand(document: Document) -> Iterator[_Instance]:
    used: set[str] = set()
    count = 0
    for start in ("", *(f"@{name}" for name in document.templates)):
        pending = [] if start in used else [_Instance(start, (start or document.name,), {})]
        while pending and (count := count + 1) <= MAX_NODES:
            instance = pending.pop()
            yield instance
            if instance.key and not _may_hold_nodes(document.declaration(instance.key) or {}):
                continue
            chain = document.template_chain(instance.key)
            used.update(chain)
            instance.is_opaque = is_elsewhere(document, instance.key)
            scope = holder(document, instance.key, "nodes")
            if scope is not None and len(instance.path) <= MAX_CONTAINER_DEPTH:
                owners = {**instance.owners, **dict.fromkeys(chain, len(instance.path))}
                names = document.node_indexes(scope)
                instance.children = [_Instance(child_key(scope, n), (*instance.path, n), owners) for n in names]
                for child in instance.children:
                    child.siblings = instance.children
                pending += instance.children


def _may_hold_nodes(declaration: Tree) -> bool:
    config = declaration.get("config") or {}
    return "template" in declaration or members_key(config) in config or "source" in config


def _segments(selector: Tree) -> list[str]:
    path = selector.get("path")
    return [part.strip() for part in path.split(">")] if isinstance(path, str) else []


def _matches(parts: Sequence[str], path: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(path) + 1)) if reached else reached
        else:
            reached = {at + 1 for at in reached if at < len(path) and part in ("*", path[at])}
    return len(path) in reached


def _selects(instance: _Instance, owner: str, parts: list[str], exact: bool) -> bool:
    if exact and parts:
        return _matches(parts, instance.path[instance.owners.get(owner, 1) :])
    return _matches(["**", *parts, "**"], instance.path)


def _aligns(instance: _Instance, owner: str, parts: list[str], at: int, exact: bool) -> bool:
    """Whether the filter can match with its segment `at` standing for this node."""
    if exact:
        fits = owner in instance.owners and _matches(parts[:at], instance.path[instance.owners[owner] : -1])
    else:
        fits = _matches(["**", *parts[:at]], instance.path[:-1])
    rest = [*parts[at + 1 :], "**"]
    pending = [instance] if fits else []
    while pending:
        inner = pending.pop()
        if inner.is_opaque or _matches(rest, inner.path[len(instance.path) :]):
            return True
        pending += inner.children
    return False
