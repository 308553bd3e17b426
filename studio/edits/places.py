"""Positions and notes, which are both keyed by declaration."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from studio.base.names import child_key, unique_name
from studio.base.problems import StudioError
from studio.document.document import Document, as_point
from studio.document.tree import REMOVE, Tree, changed, with_root

Point: TypeAlias = Sequence[float]
SECTIONS = ("layout", "notes")


def stored(point: Point) -> list[int]:
    return [round(point[0]), round(point[1])]


def section_of(data: Tree, section: str) -> Tree:
    return data.get(section) or {}


def move_nodes(document: Document, positions: Mapping[str, Point]) -> Document:
    """Set the position of each node or port, by its declaration key."""
    layout = document.layout
    moved = {key: stored(point) for key, point in positions.items() if layout.get(key) != stored(point)}
    return with_root(document, {"layout": {**layout, **moved}}) if moved else document


def add_note(document: Document, scope: str, text: str, at: Point) -> tuple[Document, str]:
    """Returns the new note's key too."""
    notes = section_of(document.data, "notes")
    key = unique_name(child_key(scope, "#1"), notes)  # No node's name holds a #.
    note = {"text": text, "at": stored(at)}
    return with_root(document, {"notes": {**notes, key: note}}), key


def update_note(document: Document, key: str, changes: Tree) -> Document:
    """Change a note's `text`, `at`, `size` or `color`."""
    notes = section_of(document.data, "notes")
    if key not in notes:
        raise StudioError(f"there is no note '{key}'")
    note = {
        **notes[key],
        **{name: stored(value) if name in ("at", "size") else value for name, value in changes.items()},
    }
    return document if note == notes[key] else with_root(document, {"notes": {**notes, key: note}})


def remove_notes(document: Document, keys: Iterable[str]) -> Document:
    notes = changed(section_of(document.data, "notes"), dict.fromkeys(keys, REMOVE))
    return with_root(document, {"notes": notes or REMOVE})


def rekey(document: Document, new_key: Callable[[str], str | None]) -> Document:
    """Give each position and note the key that `new_key` returns, in place. None drops it."""
    changes = {}
    for section in SECTIONS:
        old = section_of(document.data, section)
        new: Tree = {}
        for key, value in old.items():
            moved = new_key(key)
            if moved is not None and (moved != key or key not in new):  # A stale entry loses to the one moved there.
                new[moved] = value
        if list(new) != list(old):
            changes[section] = new if new or section == "layout" else REMOVE
    return with_root(document, changes) if changes else document


def below(key: str, scope: str) -> str | None:
    """The part of `key` below `scope`, or None if it does not lie inside."""
    if not scope:
        return None if key.startswith("@") else key
    return key[len(scope) + 1 :] if key.startswith(scope + ">") else None


def move_keys(document: Document, scope: str, moves: Mapping[str, str | None]) -> Document:
    """Move the positions and notes of nodes of `scope`, and of all inside them, to new keys. None drops them."""

    def new_key(key: str) -> str | None:
        name, separator, rest = (below(key, scope) or "").partition(">")
        if name not in moves:
            return key
        target = moves[name]
        return None if target is None else target + separator + rest

    return rekey(document, new_key)


def places_in(data: Tree, scope: str, names: Collection[str] | None = None) -> dict[str, Tree]:
    """The positions and notes inside `scope`, or inside these of its nodes, keyed from `scope` down."""
    return {
        section: {
            rest: value
            for key, value in section_of(data, section).items()
            if (rest := below(key, scope)) and (names is None or rest.partition(">")[0] in names)
        }
        for section in SECTIONS
    }


def add_places(document: Document, scope: str, places: Mapping[str, Tree]) -> Document:
    changes = {
        section: {**section_of(document.data, section), **{child_key(scope, key): v for key, v in entries.items()}}
        for section, entries in places.items()
        if entries
    }
    return with_root(document, changes) if changes else document


def corner(points: Iterable[object]) -> tuple[float, float] | None:
    """The top left of whichever of `points` are positions."""
    found = [point for value in points if (point := as_point(value))]
    return (min(x for x, _ in found), min(y for _, y in found)) if found else None


def shifted(places: Mapping[str, Tree], to: Point | None) -> dict[str, Tree]:
    """`places` with their outermost level moved so that its top left is `to`."""
    layout, notes = (dict(places.get(section) or {}) for section in SECTIONS)
    nodes, outer_notes = ([key for key in entries if ">" not in key] for entries in (layout, notes))
    origin = corner([*(layout[key] for key in nodes), *(notes[key].get("at") for key in outer_notes)])

    def moved(value: object) -> object:
        point = as_point(value)
        return (
            stored((point[0] - origin[0] + to[0], point[1] - origin[1] + to[1])) if point and origin and to else value
        )

    layout |= {key: moved(layout[key]) for key in nodes}
    notes |= {key: {**notes[key], "at": moved(notes[key].get("at"))} for key in outer_notes}
    return {"layout": layout, "notes": notes}
