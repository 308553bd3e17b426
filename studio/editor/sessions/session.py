"""One tab: its documents, their plan, the undo stack, and what is shown and selected.

Every widget reads a session and follows its signals; every edit goes through `apply`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from studio.base.problems import Place, Problem
from studio.base.values import Json
from studio.document.document import SUFFIX, Document
from studio.document.text_files import load_text
from studio.document.tree import differ_only_in_edges
from studio.editor.sessions.buffers import Buffer, differs_in_meaning, module_buffer
from studio.editor.sessions.builds import (
    SEPARATOR,
    Build,
    Inputs,
    Location,
    build_preview,
    declared_at,
    descend,
    names_below,
)
from studio.editor.sessions.change_marks import ChangeMarks
from studio.editor.sessions.frames import Frames, renamed
from studio.editor.sessions.planner import Planner
from studio.editor.sessions.run_marks import RunOverlay, TabRuns
from studio.editor.sessions.undo import Change, Selection, Step, UndoStack
from studio.materialize.memo import Memo
from studio.sdk.plan import Plan, PlannedNode

__all__ = ["Location", "Selection", "Session"]


class Session(QObject):
    document_changed = Signal()
    """Any document changed. Sent before `plan_changed`, which a large file sends later and a move never."""
    plan_changed = Signal()
    problems_changed = Signal()
    location_changed = Signal()
    """Another container is worked in, or another fills the canvas."""
    frames_changed = Signal()
    field_changed = Signal()
    selection_changed = Signal()
    reselected = Signal()
    """What was already selected has been chosen again."""
    highlight_changed = Signal()
    file_changed = Signal()
    """`title`, `path` or `modified` may have changed."""
    field_renamed = Signal(object, str, str)
    """The `FieldRenamed`, to which a listener adds what it has followed; the old name and the new."""
    closing = Signal()
    refused = Signal(str)
    committing = Signal()
    """Whoever holds typed text that is not yet in the document must `apply` it now."""
    revealed = Signal(object)
    """A Place to bring into view. The location and the selection are already set."""

    def __init__(
        self,
        document: Document,
        parent: QObject | None = None,
        *,
        unsaved: bool = False,
        stored_sources: Mapping[str, Json] | None = None,
        built: tuple[Build, defaultdict[str, Memo]] | None = None,
    ) -> None:
        super().__init__(parent)
        self.main = Buffer(document, None if unsaved else document)
        self.stored_sources = dict(stored_sources or {})
        """Modules as a past run had them, which stand in for the files."""
        self.is_copy_of_run = stored_sources is not None
        self.is_draft = unsaved or stored_sources is not None
        """True if the path is only a proposal, as after an import, so that the first save asks."""
        self.caption = self.locked = ""
        """Of a tab that is only to be looked at: its title, and why it cannot be edited."""
        self.modules: dict[Path, Buffer] = {}
        build, self._memos = built or (None, defaultdict[str, Memo](Memo))
        self.undo_stack = UndoStack()
        self.overlay = RunOverlay(self)
        self.runs: TabRuns
        """Handed over by whoever runs the tab, as soon as it has opened."""
        self.location = Location()
        """The container that is worked in: it holds the selection, and gets what is pasted."""
        self.focus = Location()
        """The container that fills the canvas. It is `location`, or shows that through open frames."""
        self.field = ""
        """The field whose writers, edges and readers are lit up, if any."""
        self.selection = Selection()
        self.highlighted: frozenset[str] = frozenset()
        self.change_marks = ChangeMarks()
        self._preview: Plan | None = None
        self._swapping = False
        self.is_adopting = False
        """An edit is being announced. `file_changed` comes last, so work that is needed only once can wait for it."""
        self.planner = Planner(self._inputs, self, build)
        self.frames = Frames(len(self.plan.nodes))
        self.trail: list[PlannedNode] = [self.plan.root]
        """The containers from the root, or from the open template, down to the one that is worked in."""
        self.planner.built.connect(self._follow_plan)
        self.planner.checked.connect(self.problems_changed)

    # Documents

    @property
    def document(self) -> Document:
        return self.main.document

    @property
    def buffers(self) -> list[Buffer]:
        return [self.main, *self.modules.values()]

    @property
    def documents(self) -> list[Document]:
        return [buffer.document for buffer in self.buffers]

    @property
    def open_documents(self) -> dict[Path, Document]:
        """The modules with unsaved edits, which a plan or a run takes in place of the files."""
        return {path: buffer.document for path, buffer in self.modules.items() if buffer.modified}

    @property
    def path(self) -> Path | None:
        return self.document.path

    @property
    def title(self) -> str:
        return self.caption or (self.path.name if self.path else self.document.name + SUFFIX)

    @property
    def modified(self) -> bool:
        return any(buffer.modified for buffer in self.buffers)

    def document_of(self, place: Place) -> Document:
        """The document in which `place` is written. Raises `StudioError` if that is not a readable file."""
        return self.buffer_of(place.file).document

    def buffer_of(self, file: Path | None) -> Buffer:
        if file is None or file == self.path:
            return self.main
        if file not in self.modules and file in self.shown_plan.text_files:
            self.modules[file] = Buffer(text := load_text(file), text)
        elif file not in self.modules:
            self.modules[file] = module_buffer(file, self.stored_sources.get(str(file)))
        return self.modules[file]

    def apply(self, label: str, *documents: Document, merge: str = "") -> None:
        """Make edited documents current, as one undo step. Steps in a row with the same `merge` become one."""
        changes = [Change(buffer := self.buffer_of(new.path), buffer.document, new) for new in documents]
        changes = [change for change in changes if change.after.data is not change.before.data]
        if changes and self.locked:
            self.refused.emit(self.locked)
            self.plan_changed.emit()  # Whatever shows the edit already goes back.
        elif changes:
            step = Step(label.replace("\n", " "), changes, merge, self.location, self.selection)
            self.undo_stack.push(step)
            with self._swap():
                self.adopt(step.forwards())

    def commit_pending(self) -> None:
        """Call before reading the documents to save or run them."""
        if not self._swapping:
            self.committing.emit()

    def undo(self) -> None:
        self.commit_pending()
        if self.undo_stack.done:
            step = self.undo_stack.step_back()
            with self._swap():
                self.adopt(step.backwards())
                for follow in reversed(step.followers):
                    follow(False)
                self.go(step.location)
                if self.location == step.location:
                    self.select(step.selection.nodes, step.selection.edges, is_entry=step.selection.is_entry)

    def redo(self) -> None:
        self.commit_pending()
        if self.undo_stack.undone:
            step = self.undo_stack.step_forward()
            with self._swap():
                self.go(step.location)
                self.adopt(step.forwards())
                for follow in step.followers:
                    follow(True)

    @contextmanager
    def _swap(self) -> Iterator[None]:
        """While documents are swapped, nobody is asked to write to them."""
        was, self._swapping = self._swapping, True
        try:
            yield
        finally:
            self._swapping = was

    def adopt(self, documents: Iterable[tuple[Buffer, Document]]) -> None:
        """Make documents current outside the undo history. For saving and reloading; else use `apply`."""
        edges_before, replan, only_edges = self._edge_count(), False, True
        for buffer, document in documents:
            if differs_in_meaning(buffer.document, document):
                replan, only_edges = True, only_edges and differ_only_in_edges(buffer.document.data, document.data)
            buffer.document = document
        if self.selection.edges and self._edge_count() != edges_before:
            self.select(self.selection.nodes)  # The indexes may now mean other edges.
        was, self.is_adopting = self.is_adopting, True
        try:
            self.document_changed.emit()
            if replan:
                self.planner.invalidate(only_edges=only_edges)
        finally:  # Even after a fault in planning, the edit is backed up and Undo is on offer.
            self.is_adopting = was
            self.file_changed.emit()

    def close(self) -> None:
        self.closing.emit()
        self.planner.close()
        self.undo_stack.clear()

    def _inputs(self) -> Inputs:
        owner = self.buffer_of(self.location.file).document
        return Inputs(
            self.document, self.open_documents, dict(self.stored_sources), self.location.template, owner, self._memos
        )

    def _edge_count(self) -> int:
        body = self.container.body
        if body is None or not self.selection.edges:
            return 0
        buffer = self.modules.get(body.edges_place.file, self.main) if body.edges_place.file else self.main
        return len(buffer.document.edges(body.edges_place.declaration))

    # The plan

    @property
    def plan(self) -> Plan:
        """The latest plan. In a large file it may be a moment behind the documents; see `fresh_plan`."""
        return self.planner.build.plan

    @property
    def plan_is_current(self) -> bool:
        return not self.planner.stale

    def fresh_plan(self) -> Plan:
        self.commit_pending()
        self.planner.settle()
        return self.plan

    @property
    def shown_plan(self) -> Plan:
        """The plan that `container` belongs to: `plan`, or a preview while a template is open."""
        return self._preview or self.plan

    @property
    def problems(self) -> Sequence[Problem]:
        """The plan's problems and flow warnings, errors first."""
        return self.planner.problems

    def uses(self, scope: Place) -> int:
        """How many containers get their nodes from `scope`."""
        return self.planner.build.uses.get((scope.file, scope.declaration), 0)

    def template_uses(self, file: Path | None, name: str) -> int:
        """How many nodes are made from a template, or from one derived from it."""
        return self.planner.build.template_uses.get((file, name), 0)

    def _follow_plan(self) -> None:
        before, selection, top = self.location, self.selection, self.trail[0]
        focus = self.focus
        self._resolve(before)
        self.frames.follow_renames(before.template, top, self.trail[0])
        if self.location != before and self.location.template == before.template:
            self.focus = renamed(focus, top, self.trail[0])
            self._resolve(renamed(before, top, self.trail[0]))
        nodes = self.container.body.nodes if self.container.body else {}
        kept = tuple(name for name in selection.nodes if name in nodes)
        self.selection = replace(selection, nodes=kept) if self.location == before else Selection()
        if self.location != before:
            self.location_changed.emit()
        self.plan_changed.emit()
        if self.selection != selection:
            self.selection_changed.emit()

    # Where the user is

    @property
    def container(self) -> PlannedNode:
        """The node whose inside is shown. Its `body` is None if an open template is not a container."""
        return self.trail[-1]

    @property
    def scope(self) -> Place:
        """The declaration that holds the nodes shown."""
        return self.container.body.nodes_place if self.container.body else self.container.place

    def go(self, location: Location, *, focus: bool = False) -> None:
        """Work in `location`, or the nearest container around it that exists.

        With `focus` it fills the canvas. Otherwise the frames that hide it open.
        """
        if location == self.location and (not focus or location == self.focus):
            return
        self.commit_pending()
        before, focus_before = self.location, self.focus
        self._resolve(location)
        if focus:
            self.focus = self.location
        has_opened = self.frames.open_way(self.focus, self.location)
        if (self.location, self.focus) != (before, focus_before):
            had_selection, self.selection = self.selection != Selection(), Selection()
            self.location_changed.emit()
            if had_selection:
                self.selection_changed.emit()
        if has_opened:
            self.frames_changed.emit()

    def enter(self, path: str) -> None:
        """Fill the canvas with the inside of the container at `path`."""
        self.go(self._location_of(path), focus=True)

    def leave(self) -> None:
        """Go out one level, and select the container that was left."""
        names = self.location.names
        self.go(replace(self.location, names=names[:-1]) if names else Location())
        if names:
            self.select(names[-1:])

    def set_open(self, locations: Iterable[Location], is_open: bool) -> None:
        """Open or close containers in place. Closing the one that is worked in selects it."""
        locations = set(locations)
        names, outermost = self.location.names, len(self.focus.names) + 1
        for depth in () if is_open else range(outermost, len(names) + 1):
            if replace(self.location, names=names[:depth]) in locations:
                self.go(replace(self.location, names=names[: depth - 1]))
                self.select(names[depth - 1 : depth])
                break
        self.frames.chosen.update(dict.fromkeys(locations, is_open))
        self.frames_changed.emit()

    def open_template(self, name: str, file: Path | None = None) -> None:
        self.go(Location(template=name, file=None if file == self.path else file), focus=True)

    def _location_of(self, path: str) -> Location:
        top = self.trail[0]
        if self._preview and path not in self.plan.nodes and (path + SEPARATOR).startswith(top.path + SEPARATOR):
            return replace(self.location, names=names_below(top, path))
        return Location(names_below(self.plan.root, path))

    def _resolve(self, location: Location) -> None:
        self._preview = self._preview_of(location) if location.template else None
        if location.template and self._preview is None:
            location = Location()
        top = next(iter(self._preview.nodes.values())) if self._preview else self.plan.root
        self.trail = descend(top, location.names)
        self.location = replace(location, names=location.names[: len(self.trail) - 1])
        self.focus = self.focus.shared_with(self.location)

    def _preview_of(self, location: Location) -> Plan | None:
        owner, previews = self.buffer_of(location.file).document, self.planner.build.previews
        key = (owner.path, location.template)
        if previews.get(key) is None:
            previews[key] = build_preview(owner, location.template, self._inputs())
        return previews[key]

    def select(self, nodes: Iterable[str] = (), edges: Iterable[int] = (), *, is_entry: bool = False) -> None:
        selection = Selection(tuple(nodes), tuple(edges), is_entry)
        if selection != self.selection:
            self.commit_pending()
            self.selection = selection
            self.selection_changed.emit()
        else:
            self.reselected.emit()

    @property
    def selected_nodes(self) -> list[PlannedNode]:
        nodes = self.container.body.nodes if self.container.body else {}
        return [nodes[name] for name in self.selection.nodes if name in nodes]

    def highlight(self, paths: Iterable[str]) -> None:
        """Light up these nodes, as the matches of a rule. Nothing puts the lights out."""
        lit = frozenset(paths)
        if lit != self.highlighted:
            self.highlighted = lit
            self.highlight_changed.emit()

    def mark_changes(self, marks: ChangeMarks) -> None:
        if marks != self.change_marks:
            self.change_marks = marks
            self.highlight_changed.emit()

    def select_field(self, name: str) -> None:
        """Light up who writes a field, which edges carry it and who reads it. An empty name puts the lights out."""
        if name != self.field:
            self.field = name
            self.field_changed.emit()

    def reveal(self, target: Place | str, path: str = "") -> None:
        """Show and select a node, given by its path, or whatever is written at a place.

        `path` says which instance to show when the place is in a template or a module.
        """
        if isinstance(target, str):
            node = self.plan.nodes.get(target) or self.shown_plan.nodes.get(target) or self.plan.root
            self._show(node, None)
            self.revealed.emit(node.place)
            return
        place = target if target.file else replace(target, file=self.path)
        if found := self.plan.nodes.get(path) or self._open_declaration(place):
            holds_edge = found.body is not None and found.body.edges_place.declaration == place.declaration
            if place.edge is not None and not holds_edge:
                found = self.shown_plan.nodes.get(found.path.rpartition(SEPARATOR)[0], self.shown_plan.root)
            self._show(found, place.edge)
        self.revealed.emit(place)

    def _open_declaration(self, place: Place) -> PlannedNode | None:
        if not place.declaration.startswith("@"):
            stays = not place.declaration and place.edge is None and (place.rule is not None or place.resource)
            return None if stays and place.file == self.path else declared_at(self.plan, place)
        self.open_template(place.declaration[1:].partition(SEPARATOR)[0], place.file)
        if SEPARATOR not in place.declaration:
            return self.trail[0]
        return declared_at(self.shown_plan, place)

    def _show(self, node: PlannedNode, edge: int | None) -> None:
        if edge is not None or node is self.plan.root or node is self.trail[0]:
            self.go(self._location_of(node.path))
            self.select(edges=() if edge is None else (edge,))
        else:
            self.go(self._location_of(node.path.rpartition(SEPARATOR)[0]))
            self.select((node.name,))
