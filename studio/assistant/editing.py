"""Edits as a model writes them, carried out by the window's own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from studio import edits
from studio.base.names import child_key, endpoint, split_key
from studio.base.problems import StudioError, choices_hint, missing_name, suggestion
from studio.base.values import Json
from studio.document.document import Document, is_node
from studio.document.shape import usable_tree
from studio.document.tree import REMOVE, changed, with_root
from studio.edits.bodies import edge_scope, free_name, holder, node_scope, with_members
from studio.runs.identity import with_needed_id

Edit = Mapping[str, Json]
_FIELDS = ("type", "template", "title", "description", "sealed")
_EDGE_KEYS = ("keys", "when", "choice", "on", "trigger", "break")
_ROOT_KEYS = ("name", "description", "inputs", "keep", "vars", "attributes", "reducers", "max_rounds", "triggers")


def edited(document: Document, wanted: Sequence[Edit]) -> Document:
    """Raises `StudioError` at the first edit that cannot be made."""
    for number, edit in enumerate(wanted, 1):
        with _blamed(f"edit {number}"):
            make, required, optional = _OPS.get(edit.get("op", ""), (None, (), ()))
            if make is None:
                raise StudioError(f"there is no op '{edit.get('op', '')}'{choices_hint(str(edit.get('op')), _OPS)}")
            for key in edit.keys() - {"op", *required, *optional}:
                raise StudioError(f"{edit['op']} has no key '{key}'{choices_hint(key, (*required, *optional))}")
            for key in (key for key in required if key not in edit):
                raise StudioError(f"{edit['op']} needs '{key}'")
            document = make(document, edit)
            usable_tree(document.data, None)
    return document


@contextmanager
def _blamed(place: str) -> Iterator[None]:
    try:
        yield
    except StudioError as error:
        raise StudioError(f"{place}: {error}") from None
    except (TypeError, AttributeError, LookupError, ValueError):
        raise StudioError(f"{place}: one of its values is of the wrong kind; describe() shows each op") from None


def key_of(document: Document, path: str) -> str:
    """The declaration of the node at `path`, which inside an instance of a template lies in that template."""
    key = ""
    for name in _names(document, path):
        if name.startswith("@") and not key:
            known, what, key = list(document.templates), "template", name
        else:
            scope = node_scope(document, key)
            known, what, key = list(document.node_indexes(scope)), "node", child_key(scope, name)
        if name.removeprefix("@") not in known:
            elsewhere = [each for each, _ in document.walk() if split_key(each)[1] == name][:3]
            hint = f"; there is {' and '.join(elsewhere)}" if elsewhere else ""
            raise StudioError(missing_name(what, name.removeprefix("@"), known) + hint)
    return key


def _names(document: Document, path: str) -> list[str]:
    names = [name.strip() for name in path.split(">") if name.strip()]
    return names[1:] if names[:1] == [document.name] and names[0] not in document.node_indexes() else names


def _node(document: Document, edit: Edit) -> str:
    if not (key := key_of(document, edit["node"])):
        raise StudioError("name a node; the op root changes the graph itself")
    return key


def _scope(document: Document, edit: Edit) -> str:
    return key_of(document, edit.get("in") or "")


def _add(document: Document, edit: Edit) -> Document:
    if not is_node(node := edit["node"]):
        raise StudioError('node must be an object such as {"name": "critic", "type": "agent", "config": {}}')
    if beside := [key for key in node if key not in ("name", "config", "rules", *_FIELDS) and key[:2] != "x-"]:
        raise StudioError(f"a node's settings, such as {beside[0]}, go inside its config")
    scope = node_scope(document, _scope(document, edit))
    named = {**node, "name": free_name(node["name"], document.node_indexes(scope))}
    return with_members(document, scope, [*document.nodes(scope), named])


def _set(document: Document, edit: Edit) -> Document:
    key, names = _node(document, edit), _names(document, edit["node"])
    fields = {name: edit[name] for name in _FIELDS if name in edit}
    if key != ">".join(names) and not names[0].startswith("@"):  # Other instances share that declaration.
        if fields:
            raise StudioError(f"a template gives this node; to change its {', '.join(fields)}, name it as {key}")
        for name, value in edit.get("config", {}).items():
            document = edits.set_only_here(document, "", ">".join(names), name, value)
        return document
    for name, value in fields.items():
        document = edits.set_field(document, key, name, value)
    for name, value in edit.get("config", {}).items():
        document = edits.set_config(document, key, name, REMOVE if value is None else value)
    return document


def ends_of(document: Document, edit: Edit) -> tuple[str, str, str]:
    """The scope of an edge, its source and its target. An end may be written as a path."""
    (first, source), (second, target) = (split_key(">".join(_names(document, edit[end]))) for end in ("from", "to"))
    if first and second and first != second:
        raise StudioError("an edge joins neighbours; lead it to the container, and inside from that one's port")
    return key_of(document, edit.get("in") or first or second), endpoint(source), endpoint(target)


def edges_between(document: Document, scope: str, source: str, target: str) -> dict[int, Json]:
    written = enumerate(document.edges(edge_scope(document, scope)))
    return {index: edge for index, edge in written if (edge["from"], edge["to"]) == (source, target)}


def _connect(document: Document, edit: Edit) -> Document:
    (scope, *ends), options = ends_of(document, edit), {key: edit[key] for key in _EDGE_KEYS if key in edit}
    for index, edge in edges_between(document, scope, *ends).items():
        if edge.get("on") == options.get("on") and edge.get("choice") in (
            None,
            options.get("choice", edge.get("choice")),
        ):
            return edits.update_edge(document, scope, index, options)
    try:
        return edits.add_edge(document, scope, ends[0], ends[1], options)
    except StudioError as error:
        names = document.node_indexes(node_scope(document, scope))
        hints = (suggestion(end, names) for end in ends if f"no node '{end}'" in str(error))
        raise StudioError(f"{error}{next(hints, '')}") from None


def _disconnect(document: Document, edit: Edit) -> Document:
    scope, source, target = ends_of(document, edit)
    found = edges_between(document, scope, source, target)
    chosen = [index for index, edge in found.items() if all(edge.get(k) == edit[k] for k in _EDGE_KEYS if k in edit)]
    if not chosen:
        known = (f"{edge['from']} → {edge['to']}" for edge in document.edges(edge_scope(document, scope)))
        raise StudioError(missing_name("such edge as", f"{source} → {target}", known))
    return edits.remove_edges(document, scope, chosen)


def _remove(document: Document, edit: Edit) -> Document:
    scope, name = split_key(_node(document, edit))
    return edits.remove_template(document, name[1:]) if name[0] == "@" else edits.remove_nodes(document, scope, [name])


def _rename(document: Document, edit: Edit) -> Document:
    if split_key(key := _node(document, edit))[1].startswith("@"):
        return edits.rename_template(document, key[1:], edit["to"].removeprefix("@"))
    return edits.rename_node(document, key, split_key(edit["to"])[1])


def _group(document: Document, edit: Edit) -> Document:
    return edits.group(document, _scope(document, edit), edit["nodes"], edit.get("type", ""), edit["name"]).document


def _rule(document: Document, edit: Edit) -> Document:
    owner, rule = _scope(document, edit), edit["rule"]
    if "number" not in edit:
        return edits.add_rule(document, owner, rule)
    document = edits.remove_rule(document, owner, edit["number"] - 1)
    return document if rule is None else edits.add_rule(document, owner, rule, edit["number"] - 1)


def _template(document: Document, edit: Edit) -> Document:
    if "from" in edit:
        return edits.save_as_template(document, key_of(document, edit["from"]), edit["name"])
    if not isinstance(edit.get("template"), dict):
        raise StudioError('give the template as {"type", "config"}, or "from", the node to make it of')
    name = free_name(edit["name"].removeprefix("@"), (), "template")
    return with_root(document, {"templates": {**document.templates, name: edit["template"]}})


def _resource(document: Document, edit: Edit) -> Document:
    scope, name, given = _scope(document, edit), edit["name"], edit["resource"]
    old = document.resources(holder(document, scope, "resources") or scope)
    if given is None:
        if name not in old:
            raise StudioError(missing_name("resource", name, old))
        return edits.remove_resource(document, scope, name)
    kept = old.get(name, {}) if given.get("type") in (None, old.get(name, {}).get("type")) else {}
    return edits.set_resource(document, scope, name, _merged(kept, given))


def _root(document: Document, edit: Edit) -> Document:
    for key, value in edit["set"].items():
        name, _, entry = key.partition(".")
        value = _merged(document.data.get(name) or {}, {entry: value}) if entry else value
        if name not in _ROOT_KEYS and not name.startswith("x-"):
            raise StudioError(f"root cannot set '{name}'{choices_hint(name, _ROOT_KEYS)}")
        document = edits.set_field(document, "", name, value)
    return with_needed_id(document)


def _merged(old: Json, new: Json) -> Json:
    return changed(old, {key: REMOVE if value is None else value for key, value in new.items()})


_OPS: dict[str, tuple[Callable[[Document, Edit], Document] | None, tuple[str, ...], tuple[str, ...]]] = {
    "add": (_add, ("node",), ("in",)),
    "set": (_set, ("node",), ("config", *_FIELDS)),
    "connect": (_connect, ("from", "to"), ("in", *_EDGE_KEYS)),
    "disconnect": (_disconnect, ("from", "to"), ("in", *_EDGE_KEYS)),
    "remove": (_remove, ("node",), ()),
    "rename": (_rename, ("node", "to"), ()),
    "group": (_group, ("nodes", "name"), ("type", "in")),
    "rule": (_rule, ("rule",), ("number", "in")),
    "template": (_template, ("name",), ("template", "from")),
    "resource": (_resource, ("name", "resource"), ("in",)),
    "root": (_root, ("set",), ()),
}
