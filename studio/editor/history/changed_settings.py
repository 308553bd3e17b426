"""Which settings differ between the graphs of two stored runs. Uses no Qt."""

from collections.abc import Iterator
from typing import NamedTuple

from studio.api.runs import Setup
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.kit.wording import below_root
from studio.materialize.explain import explain


class Changed(NamedTuple):
    where: str
    first: dict[str, Json]
    second: dict[str, Json]
    """Both hold only the keys that differ."""


def changed_settings(first: Setup, second: Setup) -> list[Changed]:
    one, other = dict(_settings(first)), dict(_settings(second))
    changes = []
    for where in (each for each in one if each in other):
        a, b = one[where], other[where]
        if keys := [key for key in {**a, **b} if repr(a.get(key)) != repr(b.get(key))]:
            changes.append(Changed(where, *({key: side[key] for key in keys if key in side} for side in (a, b))))
    return changes


def _settings(setup: Setup) -> Iterator[tuple[str, dict[str, Json]]]:
    yield (
        "The run",
        {"model": setup.model or "the default", **{f"${{{name}}}": item for name, item in setup.vars.items()}},
    )
    try:
        plan = setup.plan()
    except StudioError:  # Its graph held Python objects.
        return
    for resource in plan.resources:
        yield f"Resource {resource.name}", dict(resource.config)
    for path, node in explain(plan).items():
        yield below_root(path), {"type": node["type"], **node["defaults"], **node["config"]}
    for owner in (plan.root, *plan.nodes.values()):
        edges = {
            str(edge): ", ".join([f"when {edge.when or 'always'}", *(edge.keys or ())])
            for edge in (owner.body.edges if owner.body else ())
        }
        if edges:
            yield f"Edges of {below_root(owner.path) or 'the graph'}", edges
