"""Copies nodes with the values that rules around them gave, and keeps those values where they are pasted."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from studio import edits
from studio.base.names import child_key, is_within, without_root
from studio.base.problems import Place, counted
from studio.document.document import Document
from studio.document.tree import Tree
from studio.editor.kit.wording import listing, spaced
from studio.editor.sessions.session import Session
from studio.edits.bodies import node_scope
from studio.edits.places import Point
from studio.materialize.build import materialize
from studio.sdk.plan import Origin, PlannedNode
from studio.user.library import library_or_shipped


def copied(
    session: Session, document: Document, scope: str, names: Iterable[str], notes: Iterable[str], container: str
) -> Tree:
    """A fragment of these nodes of the container at the path `container`."""
    session.fresh_plan()
    names, rules = list(names), []
    for top in filter(None, (session.shown_plan.nodes.get(f"{container}>{name}") for name in names)):
        for node in (top, *top.walk()):
            if values := {each.place.key: each.value for each in _from_rules(node) if _stays_behind(each.place, top)}:
                select = {"path": node.path.removeprefix(f"{container}>"), "exact": True}
                rules.append({"mode": "override", "select": select, "set": values})
    return edits.copy_fragment(document, scope, names, notes, rules)


def paste(
    session: Session,
    document: Document,
    scope: str,
    fragment: Tree,
    corner: Point | None,
    container: str,
    label: str,
    notify: Callable[[str], object],
) -> list[str]:
    """Paste into the container at the path `container`, as one undo step. Gives the names of the new nodes."""
    pasted, names = edits.paste_fragment(document, scope, fragment, corner)
    if not fragment.get("edges"):  # Hand-offs that come along keep their conditions.
        pasted = edits.welcome(pasted, scope, names)
    label = f"{label} {names[0] if len(names) == 1 else counted(len(names), 'node') if names else 'note'}"
    renamed = dict(zip(Document(fragment).node_indexes(), names, strict=True))
    with session.undo_stack.one_step(label):
        session.apply(label, pasted)
        wanted = dict(_ruled_values(document, scope, fragment, renamed)) if fragment.get("rules") else {}
        missing = _unmet(session, container, wanted)
        for path, key in missing:
            top, _, inner = path.partition(">")
            owner, value = child_key(node_scope(pasted, scope), top), wanted[path, key]
            pasted = (
                edits.set_only_here(pasted, owner, inner, key, value)
                if inner
                else edits.set_config(pasted, owner, key, value)
            )
        session.apply(label, pasted)
    overruled = _unmet(session, container, wanted) if missing else []
    said = []
    if brought := [each for each in missing if each not in overruled]:
        said.append(f"The copy keeps what rules gave the original: {_listed(brought)}.")
    if overruled:
        said.append(f"A rule here overrides what rules gave the original: {_listed(overruled)}.")
    if said:
        notify("\n".join(said))
    return names


def _from_rules(node: PlannedNode) -> Iterator[Origin]:
    return (origins[0] for origins in node.origins.values() if origins[0].place.rule is not None)


def _stays_behind(rule: Place, top: PlannedNode) -> bool:
    """Rules of the copied node itself, of its templates and of its modules go with it."""
    for node in (top, *top.walk()):
        owners = [node.place.declaration, *(f"@{name.rpartition('#')[2]}" for name in node.templates)]
        is_module = node.body is not None and node.body.nodes_place == Place(rule.file)
        if is_module or (rule.declaration and any(is_within(rule.declaration, owner) for owner in owners)):
            return False
    return True


def _ruled_values(
    document: Document, scope: str, fragment: Tree, renamed: Mapping[str, str]
) -> Iterator[tuple[tuple[str, str], object]]:
    """What the fragment's own rules set, by the new path of a node and the key. A whole file has such rules too."""
    document, piece = edits.adopt(document, scope, fragment)
    alone = Document({**piece, "name": piece.get("name", "piece"), "templates": document.templates}, document.path)
    for path, node in materialize(alone, library=library_or_shipped()).nodes.items():
        top, separator, inner = without_root(path).partition(">")
        for origin in _from_rules(node):
            if (origin.place.file, origin.place.declaration) == (document.path, ""):
                yield (renamed[top] + separator + inner, origin.place.key), origin.value


def _unmet(session: Session, container: str, wanted: Mapping[tuple[str, str], object]) -> list[tuple[str, str]]:
    def is_met(path: str, key: str) -> bool:
        node = session.shown_plan.nodes.get(f"{container}>{path}")
        return node is None or any(each.value == wanted[path, key] for each in node.origins.get(key, ())[:1])

    if wanted:
        session.fresh_plan()
    return [each for each in wanted if not is_met(*each)]


def _listed(settings: Iterable[tuple[str, str]]) -> str:
    return listing([f"{key} of {spaced(path)}" for path, key in settings])
