"""Which settings differ between the graphs of two stored runs."""

from contextlib import suppress
from typing import NamedTuple

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.exchange.diff.changes import NOT_SET, Change, changes_between
from studio.exchange.diff.facts import facts_of
from studio.runs.origin import Origin


class Changed(NamedTuple):
    where: str
    is_path: bool
    first: dict[str, Json]
    second: dict[str, Json]


def changed_settings(first: Origin, second: Origin) -> list[Changed]:
    one, other = (
        {"model": each.model or "the default", **{f"${{{name}}}": item for name, item in each.vars.items()}}
        for each in (first, second)
    )
    changes = [Changed("the run", False, one, other)] if one != other else []
    with suppress(StudioError):  # Its graph held Python objects.
        found = changes_between(facts_of(first.plan()), facts_of(second.plan()))
        changes += (_sides(each) for each in found if each.verb == "changed" or each.edge)
    return changes


def _sides(change: Change) -> Changed:
    first = {each.key: each.before for each in change.differences if each.before is not NOT_SET}
    second = {each.key: each.after for each in change.differences if each.after is not NOT_SET}
    if change.verb != "changed":
        (first if change.verb == "removed" else second)["edge"] = "there"
    return Changed(change.title, bool(change.path or change.edge), first, second)
