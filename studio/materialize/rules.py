"""The rules in force at a place in the tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from studio.base.problems import GraphError, Place, Problem, StudioError
from studio.base.variables import substitute
from studio.document.spec import RuleSpec, read_spec
from studio.materialize.declarations import Declaration, Offer, RuleList, offers_of
from studio.materialize.memo import Memo
from studio.materialize.scopes import Scope
from studio.materialize.selectors import Matcher, listed
from studio.materialize.validation import takes_key
from studio.sdk.node import Node
from studio.sdk.plan import Origin


@dataclass(eq=False, slots=True)
class Rule:
    """One written rule, with its names bound at one placement of its owner."""

    place: Place
    selector: Mapping[str, Any]
    overrides: bool
    selects: bool
    offers: list[Offer] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    _taken: dict[type[Node], list[Offer]] = field(default_factory=dict)

    def offers_for(self, kind: type[Node]) -> list[Offer]:
        """Its offers without the keys that `kind` lacks."""
        if kind not in self._taken:
            self._taken[kind] = [offer for offer in self.offers if takes_key(kind.Config, offer.key)]
        return self._taken[kind]


class RuleSet:
    """The enabled rules of one `rules` list."""

    def __init__(self, listing: RuleList, scope: Scope, memo: Memo) -> None:
        self.rules = [
            memo.get(
                ("rule", id(written), index, listing.place, listing.unit, scope), _bind, written, index, listing, scope
            )
            for index, written in enumerate(listing.written)
            if not isinstance(written, dict) or written.get("enabled") is not False
        ]
        self._usable = [rule for rule in self.rules if not rule.problems]
        self.matcher = Matcher([rule.selector for rule in self._usable])
        self._picked: dict[tuple[int, type[Node]], tuple[Rule, ...]] = {}

    def pick(self, state: int, declaration: Declaration, kind: type[Node], path: str) -> tuple[Rule, ...]:
        """The rules that select a node and have a key for it, earliest first."""
        mask = self.matcher.match(state, declaration.name, kind, declaration.templates, path)
        picked = self._picked.get((mask, kind))
        if picked is None:
            rules = (self._usable[index] for index in self.matcher.indexes(mask))
            picked = self._picked[mask, kind] = tuple(rule for rule in rules if rule.offers_for(kind))
        return picked

    def problems(self) -> list[Problem]:
        unbound = [problem for rule in self.rules for problem in rule.problems]
        return unbound + [Problem(text, self._usable[index].place) for index, text in self.matcher.errors.items()]


def by_strength(own: Sequence[Offer], rules: Sequence[Rule], kind: type[Node]) -> list[Offer]:
    """Every offer for a node, weakest first, given the rules that picked it in their order."""
    if not rules:
        return list(own)
    tiers: tuple[list[Offer], ...] = ([], [], list(own), [], [])
    for rule in rules:
        tiers[3 * rule.overrides + rule.selects].extend(rule.offers_for(kind))
    return [offer for tier in tiers for offer in tier]


def _bind(written: Mapping[str, Any], index: int, listing: RuleList, scope: Scope) -> Rule:
    place = replace(listing.place, rule=index)
    try:
        spec, selector = _read(written, place, scope.vars_for(listing.unit))
    except GraphError as error:
        return Rule(place, {}, overrides=False, selects=False, problems=list(error.problems))
    overrides = spec.mode == "override"
    rule = Rule(place, selector, overrides, selects=spec.select is not None)
    label = f"rule {index + 1}" + (f" of {place.declaration}" if place.declaration else "")
    origins = (
        Origin("override" if overrides else "default", label, replace(place, key=key), value)
        for key, value in (written["set"].items() if spec.enabled else ())
    )
    rule.offers = offers_of(origins, listing.unit, rule, scope)
    return rule


def _read(written: Any, place: Place, variables: Mapping[str, Any]) -> tuple[RuleSpec, dict[str, Any]]:
    """The rule, and its selector with vars replaced."""
    live: dict[str, Any] = {}
    if isinstance(written, dict) and isinstance(select := written.get("select"), dict):
        # Classes and functions, which only a rule made in Python holds, pass unchecked.
        live = {key: value for key, value in select.items() if any(map(callable, listed(value)))}
        try:
            select = substitute({key: value for key, value in select.items() if key not in live}, variables)
        except StudioError as error:
            raise GraphError(Problem(str(error), place)) from error
        written = {**written, "select": select}
    spec, problems = read_spec(RuleSpec, written, place)
    if spec is None:
        raise GraphError(*problems)
    return spec, {**(vars(spec.select) if spec.select else {}), **live}
