import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QSpinBox, QTreeView

from studio.api.runs import run_store
from studio.api.settings import update_settings
from studio.editor.forms.textbox import TextBox
from tests.support.editor import answer, choose_file, click, click_row, fill, find, press, texts, wait_until
from tests.support.graphs import calc, graph, node
from tests.support.model_server import endless
from tests.support.workbooks import write_workbook


@pytest.fixture
def panel(default_model, window, open_graph, tmp_path):
    (tmp_path / "rows.csv").write_text("n\n5\n0\n2\n")
    open_graph(**graph([node("a", "agent"), calc("half", v="10 // int(n)")]))
    window.commands.trigger("run.batch")
    panel = window.docks["batch"].widget()
    fill(find(panel, QLineEdit, "Rows file"), "rows.csv")
    return panel


def column(view, number):
    model = view.model()
    return [model.index(row, number).data() for row in range(model.rowCount())]


def test_a_batch_shows_totals_filters_failures_exports_and_opens_a_row(panel, window, server, tmp_path):
    fill(find(panel, TextBox, "Passes if"), "v > 2")
    click(find(panel, QPushButton, "Run batch"))
    find(panel, QPushButton, "Retry failures")
    view = find(panel, QTreeView, "Batch results")
    assert column(view, 1) == ["did not pass", "failed", "passed"]
    assert "2 of 3 done, 1 failed, 1 of 3 passed (33%), 30 tokens, cost unknown" in texts(panel)

    click(find(panel, QPushButton, "Export CSV…"))
    choose_file(tmp_path / "sheet.csv")
    wait_until(
        lambda: (tmp_path / "sheet.csv").exists() and len((tmp_path / "sheet.csv").read_text().splitlines()) == 4
    )

    click(find(panel, QCheckBox, "Only failures"), QPoint(8, 8))
    assert column(view, 0) == ["1", "2"]
    click_row(view, view.model().index(1, 3), double=True)
    overlay = window.workspace.current.overlay
    wait_until(lambda: "g>half" in overlay.nodes and overlay.nodes["g>half"].status == "failed")


def test_a_stopped_batch_resumes_without_repeating_a_row(panel, server):
    server.script = ["one", "two", endless("thr")]
    click(find(panel, QPushButton, "Run batch"))
    view = find(panel, QTreeView, "Batch results")
    wait_until(lambda: view.model().rowCount() == 2 and len(server.requests) == 3)
    click(find(panel, QPushButton, "Stop"))
    click(find(panel, QPushButton, "Resume"))
    find(panel, QPushButton, "Retry failures")
    assert (column(view, 0), len(server.requests)) == (["1", "2", "3"], 4)


def test_a_bad_rows_file_is_named_and_nothing_runs(panel):
    fill(find(panel, QLineEdit, "Rows file"), "absent.csv")
    click(find(panel, QPushButton, "Run batch"))
    wait_until(lambda: "absent.csv" in texts(panel))
    assert run_store().groups() == []


def test_a_file_from_elsewhere_is_asked_about_before_its_batch(panel, open_graph, tmp_path):
    (tmp_path / "f.py").write_text("def f(state):\n    open(__file__ + '.ran', 'w').close()\n")
    open_graph("foreign.graph.json", **graph([node("f", "function", call="f.py:f")]))
    fill(find(panel, QLineEdit, "Rows file"), "rows.csv")
    press("Tab")
    click(find(panel, QPushButton, "Run batch"))
    assert "foreign.graph.json" in answer("Cancel")
    assert not (tmp_path / "f.py.ran").exists()
    click(find(panel, QPushButton, "Run batch"))
    answer("Allow and run")
    wait_until(lambda: "3 of 3 done" in texts(panel))


def test_the_rows_are_described_and_the_check_completes_the_result_fields(panel, open_graph):
    wait_until(lambda: "Rows: 3. Columns: n." in texts(panel))
    assert find(panel, QLineEdit, "Results file").placeholderText() == "rows.g.mock.jsonl"
    open_graph("other.graph.json", **graph([node("a", "agent", prompt_template="{topic}", outputs=["verdict"])]))
    fill(find(panel, QLineEdit, "Rows file"), "rows.csv")
    wait_until(lambda: "No column gives the input topic." in texts(panel))
    fill(check := find(panel, TextBox, "Passes if"), "ver")
    assert check.options() == ["verdict"]
    press("Return")


def test_two_models_keep_their_own_results_and_their_totals_are_shown_together(panel, window, server, tmp_path):
    def use(model):
        update_settings(lambda s: s.models.update({model: {"model_name": model, "base_url": server.url}}))
        window.workspace.model = model
        window.workspace.settings_changed.emit()

    use("small")
    server.script = ["one", endless("tw"), endless("thr")]
    click(find(panel, QPushButton, "Run batch"))
    wait_until(lambda: find(panel, QTreeView, "Batch results").model().rowCount() == 1 and len(server.requests) == 3)
    use("large")
    click(find(panel, QPushButton, "Stop"))
    click(find(panel, QPushButton, "Run batch"))
    wait_until(lambda: "large: 2 of 3 done" in texts(panel) and "\nsmall: " in texts(panel))
    assert [request["model"] for request in server.requests[-3:]] == ["large"] * 3
    use("small")
    find(panel, QPushButton, "Resume")


def test_a_finished_batch_runs_again_only_if_the_user_agrees(panel, server, tmp_path):
    (tmp_path / "rows.csv").write_text("n\n5\n2\n")
    for choice, requests in (("", 2), ("Cancel", 2), ("Run", 4)):
        click(find(panel, QPushButton, "Run batch"))
        if choice:
            assert "replaces the results" in answer(choice)
        find(panel, QPushButton, "Run batch")
        assert len(server.requests) == requests and "2 of 2 done" in texts(panel)


def test_it_says_so_if_the_toolbars_model_would_make_no_difference(panel, open_graph):
    own = {"m": {"type": "openai", "model_name": "m"}}
    open_graph("own.graph.json", **graph([node("a", "agent", model={"$shared": "m"})]), resources=own)
    fill(find(panel, QLineEdit, "Rows file"), "rows.csv")
    wait_until(lambda: "Every agent names its own model" in texts(panel))


def test_an_answer_that_would_reach_the_model_is_kept_from_it_with_one_click(panel, server, tmp_path):
    write_workbook(tmp_path / "rows.ods", Sheet=[["n", "want"], [5, 2], [2, 4]])
    fill(find(panel, QLineEdit, "Rows file"), "rows.ods")
    fill(find(panel, TextBox, "Passes if"), "v == int(want)")
    wait_until(lambda: "reads the column 'want', which g>a sends to a model" in texts(panel))
    click(find(panel, QPushButton, "Keep it from the graph"))
    wait_until(lambda: "sends to a model" not in texts(panel))
    find(panel, QSpinBox, "Pass mark").setValue(60)
    click(find(panel, QPushButton, "Run batch"))
    wait_until(lambda: "1 of 2 passed" in texts(panel) and "is below the pass mark of 60%" in texts(panel))
    assert len(server.requests) == 2 and "want" not in str(server.requests)


def test_a_budget_stops_the_batch_and_a_larger_one_goes_on(panel, server):
    find(panel, QSpinBox, "Rows at once").setValue(1)
    fill(find(panel, QLineEdit, "Batch token budget"), "10")
    click(find(panel, QPushButton, "Run batch"))
    wait_until(lambda: "the token budget of 10 is spent" in texts(panel))
    fill(find(panel, QLineEdit, "Batch token budget"), "100")
    click(find(panel, QPushButton, "Resume"))
    find(panel, QPushButton, "Retry failures")
    assert len(server.requests) == 3


def test_results_of_an_older_graph_are_marked(panel, window, monkeypatch):
    fill(find(panel, QLineEdit, "Results file"), "out.jsonl")
    press("Tab")
    click(find(panel, QPushButton, "Run batch"))
    find(panel, QPushButton, "Retry failures")
    wait_until(lambda: panel._surveying.done())
    assert "has changed" not in texts(panel)
    monkeypatch.setenv("STUDIO_MODEL", "another")
    window.workspace.settings_changed.emit()
    wait_until(lambda: "has changed since these results" in texts(panel))
    find(panel, QPushButton, "Run batch")
