"""A stranger's types in the window, with no editor code of theirs."""

import asyncio
import json
import threading

import pytest
from PySide6.QtWidgets import QApplication

from studio import sdk
from studio.editor.canvas.view import Canvas
from tests.support import inspector
from tests.support.editor import answer, dialog, drop_files, texts, type_text, wait_until
from tests.support.graphs import graph, node
from tests.support.plugins import EXAMPLE
from tests.support.running import run


@pytest.fixture(autouse=True)
def installed_first(example_plugin):
    """Before the window is made."""


def test_the_example_plugin_is_edited_and_run(window, open_graph):
    session = open_graph(**json.loads((EXAMPLE / "all-four.graph.json").read_text()))
    inspector.select(window, session, "longest")
    inspector.enter(inspector.row(inspector.page(window), "tries"), "4")
    assert session.document.config("longest")["tries"] == 4
    window.workspace.dry_run = False
    trace = run(window).trace
    assert len(trace.by_path["all-four>longest>count"]) == 4
    assert trace.output["message"].startswith("Polly says: ETA means time of arrival.")


def test_a_strangers_node_is_filled_by_pasting_and_closing_its_probe_cancels_it(window, open_graph):
    began, cancelled = threading.Event(), threading.Event()

    async def send(planned, fields, host):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    class Mail(sdk.Node):
        type_name = "mail"
        paste = sdk.Paste("Paste an address", lambda text, *_: sdk.Pasted({"to": text, "model": None}))
        probe = sdk.Probe("Send a sample…", lambda planned: f"To {planned.settings.to}", send)

        class Config(sdk.NodeConfig):
            to: str = ""
            model: str | None = None

    sdk.register(Mail)
    session = open_graph(**graph([node("mail", "mail", model="plain")]))
    QApplication.clipboard().setText("a@example.com")
    inspector.press_button(inspector.select(window, session, "mail"), "Paste an address")
    assert session.document.config("mail") == {"to": "a@example.com"}
    (planned,) = session.fresh_plan().nodes.values()
    assert not planned.is_agent and not planned.takes_default_model
    inspector.press_button(inspector.page(window), "Send a sample…")
    assert "To a@example.com" in texts(dialog())
    answer("Send")
    wait_until(began.is_set)
    answer("Close")
    wait_until(cancelled.is_set)


def test_a_strangers_resource_is_made_of_a_dropped_file_and_tries_a_query(window, open_graph, tmp_path):
    class Cards(sdk.Memory):
        type_name = "cards"
        takes_files = sdk.TakesFiles("decks", [".deck"])

        class Config(sdk.Settings):
            decks: list[str]

        async def try_query(self, query, progress):
            return sdk.Found([sdk.FileReport("a.deck", 3, "")], [{"source": "a.deck", "text": query.upper()}])

    sdk.register(Cards)
    session = open_graph(**graph([]))
    (tmp_path / "a.deck").touch()
    assert drop_files(window.findChild(Canvas), tmp_path / "a.deck")
    assert session.document.resources() == {"a": {"type": "cards", "decks": ["a.deck"]}}
    browser = dialog().browser
    type_text("ace")
    wait_until(lambda: "ACE" in browser.passages.toPlainText())
    assert browser.summary.text() == "1 file in 3 passages"
    answer("Done")
