import json
import shlex
import shutil

import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QAbstractButton, QCheckBox

from studio.base.rows import read_rows
from studio.base.shipped import shipped
from studio.document.storage import load_document
from studio.editor.experiments.corrections import add_runs
from studio.editor.forms.widgets import Combo
from studio.editor.kit.file_view import FileView
from studio.editor.steps.input_view import InputView
from studio.editor.templates.catalog import type_entries
from studio.edits.paths import relocate
from studio.exchange.snippets import Snippets
from studio.user.needs import needs_of
from studio.user.plans import plan_of
from studio.user.trust import trust_always
from tests.support.editor import answer, choose_file, click, drop_files, finish, press, pump, type_text, wait_until
from tests.support.graphs import node
from tests.support.inspector import page, panel, press_button, row, select, tap
from tests.support.running import agent, choose_field, click_node, line, next_run, part, push, result, run, tab, until

INVOICES = shipped("examples") / "invoices"
PDF, PHOTO = INVOICES / "fernhollow-print.pdf", INVOICES / "quillbrook-bakery.jpg"


def reader(**more):
    return line(agent("reader", "Read {invoice}."), **{"x-example-input": {}, **more})


def captions(widget):
    return [each.accessibleName() for each in widget.findChildren(QAbstractButton) if each.isVisible()]


def sent(server):
    return json.dumps(server.requests[-1]["messages"])


def open_chip(window, report, name):
    at = report.cursorRect(report.document().find(name)).center() - QPoint(12, 0)
    click(report.viewport(), at)
    return wait_until(lambda: [each for each in window.findChildren(FileView) if each.window() is not window])[0]


def test_a_dropped_file_is_read_shown_previewed_and_saved(server, window, open_graph, tmp_path, monkeypatch):
    monkeypatch.setattr(QDesktopServices, "openUrl", pytest.fail)
    open_graph(**reader(inputs={"invoice": "file"}))
    shown = panel(window, "run")
    assert drop_files(shown.form, PDF)
    wait_until(lambda: PDF.name in captions(shown.form))
    run(window)
    assert "Leaflets" in sent(server)
    assert PDF.name in result(window) and "$blob" not in result(window)
    view = open_chip(window, shown.result, PDF.name)
    wait_until(lambda: not view.sheet.image.isNull())
    push(view, "Save a copy…")
    choose_file(copy := tmp_path / "copy.pdf")
    wait_until(copy.exists)
    assert copy.read_bytes() == PDF.read_bytes()


def test_a_drop_declares_the_input_that_the_user_chooses(server, window, open_graph):
    session = open_graph(**reader())
    drop_files(panel(window, "run").form, PHOTO)
    answer("invoice")
    wait_until(lambda: tab(window).inputs.typed)
    assert session.document.data["inputs"] == {"invoice": {"type": "file"}}
    run(window)
    assert "data:image/jpeg" in sent(server)


def test_a_list_takes_a_folder_and_a_fork_keeps_its_files(server, window, open_graph, tmp_path):
    open_graph(**reader(inputs={"invoice": {"type": "array", "items": "file"}}))
    form = panel(window, "run").form
    drop_files(form, shutil.copytree(INVOICES, tmp_path / "inbox"))
    wait_until(lambda: PDF.name in captions(form))
    push(form, f"Remove {PDF.name}")
    first = run(window)
    assert [file["name"] for file in first.trace.input["invoice"]] == ["harbour-supplies.pdf", PHOTO.name]
    shutil.rmtree(tmp_path / "inbox")
    window.commands.trigger("run.fork")
    assert next_run(window, first).trace.input == first.trace.input


@pytest.mark.parametrize("name, said", [("a.pdf", "a.pdf cannot be read"), ("a.txt", "# <b>plain</b>")])
def test_a_preview_says_what_it_cannot_draw(window, open_graph, tmp_path, name, said):
    open_graph(**reader(inputs={"invoice": "file"}))
    (path := tmp_path / name).write_text("# <b>plain</b>")
    push(form := panel(window, "run").form, "Drop or choose a file…")
    choose_file(path)
    wait_until(lambda: name in captions(form))
    push(form, name)
    wait_until(lambda: said in window.findChild(FileView).text.toPlainText())


def test_the_pages_of_the_document_stand_beside_the_question(window, open_graph, tmp_path):
    Image.new("RGB", (99, 99), "red").save(
        path := tmp_path / "scan.pdf", save_all=True, append_images=[Image.new("RGB", (99, 99), "blue")]
    )
    open_graph(**line(node("ask", "barrier", prompt="Pay {invoice}?", choices=["yes"]), inputs={"invoice": "file"}))
    drop_files((shown := panel(window, "run")).form, path)
    wait_until(lambda: tab(window).inputs.typed)
    assert run(window, "waiting") and tab(window).questions[0].ask.question.prompt == "Pay scan.pdf?"
    view = wait_until(lambda: shown.questions.findChild(FileView))
    wait_until(lambda: view.title.text() == "scan.pdf, page 1 of 2")
    push(view, "Next page")
    wait_until(lambda: view.sheet.image.pixelColor(50, 50).blue() > 200)


@pytest.mark.parametrize(
    "graph, message", [(line(agent("bot", "{message}")), "How much?"), (reader(inputs={"invoice": "file"}), "")]
)
def test_chat_sends_a_dropped_file_and_sends_it_again(server, window, open_graph, graph, message):
    open_graph(**{**graph, "x-example-input": {}})
    chat = panel(window, "chat")
    drop_files(chat.composer, PDF)
    type_text(message + "\n")
    wait_until(lambda: server.requests and not chat.conversation.is_busy)
    pump(10)
    (view,) = chat.transcript.views.values()
    said = view._bubble.text.toPlainText()
    assert PDF.name in said and message in said and "file:" not in said and "{" not in said
    assert "Leaflets" in sent(server) and not chat.conversation.attached and not chat.composer.text()
    press("Up")
    assert chat.composer.text() == message
    press("Return")
    wait_until(lambda: len(server.requests) == 2 and not chat.conversation.is_busy)
    assert "Leaflets" in sent(server)


def test_a_row_is_made_of_the_fields_that_arrive(window, open_graph):
    book = node("book", "write_file", path="a.xlsx", content={})
    session = open_graph(**line(agent("total", "{invoice}"), book, inputs={"invoice": "file"}))
    select(window, session, "book")
    press_button(row(page(window), "content"), "Add columns for invoice, total")
    wait_until(
        lambda: session.document.data["nodes"][1]["config"]["content"] == {"invoice": "{invoice}", "total": "{total}"}
    )


@pytest.mark.parametrize("word", ["file", "pdf", "excel", "spreadsheet"])
def test_the_palette_finds_the_nodes(window, word):
    assert {"Read a file", "List files"} <= {each.title for each in type_entries() if each.matches(word)}


def test_the_example_books_a_photo_in_a_workbook(server, window, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    server.script.append(
        json.dumps({"supplier": "Quillbrook", "due": "2027-03-12", "amounts": [27, 43.5], "total": 70.5})
    )
    window.workspace.open(shipped("examples") / "invoice-to-ledger.graph.json")
    drop_files((shown := panel(window, "run")).form, PHOTO)
    wait_until(lambda: tab(window).inputs.typed)
    run(window, "waiting")
    assert "The lines add up." in tab(window).questions[0].ask.question.prompt
    wait_until(lambda: shown.questions.shows_document)
    push(shown.questions, "approve")
    until(window, "done")
    (booked,) = read_rows(tmp_path / "invoice-ledger/ledger.xlsx", [])
    assert (booked["File"], float(booked["Total"])) == (PHOTO.name, 70.5)
    view = open_chip(window, shown.result, "ledger.xlsx")
    wait_until(lambda: "Quillbrook" in view.text.toPlainText())


def test_an_experiment_takes_a_folder_and_its_own_copy_still_finds_the_files(server, window, open_graph, tmp_path):
    open_graph(**reader(inputs={"invoice": "file"}))
    past = (drop_files(panel(window, "run").form, PDF), wait_until(lambda: tab(window).inputs.typed), run(window))[-1]
    shown = panel(window, "experiments")
    push(shown, "Choose a Folder of Files…")
    choose_file(shutil.copytree(INVOICES, tmp_path / "inbox"))
    wait_until(lambda: len(shown.desk.survey.rows) == 3)
    finish(window, add_runs(shown.desk, [past.id]))
    wait_until(lambda: len(shown.desk.survey.rows) == 4)
    paths = [tmp_path / each["invoice"] for each in shown.desk.subject().rows()]
    assert paths[0] == tmp_path / "inbox" / PDF.name and paths[3].read_bytes() == PDF.read_bytes()


def test_a_list_of_files_is_declared_in_the_builder(window, open_graph):
    session = open_graph(**reader(inputs={"invoice": "file"}))
    session.select(is_entry=True)
    pump(10)
    inputs = row(page(window), "inputs")
    assert inputs.findChild(Combo).currentText() == "file"
    tap(inputs.findChild(QCheckBox))
    wait_until(lambda: session.document.data["inputs"] == {"invoice": {"type": "array", "items": {"type": "file"}}})


def test_snippets_upload_a_file():
    made = Snippets("http://127.0.0.1:1", "g", {"note": "@x"}, False, [("invoice", "/in/a, b.pdf")]).by_title()
    assert shlex.split(made["curl"].replace("\\\n", ""))[2:] == [
        "-F",
        'invoice=@"/in/a, b.pdf"',
        "--form-string",
        "note=@x",
    ]
    assert "files=[('invoice', open('/in/a, b.pdf', 'rb'))]" in made["Python"] and "OpenAI client" not in made


def test_a_default_file_is_shown_for_trust_and_is_found_from_a_copy(tmp_path):
    example = load_document(shipped("examples") / "invoice-to-ledger.graph.json")
    for document in (example, relocate(example, tmp_path / "copy.graph.json")):
        assert (INVOICES / "harbour-supplies.pdf").resolve() in [need.file for need in needs_of(plan_of(document))]


def test_a_step_shows_its_file_in_the_input_and_with_the_request(server, window, open_graph):
    open_graph(**reader(inputs={"invoice": {"type": "file", "default": str(PHOTO)}}))
    trust_always(window.workspace.current.path)
    run(window)
    click_node(window, "reader")
    step = panel(window, "run").step
    assert "21 kB" in part(step, "Model")
    part(step, "Input")
    choose_field(step.findChild(InputView), "invoice")
    wait_until(lambda: not step.findChild(FileView).sheet.image.isNull())
