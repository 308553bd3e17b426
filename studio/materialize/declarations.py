"""Nodes and templates as they are written, each joined with the templates that it derives from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from studio.base.names import DELEGATES
from studio.base.problems import Place, Problem, choices_hint
from studio.base.values import Json
from studio.materialize.scopes import NOTHING, Scope, Unit
from studio.materialize.validation import takes_key, unknown_key
from studio.sdk.container import Container
from studio.sdk.node import Node
from studio.sdk.plan import Origin
from studio.sdk.registry import node_types, plain_container


@dataclass(eq=False, slots=True)
class Offer:
    """A value that a node, template or rule gives for one key."""

    origin: Origin
    key: str
    entry: tuple[str, ...]
    """For a dotted key, the parts after the first."""
    unit: Unit
    rule: Any = None
    scope: Scope | None = None
    """Where a rule's names resolve. Those of a node or template resolve where the node stands."""
    plain: bool | None = None
    """Whether the value needs no replacing. Found on first use."""


@dataclass(frozen=True, eq=False, slots=True)
class Layers:
    """A type, and what a template chain and a node give it. Nodes that give nothing share their template's."""

    kind: type[Node] | None
    type_name: str
    offers: tuple[Offer, ...] = ()
    """Weakest first."""


@dataclass(frozen=True, eq=False, slots=True)
class RuleList:
    written: Sequence[Mapping[str, Any]]
    place: Place
    unit: Unit


@dataclass(eq=False, slots=True)
class Declaration:
    name: str
    place: Place
    layers: Layers
    templates: tuple[str, ...]
    rule_lists: tuple[RuleList, ...]
    """Its templates' rules, then its own."""
    title: str
    sealed: bool
    is_container: bool
    problems: list[Problem]
    """Those of this declaration alone."""
    description: str


def declare(written: Mapping[str, Any], name: str, place: Place, unit: Unit, base: Declaration | None) -> Declaration:
    """`base` is the template that it names, if that was found."""
    problems: list[Problem] = []
    layers = base.layers if base else _typed(written, place, problems)
    is_template = place.declaration == f"@{name}"
    if config := written.get("config"):
        label = f"template {name}" if is_template else "this node"
        origins = (
            Origin("template" if is_template else "node", label, Place(place.file, place.declaration, key), value)
            for key, value in config.items()
        )
        offers = [offer for offer in offers_of(origins, unit) if _is_known(offer, layers, problems)]
        layers = Layers(layers.kind, layers.type_name, (*layers.offers, *offers))
    is_container = layers.kind is not None and issubclass(layers.kind, Container)
    rule_lists = base.rule_lists if base else ()
    if written.get("rules") and isinstance(written["rules"], list):
        rule_lists = (*rule_lists, RuleList(written["rules"], place, unit))
        if layers.kind and not (is_container or any(offer.key == DELEGATES for offer in layers.offers)):
            problems.append(Problem("only a container can have rules: they apply to the nodes inside it", place))
    templates = (written["template"].strip(), *(base.templates if base else ())) if written.get("template") else ()
    sealed = written.get("sealed", base.sealed if base else False)
    about = str(written.get("description") or (base.description if base else ""))
    title = written.get("title") or ""
    return Declaration(name, place, layers, templates, rule_lists, title, bool(sealed), is_container, problems, about)


def offers_of(origins: Iterable[Origin], unit: Unit, rule: Any = None, scope: Scope | None = None) -> list[Offer]:
    """One layer's offers. A dotted key comes after the whole key, so that it sets an entry of it."""
    offers = []
    for origin in origins:
        written = str(origin.place.key).strip()
        if not written.startswith("x-"):
            key, *entry = written.split(".")
            offers.append(Offer(origin, key, tuple(entry), unit, rule, scope))
    offers.sort(key=lambda offer: len(offer.entry))
    return offers


def declare_root(attributes: Json, reducers: Json, max_rounds: Json, unit: Unit) -> Layers:
    """What a file's root keys give to the container that runs it."""
    origins = (
        Origin("node", "this file", Place(unit.file, "", key), value)
        for key, value in {"attributes": attributes, "reducers": reducers, "max_rounds": max_rounds}.items()
        if value is not None
    )
    kind = plain_container()
    return Layers(kind, kind.type_name, tuple(offers_of(origins, unit)))


def _typed(written: Mapping[str, Any], place: Place, problems: list[Problem]) -> Layers:
    given = written.get("type")
    if isinstance(given, type):
        return Layers(given, getattr(given, "type_name", ""))
    if given is None:
        return Layers(None, "")
    known = node_types()
    name = given.strip().lower()
    if name not in known:
        problems.append(Problem(f"there is no node type '{given}'{choices_hint(given, known)}", place))
    return Layers(known.get(name), name)


def _is_known(offer: Offer, layers: Layers, problems: list[Problem]) -> bool:
    if layers.kind is None or takes_key(layers.kind.Config, offer.key):
        return True
    problems.append(
        Problem(unknown_key(layers.kind.Config, offer.key, f"the type '{layers.type_name}'"), offer.origin.place)
    )
    return False


def part(data: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return data.get(key) or NOTHING
