"""The canvas's rows in the action table."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from studio.editor.canvas import arranging, clipboard, commands, keyboard, pickers, transfers
from studio.editor.canvas.stage import Stage, prepare_stage, stage_of
from studio.editor.canvas.view import ZOOM_STEP, Canvas
from studio.editor.kit import preferences
from studio.editor.sessions.builds import names_below
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.window import Window
from studio.exchange.layout import COLUMN_GAP, NODE_SIZE
from studio.sdk.node import takes_delegates

OnStage = Callable[[Stage], object]

_ALIGNMENTS: tuple[tuple[str, arranging.Axis, float, str], ...] = (
    ("Left", 0, 0, "align-horizontal-left"),
    ("Centres", 0, 0.5, "align-horizontal-center"),
    ("Right", 0, 1, "align-horizontal-right"),
    ("Top", 1, 0, "align-vertical-top"),
    ("Middles", 1, 0.5, "align-vertical-center"),
    ("Bottom", 1, 1, "align-vertical-bottom"),
)


def actions_for(canvas: Canvas, window: Window) -> Iterator[Action]:
    yield from _editing(canvas)
    yield from _building(canvas)
    yield from _arranging(canvas)
    yield from _going(canvas, window)
    yield from _framing(canvas)
    yield from _viewing(canvas)


def _row(canvas: Canvas, name: str, title: str, run: OnStage, enabled: OnStage | None = None, **more: Any) -> Action:
    """Its keys work only on the canvas, since text fields have their own use for them."""

    def on_stage(work: OnStage, session: Session) -> object:
        return work(stage_of(session))

    return Action(
        name, title, partial(on_stage, run), enabled=enabled and partial(on_stage, enabled), widget=canvas, **more
    )


def _editing(canvas: Canvas) -> Iterator[Action]:
    def paste(stage: Stage) -> None:
        clipboard.paste(stage, canvas.spot(), canvas.workspace.notify)
        canvas.show_selection()

    def duplicate(stage: Stage) -> None:
        clipboard.duplicate(stage, canvas.workspace.notify)
        canvas.show_selection()

    row, some = partial(_row, canvas, menu="Edit", group="1 clipboard", context=("node",)), clipboard.can_copy
    yield row("edit.cut", "Cut", clipboard.cut, some, shortcut="Ctrl+X", icon="content-cut")
    yield row("edit.copy", "Copy", clipboard.copy, some, shortcut="Ctrl+C", icon="content-copy")
    yield row("edit.paste", "Paste", paste, shortcut="Ctrl+V", icon="content-paste", context=("canvas",))
    yield row("edit.duplicate", "Duplicate", duplicate, some, shortcut="Ctrl+D", icon="content-duplicate")
    keys = ("Delete", "Backspace")
    yield row(
        "edit.delete",
        "Delete",
        commands.delete,
        _can_delete,
        shortcut=keys,
        icon="delete-outline",
        context=("node", "edge"),
    )
    row = partial(_row, canvas, menu="Edit", group="2 select")
    yield row("edit.select_all", "Select All", _select_all, shortcut="Ctrl+A", context=("canvas",))
    yield row("edit.next_edge", "Select Next Edge", keyboard.select_next_edge, _has_selection, shortcut="E")


def _building(canvas: Canvas) -> Iterator[Action]:
    def add_after(stage: Stage) -> None:
        """After the last step of a container, the new node becomes the last."""
        node = stage.nodes[0]
        onward = [edge for edge in node.edges if edge.source is node and not edge.is_memory]
        closing = onward[0] if [edge.target.name for edge in onward] == [*stage.contents.ends[:1]] else None
        at = node.outlet[0] + COLUMN_GAP + (NODE_SIZE[0] / 2 if closing else 0), node.outlet[1]
        pickers.offer_nodes(canvas, at, commands.Attachment(node.name, forward=True), closing)

    def add_note(stage: Stage) -> None:
        commands.add_note(stage, canvas.spot())
        canvas.edit_note(stage.notes[0])

    row = partial(_row, canvas, menu="Graph", group="0 add", context=("canvas",))
    yield row(
        "canvas.add", "Add Node…", lambda _: pickers.offer_nodes(canvas, canvas.spot()), shortcut="Tab", icon="plus"
    )
    yield row("canvas.note", "Add Note", add_note, shortcut="N", icon="note-plus-outline")
    row = partial(row, context=("node",))
    yield row("canvas.add_after", "Add Node After…", add_after, _has_one_source, shortcut="A", icon="ray-start-arrow")
    yield row("canvas.add_delegate", "Add Delegate…", lambda _: pickers.offer_delegates(canvas), _takes_delegates)
    yield row(
        "canvas.connect",
        "Connect…",
        lambda _: pickers.offer_targets(canvas),
        _can_connect,
        shortcut="C",
        icon="vector-line",
    )
    row, move_out = partial(row, group="4 structure"), partial(transfers.move_out, canvas.workspace)
    yield row("graph.move_into", "Move Into Container…", lambda _: pickers.offer_containers(canvas), _has_nodes)
    yield row("graph.move_out", "Move Out of Container", move_out, _can_move_out)


def _arranging(canvas: Canvas) -> Iterator[Action]:
    def lay_out(stage: Stage) -> None:
        arranging.lay_out(stage, canvas.width() / canvas.height())
        if len(stage.picked) > 1:
            canvas.show_selection()
        else:
            canvas.fit()

    def toggle_snap(_: Stage) -> None:
        canvas.snaps = not canvas.snaps
        preferences.remember(snap=canvas.snaps)

    canvas.snaps = preferences.recall("snap") is not False
    row = partial(_row, canvas, menu="Graph", group="7 arrange")
    yield row("canvas.layout", "Lay Out", lay_out, shortcut="L", icon="auto-fix", context=("canvas",))
    yield row("canvas.snap", "Snap to Grid", toggle_snap, checked=lambda: canvas.snaps, menu="View", group="1 zoom")
    row = partial(row, menu="Graph/Align", context=("node",))
    for side, axis, share, icon in _ALIGNMENTS:
        align = partial(arranging.align, axis=axis, share=share)
        yield row(f"canvas.align_{side.lower()}", f"Align {side}", align, partial(_has_items, 2), icon=icon)
    for way, along in (("horizontal", 0), ("vertical", 1)):
        spread, icon = partial(arranging.distribute, axis=1 if along else 0), f"distribute-{way}-center"
        yield row(f"canvas.distribute_{way}", f"Distribute {way.title()}ly", spread, partial(_has_items, 3), icon=icon)


def _going(canvas: Canvas, window: Window) -> Iterator[Action]:
    def open_selected(stage: Stage) -> None:
        """A container is entered, a note is edited, and anything else has its settings shown."""
        session = stage.session
        if stage.notes and not stage.nodes:
            canvas.edit_note(stage.notes[0])
            return
        if len(session.selected_nodes) < len(session.selection.nodes):
            session.fresh_plan()
        chosen = session.selected_nodes
        if len(chosen) == 1 and chosen[0].body:
            session.enter(chosen[0].path)
        elif session.selection or session.selection.is_entry:
            window.commands.trigger("view.inspector")

    def leave(stage: Stage) -> None:
        if stage.session.field:
            stage.session.select_field("")
        elif len(stage.session.trail) > 1 or stage.session.location.template:
            stage.session.leave()
            canvas.show_selection()
        else:
            stage.select()

    row = partial(_row, canvas, menu="View", group="1 go")
    keys, contexts = ("Return", "Enter"), ("node", "edge")
    yield row("canvas.open", "Open Selection", open_selected, _has_selection, shortcut=keys, context=contexts)
    yield row("view.leave", "Go Out", leave, shortcut="Esc", icon="arrow-up-left")


def _framing(canvas: Canvas) -> Iterator[Action]:
    def toggle(stage: Stage) -> None:
        if names := _containers(stage):
            canvas.set_open(stage.level, names, not all(name in stage.level.inner for name in names))
        elif stage.level.parent:
            canvas.set_open(stage.level.parent, [stage.level.container.name], is_open=False)

    def set_all(is_open: bool, stage: Stage) -> None:
        top = stage.top
        names = (names_below(top.container, node.path) for node in top.container.walk() if node.body)
        stage.session.set_open((replace(top.location, names=top.location.names + each) for each in names), is_open)
        canvas.fit()

    def can_toggle(stage: Stage) -> bool:
        return stage.level.parent is not None or bool(_containers(stage))

    row = partial(_row, canvas, menu="View", group="1 frames")
    yield row("view.toggle_frame", "Open or Close in Place", toggle, can_toggle, shortcut="O", context=("node",))
    row = partial(row, context=("canvas",))
    yield row("view.open_all", "Open All Containers", partial(set_all, True), shortcut="Shift+O", icon="arrow-expand")
    yield row(
        "view.close_all", "Close All Containers", partial(set_all, False), shortcut="Shift+C", icon="arrow-collapse"
    )


def _containers(stage: Stage) -> list[str]:
    return [name for name in stage.picked if (node := stage.looks.planned(name)) and node.body]


def _viewing(canvas: Canvas) -> Iterator[Action]:
    def toggle_minimap(_: Stage) -> None:
        canvas.minimap.wanted = not canvas.minimap.wanted
        canvas.minimap.reset()
        preferences.remember(minimap=canvas.minimap.wanted)

    def toggle_data_edges(_: Stage) -> None:
        canvas.data_edges = not canvas.data_edges
        canvas.update()
        preferences.remember(data_edges=canvas.data_edges)

    canvas.data_edges = preferences.recall("data_edges") is not False
    canvas.minimap.wanted = preferences.recall("minimap") is not False
    row = partial(_row, canvas, menu="View", group="1 zoom")
    yield row(
        "view.fit", "Fit Graph", lambda _: canvas.fit(), shortcut="F", icon="fit-to-screen-outline", context=("canvas",)
    )
    yield row(
        "view.fit_selection",
        "Fit Selection",
        lambda stage: canvas.fit(stage.selection_bounds()),
        _has_selection,
        shortcut="Shift+F",
    )
    yield row(
        "view.zoom_in",
        "Zoom In",
        lambda _: canvas.zoom_by(ZOOM_STEP),
        shortcut=("Ctrl++", "Ctrl+="),
        icon="magnify-plus-outline",
    )
    yield row(
        "view.zoom_out",
        "Zoom Out",
        lambda _: canvas.zoom_by(1 / ZOOM_STEP),
        shortcut="Ctrl+-",
        icon="magnify-minus-outline",
    )
    yield row("view.actual_size", "Actual Size", lambda stage: canvas.zoom_by(1 / stage.camera.zoom), shortcut="Ctrl+0")
    yield row("view.minimap", "Minimap", toggle_minimap, checked=lambda: canvas.minimap.wanted)
    yield row(
        "view.data_edges",
        "Data-Only Edges",
        toggle_data_edges,
        shortcut="D",
        checked=lambda: canvas.data_edges,
        context=("canvas",),
    )


def _select_all(stage: Stage) -> None:
    stage.select(stage.scene.nodes, notes=stage.scene.notes)


def _has_selection(stage: Stage) -> bool:
    return bool(stage.picked or stage.picked_notes or stage.session.selection.edges)


def _has_nodes(stage: Stage) -> bool:
    return bool(stage.session.selection.nodes)


def _can_move_out(stage: Stage) -> bool:
    return _has_nodes(stage) and bool(stage.session.location.names)


def _has_items(least: int, stage: Stage) -> bool:
    return len(stage.picked) + len(stage.picked_notes) >= least


def _has_one_source(stage: Stage) -> bool:
    return len(stage.picked) == 1 and any(node.gives and node.role != "missing" for node in stage.nodes)


def _takes_delegates(stage: Stage) -> bool:
    first, *others = stage.session.selected_nodes or [stage.session.container]
    return not others and first.kind is not None and takes_delegates(first.kind)


def _can_connect(stage: Stage) -> bool:
    return len(stage.picked) > 1 or _has_one_source(stage)


def _can_delete(stage: Stage) -> bool:
    return bool(stage.session.selection or stage.picked_notes) or any(node.role == "missing" for node in stage.nodes)


def install(window: Window) -> Canvas:
    window.workspace.preparers.append(prepare_stage)
    canvas = Canvas(window.workspace, window.commands)
    window.set_canvas(canvas)
    window.commands.add(*actions_for(canvas, window))
    return canvas
