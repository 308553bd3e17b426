"""What one setting of a node can read. Uses no Qt."""

from collections.abc import Mapping, Sequence

from studio.base.values import Json
from studio.editor.forms.context import INPUT, Arriving
from studio.editor.inspector.destinations import View
from studio.materialize.field_use import fields_reaching
from studio.materialize.mentions import setting_schema
from studio.sdk.container import Container
from studio.sdk.plan import Plan, PlannedNode


def arriving_at(plan: Plan, *paths: str) -> Arriving:
    """What reaches any of these nodes or ports."""
    reaches = [fields_reaching(plan, path) for path in paths]
    sources = {name: ", ".join(origins) or INPUT for reach in reaches for name, origins in reach.fields.items()}
    maybe = {name for reach in reaches for name in reach.maybe}
    return Arriving(sources, any(reach.open for reach in reaches), maybe=maybe)


def arriving_for(view: View, nodes: Sequence[PlannedNode], key: str, last: Mapping[str, Json]) -> Arriving:
    node = nodes[0]
    paths = [each.path for each in nodes[:20]]
    added: Sequence[str] = ["role_name"] if "role_name" in getattr(type(node.settings), "model_fields", ()) else []
    kind = node.kind
    if kind and issubclass(kind, Container) and kind.start in kind.ends and _is_condition(kind, key):
        paths += [f"{node.path}>{kind.start}"]  # It is tested after a pass.
        added = kind.context_names(node.settings) if node.settings else ()
    arriving = arriving_at(view.plan, *paths)
    samples = {"role_name": node.config.get("role_name") or node.name} if "role_name" in added else {}
    for each in (view.plan.root, *view.holders(node), node):
        if isinstance(attributes := each.config.get("attributes"), Mapping):
            samples |= attributes
    samples = {**last, **samples}
    sources = {**arriving.sources, **dict.fromkeys(added, "this node")}
    # Before it is connected, nothing can be said of what will arrive.
    return Arriving(sources, arriving.open or not node.incoming, samples, arriving.maybe)


def _is_condition(kind: type[Container], key: str) -> bool:
    return setting_schema(kind, key).get("x-editor") == "expression"
