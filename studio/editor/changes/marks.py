"""Turns changes into the canvas's marks. Uses no Qt."""

from collections.abc import Sequence

from studio.document.document import Document
from studio.editor.canvas.marks import containers_around
from studio.editor.sessions.change_marks import ChangeMarks
from studio.exchange.diff.changes import Change
from studio.exchange.diff.facts import Facts, edge_settings
from studio.exchange.diff.renames import with_new_names
from studio.exchange.layout import Point


def word_for(change: Change) -> str:
    return "changed by a rule" if change.is_by_rule else change.verb


def marks_for(changes: Sequence[Change], document: Document, before: Facts, after: Facts) -> ChangeMarks:
    """`document` is the one of `before`."""
    marks, edges, before = ChangeMarks(), {}, with_new_names(before, after)
    for change in changes:
        holder_path, _, name = (change.path, "", "") if change.edge else change.path.rpartition(">")
        holder = after.node(holder_path)
        if change.edge and change.verb == "removed":
            marks.gone_edges[holder.path].append(change.edge)
        elif change.edge:
            edges[change.path, *change.edge] = change.verb
        elif change.verb == "removed":
            marks.gone_nodes[holder.path][name] = _position(document, before, change.path)
        elif change.path:
            marks.nodes[after.node(change.path).path] = word_for(change)
        marks.inside.update([holder.path, *containers_around(holder.path)])
    for path in {key[0] for key in edges}:
        holder = after.node(path)
        for edge in holder.body.edges if holder.body else ():
            key = (path, edge.source, edge.target)
            if key in edges and edge_settings(edge) not in before.edges.get(key, ()):
                marks.edges[holder.path, edge.index] = edges[key]
    return marks


def _position(document: Document, facts: Facts, path: str) -> Point | None:
    place = facts.node(path).place
    return document.position(place.declaration) if place.file == document.path else None
