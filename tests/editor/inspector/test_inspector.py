import pytest

from studio.editor.sessions.builds import Location
from studio.editor.window.breadcrumb import describe_scope
from tests.support.editor import press, pump, settle, texts, type_text, write_graph
from tests.support.inspector import (
    agent,
    boxes,
    chain,
    choose,
    enter,
    menu_item,
    page,
    panel,
    phases,
    press_button,
    row,
    said,
    select,
    tap,
    write,
)  # fmt: skip

STRICT = {"mode": "override", "select": {"path": "coding>critic"}, "set": {"instructions": "Be strict."}}
VAGUE = {"mode": "default", "set": {"instructions": "Help."}}


def critic(window, session, phase="coding"):
    session.enter(f"demo>{phase}")
    return select(window, session, "critic")


def values(session, key, name="critic"):
    return {node.path.split(">")[1]: node.config.get(key) for node in session.plan.nodes.values() if node.name == name}


def test_a_setting_shows_its_value_its_origin_and_what_it_beat(window, open_graph):
    session = open_graph(**phases("design", "coding", rules=[VAGUE, STRICT]))
    setting = row(critic(window, session), "instructions")
    assert boxes(setting)[0].text() == "Be strict."
    assert setting.source.caption == "← rule 2"
    assert [link.caption for link in setting.remarks.links] == [
        "beats template Critic: Find faults.",
        "beats rule 1: Help.",
    ]


def test_the_origin_jumps_to_the_rule_or_template_with_the_cursor_in_the_value(window, open_graph):
    session = open_graph(**phases("design", "coding", rules=[VAGUE, STRICT]))
    tap(row(critic(window, session), "instructions").source)
    press("Ctrl+End")
    type_text("!")
    session.commit_pending()
    assert values(session, "instructions")["coding"] == "Be strict.!"

    tap(row(critic(window, session, "design"), "instructions").source)
    assert session.location == Location(template="Critic")
    press("Ctrl+End")
    type_text("?")
    session.commit_pending()
    assert session.document.config("@Critic") == {"instructions": "Find faults.?"}


def test_typing_where_a_rule_overrides_edits_the_rule_and_keeps_the_hidden_value(window, open_graph):
    session = open_graph(**phases("design", "coding", rules=[{**STRICT, "select": {"name": "critic"}}]))
    templates, form = session.document.templates, critic(window, session)
    assert "Edits change the rule, and so 1 other node." in said(form)
    write(row(form, "instructions"), "Be kind.")
    session.commit_pending()
    assert values(session, "instructions") == {"design": "Be kind.", "coding": "Be kind."}
    press_button(row(form, "instructions"), "Only here")
    assert values(session, "instructions") == {"design": "Be strict.", "coding": "Be kind."}
    assert session.document.templates is templates


def test_an_exception_beats_the_rule_for_one_node(window, open_graph):
    session = open_graph(**phases("design", "coding", rules=[{**STRICT, "select": {"name": "critic"}}]))
    form = critic(window, session)
    press_button(form, "Only here")
    enter(row(form, "instructions"), "Be kind.")
    press_button(form, "Make an exception")
    assert values(session, "instructions") == {"design": "Be strict.", "coding": "Be kind."}
    assert not session.document.rules("coding")


def test_in_the_template_changes_every_use_and_only_here_writes_an_exact_rule(window, open_graph):
    session = open_graph(**phases("design", "coding"))
    form = critic(window, session)
    assert "Edits go to Phase, used 2×" in said(form)
    choose(row(form, "model").editor.names, "fast")
    assert values(session, "model") == {"design": {"$shared": "fast"}, "coding": {"$shared": "fast"}}

    before = session.document.data
    press_button(form, "Only here")
    enter(row(form, "model_settings.temperature"), "0.1")
    choose(row(form, "model").editor.names, "smart")
    settings = {"model_settings.temperature": 0.1, "model": {"$shared": "smart"}}
    assert session.document.rules("coding") == [
        {"mode": "override", "select": {"path": "critic", "exact": True}, "set": settings}
    ]
    assert values(session, "model_settings") == {"design": None, "coding": {"temperature": 0.1}}
    assert row(form, "model").source.caption == "← only here"

    select(window, session)
    form = critic(window, session)
    press_button(form, "Reset model")
    press_button(form, "Reset model_settings.temperature")
    assert session.document.data == before


def test_a_module_is_edited_in_its_file_or_only_here(window, open_graph, tmp_path):
    module = write_graph(tmp_path / "team.graph.json", nodes=[agent("critic")], edges=chain("critic"))
    source = {"source": {"type": "file", "path": module.name}}
    nodes = [{"name": name, "type": "graph", "config": source} for name in ("design", "coding")]
    session = open_graph(nodes=nodes, edges=chain("design", "coding"))
    form = critic(window, session)
    enter(row(form, "instructions"), "All.")
    press_button(form, "Only here")
    enter(row(form, "instructions"), "One.")
    assert values(session, "instructions") == {"design": "All.", "coding": "One."}
    assert session.open_documents[module].config("critic") == {"instructions": "All."}

    form = select(window, session)
    tap(form.forms[-1].rows["vars"].editor.add_button)
    type_text("N\n")
    assert session.open_documents[module].vars() == {"N": ""}


def test_emptying_an_inherited_text_means_empty_and_reset_brings_it_back(window, open_graph):
    session = open_graph(**{**phases(), "nodes": [{"name": "c", "template": "Critic"}], "edges": chain("c")})
    form = select(window, session, "c")
    enter(row(form, "instructions"), "")
    assert session.document.config("c") == {"instructions": ""}
    press_button(form, "Reset instructions")
    assert boxes(row(form, "instructions"))[0].text() == "Find faults."
    press_button(form, "In the template")
    enter(row(form, "instructions"), "Praise.")
    assert (session.document.config("c"), session.document.config("@Critic")) == ({}, {"instructions": "Praise."})


def test_several_nodes_are_edited_together_in_one_step(window, open_graph):
    nodes = [agent("a", instructions="A", role_name="x"), agent("b", instructions="B"), {"name": "s", "type": "set"}]
    session = open_graph(nodes=nodes)
    form = select(window, session, "a", "b")
    assert row(form, "instructions").source.caption == "mixed"
    tap(boxes(row(form, "instructions"))[0])
    press("Tab")
    assert len(session.undo_stack.done) == 0
    enter(row(form, "instructions"), "Both")
    assert [session.document.config(name) for name in "ab"] == [
        {"instructions": "Both", "role_name": "x"},
        {"instructions": "Both"},
    ]
    assert len(session.undo_stack.done) == 1
    form = select(window, session, "a", "s")
    assert "instructions" not in form.form.rows
    enter(row(form, "retries"), "2")
    assert session.document.config("s") == {"retries": 2}


def test_name_title_and_sealed(window, open_graph):
    session = open_graph(nodes=[agent("a"), agent("b")], edges=chain("a", "b"), rules=[VAGUE])
    form = select(window, session, "a")
    enter(row(form, "name"), "b")
    assert "'b'" in row(form, "name").refusal.text()
    assert boxes(row(form, "name"))[0].text() == "b"
    enter(row(form, "name"), "评审")
    assert page(window) is form
    assert session.selection.nodes == ("评审",)
    assert session.document.edges() == chain("评审", "b")
    enter(row(form, "@title"), "The <first>")
    tap(row(form, "@sealed").editor.box)
    assert session.document.declaration("评审") == {**agent("评审"), "title": "The <first>", "sealed": True}
    assert boxes(row(form, "instructions"))[0].text() == ""


def test_an_unknown_key_or_type_is_shown_and_can_be_mended(window, open_graph):
    session = open_graph(nodes=[agent("a", instrutions="x"), {"name": "u", "type": "gone", "config": {"k": [1]}}])
    form = select(window, session, "a")
    assert "did you mean 'instructions'" in said(row(form, "instrutions"))
    press_button(form, "Reset instrutions")
    assert session.document.config("a") == {}
    form = select(window, session, "u")
    assert "no node type 'gone'" in said(form)
    assert boxes(row(form, "k"))[0].text() == "[1]"


def test_an_edge_from_a_barrier_offers_its_choices(window, open_graph):
    ask = {"name": "ok", "type": "barrier", "config": {"choices": ["approve", "reject"]}}
    session = open_graph(nodes=[ask], edges=chain("ok"))
    assert "choice" not in [each.key for each in select(window, session, edges=[0]).subject.settings()]
    box = row(select(window, session, edges=[1]), "choice").editor.box
    assert box.currentText() == "Any answer"
    choose(box, "approve")
    assert session.document.edges()[1]["choice"] == "approve"
    choose(box, "Any answer")
    assert "choice" not in session.document.edges()[1]


def test_the_edge_form(window, open_graph):
    session = open_graph(nodes=[agent("a", outputs=["score"]), agent("b")], edges=chain("a", "b"))
    form = select(window, session, edges=[1])
    press_button(form, "Add to Fields to carry")
    type_text("sc\n")
    session.commit_pending()
    assert session.document.edges()[1]["keys"] == ["score"]
    press("Tab")
    type_text("out of ten")
    write(row(form, "when"), "score = 7")
    session.commit_pending()
    assert row(form, "when").editor.complains()
    assert page(window) is form
    enter(row(form, "when"), "score == 7")
    for key in ("on", "trigger", "break"):
        tap(row(form, key).editor.box)
    assert session.document.edges()[1] == {
        "from": "a", "to": "b", "keys": {"score": "out of ten"}, "when": "score == 7",
        "on": "error", "trigger": False, "break": True,
    }  # fmt: skip
    for key in ("on", "trigger", "break"):
        tap(row(form, key).editor.box)
    assert session.document.edges()[1].keys() == {"from", "to", "keys", "when"}


def test_with_nothing_selected_the_graphs_vars_and_resources_are_edited(window, open_graph):
    session = open_graph(**phases("coding"))
    form = page(window)
    press_button(form, "Add to vars")
    type_text("ROUNDS")
    press("Tab")
    type_text("3\n")
    press_button(form, "Remove resource smart")
    press_button(form, "Add to Resources")
    menu_item("History")
    press("Escape")
    enter(row(form, "name"), "shop")
    assert session.document.vars() == {"ROUNDS": 3}
    assert list(session.document.resources()) == ["fast", "memory"]
    assert "shop>coding" in session.plan.nodes


def test_a_template_is_edited_and_renamed_as_such(window, open_graph):
    session = open_graph(**phases("design", "coding"))
    session.open_template("Phase")
    form = page(window)
    enter(row(form, "retries"), "2")
    enter(row(form, "name"), "Stage")
    assert session.document.config("@Stage")["retries"] == 2
    assert session.location == Location(template="Stage")
    enter(row(select(window, session, "writer"), "instructions"), "Write.")
    assert values(session, "instructions", "writer") == {"design": "Write.", "coding": "Write."}


def test_typing_survives_a_plan_that_is_rebuilt_on_a_thread(window, open_graph):
    session = open_graph(**phases("coding", *(f"p{number}" for number in range(120))))
    box = write(row(critic(window, session), "instructions"), "one")
    session.commit_pending()
    assert not session.plan_is_current
    type_text(" two")
    panel(window).refresh()
    settle(session)
    type_text(" three")
    session.commit_pending()
    settle(session)
    pump(5)
    assert box.hasFocus()
    assert box.text() == values(session, "instructions")["p7"] == "one two three"


def test_the_default_model_can_be_chosen_over_an_inherited_one(window, open_graph):
    session = open_graph(
        **phases("design", "coding", rules=[{"mode": "default", "set": {"model": {"$shared": "fast"}}}])
    )
    picker = row(critic(window, session), "model").editor.names
    choose(picker, "Default model")
    assert session.plan.nodes["demo>coding>critic"].settings.model is None
    assert picker.isVisible() and picker.currentText() == "Default model"


def test_a_page_that_is_reused_for_another_node_keeps_nothing_of_the_first(window, open_graph):
    session = open_graph(nodes=[agent("a", outputs=["x", "y"], timeout=5), agent("b")])
    form = select(window, session, "a")
    press_button(form, "Add to model settings")
    menu_item("model_settings.seed")
    write(row(form, "instructions"), "A")
    assert select(window, session, "b") is form
    assert [box.text() for box in boxes(form)] == ["b", "", "", ""]
    assert session.document.config("b") == {}


def test_tab_goes_through_the_fields_in_the_order_in_which_they_stand(window, open_graph):
    session = open_graph(nodes=[{"name": "s", "type": "set", "config": {"compute": {"n": "1"}}}])
    form = select(window, session, "s")
    press_button(form, "Add to values")
    tap(boxes(row(form, "name"))[0])
    visited = []
    while form.isAncestorOf(window.focusWidget()):
        assert window.focusWidget() not in visited, [each.accessibleName() for each in visited]
        visited.append(window.focusWidget())
        press("Tab")
    assert [each for each in visited if each in boxes(form)] == boxes(form)


def test_a_nodes_template_is_one_click_away_even_in_another_file(window, open_graph, tmp_path):
    library = write_graph(tmp_path / "library.graph.json", **phases())
    session = open_graph(nodes=[{"name": "c", "template": "library.graph.json#Critic"}])
    press_button(select(window, session, "c"), "Critic")
    assert session.location == Location(template="Critic", file=library)
    enter(row(page(window), "instructions"), "Praise.")
    assert session.plan.nodes["demo>c"].config == {"instructions": "Praise."}


@pytest.mark.parametrize("selected", [(), ("box",)])
def test_vars_of_a_shape_that_no_file_may_have_are_refused(window, open_graph, selected):
    session = open_graph(vars={"v": 1}, nodes=[{"name": "box", "type": "graph"}])
    form = select(window, session, *selected)
    press_button(row(form, "vars"), "More for vars")
    menu_item("Use a var", "v")
    assert "must be a table" in said(form)
    assert not session.modified


def test_tab_lands_in_the_next_field_and_its_menu_has_a_key(window, open_graph):
    session = open_graph(nodes=[agent("a")], edges=chain("a"))
    tap(boxes(row(select(window, session, "a"), "name"))[0])
    press("Tab", "Tab")
    type_text("Be brief.")
    session.commit_pending()
    assert session.document.config("a") == {"instructions": "Be brief."}
    pump(5)
    press("Alt+Return")
    menu_item("Reset")
    assert session.document.config("a") == {}


def test_a_module_counts_its_own_templates_and_shows_a_model_given_from_outside(window, open_graph, tmp_path):
    module = write_graph(tmp_path / "module.graph.json", **phases("inner", resources={}))
    graph = phases("one", "two", rules=[{"mode": "override", "set": {"model": {"$shared": "fast"}}}])
    graph["nodes"].append({"name": "m", "type": "graph", "config": {"source": {"type": "file", "path": module.name}}})
    session = open_graph(**graph)
    assert (session.template_uses(session.path, "Critic"), session.template_uses(module, "Critic")) == (2, 1)
    form = critic(window, session, "m>inner")
    assert describe_scope(session) == "template Phase in module module.graph.json, used 1×"
    assert "Edits go to Phase, used 1×" in said(form)
    assert row(form, "model").editor.names.currentText() == "fast (outer)"


def test_a_node_shows_what_its_template_is_for(window, open_graph):
    templates = {"Judge": {"type": "agent", "description": "Scores a draft."}}
    session = open_graph(nodes=[{"name": "judge", "template": "Judge"}], templates=templates)
    assert "Scores a draft." in texts(select(window, session, "judge"))


def test_an_imported_nodes_bookkeeping_is_folded_away(window, open_graph):
    session = open_graph(nodes=[{"name": "gate", "type": "chat_passthrough", "config": {"layer": [4]}}])
    shown = select(window, session, "gate")
    assert not {"layer", "routes"} & shown.form.rows.keys()
    assert boxes(row(shown, "layer"))[0].text() == "4"
