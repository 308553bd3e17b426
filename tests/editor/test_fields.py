"""Fields in the panels: lit up, completed, previewed and renamed."""

from PySide6.QtWidgets import QAbstractButton

from studio.base.problems import Place
from studio.editor.inspector.fields import FieldCard
from studio.editor.runs.breakpoints import Mark
from tests.support.editor import find, press, type_text
from tests.support.graphs import box, wires
from tests.support.inspector import agent, enter, page, press_button, row, said, select, tap, write
from tests.support.running import run, tab


def review_loop(**more):
    writer = agent("writer", prompt_template="On {topic}. {review?}", outputs=["draft"])
    critic = agent("critic", prompt_template="Judge {draft}", outputs=["review"])
    loop = box("rounds", "loop", [writer, critic], until='"OK" in review', max_iterations=2)
    return {"nodes": [loop], "edges": wires("ENTRY rounds EXIT"), "x-example-input": {"topic": "tea"}, **more}


def inspect(window, session, name):
    session.enter("demo>rounds")
    return select(window, session, name)


def test_a_chip_lights_its_field_and_the_card_names_who_uses_it(window, open_graph):
    session = open_graph(**review_loop())
    press_button(inspect(window, session, "critic"), "Field review")
    assert session.field == "review"
    card = window.findChild(FieldCard)
    assert {"critic", "writer", "rounds"} <= set(said(card).splitlines())
    press_button(card, "writer")
    assert session.selection.nodes == ("writer",)
    assert find(page(window), QAbstractButton, "Field review").isChecked()


def test_renaming_an_output_renames_its_readers_in_one_undo_step(window, open_graph):
    session = open_graph(**review_loop())
    before = session.document
    enter(row(inspect(window, session, "critic"), "outputs"), "verdict")
    assert session.document.config("rounds")["until"] == '"OK" in verdict'
    assert session.document.config("rounds>writer")["prompt_template"] == "On {topic}. {verdict?}"
    assert "rounds (until)" in window.notice.message.text()
    assert not session.problems
    session.undo()
    assert session.document.data == before.data


def test_the_card_renames_an_input_everywhere(window, open_graph):
    session = open_graph(**review_loop())
    press_button(page(window), "Field topic")
    press_button(window.findChild(FieldCard), "Rename…")
    type_text("subject\n")
    assert page(window) and session.field == "subject"
    assert session.document.data["x-example-input"] == {"subject": "tea"}
    assert session.document.config("rounds>writer")["prompt_template"].startswith("On {subject}")


def test_completion_offers_a_question_mark_where_the_field_may_be_missing(window, open_graph):
    session = open_graph(**review_loop())
    text = write(row(inspect(window, session, "writer"), "instructions"), "{")
    assert {"review?", "topic"} <= set(text.options())
    press("Escape")
    text = write(row(select(window, session, "critic"), "instructions"), "{dr")
    assert text.options() == ["draft"]
    press("Escape")


def test_a_preview_shows_the_values_of_the_last_run(window, open_graph):
    session = open_graph(**review_loop())
    window.workspace.dry_run = True
    editor = row(inspect(window, session, "critic"), "prompt_template").editor
    tap(editor.preview_button)
    assert editor.preview.text() == "Judge ‹draft›"
    draft = run(window).trace.output["draft"]
    assert row(page(window), "prompt_template").editor.preview.text() == f"Judge {draft}"


def test_settings_are_labelled_in_words_with_the_key_in_the_tooltip(window, open_graph):
    session = open_graph(**review_loop())
    title = row(select(window, session, "rounds"), "max_iterations").title
    assert title.text() == "Most passes" and "max_iterations" in title.toolTip()


def debugger_texts(window):
    return [tab(window).breakpoints.marks[0].condition, *tab(window).memory.get("watches", [])]


def test_conditions_and_watches_follow_a_rename_and_its_undo(window, open_graph):
    session = open_graph(**review_loop())
    tab(window).breakpoints.replace_all([Mark(select={"name": "critic"}, condition="len(draft) > 3")])
    tab(window).memory.keep(watches=["draft + 'draft'", "review"])
    enter(row(inspect(window, session, "writer"), "outputs"), "text")
    assert debugger_texts(window) == ["len(text) > 3", "text + 'draft'", "review"]
    assert "Could not" not in window.notice.message.text()
    session.undo()
    assert debugger_texts(window) == ["len(draft) > 3", "draft + 'draft'", "review"]
    session.redo()
    assert debugger_texts(window)[0] == "len(text) > 3"


def test_a_condition_is_only_listed_while_another_node_writes_the_field(window, open_graph):
    data = review_loop(edges=wires("ENTRY rounds other EXIT"))
    data["nodes"].append(agent("other", outputs=["draft"]))
    session = open_graph(**data)
    tab(window).breakpoints.replace_all([Mark(select={"name": "critic"}, condition="len(draft) > 3")])
    enter(row(inspect(window, session, "writer"), "outputs"), "text")
    assert debugger_texts(window) == ["len(draft) > 3"]
    assert "the breakpoint on name critic may mean the 'draft'" in window.notice.message.text()


def test_an_output_that_a_rule_sets_is_renamed_with_its_readers_too(window, open_graph):
    rule = {"mode": "override", "select": {"name": "writer"}, "set": {"outputs": ["draft"]}}
    session = open_graph(**review_loop(rules=[rule]))
    session.reveal(Place(session.path, rule=0))
    enter(row(page(window, "rules"), "outputs"), "text")
    assert session.document.config("rounds>critic")["prompt_template"] == "Judge {text}"
