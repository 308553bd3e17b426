"""Reads from a plan which value a setting has, where that came from and what it beat. Uses no Qt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from studio.base.problems import Place, Problem
from studio.base.values import Json
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.inspector.destinations import read_setting, shared_source
from studio.editor.sessions.buffers import is_editable
from studio.sdk.plan import Origin, PlannedNode


def offers(node: PlannedNode, key: str) -> list[Origin]:
    """Who gave a value for `key`, the winner first. For a dotted key, each value is that one entry."""
    origins = node.origins.get(key) or node.origins.get(key.partition(".")[0], ())
    found = [replace(origin, value=read_setting({origin.place.key.strip(): origin.value}, key)) for origin in origins]
    # A whole value that lacks the entry still wins: it takes the entry away.
    return [
        origin for index, origin in enumerate(found) if origin.value is not UNSET or (index == 0 and len(found) > 1)
    ]


def given_keys(settings: Sequence[Setting], values: Mapping[str, Json]) -> Iterator[str]:
    """The keys of `values`, with the entries of each by-entry setting as dotted keys."""
    by_entry = {setting.key for setting in settings if setting.by_entry}
    for key, value in values.items():
        if key in by_entry and isinstance(value, Mapping):
            yield from (f"{key}.{entry}" for entry in value)
        elif not key.startswith("x-"):
            yield key


def describe(origin: Origin, home: Place) -> str:
    """A few words for where a value is written, as seen from the file or template `home`."""
    place = origin.place
    if not is_editable(place):  # Its file has only a made-up name.
        return "its source" if origin.kind == "node" else f"{origin.label} of its source"
    if origin.kind == "node" and not place.declaration and place.file != home.file:
        return "{} {}".format(*shared_source(place))
    if origin.kind == "node" and place.declaration:
        if place.file == home.file and not place.declaration.startswith("@"):
            return "this node"
        return "{} {}".format(*shared_source(place))
    return f"{origin.label} in {place.file.name}" if place.file and place.file != home.file else origin.label


def concerns(problem: Problem, node: PlannedNode, place: Place) -> bool:
    """Whether `problem` is about `node`, which is declared at `place`, or about a value that it takes."""
    at = problem.place
    if at.edge is not None or at.resource:
        return False
    if problem.path == node.path or (at.rule is None and (at.file, at.declaration) == (place.file, place.declaration)):
        return True
    return bool(at.key) and at.key in node.origins and node.origins[at.key][0].place == at
