"""Makes the readers of a field follow when it is renamed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from studio.base.names import ENTRY, without_root
from studio.base.problems import Place, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.text_files import named_file, text_document, text_file, text_in
from studio.document.tree import REMOVE, Tree, with_config, with_root
from studio.edits.edges import update_edge
from studio.edits.rules import update_rule
from studio.materialize.config_schema import Schema
from studio.materialize.field_use import field_use, mentions_of
from studio.materialize.flow import flow_of
from studio.materialize.mentions import (
    EDGE_SCHEMAS,
    Mention,
    as_whole,
    mentions_by,
    mentions_in,
    respelled,
    setting_schema,
)
from studio.materialize.order import start_of
from studio.sdk.container import Container
from studio.sdk.plan import Plan, PlannedNode

_EXAMPLE = "x-example-input"
DocumentAt = Callable[[Place], Document]
"""Raises `StudioError` for a file that cannot be edited."""
_Point = tuple[str, bool]
"""The path of a node or a port, and whether it is past that."""


@dataclass
class FieldRenamed:
    documents: dict[Path | None, Document] = field(default_factory=dict)
    followed: list[str] = field(default_factory=list)
    """The settings and edges that were changed."""
    missed: list[str] = field(default_factory=list)
    """Those that were not, each with the reason."""


@dataclass
class _Site:
    """One written value that names the field. Through a template or a rule it may serve many nodes."""

    title: str
    schema: Schema
    points: list[_Point] = field(default_factory=list)
    only_names: bool = False


def rename_field(plan: Plan, document_at: DocumentAt, old: str, new: str) -> FieldRenamed:
    """Rename a field wherever it is written or read."""
    result = FieldRenamed()
    for place, site in _sites(plan, old, ("reads", "writes", "changes", "names")).items():
        _rewrite(result, document_at, place, site, lambda each: new if each.field == old else each.field)
    for node in plan.nodes.values():
        is_stated = any(each.field == old for each in mentions_of(plan, node))
        writes = old in (flow_of(plan).uses_of(node)[1] or ())
        if writes and not is_stated and not any(old in (edge.keys or ()) for edge in node.outgoing):
            result.missed.append(f"{_title(node)} writes it without naming it")
    _rename_at_root(result, plan, document_at, ("inputs", "keep", "triggers", _EXAMPLE), old, new)
    result.missed += _unseen(plan, plan.nodes)
    return result


def _rename_at_root(
    result: FieldRenamed, plan: Plan, document_at: DocumentAt, keys: Iterable[str], old: str, new: str
) -> None:
    document = result.documents.get(plan.root.place.file) or document_at(plan.root.place)
    for key in keys:
        given = document.data.get(key)
        if key == "triggers":
            if isinstance(given, list) and given != (renamed := [_in_trigger(each, old, new) for each in given]):
                result.documents[document.path] = document = with_root(document, {key: renamed})
        elif isinstance(given, dict | list) and old in given:
            given = respelled({"x-fields": "names"}, given, lambda each: new if each.field == old else each.field)
            result.documents[document.path] = document = with_root(document, {key: given})


def _in_trigger(trigger: Json, old: str, new: str) -> Json:
    match trigger:
        case {"into": into} if into == old:
            return {**trigger, "into": new}
        case {"input": dict(fields)}:
            return {**trigger, "input": {new if name == old else name: value for name, value in fields.items()}}
    return trigger


def follow_input(before: Plan, after: Plan, document_at: DocumentAt, old: str, new: str) -> FieldRenamed:
    """The graph took `old` before and takes `new` after. Rename it where it came from the input alone."""
    result = _follow(before, after, document_at, old, new, {f"{before.root.path}>{ENTRY}"})
    _rename_at_root(result, after, document_at, ["triggers", _EXAMPLE], old, new)
    return result


def follow_output(before: Plan, after: Plan, document_at: DocumentAt, old: str, new: str) -> FieldRenamed:
    """Some nodes wrote `old` before and write `new` after. Rename it where it came from them alone."""
    renamed = (field_use(before, old).writers - field_use(after, old).writers) & field_use(after, new).writers
    return _follow(before, after, document_at, old, new, renamed)


def _follow(before: Plan, after: Plan, document_at: DocumentAt, old: str, new: str, renamed: Set[str]) -> FieldRenamed:
    result, writers = FieldRenamed(), field_use(before, old).writers
    # A node that only changes the field, as by appending to it, hands on what it got.
    handing_on = {
        path for path in writers - renamed if Mention(old, "changes", "name") in mentions_of(before, before.nodes[path])
    }
    mine = _reached(before, old, renamed, writers - handing_on)
    others = {path for path in writers - renamed if path not in handing_on or (path, False) not in mine}
    theirs = _reached(before, old, others, writers - handing_on)
    roles = ("reads", "changes", "names")

    def respell(mention: Mention) -> str:
        return new if mention.field == old and mention.role in roles else mention.field

    for place, site in _sites(after, old, roles).items():
        if site.only_names:
            is_mine = any(path.startswith(f"{at}>") for at, _ in site.points for path in renamed)
            is_shared = any(path.startswith(f"{at}>") for at, _ in site.points for path in others)
        else:
            is_mine = not mine.isdisjoint(site.points)
            is_shared = not mine.issuperset(site.points) or not theirs.isdisjoint(site.points)
        if is_mine and is_shared:
            result.missed.append(f"{site.title} also gets '{old}' from elsewhere")
        elif is_mine:
            _rewrite(result, document_at, place, site, respell)
    if old in before.keep:
        result.missed.append("the graph keeps it between turns")
    result.missed += _unseen(before, (path for path, is_past in mine if not is_past))
    return result


def _unseen(plan: Plan, paths: Iterable[str]) -> list[str]:
    nodes = (plan.nodes[path] for path in sorted(paths) if path in plan.nodes)
    opaque = (node for node in nodes if not node.is_container and flow_of(plan).uses_of(node)[1] is None)
    return [f"{_title(node)} may use it in code" for node in opaque]


def _title(node: PlannedNode) -> str:
    return without_root(node.path).replace(">", " › ") or "the graph"


def _sites(plan: Plan, name: str, roles: Collection[str]) -> dict[Place, _Site]:
    sites: dict[Place, _Site] = {}
    for node in (plan.root, *plan.nodes.values()):
        for place, site, point in (*_setting_sites(node, name, roles), *_edge_sites(node, name)):
            sites.setdefault(place, site).points.append(point)
    return sites


def _setting_sites(node: PlannedNode, name: str, roles: Collection[str]) -> Iterator[tuple[Place, _Site, _Point]]:
    """Values that a rule or the node hides count too, as they may come into effect again."""
    kind = node.sound_kind
    if kind is None:
        return
    after_pass = kind.pass_conditions(node) if issubclass(kind, Container) else {}
    for key, origins in node.origins.items():
        point = (f"{node.path}>{start_of(node)}", False) if key in after_pass else (node.path, False)
        for rank, origin in enumerate(origins if key not in ("nodes", "edges") else ()):
            found = mentions_in(kind, origin.place.key, origin.value)
            if rank == 0 and key in node.config and not any(each.startswith(f"{key}.") for each in node.origins):
                found += mentions_in(kind, key, node.config[key])
            if used := {each.role for each in found if each.field == name and each.role in roles}:
                title = f"{_title(node)} ({key})"
                site = _Site(title, setting_schema(kind, key), only_names=used == {"names"})
                if "." not in key and (file := named_file(origin.value)) and not rank:
                    yield Place(text_file(file, node.folder_of(key))), site, point
                else:
                    yield origin.place, site, point


def _edge_sites(owner: PlannedNode, name: str) -> Iterator[tuple[Place, _Site, _Point]]:
    for edge in owner.body.edges if owner.body else ():
        assert owner.body
        for key, value in (("keys", edge.keys), ("when", edge.when and edge.when.text)):
            if value and any(each.field == name for each in mentions_by(EDGE_SCHEMAS[key], value)):
                place = replace(owner.body.edges_place, edge=edge.index, key=key)
                point = (f"{owner.path}>{edge.source}", not edge.on_error)
                yield place, _Site(f"the edge {edge} ({key})", EDGE_SCHEMAS[key]), point


def _reached(plan: Plan, name: str, starts: Iterable[str], writers: Collection[str]) -> set[_Point]:
    """Where the values that `starts` write get to, before one of `writers` replaces them."""
    # What a delegate writes stays with its agent.
    outer = (takewhile(lambda node: node.is_container, plan.around(plan.nodes[path])) for path in writers)
    holders = {each.path for containers in outer for each in containers}
    steps: dict[_Point, list[_Point]] = {}

    def step(source: _Point, target: _Point) -> None:
        steps.setdefault(source, []).append(target)

    for node in (plan.root, *plan.nodes.values()):
        if node.path not in writers and node.path not in holders:
            step((node.path, False), (node.path, True))
        if node.body and node.is_container:
            start = f"{node.path}>{start_of(node)}"
            step((node.path, False), (start, True))
            step((start, False), (start, True))
            for edge in node.body.edges:
                target = (f"{node.path}>{edge.target}", False)
                if edge.keys is None or name in edge.keys:
                    step((f"{node.path}>{edge.source}", not edge.on_error), target)
                if edge.target not in node.body.nodes:
                    step(target, (node.path, True))
    pending = [(path, True) for path in starts]
    seen = set(pending)
    while pending:
        fresh = set(steps.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return seen


def _rewrite(
    result: FieldRenamed, document_at: DocumentAt, place: Place, site: _Site, respell: Callable[[Mention], str]
) -> None:
    try:
        document = result.documents.get(place.file) or document_at(place)
    except StudioError:
        result.missed.append(f"{site.title} is in a file that cannot be edited here")
        return
    owner, text = place.declaration, text_in(document)
    if text is not None:
        written = {place.key: text}
    elif place.edge is not None:
        written = document.edges(owner)[place.edge]
    else:
        written = document.config(owner) if place.rule is None else document.rules(owner)[place.rule]["set"]
    settings = _with_setting_respelled(written, place.key, site.schema, respell)
    if settings == written:
        result.missed.append(f"{site.title} takes the name from a var or a text file")
        return
    if text is not None and place.file:
        document = text_document(settings[place.key], place.file)
    elif place.edge is not None:
        document = update_edge(document, owner, place.edge, {place.key: settings[place.key]})
    elif place.rule is not None:
        document = update_rule(document, owner, place.rule, {"set": settings})
    else:
        document = with_config(document, owner, {**dict.fromkeys(written.keys() - settings.keys(), REMOVE), **settings})
    result.documents[place.file] = document
    result.followed.append(site.title)


def _with_setting_respelled(settings: Tree, key: str, schema: Schema, respell: Callable[[Mention], str]) -> Tree:
    """A dotted key may itself hold the name."""
    if key not in settings:
        return settings
    value, names = respelled(schema, as_whole(key, settings[key]), respell), key.split(".")
    for depth in range(1, len(names)):
        ((names[depth], value),) = value.items()
    return dict((".".join(names), value) if name == key else (name, item) for name, item in settings.items())
