import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from studio.base.expressions import ExpressionError, budget, parse_expression
from studio.base.values import freeze

FIELDS = freeze({
    "score": 8, "review": "ACCEPT it", "votes": ["a", "b", "a"], "评分": 3, "my-field": 1, "big": 10**9, "max": 2,
    "doc": {"items": [{"n": 2}, {"n": 5}], "_id": "x"},
})  # fmt: skip


def value(text, fields=FIELDS):
    return parse_expression(text).evaluate(fields)


@pytest.mark.parametrize("text, expected", [
    ('score > 7 and "ACCEPT" in review', True),
    ("doc.items[-1].n", 5),
    ("doc._id", "x"),
    ("[k for k, v in doc.items()]", ["items", "_id"]),
    ("review[:3].lower()", "acc"),
    ('f"{score:03d}/{review!r}"', "008/'ACCEPT it'"),
    ("sum(i.n for i in doc.items if i.n > 1)", 7),
    ("{v: votes.count(v) for v in votes}", {"a": 2, "b": 1}),
    ("max(votes, key=votes.count)", "a"),
    ("max(doc.items, key=lambda i: i.n).n", 5),
    ("sorted(['b', 'A'], key=str.lower)", ["A", "b"]),
    ("set(votes) | {'0'}", ["0", "a", "b"]),
    ("[*votes, null, true]", ["a", "b", "a", None, True]),
    ("{**doc.items[0], 'm': 1}", {"n": 2, "m": 1}),
    ("max(max, 1)", 2),
    ("评分 + get('my-field') + get('absent', 10)", 14),
    ("has('score') and not has('absent')", True),
    ("isinstance(votes, list) and not isinstance(score, (str, dict))", True),
    (r"matches('(?i)^accept', review) and extract(r'(\w+)$', review)", "it"),
    (r"extract_all('[A-C]', review)", ["A", "C", "C"]),
    ("[from_json('[1', 0), from_json('[1]', 0)]", [0, [1]]),
    ("from_json(to_json(votes))", ["a", "b", "a"]),
    ("next((v for v in votes if v == 'q'), 'none')", "none"),
    ("  score > 1\n  and score < 9  ", True),
])  # fmt: skip
def test_it_reads_like_python(text, expected):
    assert value(text) == expected


def test_names_are_the_fields_that_it_needs():
    assert parse_expression("[x.n + base for x in rows if true] or len(get('y', other))").names == {
        "rows",
        "base",
        "other",
    }
    assert parse_expression("max(rows, key=lambda row: row.n * weight)").names == {"rows", "weight"}


@pytest.mark.parametrize("text, cause", [
    ("", "empty"), ("score = 7", "=="), ("a && b", "and, or"), ("(x := 1)", "assignment"), ("a; b", "syntax"),
    ("().__class__", "underscores"), ("open('f')", "no function"), ("lenn(x)", "did you mean 'len'"),
    ("doc.clear()", "not allowed"), ("'{0.a}'.format(doc)", "not allowed"), ("lambda: 1", "lambda"), ("b'x'", "JSON"),
    ("(x or y)()", "can be called"), ("matches('(', x)", "not a valid pattern"), ("x == “a”", "straight quotes"),
    ("9 ** 9 ** 9", "limit"), ("x + 3999999 ** 3999999", "limit"), ("'a' * 10 ** 10", "limit"),
    ("x or 'a'.ljust(500000000)", "limit"), ("[i for i in range(10 ** 12) if x]", "limit"),
    ("f'{1:9999999999}'", "limit"),
    ("[[[0] * 1000] * 1000] * 1000", "limit"), ("round(1, -10 ** 9)", "limit"), ("-" * 5000 + "1", "limit"),
    ("+".join(["x"] * 500), "limit"), ("matches('((a{999}){999}){999}', x)", "limit"),
], ids=lambda each: each[:30])  # fmt: skip
def test_it_is_refused_at_load(text, cause):
    with pytest.raises(ExpressionError, match=cause):
        parse_expression(text)


@pytest.mark.parametrize("text", [
    "big ** big", "review * big", "review.ljust(big)", "range(big)", "[votes] * big", "f'{score:{big}}'",
    "(review * 100000).replace('', review * 1000)", "(review * 10000).join(votes * 10000)",
    "[review * 1000000 for i in range(score * 100)]", "matches('(a|aa)+$', 'a' * score * 10 + '!')",
    "[[c, c, c, c] for c in [[b] * 5000 for b in [[a] * 5000 for a in votes]]]",
])  # fmt: skip
def test_a_runaway_stops_at_a_limit(text):
    expression = parse_expression(text)
    with pytest.raises(ExpressionError, match="limit"):
        expression.evaluate(FIELDS)


def test_a_long_loop_stops_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(budget, "EXPRESSION_SECONDS", 0.02)
    with pytest.raises(ExpressionError, match=r"limit of 0\.02 s"):
        value("[1 for a in range(score * 100) for b in range(1000) if false]")


def test_real_work_on_large_values_is_within_the_limits():
    fields = freeze({"text": "word " * 100_000, "rows": [{"n": n} for n in range(100_000)]})
    assert value("len(text + text) + sum(row.n for row in rows if row.n < 3)", fields) == 1_000_003
    assert value("len([1 for i in range(600) if 'word' in text + '.'])", fields) == 600


@pytest.mark.parametrize("text, words", [
    ("scor > 1", ["`scor > 1`", "no field 'scor'", "did you mean 'score'"]),
    ("doc.itms", ["no key 'itms' in doc", "did you mean 'items'"]),
    ("votes[7]", ["votes has no item 7"]),
    ("score.lower()", ["a number has no method lower()"]),
    ("1 / 0", ["division by zero"]),
    ("review + votes", ['(not "list")']),
    ("'%s' % score", ["% takes numbers"]),
])  # fmt: skip
def test_a_failure_names_the_expression_and_the_cause(text, words):
    expression = parse_expression(text)
    with pytest.raises(ExpressionError) as caught:
        expression.evaluate(FIELDS)
    assert all(word in str(caught.value) for word in words)


def test_a_number_that_arrived_as_text_gets_the_cure():
    with pytest.raises(ExpressionError, match=r"n is text, so write int\(n\)"):
        value("word and n > 7", {"n": "8", "word": "x"})


def test_threads_do_not_see_each_others_fields():
    expression = parse_expression("sum(n for i in range(2000))")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: expression.evaluate({"n": n}), range(24))) == [2000 * n for n in range(24)]


def random_expression(rng, depth=3):
    if depth == 0:
        return rng.choice(["score", "review", "votes", "0", "2", "-1.5", "'a'", "None", "True"])
    forms = [
        "({} + {})",
        "({} - {})",
        "({} * {})",
        "({} // {})",
        "({} < {})",
        "({} == {})",
        "({} in {})",
        "({} and {})",
    ]
    forms += ["({} or not {})", "[{}, {}]", "({} if {} else 1)", "len({})", "({})[:{}]", "[{} for v in {}]", "str({})"]
    return rng.choice(forms).format(
        random_expression(rng, rng.randrange(depth)), random_expression(rng, rng.randrange(depth))
    )


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_expressions_agree_with_python():
    rng, agreed = random.Random(1), 0
    for _ in range(3000):
        text = random_expression(rng)
        try:
            expected = eval(text, dict(FIELDS))
        except (TypeError, ArithmeticError):
            with pytest.raises(ExpressionError):
                value(text)
        else:
            assert value(text) == expected, text
            agreed += 1
    assert agreed > 500


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_text_gives_a_value_or_an_expression_error():
    rng, evaluated = random.Random(2), 0
    words = [
        *"()[]{}.,:*-'\"\n\0 1",
        "**",
        "doc",
        "votes",
        "review",
        "max(",
        "key=",
        " for ",
        " in ",
        " if ",
        "f'",
        "lambda ",
    ]
    words += [".split(", "get(", "isinstance(", "extract(", "from_json(", "range(", "1e999", "\ud800", "round(", "int("]
    for _ in range(20_000):
        with contextlib.suppress(ExpressionError):
            value("".join(rng.choices(words, k=rng.randint(1, 6))) + rng.choice(["", ")", "]"]))
            evaluated += 1
    assert evaluated > 100
