"""Words the warnings about loops and bodies that cannot do what they seem to."""

from collections.abc import Iterator

from studio.base.expressions import parse_expression
from studio.base.problems import Problem
from studio.materialize.mentions import expression_fields, mentions_in
from studio.materialize.order import running_order, unconditional_edges
from studio.sdk.container import Container
from studio.sdk.plan import PlannedBody, PlannedNode


def idle_body_problem(owner: PlannedNode, body: PlannedBody) -> Problem | None:
    """A container that holds nothing, or that is made to repeat and cannot."""
    kind = owner.kind
    assert kind is not None and issubclass(kind, Container)
    if not body.nodes:
        return owner.problem("it is empty, so it does nothing; put a node inside", severity="warning")
    if kind.start not in kind.ends or not body.edges:
        return None
    reached = running_order(body, kind.start)
    returning = [edge for edge in body.edges if edge.target in kind.ends and edge.source in reached]
    if not any(edge.target == kind.start and edge.trigger for edge in returning):
        loss = "" if returning else " and keeps nothing of it"
        message = f"no edge leads back to {kind.start}, so this loop ends after one pass{loss}"
        return owner.problem(message, severity="warning")
    if all(edge.target == kind.start for edge in returning):
        return None
    certain, starting = {kind.start}, {edge for edge in unconditional_edges(body) if edge.trigger}
    for name in reached:
        if any(edge.source in certain and edge in starting for edge in body.nodes[name].incoming):
            certain.add(name)
    for edge in returning:
        if edge.target != kind.start and edge.source in certain and edge in starting:
            message = f"{edge} fires in every pass, so this loop never goes back to {kind.start}; give it a condition"
            return owner.problem(message, severity="warning")
    return None


def read_by_conditions(owner: PlannedNode) -> Iterator[tuple[str, list[str], list[str]]]:
    """For each condition that is tested after a pass: its key, the fields that it needs, and all that it names."""
    if owner.kind and issubclass(owner.kind, Container):
        for key, text in owner.kind.pass_conditions(owner).items():
            needed = sorted(parse_expression(text).names)
            yield key, needed, list(dict.fromkeys([*needed, *(each.field for each in expression_fields(text))]))


def first_pass_problem(node: PlannedNode, name: str, *, may_be_input: bool) -> Problem:
    assert node.kind is not None
    found = ((key, each) for key, value in node.config.items() for each in mentions_in(node.kind, key, value))
    key, style = next(((key, each.style) for key, each in found if each.field == name), ("", ""))
    cure = {"placeholder": f"write {{{name}?}}", "expression": f'write get("{name}")'}.get(style, "write it earlier")
    also = ", or give it in the input" if may_be_input else ""
    return node.problem(f"the field '{name}' is missing in the first pass, as it is written later; {cure}{also}", key)
