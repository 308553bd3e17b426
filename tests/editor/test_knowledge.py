import pytest
from PySide6.QtCore import QMimeData, QUrl
from PySide6.QtGui import QDesktopServices

from studio.editor.canvas.view import Canvas
from studio.editor.runs.trust import ALLOW
from studio.editor.steps import pages
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.edits.paths import relocate
from tests.support import canvas as on_canvas
from tests.support.editor import answer, click, dialog, drop, drop_files, finish, press, settle, type_text, wait_until
from tests.support.graphs import execute, graph, node
from tests.support.knowledge import EmbeddingServer, pdf, searching, write


@pytest.fixture
def kb(tmp_path):
    write(tmp_path / "kb", {"a #1.pdf": pdf("Unpack.", "A <b>refund</b> is quick."), "cut.pdf": "%PDF"})
    return tmp_path / "kb"


@pytest.fixture
def opened(monkeypatch):
    addresses = []
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: not addresses.append((url.toLocalFile(), url.fragment()))
    )
    return addresses


def click_text(view, text):
    cursor = view.document().find(text)
    cursor.setPosition(cursor.selectionStart() + 2)
    click(view.viewport(), view.cursorRect(cursor).center())


def test_a_dropped_folder_shows_its_files_and_answers_a_query(window, open_graph, kb, opened):
    session = open_graph(**graph([]))
    assert drop_files(window.findChild(Canvas), kb)
    assert session.document.data["resources"] == {"kb": {"type": "knowledge", "paths": ["kb"]}}
    browser = dialog().browser
    wait_until(lambda: browser.summary.text() == "1 file in 2 passages, 1 skipped")
    assert "damaged" in browser.table.index(0, 1).data()
    type_text("refunds")
    wait_until(lambda: "A <b>refund</b>" in browser.passages.toPlainText())
    click_text(browser.passages, "page 2")
    assert opened == [(str(kb / "a #1.pdf"), "page=2")]
    answer("Done")
    assert relocate(session.document, kb / "copy.graph.json").data["resources"]["kb"]["paths"] == ["."]


def test_a_folder_dropped_on_an_agent_joins_its_memories_in_one_step(window, open_graph, kb):
    chat = {"$shared": "chat"}
    session = open_graph(
        **graph([node("bot", "agent", memories=[chat])], resources={"chat": {"type": "history_memory"}})
    )
    settle(session)
    canvas, mime, before = window.findChild(Canvas), QMimeData(), session.document.data
    mime.setUrls([QUrl.fromLocalFile(str(kb))])
    drop(canvas, mime, on_canvas.body(canvas, "bot"))
    wait_until(lambda: dialog().browser.table.files)
    answer("Done")
    assert session.document.config("bot")["memories"] == [chat, {"$shared": "kb"}]
    session.undo()
    assert session.document.data == before


def test_the_embedding_model_is_contacted_only_when_asked(window, open_graph, kb):
    with EmbeddingServer() as server:
        open_graph(**searching(**server.settings()))
        drop_files(window.findChild(Canvas), kb)
        browser = dialog().browser
        type_text("money")
        press("Return")
        wait_until(lambda: browser.outcome.text() == "0 passages, by words")
        assert server.requests == []
        click(browser.embeds)
        wait_until(lambda: dialog() is not browser.window())
        answer(ALLOW)
        wait_until(lambda: browser.outcome.text() == "1 passage, by words and meaning")
        answer("Done")


def test_the_debugger_lists_passages_and_opens_their_source(qtbot, window, kb, opened, monkeypatch):
    monkeypatch.chdir(kb.parent)
    page, report = Page(), Report("Step")
    trace = finish(window, execute(searching(), {"message": "refund"}))
    pages.write_calls(page, trace.by_path["g>find"][0], raw=False)
    qtbot.addWidget(report)
    report.resize(600, 400)
    report.show()
    report.show_page(page)
    click_text(report, "page 2")
    assert opened == [(str(kb / "a #1.pdf"), "page=2")]
