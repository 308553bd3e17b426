import threading

import pytest
from PySide6.QtWidgets import QAbstractButton, QCheckBox

from studio.document.tree import with_root
from studio.editor.forms.pickers import MemoriesEditor
from studio.editor.inspector.resource_dialog import ResourceDialog
from studio.runs.facts import StoredFacts
from studio.runs.identity import Identity
from studio.runs.stores import run_store
from studio.runs.threads import threads_in
from tests.support.editor import answer, choose_file, click, click_row, find, press, settle, type_text, wait_until
from tests.support.graphs import box, node
from tests.support.inspector import page, select
from tests.support.model_server import Stream, calls
from tests.support.running import line, tab

pytestmark = pytest.mark.usefixtures("default_model")


def say(window, message, waits=True):
    chat = window.docks["chat"].widget()
    count = len(chat.conversation.turns)
    press("Ctrl+L")
    type_text(message + "\n")
    wait_until(lambda: len(chat.transcript.views) > count and not (waits and chat.conversation.is_busy))
    return list(chat.transcript.views.values())[-1]


def test_chat_names_the_speaker_while_it_streams_and_the_hand_off_lights_up(window, open_graph, server):
    members = [node("triage", "agent"), node("billing", "agent")]
    session = open_graph(**line(box("desk", "team", members, "ENTRY triage billing triage")) | {"x-example-input": {}})
    server.script = [calls(("transfer_to_billing", {})), Stream(["Two"], hold=(released := threading.Event()))]
    view = say(window, "Hi", waits=False)
    wait_until(lambda: view.reply.toPlainText().strip() == "Two")
    wait_until(lambda: view.speaker.text() == "triage → <b>billing</b>")
    assert {index for path, index in session.overlay.fired if path.endswith("desk")} == {0, 1}
    released.set()
    wait_until(lambda: not tab(window).live)
    view = say(window, "When?")
    wait_until(lambda: view.speaker.text() == "<b>billing</b>")


def test_facts_are_ticked_remembered_changed_and_deleted(window, open_graph, server):
    session = open_graph(**line(node("bot", "agent")) | {"x-example-input": {}})
    select(window, session, "bot")
    click(find(page(window), QCheckBox, "Remember facts about the user"))
    click(find(window.findChild(ResourceDialog), QAbstractButton, "Done"))
    settle(session)
    server.script = [calls(("remember", {"fact": "Likes tea."}), ("remember", {"fact": "Has a cat."}))]
    say(window, "I like tea.")
    assert "I like tea." in server.said(0, "user")
    select(window, session, "bot")
    click(find(page(window), QAbstractButton, "See and change the facts"))
    listed = next(each for each in window.findChildren(ResourceDialog) if each.isVisible()).facts
    stored = StoredFacts(run_store, tab(window).identity)
    wait_until(lambda: listed.table.rowCount() == 2)
    click_row(listed.table, listed.table.model().index(1, 1))
    click(listed.change)
    type_text("Likes coffee.\n")
    wait_until(lambda: not listed.change.isEnabled())
    click_row(listed.table, listed.table.model().index(0, 1))
    press("Delete")
    answer("Delete")
    wait_until(lambda: listed.table.rowCount() == 1)
    assert [(each.whose, each.text) for each in stored.listed()] == [("caller: owner", "Likes coffee.")]


def test_the_first_save_takes_facts_and_threads_along_to_the_file(window, session, server, tmp_path):
    data = line(node("bot", "agent", memories=[{"$shared": "facts"}])) | {"x-example-input": {}}
    resources = {"facts": {"type": "fact_memory", "about": "{caller}"}}
    session.apply("Draw", with_root(session.document, data | {"resources": resources}))
    settle(session)
    server.script = [calls(("remember", {"fact": "Likes tea."}))]
    say(window, "Tea")
    press("Ctrl+S")
    choose_file(tmp_path / "late.graph.json")
    wait_until(lambda: not session.modified)
    graph = Identity.of(session.document)
    assert [each.text for each in StoredFacts(run_store, graph).listed()] == ["Likes tea."]
    assert [len(each.turns()) for each in threads_in(run_store(), graph)] == [1]
    press("Ctrl+L")
    type_text("More\n")
    wait_until(lambda: [len(each.turns()) for each in threads_in(run_store(), graph)] == [2])
    assert "Likes tea." in server.said(-1, "user")


def test_neither_a_tick_nor_a_new_row_overwrites_memories_that_differ(window, open_graph):
    agents = node("a", "agent", memories=[{"$shared": "own"}]), node("b", "agent")
    session = open_graph(**line(*agents), resources={"own": {"type": "history_memory"}})
    for names, is_enabled in (("ab", False), ("b", True)):
        select(window, session, *names)
        ticks = (
            find(page(window), QCheckBox, f"Remember {each}") for each in ("facts about the user", "the conversation")
        )
        assert [each.isEnabled() for each in ticks] == [is_enabled] * 2
        assert page(window).findChild(MemoriesEditor).add_button.isEnabled() == is_enabled
