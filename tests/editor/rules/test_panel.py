from PySide6.QtCore import QPoint

from studio.base.problems import Place
from studio.editor.kit.picker import Picker
from tests.support.editor import click, click_row, press, pump, type_text, wait_until
from tests.support.inspector import (
    boxes,
    choose,
    dismiss,
    enter,
    menu_item,
    page,
    panel,
    phases,
    press_button,
    row,
    said,
    tap,
    write,
)  # fmt: skip


def rule(select=None, mode="override", **settings):
    return {"mode": mode, **({"select": select} if select else {}), "set": settings}


def entries(view):
    pump(1)
    return [view.entries.entry(index) for index in range(view.entries.rowCount())]


def open_rule(window, index):
    rules = panel(window, "rules")
    click_row(rules.list, rules.list.entries.index(index))
    return page(window, "rules")


def test_a_rule_is_made_with_its_matches_lit_and_before_and_after_shown(window, open_graph):
    session = open_graph(**phases("design", "coding"))
    press_button(panel(window, "rules"), "Add a rule")
    form = page(window, "rules")
    box = boxes(row(form, "path"))[0]
    type_text("co")
    assert box.options() == ["coding"]
    type_text("\n > ")
    assert box.options() == ["critic", "writer", "*", "**"]
    type_text("critic")
    wait_until(lambda: session.highlighted == {"demo>coding>critic"})
    press_button(form, "Add a setting")
    menu_item("instructions")
    type_text("Be strict.")
    session.commit_pending()
    assert session.document.rules() == [rule({"path": "coding > critic"}, instructions="Be strict.")]
    (match,) = entries(form.matches)
    assert (match.title, match.details[0][0]) == ("coding › critic", "instructions: Find faults. → Be strict.")
    assert entries(panel(window, "rules").list)[0].note == "1 node"

    tap(form.matches)
    assert (session.container.name, session.selection.nodes) == ("coding", ("critic",))
    panel(window)
    assert not session.highlighted


def test_bad_syntax_is_marked_as_it_is_typed(window, open_graph):
    session = open_graph(**phases("coding", rules=[rule(retries=1)]))
    form = open_rule(window, 0)
    write(row(form, "path"), "cod*")
    assert "* and ** stand for whole names" in said(form)
    wait_until(lambda: not session.highlighted)
    session.commit_pending()
    assert entries(panel(window, "rules").list)[0].note == "error"


def test_idle_rules_are_flagged_and_the_nearest_path_is_one_click_away(window, open_graph):
    rules = [
        rule({"path": "codng>critic"}, retries=1),
        rule({"name": "critic"}, "default", instructions="Help."),
        rule({"type": "agent"}, "default", instructions="Help."),
    ]
    session = open_graph(**phases("design", "coding", rules=rules))
    assert [entry.note for entry in entries(panel(window, "rules").list)] == ["no match", "overruled", "2 of 4 nodes"]
    details = [entry.details[0][0] for entry in entries(open_rule(window, 1).matches)]
    assert details == ["instructions stays Find faults.: overruled by template Critic"] * 2
    press_button(open_rule(window, 0), "coding > critic")
    assert session.document.rules()[0]["select"] == {"path": "coding > critic"}
    assert session.highlighted == {"demo>coding>critic"}


def test_rules_are_switched_off_duplicated_reordered_and_deleted(window, open_graph):
    first, second = rule(retries=1), rule(retries=2)
    session = open_graph(**phases("coding", rules=[first, second]))
    rules = panel(window, "rules")
    click(
        rules.list,
        rules.list.visualRect(rules.list.entries.index(1)).topLeft() + QPoint(10, rules.list.row_height() // 2),
    )
    assert session.document.rules()[1] == {"enabled": False, **second}
    assert entries(rules.list)[1].note == "off"
    press("Space", "Alt+Up")
    assert session.document.rules() == [second, first]
    assert session.plan.nodes["demo>coding"].settings.retries == 1
    press_button(rules, "Duplicate the rule")
    assert (session.document.rules(), rules.current.rule) == ([second, second, first], 1)
    press("Ctrl+D")
    assert session.document.rules() == [second, second, second, first]
    press("Delete")
    open_rule(window, 2)
    press("Delete")
    assert (session.document.rules(), rules.current.rule) == ([second, second], 1)
    press(*["Ctrl+Z"] * 7)
    assert session.document.rules() == [first, second]
    assert len(entries(rules.list)) == 2


def test_a_container_or_template_can_own_a_rule(window, open_graph):
    session = open_graph(**phases("design", "coding"))
    session.enter("demo>coding")
    for owner, lit in (("Only inside coding", 1), ("Inside every use of the template Phase", 2)):
        press_button(panel(window, "rules"), "Add a rule")
        menu_item(owner)
        enter(row(page(window, "rules"), "name"), "critic")
        assert len(session.highlighted) == lit
    assert session.document.rules("coding") == session.document.rules("@Phase") == [rule({"name": "critic"})]
    assert [entry.title for entry in entries(panel(window, "rules").list)] == [
        "coding · 1  For every node named critic,",
        "Phase · 1  For every node named critic,",
    ]


def test_type_and_name_take_lists_and_the_mode_is_switched(window, open_graph):
    session = open_graph(**phases("coding", rules=[rule(model={"$shared": "fast"})]))
    form = open_rule(window, 0)
    write(row(form, "type"), "agen\n")
    write(row(form, "name"), "critic, wr\n")
    dismiss()
    press_button(form, "Default")
    choose(row(form, "model").editor.names, "smart")
    selector = {"type": "agent", "name": ["critic", "writer"]}
    assert session.document.rules() == [rule(selector, "default", model={"$shared": "smart"})]
    for key in selector:
        enter(row(form, key), "")
    assert "select" not in session.document.rules()[0]


def test_a_rule_is_made_from_the_selection(window, open_graph):
    session = open_graph(**phases("design", "coding"))
    session.enter("demo>coding")
    session.select(["critic"])
    press("Ctrl+Shift+R")
    assert session.document.rules() == [rule({"path": "coding > critic"})]
    assert session.highlighted == {"demo>coding>critic"}
    assert panel(window, "rules").current == Place(session.path, rule=0)


def test_the_agents_inside_a_container_are_retuned_from_its_page(window, open_graph):
    session = open_graph(**phases("design", "coding"))
    session.select(["coding"])
    press_button(page(window), "Retune the agents inside with a rule")
    press("Return")
    menu_item("model")
    choose(row(page(window, "rules"), "model").editor.names, "smart")
    tuned = {path for path, node in session.plan.nodes.items() if "model" in node.config}
    assert tuned == session.highlighted == {"demo>coding>writer", "demo>coding>critic"}


def test_a_rule_puts_some_agents_back_on_the_default_model(window, open_graph):
    rules = [rule(model={"$shared": "smart"}), rule({"template": "Critic", "path": "coding"})]
    session = open_graph(**phases("design", "coding", rules=rules))
    form = open_rule(window, 1)
    press_button(form, "Add a setting")
    menu_item("model")
    assert session.document.rules()[1]["set"] == {"model": None}
    assert [path for path, node in session.plan.nodes.items() if getattr(node.settings, "model", 1) is None] == [
        "demo>coding>critic"
    ]
    assert entries(form.matches)[0].details[0][0] == "model: smart → not set"
    press_button(form, "Reset model")
    assert session.document.rules()[1]["set"] == {}


def test_a_setting_is_found_by_its_description(window, open_graph):
    session = open_graph(**phases("coding", rules=[rule()]))
    press_button(open_rule(window, 0), "Add a setting")
    type_text("longest reply\n99\n")
    assert session.document.rules()[0]["set"] == {"model_settings.max_tokens": 99}


def test_the_offer_of_settings_goes_when_its_rule_is_undone(window, open_graph):
    session = open_graph(**phases("design"))
    press_button(panel(window, "rules"), "Add a rule")
    press_button(page(window, "rules"), "Add a setting")
    assert window.findChildren(Picker)
    session.undo()
    pump(1)
    assert not window.findChildren(Picker)
