import pytest

from studio.base.problems import StudioError
from studio.editor.experiments.rows import pasted


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("tides, and why\r\n\r\nmoons\r\n", [{"topic": "tides, and why"}, {"topic": "moons"}]),
        ("Topic\ntides\n", [{"topic": "tides"}]),
        ("topic;want\ntides;1,5\n", [{"topic": "tides", "want": "1,5"}]),
        ('Topic\twant\r\n"two\nlines"\t=1\r\n', [{"topic": "two\nlines", "want": "=1"}]),
        ('{"topic": "tides", "n": 1}\n', [{"topic": "tides", "n": 1}]),
    ],
)
def test_pasted_text_becomes_rows(text, rows):
    assert pasted(text, ["topic"], []) == rows


@pytest.mark.parametrize(
    ("text", "words"), [("tides\tmoon\nfog\tair\n", "must name the columns"), ("topic\n", "no rows")]
)
def test_a_table_without_a_header_or_rows_is_refused(text, words):
    with pytest.raises(StudioError, match=words):
        pasted(text, ["topic"], [])
