import json
import random

import pytest

from studio import StudioError
from studio.base.typed_text import from_text
from studio.document.document import Document
from studio.user.plans import plan_of
from tests.support.command import FILE, Command
from tests.support.graphs import calc, graph, output

NUMBER, WHOLE, DATE = {"type": "number"}, {"type": "integer"}, {"type": "string", "format": "date"}
INPUTS = {"count": "integer", "tone": {"enum": ["calm", "loud"], "default": "calm"}}
DOUBLE = graph([calc("a", twice="count * 2")], inputs=INPUTS)


@pytest.mark.parametrize(("text", "schema", "value"), [
    (" 21 ", WHOLE, 21), ("21.0", WHOLE, 21), ("1 234", WHOLE, 1234), ("1,234,567", WHOLE, 1234567),
    ("1e3", WHOLE, 1000),
    ("1.234", NUMBER, 1.234), ("12,5", NUMBER, 12.5), ("0,125", NUMBER, 0.125), ("1.234,56", NUMBER, 1234.56),
    ("1,234.56", NUMBER, 1234.56), ("−3", NUMBER, -3), ("YES", {"type": "boolean"}, True),
    ("007", {"type": "string"}, "007"),
    ("[1]", {"type": "array"}, [1]), ("Calm", INPUTS["tone"], "calm"), ("", {"type": ["integer", "null"]}, None),
    ("4 March 2026", DATE, "2026-03-04"), ("31.03.2026", DATE, "2026-03-31"), ("2026/03/04", DATE, "2026-03-04"),
])  # fmt: skip
def test_text_is_read_as_people_type_it(text, schema, value):
    assert repr(from_text(text, schema)) == repr(value)


@pytest.mark.parametrize(("text", "schema"), [
    ("1,234", NUMBER), ("1.234", WHOLE), ("1.000", WHOLE), ("2.5", WHOLE), ("1,23,4", NUMBER), ("nan", NUMBER),
    ("1_000", WHOLE), ("maybe", {"type": "boolean"}), ("a, b", {"type": "array"}), ("01/02/2026", DATE),
    ("March 2026", DATE),
])  # fmt: skip
def test_text_that_is_wrong_or_ambiguous_is_refused(text, schema):
    with pytest.raises(StudioError, match=text):
        from_text(text, schema)


def test_a_number_is_read_rightly_or_refused_in_every_notation():
    rng = random.Random(3)
    for _ in range(500):
        number = round(rng.uniform(-1, 1) * 10 ** rng.randrange(9), 2)
        for marks in (",.", ".,", " ,", "'."):
            assert from_text(f"{number:,.2f}".translate(str.maketrans(",.", marks)), NUMBER) == number


def test_an_input_is_checked_and_filled_before_anything_runs():
    assert output(DOUBLE, {"count": 2}) == {"count": 2, "tone": "calm", "twice": 4}
    for fields, cause in [
        ({}, "'count' is missing"),
        ({"count": True}, "integer"),
        ({"count": 1, "tine": 1}, "'tone'"),
    ]:
        with pytest.raises(StudioError, match=cause):
            output(DOUBLE, fields)


@pytest.mark.parametrize("schema", [{"type": "nmber"}, {"type": "integer", "default": "x"}])
def test_a_wrong_declaration_is_an_error(schema):
    (problem,) = plan_of(Document(graph([], inputs={"n": schema}))).errors
    assert "the input 'n'" in problem.message


def test_a_batch_converts_cells_and_keeps_other_columns_to_itself(tmp_path):
    studio = Command(tmp_path)
    studio.write(FILE, DOUBLE)
    studio.write("rows.csv", "Count;tone;note\n2;;a\n3;LOUD;b\n")
    studio("batch", FILE, "rows.csv", "-o", "out.jsonl")
    lines = [json.loads(line) for line in studio.read("out.jsonl").splitlines()]
    assert [list(line["output"].values()) for line in lines] == [[2, "calm", 4], [3, "loud", 6]]
    assert lines[1]["input"]["note"] == "b"
    studio.write("rows.csv", "count;note\n2;a\n1,234;b\n")
    assert "row 2: the input 'count'" in studio("batch", FILE, "rows.csv", "-o", "new.jsonl", status=2).stderr
