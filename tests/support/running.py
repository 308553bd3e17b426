"""Small graphs to run in the window, and ways to see what the run panels show."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication

from studio.editor.history.log import COLUMNS
from studio.editor.runs.launcher import Launcher
from tests.support.canvas import body, chain, find as find_item
from tests.support.editor import click, click_row, find, pick, press, pump, wait_until
from tests.support.inspector import panel


def agent(name, prompt=None, **config):
    config = {"instructions": f"You are {name}.", "prompt_template": prompt or "{topic}", "outputs": [name], **config}
    return {"name": name, "type": "agent", "config": {"hide_unused_fields": True, **config}}


def line(*nodes, **more):
    """The keys of a file whose nodes stand in a row."""
    edges = chain("ENTRY", *(each["name"] for each in nodes), "EXIT")
    return {"nodes": list(nodes), "edges": edges, "x-example-input": {"topic": "tea"}, **more}


def side_by_side(*nodes):
    return {**line(*nodes), "edges": [edge for each in nodes for edge in chain("ENTRY", each["name"], "EXIT")]}


def tab(window):
    return window.findChild(Launcher)[window.workspace.current]


def until(window, status):
    """Wait for the current tab's run to have a status, and for the panels to show it."""
    is_over = status not in ("running", "paused", "waiting")
    wait_until(lambda: tab(window).status == status and not (is_over and tab(window).live))
    pump(10)
    return tab(window).recording


def run(window, status="done", key="F5"):
    before = tab(window).recording
    press(key)
    return next_run(window, before, status)


def next_run(window, before, status="done"):
    wait_until(lambda: tab(window).recording is not before)
    return until(window, status)


def stop_after(window, key):
    """Press a key, and return the span at which the run next stands."""
    before = tab(window).live and tab(window).live.chosen
    press(key)
    stop = wait_until(lambda: (live := tab(window).live) and live.chosen is not before and live.chosen)
    pump(10)
    return stop.span.partition(">")[2]


def statuses(session):
    return {path.partition(">")[2]: view.status for path, view in session.overlay.nodes.items()}


def point_at(window, name):
    """Clears the selection, which may leave the frame that `name` was looked up in."""
    level, node = find_item(window.canvas, name)
    path = ">".join(("", *level.location.names[len(window.canvas.session.focus.names) :], node.name))
    click(window.canvas, QPoint(4, 4))
    press("F")
    pump(1)
    return body(window.canvas, path)


def click_node(window, name):
    click(window.canvas, point_at(window, name))
    pump(10)


def push(widget, caption):
    pump(10)
    click(find(widget, QAbstractButton, caption))
    pump(10)


def part(step_view, name):
    """Click a tab of a step, and return its text."""
    pump(10)
    tabs = step_view.tabs
    click(tabs, tabs.tabRect([tabs.tabText(index) for index in range(tabs.count())].index(name)).center())
    pump(10)
    return step_view.report.toPlainText()


def result(window):
    return panel(window, "run").result.toPlainText()


def choose_field(input_view, name):
    tree = input_view.tree
    item = wait_until(lambda: tree.findItems(name, Qt.MatchFlag.MatchStartsWith))[0]
    click_row(tree, tree.indexFromItem(item))
    pump(10)


def rows(listed):
    shown = (listed.item(index).data(Qt.ItemDataRole.UserRole) for index in range(listed.count()))
    return [" ".join(filter(None, (each.text, each.detail, each.mark))) for each in shown]


def breakpoints(window):
    shown = panel(window, "run")
    pump(10)
    if not shown.breakpoints_button.isChecked():
        click(shown.breakpoints_button)
    return shown.breakpoints


def log(window, count=None):
    """The Runs tab, once it lists that many."""
    shown = panel(window, "runs")
    wait_until(lambda: count in (None, len(shown.log.runs)))
    return shown


def cells(shown, title):
    column = list(COLUMNS).index(title)
    return [shown.log.index(row, column).data() for row in range(shown.log.rowCount())]


def choose_run(shown, index, **how):
    click_row(shown.list, shown.log.index(index, 0), **how)


def pick_from(shown, button, *items):
    push(shown, button)
    for item in items:
        pick(wait_until(QApplication.activePopupWidget), item)
        pump(10)
