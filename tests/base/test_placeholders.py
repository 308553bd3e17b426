import random

import pytest

from studio.base.placeholders import PlaceholderError, escape, placeholders, render, render_value
from studio.base.problems import StudioError
from studio.base.variables import UnknownVariableError, substitute, variable_names

FIELDS = {"topic": "tea", "n": 3, "doc": {"tags": ["a", "b"], "ok": True}, "sly": "{topic}", "विषय": "चाय", "a-1": "x"}


@pytest.mark.parametrize("text, expected", [
    ("About {topic}, {n} times", "About tea, 3 times"),
    ("{doc.tags} {doc.tags.1} {doc.ok}", '["a", "b"] b true'),
    ("[{absent?}{doc.absent?}{n.deeper?}]", "[]"),
    ("{sly}", "{topic}"),
    ("{{topic}} {{absent.x?}}", "{topic} {absent.x?}"),
    ('{"a": {"b": {n}}} {} { topic } \\d{3} {{ x }}', '{"a": {"b": 3}} {} { topic } \\d{3} {{ x }}'),
    ("{विषय} {a-1}", "चाय x"),
])  # fmt: skip
def test_placeholders_are_replaced_once_and_other_braces_stay(text, expected):
    assert render(text, FIELDS) == expected


@pytest.mark.parametrize("text, cause", [
    ("{topik}", "no field 'topik'.*did you mean 'topic'"), ("{doc.tag}", "no key 'tag' in doc"),
    ("{doc.tags.5}", "list of 2"), ("{n.x}", "not an object"),
])  # fmt: skip
def test_a_missing_field_is_named(text, cause):
    with pytest.raises(PlaceholderError, match=cause):
        render(text, FIELDS)


def test_a_missing_field_that_is_no_typo_is_offered_as_optional():
    with pytest.raises(PlaceholderError, match=r"write \{feedback\?\}$"):
        render("{feedback}", FIELDS)


def test_placeholders_know_their_place():
    assert placeholders("a {doc.tags?} {{n}} ${VAR}") == [("doc", ("tags",), True, 2, 13)]


def test_a_lone_placeholder_keeps_its_type():
    assert render_value({"a": ["{n}", "{n} "], "b": "{doc.tags}"}, FIELDS) == {"a": [3, "3 "], "b": ["a", "b"]}


def test_text_that_multiplies_is_refused():
    with pytest.raises(PlaceholderError, match="limit"):
        render("{x}" * 1000, {"x": "a" * 1_000_000})


@pytest.mark.parametrize("text, expected", [
    ("${N}", 3), ("${L}", [1]), ("n=${N} ${L}", "n=3 [1]"), ("${NO:-a b}", "a b"), ("${NO:-}", ""), ("${E:-d}", "d"),
    ("${NO:-${N}}", 3), ("$${N} $5 ${ a b }", "${N} $5 ${ a b }"), ("${SLY}", "${N}"),
])  # fmt: skip
def test_vars_are_replaced_once(text, expected):
    assert substitute({"k": [text]}, {"N": 3, "L": [1], "E": "", "SLY": "${N}"}) == {"k": [expected]}


def test_an_unknown_var_suggests_the_nearest():
    with pytest.raises(UnknownVariableError, match=r"'TONW'.*'TONE'"):
        substitute("${TONW}", {"TONE": 1})
    assert variable_names(["${A} $${B}", {"k": "${C:-${D}}${A}"}]) == ["A", "C", "D"]


def test_what_a_var_brought_is_not_scanned_for_placeholders():
    variables = {"A": "{topic}", "OPEN": "{", "SIGN": "$", "L": ["{n}"]}
    text = substitute("${A} {topic} ${OPEN}n} $${n} ${SIGN}{n}", variables)
    assert render(text, FIELDS) == "{topic} tea {n} ${n} $3"
    assert render_value(substitute(["${A}", "${L}"], variables), FIELDS) == ["{topic}", ["{n}"]]


def test_vars_that_double_at_each_level_are_refused():
    value = "x"
    with pytest.raises(StudioError, match="limit"):
        for _ in range(60):
            value = substitute(["${A}", "${A}"], {"A": value})


def test_any_escaped_text_reads_as_itself():
    rng = random.Random(3)
    for _ in range(20_000):
        text = "".join(rng.choices(["{", "}", "$", "a", ".", "?", " ", ":-", "{a}", "${a}", "1"], k=rng.randint(0, 9)))
        assert render(substitute(escape(text), {}), {}) == text
