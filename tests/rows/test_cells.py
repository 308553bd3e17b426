"""How a table's cells are read and compared, and which of them the graph gets."""

import json
from pathlib import Path

import pytest

from studio.base.expressions import parse_expression
from studio.base.problems import StudioError
from studio.document.document import Document
from studio.rows.table import Table
from studio.rows.withholding import Reading, reading_of_check
from studio.runs.inputs import converted
from studio.user.plans import plan_of
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node, put

FILES = Path(__file__).with_name("files")
DATE = {"type": "string", "format": "date"}


def table(folder, text, nodes=None, readings=(), **root):
    path = text if isinstance(text, Path) else folder / ("rows.jsonl" if text[0] == "{" else "rows.csv")
    if path is not text:
        path.write_text(text, encoding="utf-8")
    plan = plan_of(Document(graph(nodes or [put("a", got=1)], **root)))
    return plan, Table(path, [plan], (), readings)


def values(folder, text, **inputs):
    plan, rows = table(folder, text, inputs=inputs)
    return [converted(plan, row.fields)[next(iter(inputs))] for row in rows]


@pytest.mark.parametrize(("text", "kind", "wanted"), [
    ("n;x\n15.000;a\n87,25;b", "number", [15000, 87.25]),
    ("n;x\n1,234;a\n0,5;b", "number", [1.234, 0.5]),
    ('n,x\n"1,234",a\n2.5,b\n1.500,c', "number", [1234, 2.5, 1.5]),
    ("n;x\n15.000;a\n1.000.000;b", "integer", [15000, 1000000]),
    ("n,x\n1.234,a\n2.375,b", "number", [1.234, 2.375]),
    ("n,x\n04.03.2026,a", DATE, ["2026-03-04"]),
    ("n,x\n04/03/2026,a\n23/11/2026,b", DATE, ["2026-03-04", "2026-11-23"]),
    ("n,x\n04/03/2026,a\n11/23/2026,b", DATE, ["2026-04-03", "2026-11-23"]),
    ("n;x\n15.000;a\n87,25;b", "string", ["15.000", "87,25"]),
])  # fmt: skip
def test_a_column_settles_how_its_cells_are_read(tmp_path, text, kind, wanted):
    assert values(tmp_path, text, n=kind) == wanted


def test_another_column_of_numbers_settles_it_too(tmp_path):
    assert values(tmp_path, "n;price\n15.000;87,25", n="integer", price="number") == [15000]


def test_a_formula_that_was_never_calculated_is_not_empty(tmp_path):
    with pytest.raises(StudioError, match="#NOT_CALCULATED!"):
        values(tmp_path, FILES / "formula.xlsx", rate={"type": "number", "default": 1})


def test_a_workbooks_own_number_keeps_its_point(tmp_path):
    assert values(tmp_path, FILES / "mixed.xlsx", rate="number") == [1.234, 87.25, 1234]


@pytest.mark.parametrize(("text", "kind"), [
    ("n;x\n1.234;a", "number"), ("n,x\n15.000,a", "number"), ("n;x\n1.234;a\n1,5;b\n2.5;c", "number"),
    ("n,x\n04/03/2026,a", DATE), ("n,x\n04/03/2026,a\n23/11/2026,b\n11/23/2026,c", DATE),
])  # fmt: skip
def test_what_nothing_settles_is_refused(tmp_path, text, kind):
    with pytest.raises(StudioError, match=r"row 1: the input 'n'.*(could mean|only one way)"):
        values(tmp_path, text, n=kind)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "xls", "xlsb", "ods"])
def test_an_error_is_refused_in_a_column_that_is_used(tmp_path, suffix):
    with pytest.raises(StudioError, match="row 2: the cell of 'rate' shows the error #"):
        values(tmp_path, FILES / f"error.{suffix}", rate={"type": "number", "default": 1})
    assert values(tmp_path, FILES / f"error.{suffix}", item="string") == ["a", "b"]


@pytest.mark.parametrize(("cell", "check", "got", "passes"), [
    ("110", "got == want", 110.0, True), ("110", "want != got", 110, False), ("110", "got == want", 111, False),
    ("12,5", "got == float(want)", 12.5, True), ("15.000", "got == int(input.want)", 15000, True),
    ("12,5", "abs(got - want) < 0.1", 12.55, True), ("9", "got > want", 10, True), ("9", "want * 2 == got", 18, True),
    ("TRUE", "got == want", True, True), ("no", "got == want", True, False), ("", "got == want", 0, False),
    ("04.03.2026", "got == want", "2026-03-04", True), ("[1, 2]", "got == want", [1, 2], True),
    ("007", "got == want", "7", False), ("a", "want + 'b' == got and want in got", "ab", True),
    ("3", "want in got", [1, 3], True), ("n/a", "got == want", 5, False),
])  # fmt: skip
def test_a_cell_takes_the_type_of_what_it_is_compared_with(tmp_path, cell, check, got, passes):
    rows = table(tmp_path, f"x;want\na;{cell}\nb;87,25")[1]
    line = {"status": "done", "input": next(iter(rows)).cells, "output": {"got": got}}
    assert rows.judged(line, parse_expression(check)) == {**line, "passed": passes}


def test_a_whole_number_from_json_equals_its_text(tmp_path):
    line = {"status": "done", "input": {"want": 48213}, "output": {"got": "48213"}}
    assert table(tmp_path, '{"want": 48213}')[1].judged(line, parse_expression("got == want"))["passed"]


NAMING = node("a", "agent", prompt_template="Sort: {text}", outputs=["label"])
TAKING = node("a", "agent", outputs=["label"])
CODE = node("f", "function", code="def run(state):\n    return {'n': state['want']}")


def check(text):
    return reading_of_check(parse_expression(text))


@pytest.mark.parametrize(("nodes", "reading", "kept"), [
    ([NAMING], check("label == want"), ["want"]),
    ([NAMING], check("label == input['want'] and text"), ["want"]),
    ([NAMING], check("label == get('want')"), ["want"]),
    ([NAMING], Reading(["text", "want", "label"]), ["want"]),
    ([TAKING], check("label == want"), ["want"]),
    ([put("a", label="x")], check("label == want"), ["want"]),
    ([put("a", label="x")], Reading(["want"]), []),
    ([node("a", "agent", prompt_template="{text} {want?}", outputs=["label"])], check("label == want"), []),
    ([TAKING], Reading(["text", "label"]), None),
    ([TAKING], check("want in label and text != label"), None),
    ([NAMING, CODE], check("label == want"), None),
])  # fmt: skip
def test_a_scored_column_is_kept_back_unless_the_graph_may_need_it(tmp_path, nodes, reading, kept):
    if kept is None:
        with pytest.raises(StudioError, match=r"may need it too.*under expect.*name it in a prompt"):
            table(tmp_path, "text,want\na,b", nodes, [reading])
    else:
        (row,) = table(tmp_path, "text,want\na,b", nodes, [reading])[1]
        assert sorted(row.cells.keys() - row.fields.keys()) == kept


@pytest.mark.usefixtures("default_model")
@pytest.mark.parametrize("score", [{"call": "s.py:right"}, {"check": "output.label == input.label"}])
def test_no_kind_of_score_shows_its_column_to_the_model(tmp_path, server, score):
    studio = Command(tmp_path)
    studio.write(FILE, graph([NAMING]))
    studio.write("rows.csv", "text,label\nCharged twice,billing\n")
    studio.write("s.py", "def right(row):\n    return row['label'] == row['input']['label']\n")
    studio.write("t.eval.json", {"format": 1, "graph": FILE, "rows": "rows.csv", "scores": {"right": score}})
    assert "'label' is kept from the graph" in studio("eval", "t.eval.json").stderr
    assert server.requests and "billing" not in json.dumps(server.requests)
