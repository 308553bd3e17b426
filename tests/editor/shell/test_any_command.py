"""Whatever is enabled can be run, wherever the user is, without a fault."""

import os
import random

import pytest
from PySide6.QtWidgets import QApplication

from studio.document.storage import dump_document
from studio.editor.kit.picker import Picker
from tests.support.editor import press, pump, write_graph
from tests.support.shell import chain, group, module, step

SEEDS = int(os.environ.get("STUDIO_TEST_SEEDS", "1"))
LEAVE_THE_TAB = ("file.new", "file.close", "file.quit", "file.save", "file.save_as")


@pytest.fixture
def mixed(open_graph, tmp_path):
    """Has a template, a module, a module that is no file, and mistakes."""
    write_graph(tmp_path / "part.graph.json", **chain(step("leaf")))
    inline = {"type": "inline", "graph": {"name": "written", **chain(step("a"), group("b", step("c")))}}
    return open_graph(
        templates={"Phase": {"type": "graph", "config": chain({"name": "critic", "template": "Critic"})},
                   "Critic": {"type": "agent"}},
        rules=[{"mode": "override", "select": {"path": "critic"}, "set": {"instructions": "严格"}}, {"mode": "?"}],
        **chain(
            {"name": "one", "template": "Phase"},
            module("part", "part.graph.json"),
            module("lost", "gone.graph.json"),
            {"name": "inline", "type": "graph", "config": {"source": inline}},
            {"name": "odd", "type": "nothing"},
            group("sub", step("x"), {"name": "bad", "type": "set", "config": {"valeus": 1}}),
        ),
    )  # fmt: skip


def wander(window, session, rng):
    body = session.container.body
    match rng.randrange(6):
        case 0:
            session.reveal(rng.choice([session.plan.root.path, *session.plan.nodes]))
        case 1 if session.document.templates:
            session.open_template(rng.choice(list(session.document.templates)))
        case 2 if body:
            session.select(rng.sample(list(body.nodes), min(len(body.nodes), rng.randrange(4))))
        case 3 if body and body.edges:
            session.select(edges=[rng.choice(body.edges).index])
        case 4:
            window.show_dock(rng.choice(list(window.docks)).objectName())


def back_out(window):
    pump(2)
    for _ in range(5):
        if QApplication.activeModalWidget() or QApplication.activePopupWidget() or window.findChildren(Picker):
            press("Esc")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_commands_cause_no_fault_and_undo_takes_them_all_back(window, mixed, crashes, seed):
    rng, before = random.Random(seed), dump_document(mixed.document)
    for _ in range(60):
        wander(window, mixed, rng)
        enabled = [row for row in window.commands if window.commands[row.id].isEnabled()]
        row = rng.choice([row for row in enabled if row.id not in LEAVE_THE_TAB and "theme" not in row.id])
        window.commands[row.id].trigger()
        back_out(window)
        window.workspace.activate(mixed)
        assert not crashes, row.id
    while mixed.undo_stack.done:
        mixed.undo()
    assert dump_document(mixed.document) == before
    assert mixed.open_documents == {}
