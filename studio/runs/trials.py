"""Readies a trial, and refuses one whose result would rest on a value that only a side effect can give."""

from collections.abc import Collection, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from studio.base.problems import GraphError, Problem
from studio.base.values import Json
from studio.runs.answers import Answers, answer_keys, tidy_key
from studio.sdk.plan import Plan, PlannedEdge, PlannedNode
from studio.sdk.resource import Host


class _Gap(NamedTuple):
    """A field that a node with side effects would write, and that no stand-in gives."""

    node: PlannedNode
    field: str
    reader: str
    """The path of a later node that names it. Empty if it only reaches the result, or nothing."""
    reaches_end: bool = False
    is_guess: bool = False
    """The node's code does not show what it writes, and nothing else in the graph writes this."""


_gaps: WeakKeyDictionary[Plan, list[_Gap]] = WeakKeyDictionary()


def ready_trial(
    plan: Plan, host: Host, given: Collection[str], scored: Collection[str] = (), skipped: Collection[str] = ()
) -> None:
    """`given` are the input's fields, `scored` those that a score names, and `skipped` paths that will not run."""
    if not host.trial:
        return
    if plan not in _gaps:
        _gaps[plan] = [gap for node in plan.nodes.values() if has_side_effects(node) for gap in _gaps_of(plan, node)]
    unmet = (*skipped, *(host.recorded or ()))
    gaps = [
        gap
        for gap in _gaps[plan]
        if not (gap.is_guess and gap.field in given) and not any(f"{gap.node.path}>".startswith(f"{p}>") for p in unmet)
    ]
    if host.dry_run and gaps:
        from studio.plugins.agent import made_up_value

        made_up: dict[str, dict[str, object]] = {}
        for gap in (gap for gap in gaps if gap.field):
            made_up.setdefault(gap.node.path, {})[gap.field] = made_up_value(plan, gap.node.path, gap.field)
        host.made_up = made_up
    elif faults := [_fault(gap) for gap in gaps if gap.reader or (gap.reaches_end and gap.field in scored)]:
        raise GraphError(*faults)


def assumed_answers(plan: Plan, answers: Answers | None) -> Iterator[tuple[str, Json]]:
    """Each barrier that `answers` leaves out, and what it takes in an experiment. Refuses one with nothing to take."""
    if callable(answers):
        return
    for node in plan.nodes.values():
        is_given = any(tidy_key(key) in ("*", *answer_keys(node.path)) for key in answers or ())
        if node.kind and node.kind.kind_metadata.from_person and hasattr(node.settings, "choices") and not is_given:
            if "default" not in node.config and not node.settings.choices:
                remedy = "give it a default or choices, or name it in the experiment's answers"
                raise GraphError(node.problem(f"nobody is there to answer it in an experiment: {remedy}"))
            yield node.path, node.config["default"] if "default" in node.config else node.settings.choices[0]


def has_side_effects(node: PlannedNode) -> bool:
    if (kind := node.sound_kind) is None or node.is_container or kind.works_on_copies:
        return False
    hinted = kind(node).metadata_hint().side_effects
    return bool(kind.kind_metadata.side_effects if hinted is None else hinted)


def _fault(gap: _Gap) -> Problem:
    what = f"'{gap.field}'" if gap.field else "its result"
    return gap.node.problem(
        f"a trial does not run this node, which has side effects, but {gap.reader or 'a score'} needs {what} of it. "
        'Put that in its stand_in, or set "side_effects": false if it only reads, or run live (--live, or no --trial)',
        "stand_in",
    )


def _writes(node: PlannedNode) -> Collection[str] | None:
    if node.is_container or node.kind is None:
        return ()
    known = node.kind.writes(node)
    return node.kind.guessed_fields(node)[1] if known is None else list(known)


def _gaps_of(plan: Plan, node: PlannedNode) -> Iterator[_Gap]:
    from studio.materialize.field_use import fields_reaching  # A live run does without the analysis.

    written, stand_in = _writes(node), node.kind(node).dry_run_output() if node.kind else None
    covered = {delta.key for delta in stand_in.deltas} if stand_in else set()
    if caller := next((each for each in plan.around(node) if each.delegates), None):  # Its model would be told.
        yield from (_Gap(node, field, caller.path) for field in written or [""] if not covered)
        return
    for field in sorted({*(written or ())} - covered):
        later = list(_later(plan, node, field))
        reader = next((path for path, names in later if field in names), "")
        yield _Gap(node, field, reader, any(not path for path, _ in later))
    others = [_writes(each) for each in plan.nodes.values() if each is not node and not has_side_effects(each)]
    if written is None and None not in others:
        known = covered | {name for names in others for name in names or ()}
        for path, names in _later(plan, node, None):
            arriving = fields_reaching(plan, path).fields if path else ()
            yield from (_Gap(node, name, path, is_guess=True) for name in names if name not in {*known, *arriving})


def _later(plan: Plan, node: PlannedNode, field: str | None) -> Iterator[tuple[str, Collection[str]]]:
    """What comes after `node` until `field` is written anew, and the fields that each names. No path is the end.

    Without a field, only those that it cannot do without.
    """
    from studio.materialize.field_use import fields_read

    def named_by(each: PlannedNode) -> Collection[str]:
        if each.kind is None or field is None:
            return list(each.kind.reads(each)) if each.kind else ()
        return {*fields_read(plan, each), *each.kind.guessed_fields(each)[0]}

    for owner in (*plan.around(node), plan.root):
        assert owner.body
        leaving: dict[str, list[PlannedEdge]] = {}
        for edge in owner.body.edges:
            leaving.setdefault(edge.source, []).append(edge)
        pending, seen = [edge for edge in node.outgoing if not edge.on_error], set()
        for edge in pending:
            target = owner.body.nodes.get(edge.target)
            yield f"{owner.path}>{edge.target}", _named_on(edge)
            if edge.target not in seen and not (field and edge.keys is not None and field not in edge.keys):
                seen.add(edge.target)
                for each in (target, *target.walk()) if target else ():
                    yield each.path, named_by(each)
                    yield from ((each.path, _named_on(inner)) for inner in (each.body.edges if each.body else ()))
                if not (target and field in (_writes(target) or ())):
                    pending += leaving.get(edge.target, ())
        if seen <= owner.body.nodes.keys():
            return
        yield ("", ()) if owner is plan.root else (owner.path, named_by(owner))
        node = owner


def _named_on(edge: PlannedEdge) -> Collection[str]:
    return {*(edge.keys or ()), *(edge.when.names if edge.when else ())}
