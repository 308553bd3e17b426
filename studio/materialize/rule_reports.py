"""What each rule did, and why one did nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from studio.base.problems import Place, Problem, suggestion
from studio.materialize.diagnosis import Diagnosis
from studio.materialize.resolution import Resolved
from studio.materialize.rules import Rule, RuleSet
from studio.materialize.validation import config_keys
from studio.sdk.plan import Plan, PlannedNode, RuleReport
from studio.sdk.registry import node_types

_DIAGNOSES = 20
"""Finding the cause takes a walk over the plan, so only the first idle rules get one."""


@dataclass(slots=True)
class _Tally:
    rule: Rule
    owner: str
    matched: list[str] = field(default_factory=list)
    won: list[str] = field(default_factory=list)
    changes: bool = False
    sample: Resolved | None = None


class RuleAudit:
    def __init__(self, rule_sets: Mapping[RuleSet, str], uses: Mapping[Resolved, Sequence[PlannedNode]]) -> None:
        self._rule_sets = rule_sets
        self._uses = uses
        self._tallies: dict[Place, _Tally] = {}
        by_rule = {
            rule: self._tallies.setdefault(rule.place, _Tally(rule, owner))
            for rule_set, owner in rule_sets.items()
            for rule in rule_set.rules
        }
        for resolved, nodes in uses.items():
            if resolved.rules:
                _count(resolved, [node.path for node in nodes], by_rule)

    def reports(self) -> list[RuleReport]:
        return [RuleReport(place, tally.matched, tally.won) for place, tally in self._tallies.items()]

    def errors(self) -> list[Problem]:
        return [problem for rule_set in self._rule_sets for problem in rule_set.problems()]

    def warnings(self, plan: Plan) -> Iterator[Problem]:
        broken = {replace(problem.place, key="") for problem in self.errors()}
        diagnosis, idle = Diagnosis(plan), 0
        for place, tally in self._tallies.items():
            if place in broken:
                continue
            yield from (strays := list(self._stray_keys(tally)))
            if not tally.changes and not (strays and len(strays) == len(tally.rule.offers)):
                idle += 1
                cause = f": {_why_idle(tally, diagnosis)}" if idle <= _DIAGNOSES else ""
                yield Problem(f"this rule changes nothing{cause}", place, severity="warning")

    @cached_property
    def _all_keys(self) -> set[str]:
        kinds = {*node_types().values(), *(nodes[0].kind for nodes in self._uses.values())}
        return {key for kind in kinds if kind for key in config_keys(kind.Config)}

    def _stray_keys(self, tally: _Tally) -> Iterator[Problem]:
        for offer in tally.rule.offers:
            if not (tally.sample and offer.key in tally.sample.config) and offer.key not in self._all_keys:
                message = f"no node type has a setting '{offer.key}'{suggestion(offer.key, self._all_keys)}"
                yield Problem(message, offer.origin.place, severity="warning")


def _count(resolved: Resolved, paths: list[str], by_rule: Mapping[Rule, _Tally]) -> None:
    for rule in resolved.rules:
        tally = by_rule[rule]
        tally.matched += paths
        tally.sample = resolved
    winning = set()
    for key, offer in resolved.winners.items():
        if offer.rule:
            tally = by_rule[offer.rule]
            if offer.rule not in winning:
                winning.add(offer.rule)
                tally.won += paths
            if not tally.changes:
                origins = resolved.origins[key]
                tally.changes = len(origins) == 1 or _differ(origins[0].value, origins[1].value)
                # Equal text may mean something else in another file.
                tally.changes = tally.changes or origins[0].place.file != origins[1].place.file


def _differ(first: object, second: object) -> bool:
    try:
        return bool(first != second) or type(first) is not type(second)
    except Exception:  # A Python object's comparison may do anything.
        return True


def _why_idle(tally: _Tally, diagnosis: Diagnosis) -> str:
    rule = tally.rule
    if not rule.offers:
        return "it sets no key"
    if tally.won:
        return f"every node that it matches already has that value, such as {tally.won[0]}"
    if tally.sample:
        winners = (tally.sample.winners.get(offer.origin.place.key.strip()) for offer in rule.offers)
        label = next((offer.origin.label for offer in winners if offer), "a stronger value")
        by = label.replace("this node", "the node's own value")
        return f"it is overruled wherever it matches, for example by {by} at {tally.matched[-1]}"
    return diagnosis.why_unmatched(rule, tally.owner)
