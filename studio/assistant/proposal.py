"""Edits that wait for the user, who may take them whole or in part."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from studio.assistant.editing import Edit, edges_between, edited, ends_of, key_of
from studio.base.names import RESERVED_NAMES, split_key
from studio.base.problems import StudioError
from studio.base.values import Json, strings_in
from studio.document.document import Document
from studio.exchange.layout import laid_out

_WIRING = ("connect", "disconnect")
_TELLING = (("add", "remove", "group", "rename", "rule", "template"), ("set",), ("resource", "root"), _WIRING)
"""A part is named for its edits of the first of these sets that it has any of."""


class Part(NamedTuple):
    """Edits that make sense only together."""

    title: str
    edits: Sequence[int]


@dataclass(frozen=True)
class Proposal:
    base: Document
    edits: Sequence[Edit]

    @cached_property
    def parts(self) -> list[Part]:
        made = {name for edit in self.edits if (name := _made_by(edit))}
        groups: list[tuple[set[str], list[int]]] = []
        for number, edit in enumerate(self.edits):
            ties, members = set(_ties(edit, made)), [number]
            for other in [each for each in groups if each[0] & ties]:
                groups.remove(other)
                ties, members = ties | other[0], members + other[1]
            groups.append((ties, sorted(members)))
        parts = [Part(_title([self.edits[n] for n in members]), members) for _, members in groups]
        return sorted((part for part in parts if self._has_effect(part)), key=lambda part: part.edits[0])

    def edits_of(self, parts: Collection[Part]) -> list[Edit]:
        return [self.edits[number] for number in sorted(number for part in parts for number in part.edits)]

    def merged(self, current: Document, parts: Collection[Part] | None = None) -> Document:
        """`current` is the graph as it is now. Raises `StudioError` if it has changed where one of `parts` would."""
        chosen = self.parts if parts is None else parts
        base = self.base
        for number, part in sorted((n, each) for each in chosen for n in each.edits):
            edit = self.edits[number]
            try:
                was, now = _touched(base, edit), _touched(current, edit)
                base, current = edited(base, [edit]), edited(current, [edit])
            except StudioError as error:
                raise StudioError(f"“{part.title}” no longer fits: {str(error).partition(': ')[2] or error}") from None
            if was != now and (edit["op"] != "set" or now != _touched(base, edit)):
                raise StudioError(f"“{part.title}” would undo an edit that was made meanwhile")
        return laid_out(current, makes_room=True) if chosen else current

    def _has_effect(self, part: Part) -> bool:
        """A model may add a node, think again and remove it."""
        try:
            return edited(self.base, self.edits_of([part])).data != self.base.data
        except StudioError:  # It builds on another part.
            return True


def _made_by(edit: Edit) -> str:
    name = edit["node"]["name"] if edit["op"] == "add" else edit["to"] if edit["op"] == "rename" else edit.get("name")
    return split_key(name or "")[1].strip().removeprefix("@")


def _ties(edit: Edit, made: Collection[str]) -> Iterator[str]:
    """Edits that share one of these belong together."""
    words = (word.strip().removeprefix("@") for text in strings_in(dict(edit, op=None)) for word in text.split(">"))
    yield from (f"new {word}" for word in words if word in made)
    ends = [edit["from"], edit["to"]] if edit["op"] in _WIRING else [edit["node"]] if edit["op"] == "remove" else []
    yield from (f"wiring {name}" for end in ends if (name := split_key(end)[1].upper()) not in RESERVED_NAMES)
    if isinstance(edit.get("node"), str):
        yield f"node {edit['node']}"
    if edit["op"] == "rule" and "number" in edit:  # One that goes changes the numbers of the others.
        yield "rules"


def _title(edits: Sequence[Edit]) -> str:
    told = next(found for ops in _TELLING if (found := [edit for edit in edits if edit["op"] in ops]))
    titles = list(dict.fromkeys(map(_words, told)))
    rest = [
        title.partition(" ")[2] if title.split()[0] == before.split()[0] else title[0].lower() + title[1:]
        for before, title in pairwise(titles[:4])
    ]
    return ", ".join([titles[0], *rest]) + f" and {len(titles) - 4} more" * (len(titles) > 4)


def _words(edit: Edit) -> str:
    match edit["op"]:
        case "add" | "group" | "template" as op:
            return f"{'Group into' if op == 'group' else 'Add'} {'the template ' * (op == 'template')}{_made_by(edit)}"
        case "set":
            keys = [*edit.get("config", ()), *(key for key in edit if key not in ("op", "node", "config"))]
            return f"Change {edit['node']}: {', '.join(keys)}"
        case "rename":
            return f"Rename {edit['node']} to {edit['to']}"
        case "remove":
            return f"Remove {edit['node']}"
        case "rule" if rule := edit["rule"]:
            return f"Rule: {rule.get('title') or 'set ' + ', '.join(rule.get('set', ()))}"
        case "rule":
            return f"Remove rule {edit['number']}"
        case "resource":
            return f"{'Set' if edit['resource'] else 'Remove'} the resource {edit['name']}"
        case "root":
            return f"Change the graph's {', '.join(edit['set'])}"
    return f"{edit['op'].capitalize()} {edit['from']} → {edit['to']}"


def _touched(document: Document, edit: Edit) -> Json:
    """What the edit would replace."""
    match edit["op"]:
        case "set":
            key = key_of(document, edit["node"])
            written, config = document.declaration(key) or {}, document.config(key)
            fields = [written.get(name) for name in edit if name not in ("op", "node", "config")]
            return [*fields, *(config.get(name) for name in edit.get("config", ()))]
        case "remove":
            return document.declaration(key_of(document, edit["node"]))
        case "connect" | "disconnect":
            return list(edges_between(document, *ends_of(document, edit)).values())
        case "rule" if "number" in edit:
            return document.rules(key_of(document, edit.get("in") or ""))[edit["number"] - 1 : edit["number"]]
        case "template":
            return document.templates.get(edit["name"])
        case "resource":
            return document.resources(key_of(document, edit.get("in") or "")).get(edit["name"])
        case "root":
            places = (key.partition(".") for key in edit["set"])
            return [
                (document.data.get(name) or {}).get(entry) if entry else document.data.get(name)
                for name, _, entry in places
            ]
    return None
