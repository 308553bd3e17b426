"""The whole job of templates and rules, by mouse and keyboard alone."""

import difflib

from PySide6.QtCore import QPoint

from studio.document.storage import load_document
from studio.editor.templates.palette import Palette
from studio.materialize.build import materialize
from tests.support.editor import click, context_menu, dialog, double_click, fill, pick, press, type_text, wait_until
from tests.support.inspector import agent, chain, choose, enter, menu_item, page, panel, press_button, row, write
from tests.support.running import point_at

PHASES = ["coding", "design", "testing", "docs", "release", "support"]
FAST, SMART = {"$shared": "fast"}, {"$shared": "smart"}


def agents(plan, key):
    return {path.partition(">")[2]: node.config.get(key) for path, node in plan.nodes.items() if node.body is None}


def add_model_rule(window, mode, model, **selector):
    press_button(panel(window, "rules"), "Add a rule")
    form = page(window, "rules")
    for key, text in selector.items():
        enter(row(form, key), text)
    press_button(form, mode)
    press_button(form, "Add a setting")
    menu_item("model")
    choose(row(form, "model").editor.names, model)


def save(session):
    press("Ctrl+S")
    wait_until(lambda: not session.modified)
    return session.path.read_text(encoding="utf-8").splitlines()


def changed_lines(before, after):
    return sum(line[0] in "+-" for line in difflib.ndiff(before, after))


def test_a_review_subgraph_is_made_a_template_placed_six_times_and_retuned(window, open_graph):
    review = {"nodes": [agent("writer"), agent("critic")], "edges": chain("writer", "critic")}
    session = open_graph(
        resources={name: {"type": "openai", "model_name": name} for name in ("fast", "smart")},
        nodes=[{"name": "review", "type": "graph", "config": review}],
        edges=chain("review"),
    )
    canvas = window.canvas

    pick(context_menu(canvas, point_at(window, "review")), "Save as Template…")
    dialog()
    press("Ctrl+A")
    type_text("Review\n")
    wait_until(lambda: "Review" in session.document.templates)

    for name in PHASES:
        fill(window.findChild(Palette).search, "Review\n")
        wait_until(lambda: session.selection.nodes and session.selection.nodes[0] not in (*PHASES, "review"))
        enter(row(page(window), "name"), name)
    assert [node["template"] for node in session.document.nodes()] == ["Review"] * 7

    add_model_rule(window, "Default", "fast", type="agent")
    assert list(agents(session.plan, "model").values()) == [FAST] * 14
    add_model_rule(window, "Override", "smart", path="coding", name="critic")
    assert session.highlighted == {"demo>coding>critic"}

    double_click(canvas, point_at(window, "design"))
    click(canvas, point_at(window, "writer"))
    press_button(page(window), "Only here")
    enter(row(page(window), "model_settings.temperature"), "0.2")
    before = save(session)
    write(row(page(window), "model_settings.temperature"), "0.9")
    saved = save(session)
    assert 0 < changed_lines(before, saved) <= 3

    plan = materialize(load_document(session.path))
    assert {path: model for path, model in agents(plan, "model").items() if model != FAST} == {"coding>critic": SMART}
    tuned = {path: settings for path, settings in agents(plan, "model_settings").items() if settings}
    assert tuned == {"design>writer": {"temperature": 0.9}}

    click(canvas, QPoint(4, 4))
    press("Escape")
    click(canvas, point_at(window, "coding"))
    enter(row(page(window), "name"), "building")
    assert session.document.rules()[1]["select"] == {"path": "building", "name": "critic"}
    assert agents(session.plan, "model")["building>critic"] == SMART
    press("Ctrl+Z")
    assert agents(session.plan, "model")["coding>critic"] == SMART
    assert save(session) == saved
