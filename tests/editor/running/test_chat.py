import threading

import pytest
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit

from studio.document.tree import with_config
from studio.editor.runs import controller
from studio.runs.stores import run_store
from studio.runs.threads import threads_in
from tests.support.command import Command
from tests.support.editor import answer, click, click_row, fill, find, finish, press, pump, texts, type_text, wait_until
from tests.support.graphs import new_run, node
from tests.support.inspector import panel
from tests.support.model_server import Stream, calls, endless, error
from tests.support.running import choose_run, line, log, push, run, statuses, tab, until

HISTORY = {"history": {"type": "history_memory"}}


def bot(*before, resources=(), **config):
    agent = node("bot", "agent", **{"instructions": "Be brief.", "memories": [{"$shared": "history"}], **config})
    return {**line(*before, agent), "x-example-input": {}, "resources": {**HISTORY, **dict(resources)}}


@pytest.fixture
def chat(window):
    return window.docks["chat"].widget()


def send(message):
    press("Ctrl+L")
    type_text(message + "\n")


def views(chat):
    return list(chat.transcript.views.values())


def replies(chat):
    return [view.reply.toPlainText().strip() for view in views(chat)]


def reads(chat, *wanted):
    wait_until(lambda: replies(chat) == list(wanted) and not chat.conversation.is_busy)
    pump(10)


def talk(chat, *messages):
    for message in messages:
        count = len(chat.conversation.turns)
        send(message)
        wait_until(lambda count=count: len(views(chat)) > min(count, 19) and not chat.conversation.is_busy)
        pump(10)


def push_in(chat, index, caption):
    button = find(views(chat)[index], QAbstractButton, caption)
    chat.transcript.ensureWidgetVisible(button)
    push(views(chat)[index], caption)


def history_of(server, index=-1):
    return [message["content"] for message in server.requests[index]["messages"][1:]]


def stored():
    return {thread.name: [turn.reply for turn in thread.turns()] for thread in threads_in(run_store())}


def in_front(window, name):
    return not window.docks[name].visibleRegion().isEmpty()


def test_a_reply_streams_as_markdown_while_the_canvas_lights_up(server, window, open_graph, chat):
    hold = threading.Event()
    server.script = [Stream(["**Two** ", "years <b>! "], hold=hold), "Also two."]
    session = open_graph(**bot())
    send("How long?")
    try:
        wait_until(lambda: replies(chat) == ["Two years <b>!"] and statuses(session) == {"bot": "running"})
        assert chat.composer.text() == ""
        type_text("And parts?\n")
    finally:
        hold.set()
    reads(chat, "Two years <b>!")
    assert (len(server.requests), chat.composer.text(), in_front(window, "chat")) == (1, "And parts?", True)
    press("Return")
    reads(chat, "Two years <b>!", "Also two.")
    assert [text.strip() for text in history_of(server)] == ["How long?", "**Two** years <b>!", "And parts?"]
    push_in(chat, 1, "Copy the reply")
    assert (QApplication.clipboard().text(), list(stored())) == ("Also two.", ["How long?"])


def test_sources_and_warnings_stand_under_the_reply_also_after_a_restart(
    server, make_window, window, open_graph, chat, tmp_path, monkeypatch
):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(QUrl(url).toLocalFile()) or True)
    (tmp_path / "kb").mkdir()
    (tmp_path / "kb" / "Q&A 1.md").write_text("The warranty lasts two years.")
    (tmp_path / "kb" / "torn.pdf").write_text("no PDF")
    docs = {"docs": {"type": "knowledge", "paths": ["kb"]}}
    path = open_graph(**bot(resources=docs, memories=[{"$shared": "docs"}])).path
    server.script = ["Two years [1].", "I cannot say."]
    send("warranty")
    answer("Allow and run")
    wait_until(lambda: views(chat) and not chat.conversation.is_busy)
    press("Ctrl+Q")
    wait_until(lambda: not window.workspace.sessions)
    window = make_window()
    window.workspace.open(path)
    press("Ctrl+L")
    chat = panel(window, "chat")
    sources = wait_until(lambda: views(chat) and views(chat)[0].sources.text() and views(chat)[0].sources)
    pump(10)
    click(sources, QPoint(sources.fontMetrics().horizontalAdvance("Sources: [1] Q&"), sources.height() // 2))
    details = views(chat)[0].details
    assert "The warranty lasts two years." in details.toPlainText()
    pump(10)
    click(details, QPoint(12, 10))
    assert opened == [str(tmp_path / "kb" / "Q&A 1.md")]
    push_in(chat, 0, "1 warning")
    assert "kb/torn.pdf was skipped" in details.toPlainText()
    send("warranty on the moon")
    reads(chat, "Two years [1].", "I cannot say.")
    shown = [each.accessibleName() for each in views(chat)[1].findChildren(QAbstractButton) if each.isVisible()]
    assert not views(chat)[1].sources.text() and "1 warning" not in shown


def test_the_caller_is_the_owner_though_the_graph_declares_only_its_message(server, open_graph, chat):
    facts = {"history": {"type": "fact_memory", "about": "{caller}"}}
    open_graph(**bot(resources=facts, instructions="{caller}"), inputs={"message": "string"})
    talk(chat, "a")
    assert server.said(0, "system") == "owner"


def test_an_earlier_reply_shows_its_run_and_branches_after_a_change(server, window, open_graph, chat):
    server.script = ["one", "two", "three", "TWO"]
    session = open_graph(**bot())
    talk(chat, "a", "b", "c")
    session.apply("Edit", with_config(session.document, "bot", {"instructions": "Shout."}))
    chat.transcript.ensureWidgetVisible(views(chat)[1].reply)
    click(views(chat)[1].reply)
    wait_until(lambda: session.overlay.nodes["demo>bot"].text == "two")
    assert window.workspace.sessions == [session]
    push_in(chat, 1, "Try again from here")
    reads(chat, "one", "TWO")
    assert (server.said(-1, "system"), history_of(server)) == ("Shout.", ["a", "one", "b"])
    assert stored() == {"a": ["one", "two", "three"], "a (2)": ["one", "TWO"]}
    wait_until(lambda: chat.threads.count() == 2)
    click_row(chat.threads, chat.threads.model().index(1, 0))
    reads(chat, "one", "two", "three")
    press("Delete")
    answer("Delete")
    reads(chat)
    assert list(stored()) == ["a (2)"]


def test_an_edited_message_goes_into_a_branch_unless_the_edit_is_given_up(server, open_graph, chat):
    server.script = ["one", "two", "other"]
    open_graph(**bot())
    talk(chat, "a", "b")
    press("Up")
    reads(chat, "one")
    press("Esc")
    reads(chat, "one", "two")
    assert (chat.composer.text(), len(stored())) == ("", 1)
    push_in(chat, 1, "Edit this message, in a branch")
    type_text("2\n")
    reads(chat, "one", "other")
    assert (history_of(server), len(stored())) == (["a", "one", "b2"], 2)


def test_an_approval_is_asked_in_the_conversation(server, window, open_graph, chat, tmp_path):
    server.script = [calls(("run_command", {"command": "echo hi"})), "I did not."]
    open_graph(**bot(resources={"sh": {"type": "shell", "workspace": "."}}, tools=[{"$shared": "sh"}]))
    send("go")
    answer("Allow and run")
    reason = find(chat, QLineEdit, "Reason")
    pump(100)
    fill(reason, "not today\n")
    reads(chat, "I did not.")
    assert "not today" in server.said(-1, "tool")
    assert (in_front(window, "chat"), views(chat)[0].sources.text()) == (
        True,
        "Tools: run_command (failed or rejected)",
    )


def test_a_question_is_answered_and_the_talk_goes_on_without_the_mouse(open_graph, chat):
    ask = node("ask", "barrier", prompt="Which order?", output="order")
    open_graph(**line(ask, node("say", "set", values={"message": "{order} is on its way"})))
    send("Where is it?")
    wait_until(lambda: "ask asks" in [each.accessibleName() for each in chat.findChildren(QAbstractButton)])
    type_text("A7")
    press("Ctrl+Return")
    reads(chat, "A7 is on its way")
    assert chat.composer.hasFocus()


def test_a_breakpoint_holds_a_turn(server, window, open_graph, chat):
    server.script = ["one"]
    session = open_graph(**bot())
    session.select(["bot"])
    press("F9")
    send("a")
    until(window, "paused")
    wait_until(lambda: in_front(window, "run"))
    press("Ctrl+L")
    wait_until(lambda: "Paused at bot" in texts(chat))
    assert not server.requests
    push_in(chat, 0, "Continue")
    reads(chat, "one")


@pytest.mark.parametrize("way", ["Try again", "Resume"])
def test_a_failed_turn_says_why_and_is_taken_again(server, open_graph, chat, way):
    server.script = ["one", error(400, "too rude"), "two"]
    open_graph(**bot())
    talk(chat, "a", "b")
    wait_until(lambda: "too rude" in texts(chat))
    push_in(chat, 1, way)
    reads(chat, "one", "two")
    assert (history_of(server), stored()) == (["a", "one", "b"], {"a": ["one", "two"]})


def test_a_stopped_turn_keeps_its_text_but_is_not_remembered(server, open_graph, chat):
    server.script = [endless("Well, ", "so "), "fine"]
    open_graph(**bot())
    send("a")
    wait_until(lambda: replies(chat) == ["Well, so"])
    press("Esc")
    wait_until(lambda: "Stopped" in texts(chat))
    send("b")
    reads(chat, "Well, so", "fine")
    assert history_of(server) == ["b"]


def test_without_a_model_the_message_is_kept_and_a_dry_run_offered(window, open_graph, chat):
    open_graph(**bot())
    window.workspace.dry_run = False
    send("hello")
    wait_until(lambda: "No model is connected" in texts(chat))
    reads(chat)
    assert (chat.composer.text(), stored()) == ("hello", {})
    push(chat, "Dry run")
    wait_until(lambda: replies(chat) and "dry run" in replies(chat)[0] and not chat.conversation.is_busy)
    assert chat.composer.text() == ""
    window.workspace.dry_run = False
    reads(chat)


def test_the_form_gives_the_other_fields_but_never_over_a_kept_one(window, open_graph, chat):
    inputs = {"question": "string", "basket": {"type": "string", "default": "-"}, "mark": "string"}
    add = node("add", "set", values={"basket": "{basket}{question}{mark}", "message": "{basket}"})
    open_graph(**{**line(add), "x-example-input": {"mark": "!"}}, inputs=inputs, keep=["basket"])
    talk(chat, "1", "2", "3")
    assert next(threads_in(run_store())).state().fields == {"basket": "-1!2!3!"}


def test_a_thread_of_the_command_line_goes_on_in_the_window(server, window, open_graph, chat, tmp_path):
    server.script = ["one", "two"]
    open_graph(**bot())
    Command(tmp_path)("run", "demo.graph.json", "--thread", "<b>ours</b>", "--set", "message=a")
    press("Ctrl+L")
    wait_until(chat.threads.count)
    pump(10)
    click_row(chat.threads, chat.threads.model().index(0, 0))
    reads(chat, "one")
    run_store().prune()
    click(views(chat)[0].reply)
    wait_until(lambda: "no stored run" in texts(window.notice))
    talk(chat, "b")
    assert stored() == {"<b>ours</b>": ["one", "two"]}


def test_a_plain_run_is_no_turn_and_each_tab_keeps_its_draft(server, window, open_graph, chat):
    first = open_graph(**{**bot(), "x-example-input": {"message": "hi"}})
    talk(chat, "a")
    type_text("unsent")
    run(window)
    assert (in_front(window, "run"), len(chat.conversation.turns), tab(window).recording.thread) == (True, 1, "")
    open_graph("other.graph.json", **bot())
    press("Ctrl+L")
    reads(chat)
    assert chat.composer.text() == ""
    window.workspace.activate(first)
    wait_until(lambda: len(views(chat)) == 1)
    assert chat.composer.text() == "unsent"


def test_a_long_thread_shows_its_end_first(open_graph, chat, tmp_path):
    open_graph(**line(node("echo", "set", values={"message": "re {message}"})))
    (tmp_path / "lines").write_text("\n".join(map(str, range(25))))
    with (tmp_path / "lines").open() as lines:
        Command(tmp_path)("chat", "demo.graph.json", "--thread", "long", "--dry-run", stdin=lines)
    press("Ctrl+L")
    wait_until(chat.threads.count)
    pump(10)
    click_row(chat.threads, chat.threads.model().index(0, 0))
    reads(chat, *(f"re {n}" for n in range(5, 25)))
    wait_until(lambda: not views(chat)[-1].reply.visibleRegion().isEmpty())
    chat.transcript.verticalScrollBar().triggerAction(chat.transcript.verticalScrollBar().SliderAction.SliderToMinimum)
    push(chat, "Show earlier turns")
    reads(chat, *(f"re {n}" for n in range(25)))
    assert not views(chat)[5].visibleRegion().isEmpty()


def test_an_agent_without_a_history_is_given_one_by_a_click(server, open_graph, chat):
    server.script = ["one", "two"]
    open_graph(**bot(memories=[], outputs=["bot"]))
    press("Ctrl+L")
    push(chat, "Remember the conversation")
    talk(chat, "a", "b")
    assert (replies(chat), history_of(server)) == (["one", "two"], ["a", "one", "b"])


def test_a_turn_that_waited_when_the_window_was_quit_goes_on_in_the_conversation(make_window, window, open_graph, chat):
    ask = node("ask", "barrier", prompt="Sure?", choices=["yes", "no"])
    open_graph(**line(ask, node("say", "set", values={"message": "done"})))
    send("go")
    until(window, "waiting")
    press("Ctrl+Q")
    wait_until(lambda: not window.workspace.sessions)
    window = make_window()
    wait_until(lambda: window.workspace.current and tab(window).notice)
    press("Ctrl+L")
    push(chat := panel(window, "chat"), "Resume")
    until(window, "waiting")
    wait_until(lambda: views(chat) and in_front(window, "chat"))
    push(chat, "yes")
    reads(chat, "done")
    assert stored() == {"go": ["done"]}


def test_a_long_reply_can_be_read_to_its_end(server, open_graph, chat):
    server.script = ["Many words. " * 2500 + "The end."]
    open_graph(**bot())
    talk(chat, "go")
    wait_until(lambda: replies(chat)[0].endswith("The end."))


def test_chat_follows_the_tab(server, window, open_graph, chat):
    first = open_graph(**bot())
    talk(chat, "a")
    open_graph("other.graph.json", **bot(), name="other")
    wait_until(lambda: chat.composer.placeholderText() == "Message other" and not views(chat))
    window.workspace.activate(first)
    wait_until(lambda: chat.composer.placeholderText() == "Message demo" and views(chat))


def test_a_callers_thread_opens_with_its_failed_turn_and_typing_makes_a_branch(server, window, open_graph, chat):
    server.script = ["one", error(400, "refused"), "three", "mine"]
    document = open_graph(**bot()).document
    for message in "abc":
        finish(window, new_run(document, {"message": message}, journal=True, thread="ann", served=True).execute())
    choose_run(shown := log(window, 3), 1)
    push(shown, "Open thread")
    wait_until(lambda: replies(chat) == ["one", "", "three"] and "refused" in texts(chat))
    assert "read-only" in chat.composer.placeholderText()
    wait_until(lambda: not views(chat)[1].visibleRegion().isEmpty())
    send("d")
    reads(chat, "one", "three", "mine")
    assert stored() == {"ann": ["one", "three"], "ann (2)": ["one", "three", "mine"]}


def test_a_dry_thread_is_read_in_any_mode_but_goes_on_only_in_its_own(server, window, open_graph, chat, monkeypatch):
    monkeypatch.setattr(controller, "NOTICE_MS", 500)
    document = open_graph(**bot()).document
    finish(window, new_run(document, {"message": "a"}, journal=True, thread="ann", dry_run=True).execute())
    choose_run(shown := log(window, 1), 0)
    push(shown, "Open thread")
    wait_until(lambda: views(chat))
    send("b")
    assert "dry run" in wait_until(lambda: tab(window).notice).text
    wait_until(lambda: not tab(window).notice)
    window.workspace.dry_run = True
    pump(50)
    press("Return")
    wait_until(lambda: len(stored()["ann"]) == 2)
    assert not server.requests
