import asyncio
import json

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QListWidget, QSpinBox

from studio.base.problems import Place
from studio.base.shipped import shipped
from studio.document.document import Document
from studio.editor.forms.textbox import TextBox
from studio.editor.history.comparison import Comparison
from studio.editor.kit import preferences
from studio.editor.shell.files import Files
from studio.editor.steps.page import Page
from studio.editor.steps.pages import write_calls
from studio.editor.steps.report import Report
from studio.rows.runner import Options
from studio.runs.stores import run_store
from studio.user.settings import update_settings
from tests.support.editor import (
    answer,
    choose_file,
    click,
    click_row,
    context_menu,
    dialog,
    fill,
    find,
    finish,
    pick,
    press,
    texts,
    type_text,
    wait_until,
)
from tests.support.experiments import BOTH, CAREFUL, executed, instructing, sorting, triage_graph
from tests.support.graphs import graph, new_run, node
from tests.support.model_server import endless
from tests.support.running import tab
from tests.support.workbooks import write_workbook

CONTROL = Qt.KeyboardModifier.ControlModifier


def push(panel, name):
    button = find(panel, QAbstractButton, name)
    wait_until(button.isEnabled)
    click(button)


def choose(panel, button, item):
    push(panel, button)
    pick(wait_until(QApplication.activePopupWidget), item)


def run(panel, button="Run"):
    push(panel, button)
    wait_until(lambda: not panel.desk.is_busy)


def says(panel, words):
    wait_until(lambda: words in texts(panel))


def column(panel, title):
    cells = panel.results.grid.cells
    at = cells.titles.index(title) if title in cells.titles else None
    return [] if at is None else [cells.index(row, at).data() for row in range(cells.rowCount())]


def cell(panel, row, title):
    grid = panel.results.grid
    grid.scrollTo(index := grid.cells.index(row - 1, grid.cells.titles.index(title)))
    return grid.visualRect(index).center()


def saved(panel):
    return json.loads(panel.desk.file.path.read_text())


def from_outside(window, path):
    return finish(window, asyncio.to_thread(executed, path))


def show_only(panel, steps):
    click(find(panel, QComboBox, "Rows shown"))
    press(*["Down"] * steps, "Return")


def test_an_experiment_is_built_and_run_without_writing_json(open_triage, server, window, tmp_path):
    panel = open_triage(rows="")
    QGuiApplication.clipboard().setText("n\twant\n0\teven\n1\todd\n3\todd\n")
    push(panel, "Paste Rows…")
    answer("Add the Rows")
    wait_until(lambda: len(column(panel, "Input")) == 3)

    choose(panel, "Add scores", "A Check…")
    fill(box := find(dialog(), TextBox, "Passes if"), "lab")
    assert box.options() == ["label"]
    press("Return")
    fill(box, "label == want ")
    find(dialog(), QSpinBox, "Required").setValue(90)
    press("Return")
    wait_until(lambda: panel.desk.sheet.expect == ["want"])

    window.workspace.current.select(["sorter"])
    choose(panel, "Add variants", "With Other Instructions or Vars…")
    dialog()
    type_text("careful")
    box = find(dialog(), TextBox, "Instructions of the node at sorter")
    assert box.text() == "Sort."
    fill(box, "Careful.")
    answer("Add")
    run(panel)

    assert (column(panel, "base"), column(panel, "careful")) == (
        ["text: 0 · label: even", "text: 1 · label: even", "text: 3 · label: even"],
        ["text: 0 · label: even", "text: 1 · label: odd", "text: 3 · label: odd"],
    )
    assert "base misses the requirement on right" in texts(panel) and "paid for 9 calls" in texts(panel)
    assert [(point.variant, round(point.score.mean, 2)) for point in panel.results.plot.plot.points] == [
        ("base", 0.33),
        ("careful", 1),
    ]
    assert "want" not in str(server.requests)
    assert from_outside(window, tmp_path / "g.eval.json").runner.paid.calls == 0


def test_worse_rows_are_filtered_and_cells_open_and_compare(open_triage, window):
    panel = open_triage(variants={"careful": CAREFUL, "lazy": instructing("Guess.")})
    own = window.workspace.current
    run(panel)
    show_only(panel, 1)
    assert column(panel, "Input") == ["1", "3"]

    grid = panel.results.grid
    click(grid, cell(panel, 1, "careful"))
    click(grid, cell(panel, 1, "lazy"), modifiers=CONTROL)
    assert "label is 'even'" in find(panel, Report, "Cell").toPlainText()
    push(panel, "Compare")
    compared = wait_until(lambda: window.findChild(Comparison))
    assert "Careful." in compared.report.toPlainText() and "Guess." in compared.report.toPlainText()
    compared.close()

    for row in (1, 2):
        before = window.workspace.current
        click(grid, cell(panel, row, "lazy"))
        push(panel, "Open")
        wait_until(lambda old=before: window.workspace.current is not old and len(window.workspace.sessions) == 2)
    shown = window.workspace.current
    wait_until(lambda: "g>sorter" in shown.overlay.nodes)
    assert shown.plan.nodes["g>sorter"].settings.instructions == "Guess."
    write_calls(page := Page(), tab(window).recording.trace.spans["g>sorter"], raw=False)
    assert [line[0].text for line in page.lines].count("Reply") == 1 and "Model_call" not in str(page.lines)
    assert (panel.desk.session, column(panel, "Input")) == (own, ["1", "3"])


def test_rules_move_to_a_variant_and_are_adopted_in_one_undo_step(open_triage, window):
    panel = open_triage(data=triage_graph(**CAREFUL))
    session = window.workspace.current
    session.reveal(Place(session.path, rule=0))
    push(window, "Try the rule as a variant")
    answer("Make the Variant")
    assert (list(session.document.rules()), saved(panel)["variants"]) == ([], {"base": {}, "with-rules": CAREFUL})
    run(panel)
    click(panel.results.grid, cell(panel, 2, "with-rules"))
    push(panel, "Adopt")
    assert session.document.config("sorter")["instructions"] == "Careful." and not session.document.rules()
    says(panel, "has changed since these results")
    assert not find(panel, QAbstractButton, "Adopt").isEnabled()
    session.undo()
    assert session.document.config("sorter")["instructions"] != "Careful."
    wait_until(lambda: "has changed" not in texts(panel))


def test_models_become_variants(open_triage, server):
    update_settings(lambda s: s.models.update({"big 1.5": {"model_name": "big", "base_url": server.url}}))
    panel = open_triage(1)
    choose(panel, "Add variants", "From a List of Models…")
    listed = find(dialog(), QListWidget, "Models")
    click_row(listed, listed.model().index(0, 0))
    press("Space")
    fill(find(dialog(), QLineEdit, "Other models"), "tiny-0.5")
    answer("Make the Variants")
    push(panel, "Run")
    assert "g.graph.json" not in answer("Allow and run")
    wait_until(lambda: not panel.desk.is_busy)
    assert [request["model"] for request in server.requests[::2]] == ["mock", "big", "tiny-0.5"]


def test_a_stopped_experiment_goes_on_and_a_budget_stops_it(open_triage, server):
    panel = open_triage()
    choose(panel, "Other ways to run", "Repeats and Limits…")
    find(dialog(), QSpinBox, "Rows at once").setValue(1)
    fill(tokens := find(dialog(), QLineEdit, "Most tokens"), "lots")
    answer("Save")
    wait_until(lambda: "must be a number" in texts(dialog()))
    fill(tokens, "40")
    answer("Save")
    server.script = [sorting, sorting, endless("1")]
    push(panel, "Run")
    wait_until(lambda: len(server.requests) == 3 and any(column(panel, "base")))
    says(panel, "1 of 4 cells; paid for 2 calls")
    run(panel, "Stop")
    run(panel, "Run the Rest")
    assert "token budget of 40 is spent" in texts(panel)
    run(panel, "Run the Rest")
    assert (all(column(panel, "base")), len(server.requests)) == (True, 9)


def test_results_of_the_command_line_appear_and_follow_their_rows(open_triage, window, tmp_path):
    panel = open_triage(variants=BOTH)
    from_outside(window, tmp_path / "t.eval.json")
    wait_until(lambda: len(column(panel, "careful")) == 4 and all(column(panel, "careful")))
    before = (tmp_path / "rows.csv").read_text()
    click(panel.results.grid, cell(panel, 1, "Input"))
    pick(context_menu(panel.results.grid, cell(panel, 1, "Input")), "Delete 1 Row…")
    answer("Delete")
    wait_until(lambda: column(panel, "Input") == ["1", "2", "3"])
    assert [text[-3:] for text in column(panel, "careful")] == ["odd", "ven", "odd"]
    assert (tmp_path / "rows.csv").read_text() == before

    choose(panel, "Export", "Spreadsheet…")
    choose_file(sheet := tmp_path / "sheet.csv")
    wait_until(lambda: sheet.exists() and len(sheet.read_text().splitlines()) == 7)


def test_a_past_run_becomes_a_row(open_triage, window, tmp_path):

    panel = open_triage(2)
    finish(window, new_run(window.workspace.current.document, {"n": "=7"}, journal=True).execute())
    choose(panel, "Add rows", "From Past Runs…")
    history = window.docks["runs"].widget()
    wait_until(lambda: history.log.runs)
    click_row(history.list, history.list.model().index(0, 0))
    push(history, "Add as rows")
    assert "even" in find(dialog(), Report, "The run").toPlainText()
    fill(find(dialog(), TextBox, "expected"), "odd")
    answer("Save")
    wait_until(lambda: column(panel, "Input") == ["0", "1", "=7"])
    assert column(panel, "expected")[-1] == "odd"


def test_tuning_shows_its_proposal_and_adds_a_variant(open_triage, window, server):
    panel = open_triage(12)
    window.workspace.current.select(["sorter"])
    push(panel, "Tune…")
    find(dialog(), QSpinBox, "Budget").setValue(10)
    answer("Tune")
    wait_until(lambda: "too small" in texts(dialog()))
    find(dialog(), QSpinBox, "Budget").setValue(100)
    answer("Tune")
    wait_until(lambda: "did not learn from" in texts(dialog()))
    assert "Careful: check it." in find(dialog(), Report, "Proposal").toPlainText()
    assert "may be only noise" in answer("Run the Experiment")
    wait_until(lambda: not panel.desk.is_busy)
    assert list(saved(panel)["variants"]) == ["base", "tuned"] and all(column(panel, "tuned"))
    assert not window.workspace.current.modified


def test_a_tuning_that_is_stopped_adds_nothing(open_triage, server):
    panel = open_triage(12)
    server.answer = lambda request: endless("Be") if "An agent has" in str(request) else sorting(request)
    push(panel, "Tune…")
    answer("Tune")
    wait_until(lambda: "An agent has" in str(server.requests[-1:]))
    run(panel, "Stop")
    assert "variants" not in saved(panel) and "Tuning paid for" in texts(panel)


def test_repeats_are_recorded_replayed_and_exported(open_triage, server, tmp_path):
    panel = open_triage(1, repeats=2)
    server.script = ["0", "even", "0", "odd"]
    panel.running.limits = Options(concurrency=1)
    for way in ("Run and Record", "Dry Run", "Replay the Recording"):
        choose(panel, "Other ways to run", way)
        wait_until(lambda: not panel.desk.is_busy)
        assert ("[dry run]" in column(panel, "base")[0]) == (way == "Dry Run") == ("made-up" in texts(panel))
    assert (column(panel, "base"), len(server.requests)) == (["text: 0 · label: odd"], 4)
    assert panel.desk.sheet.spots[1, "base"].means == {"right": 0.5}
    for title, name, words in (("Report…", "r.html", "Every time"), ("JUnit XML…", "r.xml", "repeat 2")):
        choose(panel, "Export", title)
        choose_file(path := tmp_path / name)
        wait_until(lambda path=path, words=words: path.exists() and words in path.read_text())


def test_a_scores_code_from_elsewhere_is_asked_about(open_triage, tmp_path):
    (tmp_path / "s.py").write_text("open(__file__ + '.ran', 'w').close()\ndef f(row):\n    return 1\n")
    panel = open_triage(scores={"s": {"call": "s.py:f"}})
    push(panel, "Run")
    assert "t.eval.json" in answer("Cancel")
    wait_until(lambda: not panel.desk.is_busy)
    assert not (tmp_path / "s.py.ran").exists()
    push(panel, "Run")
    answer("Allow and run")
    says(panel, "paid for 8 calls")


def test_faults_are_shown_before_a_run_and_a_damaged_file_is_left_alone(open_triage, tmp_path):
    panel = open_triage(variants={"typo": instructing("x", "sortr")})
    says(panel, "variants.typo")
    run(panel)
    assert not any(run_store().find())
    (path := tmp_path / "t.eval.json").write_text('{"graph": ')
    says(panel, "line 1")
    choose(panel, "Add scores", "A Check…")
    assert (QApplication.activeModalWidget(), path.read_text()) == (None, '{"graph": ')


def test_what_the_batch_panel_remembered_opens_as_an_experiment(open_triage, tmp_path):
    write_workbook(tmp_path / "old.ods", Sheet=[["n", "want"], [0, "even"], [1, "odd"]])
    batch = {"rows": "old.ods", "check": "label == want", "expect": "want", "min_pass": 60}
    preferences.remember(batches={str(tmp_path / "g.graph.json"): batch})
    run(panel := open_triage(rows=""))
    assert "its mean is 0.5, and 0.6 is required" in texts(panel)


def test_an_unsaved_graphs_experiment_is_written_when_the_graph_is(default_model, window, tmp_path):

    window.workspace.add(Document(graph([node("a", "agent", prompt_template="{topic}")])), unsaved=True)
    window.commands.trigger("run.experiments")
    panel = window.docks["experiments"].widget()
    QGuiApplication.clipboard().setText("tides, and why\nmoons\n")
    push(panel, "Paste Rows…")
    answer("Add the Rows")
    wait_until(lambda: column(panel, "Input") == ["tides, and why", "moons"])
    push(panel, "Save…")
    choose_file(tmp_path / "mine.graph.json")
    wait_until((tmp_path / "mine.eval.json").exists)
    assert from_outside(window, tmp_path / "mine.eval.json").summary.ended == 2
    assert (tmp_path / saved(panel)["rows"]).parent == tmp_path


def test_the_example_opens_from_its_file_and_replays_with_no_model(window, tmp_path):
    finish(window, window.findChild(Files).open([shipped("examples", "order-number.eval.json")]))
    run(panel := window.docks["experiments"].widget(), "Replay")
    assert "Replayed: 30 rows × 3 variants" in texts(panel)
    assert not panel.desk.sheet.figures.filtered["Failed"] and len(panel.results.plot.plot.points) == 3
    window.commands.trigger("file.save_as")
    choose_file(tmp_path / "mine.graph.json")
    wait_until(lambda: panel.desk.file.path == tmp_path / "mine.eval.json" and len(column(panel, "Input")) == 30)
    assert list(saved(panel)["variants"]) == ["base", "strict", "examples"]
