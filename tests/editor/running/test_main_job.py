"""From an empty canvas to the same run on the command line, by mouse and keyboard alone."""

import threading
from itertools import pairwise

from PySide6.QtCore import QPoint, Qt

from studio.editor.forms.textbox import TextBox
from studio.editor.templates.palette import Palette
from tests.support.canvas import at, wire
from tests.support.command import Command
from tests.support.editor import choose_file, click, double_click, drop, fill, find, press, wait_until
from tests.support.inspector import enter, menu_item, page, panel, press_button, row
from tests.support.model_server import default_answer, said
from tests.support.running import point_at, run


def place(window, kind, name, x, y):
    tree = window.findChild(Palette).tree
    entry = tree.findItems(kind, Qt.MatchFlag.MatchFixedString | Qt.MatchFlag.MatchRecursive)[0]
    assert drop(window.canvas, tree.mimeData([entry]), at(window.canvas, x, y))
    enter(row(page(window), "name"), name)


def connect(window, *names):
    point_at(window, names[0])
    for source, target in pairwise(names):
        wire(window.canvas, source, target)


def test_a_writer_and_critic_loop_is_drawn_run_saved_and_run_headless(server, window, session, tmp_path):
    place(window, "loop", "rounds", 300, 45)
    enter(row(page(window), "max_iterations"), "2")
    connect(window, "ENTRY", "rounds", "EXIT")
    double_click(window.canvas, point_at(window, "rounds"))
    for name, x, prompt in (("writer", 280, "Write on {topic}"), ("critic", 540, "Judge {writer}")):
        place(window, "agent", name, x, 150)
        enter(row(page(window), "prompt_template"), prompt)
    connect(window, "CONTROLLER", "writer", "critic", "CONTROLLER")
    click(window.canvas, QPoint(4, 4))
    press("Escape")

    press_button(panel(window, "rules"), "Add a rule")
    form = page(window, "rules")
    enter(row(form, "path"), "rounds > critic")
    press_button(form, "Override")
    press_button(form, "Add a setting")
    menu_item("instructions")
    enter(row(form, "instructions"), "Be harsh.")

    lit, seen = [], threading.Semaphore(0)
    server.answer = lambda request: seen.acquire(timeout=60) and default_answer(request)  # Not before it is lit.

    def note_highlights(paths):
        running = [path.rpartition(">")[2] for path, view in session.overlay.nodes.items() if view.status == "running"]
        for name in running:
            if name != "rounds" and [name] != lit[-1:]:
                lit.append(name)
                seen.release()

    session.overlay.changed.connect(note_highlights)
    fill(find(panel(window, "run"), TextBox, "topic"), "tides")
    recording = run(window)
    assert lit == ["writer", "critic", "writer", "critic"]
    assert [said(request, "system").startswith("Be harsh.") for request in server.requests] == [False, True] * 2

    press("Ctrl+S")
    choose_file(tmp_path / "drawn.graph.json")
    wait_until(lambda: not session.modified)
    from_window, server.requests, server.answer = server.requests, [], default_answer
    headless = Command(tmp_path)("run", "drawn.graph.json", "--set", "topic=tides")
    assert (server.requests, headless.json) == (from_window, recording.trace.output)
