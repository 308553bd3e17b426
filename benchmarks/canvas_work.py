"""One measurement for canvas.py, in a process of its own: `canvas_work.py KIND NODES CLOCK`. Prints JSON."""

import asyncio
import gc
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from math import isqrt
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

WIDTH, HEIGHT = 1600, 1000
COLUMN, ROW = 310, 140
DRAGGED, TURNS = 100, 3
LEFT, NO_BUTTON, NO_KEY = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier

clock = time.perf_counter


class Grid:
    """The graph that both editors get: nodes in a grid, each fed from the column before, with 1.5 edges a node."""

    def __init__(self, count):
        rng, rows = random.Random(1), isqrt(count * 3 // 2)
        self.positions = {f"n{i}": [i // rows * COLUMN, i % rows * ROW] for i in range(count)}
        links = dict.fromkeys((i - rows, i) for i in range(rows, count))
        while len(links) < count * 3 // 2:
            target = rng.randrange(rows, count)
            row = min(max(target % rows + rng.choice((-2, -1, 1, 2)), 0), rows - 1)
            links[(target // rows - 1) * rows + row, target] = None
        self.links = [(f"n{a}", f"n{b}") for a, b in links]
        self.first, self.last = list(self.positions)[:rows], list(self.positions)[-rows:]
        self.held = f"n{count // rows // 2 * rows + rows // 2}"
        x, y = self.positions[self.held]
        self.dragged = sorted(
            self.positions, key=lambda n: abs(self.positions[n][0] - x) + abs(self.positions[n][1] - y)
        )[:DRAGGED]

    def for_studio(self):
        links = [*(("ENTRY", name) for name in self.first), *self.links, *((name, "EXIT") for name in self.last)]
        return {
            "format": 1,
            "name": "grid",
            "templates": {"Worker": {"type": "agent", "config": {"instructions": "Work.", "outputs": ["draft"]}}},
            "nodes": [{"name": name, "template": "Worker"} for name in self.positions],
            "edges": [{"from": source, "to": target} for source, target in links],
            "rules": [{"mode": "override", "select": {"path": "n1"}, "set": {"max_retries": 1}}],
            "layout": self.positions,
        }

    def for_peer(self, kind):
        return {
            "graph": {},
            "nodes": {name: {"type_": kind, "name": name, "pos": at} for name, at in self.positions.items()},
            "connections": [{"out": [source, "out"], "in": [target, "in"]} for source, target in self.links],
        }


class Nest:
    """The same number of nodes three containers deep: departments of teams of squads, each squad a grid of agents."""

    def __init__(self, count):
        self.fan = (2, 2, 2) if count < 500 else (2, 2, count // 400)
        squads = self.fan[0] * self.fan[1] * self.fan[2]
        self.squad = Grid((count - squads - self.fan[0] * (1 + self.fan[1])) // squads + 1)
        self.way = ("c0",) * 3

    def for_studio(self):
        data, layout = self.squad.for_studio(), {}

        def body(scope, fan):
            if not fan:
                layout.update({scope + name: at for name, at in self.squad.positions.items()})
                return {"nodes": data["nodes"], "edges": data["edges"]}
            names = [f"c{number}" for number in range(fan[0])]
            step = (0, ROW) if len(fan) == 2 else (COLUMN, 0)
            layout.update({scope + name: [step[0] * at, step[1] * at] for at, name in enumerate(names)})
            nodes = [{"name": name, "type": "graph", "config": body(f"{scope}{name}>", fan[1:])} for name in names]
            pairs = [pair for name in names for pair in (("ENTRY", name), (name, "EXIT"))]
            return {"nodes": nodes, "edges": [{"from": source, "to": target} for source, target in pairs]}

        return data | body("", self.fan) | {"layout": layout, "rules": []}


def written(data):
    path = Path(tempfile.mkdtemp()) / "grid.graph.json"
    path.write_text(json.dumps(data))
    return path


def memory():
    """Resident bytes, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def flush():
    """Deliver posted events, which paints whatever is dirty. Twice, since a change may post the request to paint."""
    QApplication.sendPostedEvents()
    QApplication.sendPostedEvents()


def timed(work):
    began = clock()
    work()
    flush()
    return clock() - began


def median_of(count, step):
    return statistics.median(timed(lambda number=number: step(number)) for number in range(count))


def best_of(gestures):
    """Key → the best of several turns. A shared core runs at half its speed for spells as long as a whole gesture."""
    turns = [{key: gesture() for key, gesture in gestures.items()} for _ in range(TURNS)]
    return {key: min(turn[key] for turn in turns) for key in gestures}


def mouse(widget, kind, point, button, buttons):
    QApplication.sendEvent(widget, QMouseEvent(kind, point, widget.mapToGlobal(point), button, buttons, NO_KEY))


def drag_frames(widget, start, count):
    mouse(widget, QEvent.Type.MouseButtonPress, start, LEFT, LEFT)
    flush()
    points = [start + QPointF(10, 10) * (1 + step % 12) for step in range(count)]
    seconds = median_of(count, lambda step: mouse(widget, QEvent.Type.MouseMove, points[step], NO_BUTTON, LEFT))
    mouse(widget, QEvent.Type.MouseButtonRelease, points[-1], LEFT, NO_BUTTON)
    flush()
    return seconds


def wheel(widget, angle, pixels):
    at = QPointF(widget.rect().center())
    QApplication.sendEvent(
        widget, QWheelEvent(at, at, pixels, angle, NO_BUTTON, NO_KEY, Qt.ScrollPhase.NoScrollPhase, False)
    )


async def peer(count):
    from NodeGraphQt import BaseNode, NodeGraph

    class Worker(BaseNode):
        __identifier__ = "bench"

        def __init__(self):
            super().__init__()
            self.add_input("in", multi_input=True)
            self.add_output("out")

    graph, grid = NodeGraph(), Grid(count)
    graph.register_node(Worker)
    viewer = graph.viewer()
    viewer.resize(WIDTH, HEIGHT)
    viewer.show()
    await asyncio.sleep(0.2)

    right, bottom = map(max, zip(*grid.positions.values(), strict=True))

    def show_all():
        viewer.set_scene_rect([0, 0, right + COLUMN, bottom + ROW])  # Its own `zoom_to_nodes` would double the time.
        viewer.viewport().repaint()

    def load(path):
        graph.load_session(str(path))
        show_all()

    def pan():
        show_all()
        return median_of(5, lambda n: viewer._set_viewer_pan(30 if n % 2 else -30, 0))

    def zoom():
        return median_of(4, lambda n: viewer._set_viewer_zoom(120 if n % 2 else -120))

    def drag():
        for name in grid.dragged:
            graph.get_node_by_name(name).set_selected(True)
        held = graph.get_node_by_name(grid.held).view
        centre, started_at = held.sceneBoundingRect().center(), held.pos()
        viewer.set_scene_rect([centre.x() - WIDTH / 2, centre.y() - HEIGHT / 2, WIDTH, HEIGHT])
        flush()
        seconds = drag_frames(viewer.viewport(), QPointF(viewer.mapFromScene(centre)), 12)
        assert held.pos() != started_at and len(graph.selected_nodes()) == DRAGGED, "the drag did not take"
        graph.undo_stack().undo()
        assert held.pos() == started_at
        graph.clear_selection()
        return seconds

    load(written(Grid(20).for_peer(Worker.type_)))
    graph.clear_session()
    path, before = written(grid.for_peer(Worker.type_)), memory()
    figures = {"open": timed(lambda: load(path))} | best_of({"pan": pan, "zoom": zoom, "drag": drag})
    return figures | {"memory": memory() - before}


async def editor():
    """The real window with all its panels, sized so that its canvas is as large as the peer's, and warmed up."""
    from studio.editor.app import build_window
    from studio.editor.window.interpreter import favour_the_window

    window = build_window()
    favour_the_window(window)
    window.resize(WIDTH, HEIGHT)
    window.show()
    window.activateWindow()
    window.workspace.open(written(Grid(20).for_studio()))
    await asyncio.sleep(0.3)
    window.workspace.current.select(["n1"])
    for _ in range(3):
        window.resize(window.width() + WIDTH - window.canvas.width(), window.height() + HEIGHT - window.canvas.height())
        await asyncio.sleep(0.1)
    gc.collect()
    return window


async def settled(session):
    await asyncio.sleep(0.4)  # A field waits for a pause in typing before it edits the document.
    while session.planner.busy:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.25)


def close_up(canvas, grid):
    """Show the middle of the graph at 100%, and return where the held node is."""
    held = canvas.stage.scene.nodes[grid.held]
    canvas.fit(canvas.stage.level.to_canvas(held.box))
    flush()
    return canvas.stage.lens.to_view(held.centre)


def pan_frames(canvas):
    return median_of(40, lambda n: wheel(canvas, QPoint(20, 0), QPoint(10 if n % 6 > 2 else -10, 0)))


def zoom_frames(canvas):
    return median_of(24, lambda n: wheel(canvas, QPoint(0, 120 if n % 6 > 2 else -120), QPoint()))


def drag_many(canvas, grid):
    session = canvas.session
    session.select(grid.dragged)
    seconds = drag_frames(canvas, close_up(canvas, grid), 36)
    assert all(list(canvas.stage.scene.stored(name)) != grid.positions[name] for name in grid.dragged), (
        "the drag did not take"
    )
    session.undo()
    return seconds


async def studio(count):
    window, grid = await editor(), Grid(count)
    canvas, path, before = window.canvas, written(grid.for_studio()), memory()
    figures = {"open": timed(lambda: (window.workspace.open(path), flush(), canvas.repaint()))}
    await settled(canvas.session)
    assert (canvas.width(), canvas.height()) == (WIDTH, HEIGHT), canvas.size()
    assert len(canvas.stage.scene.node_index.within(canvas.visible_box)) == count + 2

    def pan():
        canvas.session.select([])
        canvas.fit()
        flush()
        return pan_frames(canvas)

    figures |= best_of({"pan": pan, "zoom": lambda: zoom_frames(canvas), "drag": lambda: drag_many(canvas, grid)})
    figures["memory"] = memory() - before
    await window.quit(ask=False)
    return figures


async def nested(count):
    """As `studio`, with every frame open."""
    from studio.editor.sessions import frames
    from studio.editor.sessions.builds import Location

    frames.SMALL_GRAPH = 2 * count
    window, nest = await editor(), Nest(count)
    canvas, path, before = window.canvas, written(nest.for_studio()), memory()
    figures = {"open": timed(lambda: (window.workspace.open(path), flush(), canvas.repaint()))}
    session = canvas.session
    await settled(session)
    assert len(session.plan.nodes) >= count and canvas.stage.node_count > count

    def pan():
        session.go(Location())
        canvas.fit()
        flush()
        return pan_frames(canvas)

    def drag():
        session.go(Location(nest.way))
        return drag_many(canvas, nest.squad)

    figures |= best_of({"pan": pan, "zoom": lambda: zoom_frames(canvas), "drag": drag})
    figures["memory"] = memory() - before
    await window.quit(ask=False)
    return figures


async def frames_and_edits(count):
    """The time to the frame that shows an edit, or a container opened or closed, among open frames."""
    from studio import edits
    from studio.editor.sessions.builds import Location

    window, nest = await editor(), Nest(count)
    session, canvas = window.workspace.open(written(nest.for_studio())), window.canvas
    window.commands.trigger("view.open_all")
    session.go(Location(nest.way))
    session.select([nest.squad.held])
    close_up(canvas, nest.squad)
    await settled(session)
    key, stage = ">".join((*nest.way, nest.squad.held)), canvas.stage

    def edit(number):
        session.apply("Edit", edits.set_config(session.document, key, "outputs", [f"field{number}"]))
        assert stage.looks.of(stage.scene.nodes[nest.squad.held]).facts[-1].text == f"field{number}"

    async def median(steps):
        times = []
        for step in steps:
            times.append(timed(step))
            await settled(session)
        return statistics.median(times)

    figures = {"an edit": await median(lambda number=number: edit(number) for number in range(7))}
    session.go(Location(nest.way[:2]))
    await settled(session)
    turns = [timed(lambda n=n: canvas.set_open(stage.level, ["c0"], bool(n % 2))) for n in range(14)]
    figures |= {"closing a frame": statistics.median(turns[::2]), "opening a frame": statistics.median(turns[1::2])}
    await window.quit(ask=False)
    return figures


async def small_edits(count):
    """The time from an edit to the frame that shows it. It uses only what the last release has too."""
    from studio import edits

    window, grid = await editor(), Grid(count)
    session, canvas, figures = window.workspace.open(written(grid.for_studio())), window.canvas, {}
    x, y = grid.positions[grid.held]
    index = next(at for at, edge in enumerate(session.document.edges("")) if edge["from"] == grid.held)
    changes = {
        "moving a node": lambda n: edits.move_nodes(session.document, {grid.held: (x + 10 * (1 + n % 2), y)}),
        "changing an edge": lambda n: edits.update_edge(
            session.document, "", index, {"keys": (n % 2 and ["draft"]) or []}
        ),
    }
    await settled(session)
    for view, aim in (("all in view", canvas.fit), ("at 100%", lambda: close_up(canvas, grid))):
        aim()
        await settled(session)
        for name, change in changes.items():
            steps = [lambda n=n, change=change: session.apply("Edit", change(n)) for n in range(6)]
            figures |= await each_in_turn(f"{name}, {view}", session, steps)
    await window.quit(ask=False)
    return figures


async def opening(count):
    """The longest that the window goes without handling an event, from File › Open until all has caught up."""
    from studio.editor.shell.files import Files

    window, path = await editor(), written(Grid(count).for_studio())
    ticks = [clock()]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(clock()))
    timer.start()
    await window.findChild(Files).open([path])
    await settled(window.workspace.current)
    timer.stop()
    assert window.canvas.stage.node_count == count + 2
    await window.quit(ask=False)
    return {"the longest wait": max(after - before for before, after in pairwise(ticks))}


async def scale(count):
    window, grid = await editor(), Grid(count)
    session, canvas, figures = window.workspace.open(written(grid.for_studio())), window.canvas, {}
    await settled(session)
    for view, aim in (("all in view", canvas.fit), ("at 100%", lambda: close_up(canvas, grid))):
        aim()
        figures[f"pan, {view}"] = pan_frames(canvas)
        await settled(session)
        figures[f"zoom, {view}"] = zoom_frames(canvas)
        await settled(session)
    figures["drag 100"] = drag_many(canvas, grid)
    figures |= await edits_and_undos(window, grid)
    figures |= await path_keystrokes(window)
    await window.quit(ask=False)
    return figures


async def each_in_turn(name, session, steps):
    """The time to the next frame, and all that the window's thread spends until plan and panels have caught up."""
    first, whole = [], []
    for step in steps:
        began, before = time.thread_time(), session.document
        first.append(timed(step))
        await settled(session)
        whole.append(time.thread_time() - began)
        assert session.document is not before, f"{name} changed nothing"
    return {name: statistics.median(first), f"{name}, with catching up": statistics.median(whole)}


async def edits_and_undos(window, grid):
    from studio import edits

    session = window.workspace.current
    session.select([grid.held])
    close_up(window.canvas, grid)
    await settled(session)

    def edit(number):
        return lambda: session.apply(
            "Edit", edits.set_config(session.document, grid.held, "outputs", [f"field{number}"])
        )

    figures = await each_in_turn("edit", session, map(edit, range(5)))
    return figures | await each_in_turn("undo", session, [lambda: window.commands.trigger("edit.undo")] * 5)


async def path_keystrokes(window):
    from PySide6.QtTest import QTest

    from studio.base.problems import Place
    from studio.editor.rules.path_field import PathEditor

    session = window.workspace.current
    session.reveal(Place(rule=0))
    await settled(session)
    box = next(editor for editor in window.findChildren(PathEditor) if editor.isVisible() and editor.text() == "n1").box
    box.setFocus()
    QTest.keyClick(box, Qt.Key.Key_End)
    keys = [Qt.Key.Key_2, Qt.Key.Key_3, Qt.Key.Key_Backspace, Qt.Key.Key_Backspace, Qt.Key.Key_5]
    figures = await each_in_turn(
        "a keystroke in a path filter", session, [lambda key=key: QTest.keyClick(box, key) for key in keys]
    )
    assert session.highlighted == {"grid>n15"}, session.highlighted
    return figures


def parallel_agents(count, url):
    names, side = [f"n{number}" for number in range(count)], isqrt(count)
    model = {"type": "openai", "model_name": "mock", "base_url": url, "max_concurrent": count}
    return {
        "format": 1,
        "name": "agents",
        "resources": {"model": model},
        "nodes": [
            {"name": name, "type": "agent", "config": {"model": {"$shared": "model"}, "instructions": name}}
            for name in names
        ],
        "edges": [edge for name in names for edge in ({"from": "ENTRY", "to": name}, {"from": name, "to": "EXIT"})],
        "layout": {name: [i % side * 250, i // side * ROW] for i, name in enumerate(names)},
    }


async def frame_rate(canvas, seconds=4):
    """Frames a second while the user pans, at the pace of a 60 Hz screen."""
    frames = []

    def pan():
        wheel(canvas, QPoint(8, 0), QPoint(4 if len(frames) % 20 < 10 else -4, 0))
        flush()
        frames.append(time.perf_counter())

    timer = QTimer(interval=16, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(pan)
    timer.start()
    await asyncio.sleep(seconds)
    timer.stop()
    return (len(frames) - 1) / (frames[-1] - frames[0])


def pieces_seen(session):
    """Each piece is a numbered word, so the end of a node's text tells how many have reached the window."""
    texts = [view.text for path, view in session.overlay.nodes.items() if ">" in path and view.status == "running"]
    return [int(text.split()[-1][1:]) for text in texts if text]


async def streaming(count):
    from studio.document.document import Document

    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("word_server.py")], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as models:
        window = await editor()
        session = window.workspace.new()
        session.apply("Draw", Document(parallel_agents(count, models.stdout.readline().decode().strip())))
        await settled(session)
        window.canvas.fit((0, 0, 2450, 1350))  # Every agent in view, near enough to show its text.
        window.workspace.dry_run = False
        figures = {"idle": await frame_rate(window.canvas)}
        window.commands.trigger("run.start")
        async with asyncio.timeout(60):
            while len(pieces_seen(session)) < count:
                await asyncio.sleep(0.2)
        await asyncio.sleep(1)
        before, began = sum(pieces_seen(session)), time.perf_counter()
        figures["busy"] = await frame_rate(window.canvas)
        figures["pieces"] = (sum(pieces_seen(session)) - before) / (time.perf_counter() - began)
        assert len(pieces_seen(session)) == count, "an agent stopped streaming"
        await window.quit(ask=False)
    return figures


def main(kind, count, clock_name):
    import qasync

    global clock
    clock = time.thread_time if clock_name == "cpu" else time.perf_counter
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    work = {
        each.__name__: each for each in (peer, studio, nested, frames_and_edits, small_edits, opening, scale, streaming)
    }[kind]
    with asyncio.Runner(loop_factory=qasync.QEventLoop) as runner:
        print(json.dumps(runner.run(work(int(count)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
