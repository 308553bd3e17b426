"""Hundreds of random edits, undos and redos through the editor's commands."""

import random
from collections import Counter

import pytest

from studio import edits
from studio.document.storage import dump_document, load_document
from studio.editor.canvas import arranging, commands
from studio.editor.canvas.gestures import Keys
from studio.editor.canvas.moving import Move
from tests.support.canvas import assert_agrees, chain
from tests.support.editor import press, pump, write_graph

STEPS = 600
MOST_NODES = 30
ACTIONS = (
    *("edit.undo", "edit.redo") * 3,
    *("edit.copy", "edit.cut", "edit.delete", "edit.next_edge", "view.leave", "graph.move_out", "canvas.layout"),
    *("graph.group_graph", "graph.group_loop", "graph.ungroup", "template.detach"),
    *("canvas.align_top", "canvas.align_centres", "canvas.distribute_horizontal"),
    *("view.toggle_frame", "view.open_all", "view.close_all"),
)
PHASE = {"nodes": [{"name": "x", "type": "agent"}], "edges": chain("CONTROLLER", "x", "CONTROLLER")}


class Player:
    """Each public method is one thing that a user might do next."""

    def __init__(self, window, seed):
        self._commands, self._canvas, self._rng = window.commands, window.canvas, random.Random(seed)
        self._stage, self._session = window.canvas.stage, window.canvas.session

    def _point(self):
        return self._rng.randint(-200, 1200), self._rng.randint(-200, 700)

    def _some(self, items, most):
        return self._rng.sample(list(items), min(len(items), self._rng.randint(1, most)))

    def _name(self):
        return self._rng.choice(list(self._stage.scene.nodes))

    def _edge(self):
        return self._rng.choice(self._stage.scene.edges or [None])

    def _has_room(self):
        return len(self._session.plan.nodes) < MOST_NODES

    def select(self):
        scene = self._stage.scene
        edges = self._some(range(len(scene.edges)), 2) if self._rng.random() < 0.3 else ()
        self._stage.select(self._some(scene.nodes, 4), edges, self._some(scene.notes, 1))

    def command(self):
        self._commands.trigger(self._rng.choice(ACTIONS))

    def multiply(self):
        if self._has_room():
            self._commands.trigger(self._rng.choice(("edit.paste", "edit.duplicate")))

    def add(self):
        kind = self._rng.choice(
            [{"type": name} for name in ("agent", "set", "switch", "graph", "loop")] + [{"template": "Phase"}]
        )
        way = self._rng.choice([{}, {"edge": self._edge()}, {"attachment": commands.Attachment(self._name(), True)}])
        if self._has_room():
            commands.place(self._stage, {"nodes": [{"name": "节点", **kind}]}, self._point(), **way)

    def connect(self):
        commands.connect(self._stage, self._name(), self._name())

    def replug(self):
        if edge := self._edge():
            commands.replug(self._stage, edge, edge.source.name, self._name())

    def drag(self):
        """Ends on empty canvas, on an edge or on a container, as it happens."""
        if held := [item for item in self._stage.selected if not getattr(item, "docked", False)]:
            gesture = Move(self._canvas, held[0].centre, held[0])
            gesture.move(
                self._rng.choice([self._point(), self._stage.scene.nodes[self._name()].centre]), Keys.NoModifier
            )
            gesture.finish()

    def nudge(self):
        arranging.shift(self._stage, 10, 0, merge="nudge")

    def note(self):
        if notes := self._stage.notes:
            commands.write_note(self._stage, notes[0].key, str(self._rng.random()))
        else:
            commands.add_note(self._stage, self._point())

    def enter(self):
        if containers := [node for node in self._session.plan.nodes.values() if node.body and node.path.count(">") < 4]:
            self._rng.choice((self._session.enter, self._session.reveal))(self._rng.choice(containers).path)

    def rename(self):
        document, contents, names = self._session.document, self._stage.contents, commands.chosen_names(self._stage)
        if names:
            self._session.apply(
                "Rename", edits.rename_node(document, contents.key(names[0]), f"r{self._rng.randrange(50)}")
            )


@pytest.mark.parametrize("seed", range(2))
def test_canvas_and_document_agree_throughout_and_a_full_undo_restores_the_file(window, canvas, tmp_path, seed):
    path = write_graph(
        tmp_path / "demo.graph.json",
        templates={"Phase": {"type": "loop", "config": PHASE}},
        nodes=[{"name": "a", "type": "set"}, {"name": "p", "template": "Phase"}, {"name": "q", "template": "Phase"}],
        edges=chain("ENTRY", "a", "p", "q", "gone"),
    )
    path.write_bytes(original := dump_document(load_document(path)).encode())
    session, rng = window.workspace.open(path), random.Random(seed)
    player = Player(window, seed)
    moves = [name for name in vars(Player) if not name.startswith("_")] + ["select"] * 2 + ["command"] * 6
    changed = Counter()
    for step in range(STEPS):
        before, move = session.document, rng.choice(moves)
        canvas.workspace.attempt(getattr(player, move))
        changed[move] += session.document is not before
        assert_agrees(canvas)
        if step % 25 == 0:
            pump()
    assert changed.total() > STEPS / 4 and all(changed[move] for move in set(moves) - {"select", "enter"})

    edited, steps = dump_document(session.document), len(session.undo_stack.done)
    for action in ("edit.undo", "edit.redo", "edit.undo"):
        for _ in range(steps):
            window.commands.trigger(action)
            assert_agrees(canvas)
        assert action == "edit.undo" or dump_document(session.document) == edited
        if action == "edit.redo":
            press("Ctrl+S")
            assert session.path.read_bytes() != original
    press("Ctrl+S")
    assert session.path.read_bytes() == original
