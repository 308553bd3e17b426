"""Keeps the routes of switches in step with the edges that they choose between."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from studio.base.names import child_key, endpoint
from studio.document.document import Document
from studio.document.tree import REMOVE, Tree, changed, changed_declaration
from studio.edits.bodies import effective, kind_at, with_members
from studio.sdk.registry import node_types


def _route_keys() -> list[str]:
    """Of every installed type, as a rule or a linked template does not say which it means."""
    paths = (path for kind in node_types().values() for path in kind.names_nodes)
    return list(dict.fromkeys(path.removeprefix("routes.") for path in paths if path.startswith("routes.")))


def _choices(document: Document, key: str) -> tuple[list[Tree], Any]:
    routes = _well_formed(effective(document, key, "routes"))
    return routes, effective(document, key, "default") if "default" in kind_at(document, key).names_nodes else None


def _well_formed(routes: Any) -> list[Tree]:
    return routes if isinstance(routes, list) and all(isinstance(route, dict) for route in routes) else []


def takes_routes(document: Document, key: str) -> bool:
    return bool(kind_at(document, key).names_nodes) or bool(_choices(document, key)[0])


def with_target_renamed(settings: Tree, old: str, new: str) -> Tree:
    """What a rule sets, with its routes and its default led to `new` in place of `old`."""
    return {**settings, **_redirected(_well_formed(settings.get("routes")), settings.get("default"), {old: new})}


def routed_targets(document: Document, key: str) -> set[str]:
    """The nodes between which the node at `key` chooses."""
    routes, default = _choices(document, key)
    keys = [path.removeprefix("routes.") for path in kind_at(document, key).names_nodes] or _route_keys()
    led_to = (next(filter(None, map(route.get, keys)), None) for route in routes)
    return {endpoint(name) for name in (default, *led_to) if isinstance(name, str)}


def routers(document: Document, scope: str) -> list[str]:
    """The nodes of `scope` that may have routes, whether or not an edge leads along them."""
    nodes = document.nodes(scope)
    templates = {node["template"] for node in nodes if isinstance(node.get("template"), str)}
    routing = {name for name in templates if routed_targets(document, f"@{name}")}
    return [
        node["name"]
        for node in nodes
        if str(node.get("template")) in routing or not {"routes", "default"}.isdisjoint(node.get("config") or ())
    ]


def rerouted(document: Document, key: str, node: Tree, targets: Mapping[str, str | None]) -> Tree:
    """`node`, the one at `key`, with its routes led to new targets. Those led to None are dropped."""
    changes = _redirected(*_choices(document, key), targets)
    if "default" in changes and not changes["default"]:
        inherited = "template" in node and effective(document, f"@{node['template']}", "default")
        changes["default"] = None if inherited else REMOVE
    return changed_declaration(node, {"config": changed(node.get("config") or {}, changes)}) if changes else node


def _redirected(routes: list[Tree], default: Any, targets: Mapping[str, str | None]) -> Tree:
    """The new `routes` and `default`, each only if it changes."""

    def target(name: Any) -> Any:
        return targets.get(endpoint(name), name) if isinstance(name, str) else name

    new_routes = [_followed(route, target) for route in routes]
    new_routes = [route for route in new_routes if route is not None]
    changes: Tree = {"routes": new_routes} if new_routes != routes else {}
    if target(default) != default:
        changes["default"] = target(default)
    return changes


def _followed(route: Tree, target: Callable[[Any], Any]) -> Tree | None:
    """None if a node that it needs is gone. From a list of nodes, one is just left out."""
    changes = {
        key: list(filter(None, map(target, named))) if isinstance(named, list) else target(named)
        for key in _route_keys()
        if (named := route.get(key))
    }
    return None if None in changes.values() else {**route, **changes}


def reroute(document: Document, scope: str, sources: Iterable[str], targets: Mapping[str, str | None]) -> Document:
    """Apply `rerouted` to the nodes of `scope` that are named in `sources`."""
    old, indexes = document.nodes(scope), document.node_indexes(scope)
    changes = {
        index: node
        for name in set(sources) & indexes.keys()
        if (node := rerouted(document, child_key(scope, name), old[index := indexes[name]], targets)) is not old[index]
    }
    if not changes:
        return document
    return with_members(document, scope, [changes.get(index, node) for index, node in enumerate(old)])
