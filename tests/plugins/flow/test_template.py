import time

import jinja2
import pytest

from studio.base.expressions import parse_template
from studio.document.document import Document
from studio.edits.fields import rename_field
from studio.user.plans import plan_of
from tests.support.graphs import failure, graph, node, output

FIELDS = {"none": None, "rows": [{"name": "b", "size": 2}, {"name": "é", "size": 1.5}], "words": "a b c"}


def writing(template, **config):
    return graph([node("t", "template", template=template, **config)])


@pytest.mark.parametrize(
    "template",
    [
        "{{ rows }} {{ rows[0].size }} {{ 'x' ~ rows ~ none }} ${HOME} {words}\n",
        "{% for row in rows | sort(attribute='size') %}{{ loop.index }}/{{ loop.length }} {{ row.name }}\n{% endfor %}",
        "{% set seen = [] %}{% for w in words.split() %}{% set _ = seen.append(w) %}{% endfor %}{{ seen | join('+') }}",
        "{% set _ = rows.pop() %}{{ rows | tojson }} {{ words | wordcount }} {{ '%5.1f' % 2 }} {{ '{:>4}'.format(1) }}",
        "{% macro b(x) %}*{{ x }}*{% endmacro %}{{ rows | map(attribute='name') | map('upper') | join }}{{ b(1) }}",
        "{% set n = namespace(sum=0) %}{% for a, b in [(1, 2)] %}{% set n.sum = a + b ** 2 %}{% endfor %}{{ n.sum }}",
        "{{ absent | default('no') }}{% if absent %}!{% endif %} {{ words | replace(' ', '_') | indent(2, true) }}",
    ],
)
def test_it_writes_what_jinja_does_and_changes_no_field(template):
    result = output(writing(template), FIELDS)
    assert result == {**FIELDS, "text": jinja2.Template(template).render(FIELDS, rows=list(FIELDS["rows"]))}


def test_what_is_missing_fails_with_its_line_unless_it_is_lenient():
    assert "line 2: " in (error := failure(writing("Hi\n{{ wrods }}"), FIELDS)) and "words" in error
    assert output(writing("<{{ wrods }}{{ rows[0].age }}>", lenient=True), FIELDS)["text"] == "<>"


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'x' * 10**10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'x' | center(10**10) }}",
        "{{ 'x'.ljust(10**10) }}",
        "{{ '%9999999999d' % 1 }}",
        "{{ '{:{}}'.format(1, 10**10) }}",
        "{{ ('x' * 10**6) | replace('x', 'y' * 10**6) }}",
        "{{ range(10**5) | join('y' * 10**6) }}",
        "{% set n = namespace(s='x') %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=[]) %}{% for _ in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}",
        "{% set big = 'x' * 10**7 %}{% for _ in range(10**4) %}{{ big }}{% endfor %}",
        "{% for a in range(10**5) %}{% for b in range(10**5) %}{% endfor %}{% endfor %}",
    ],
)
def test_a_runaway_template_stops_at_a_limit(template):
    began = time.process_time()
    assert "limit" in failure(writing(template))
    assert time.process_time() - began < 10


def test_it_reaches_nothing_of_python_and_no_other_file():
    assert "unsafe" in failure(writing("{{ words.__class__ }}"), FIELDS)
    for template, said in (("\n{% include 'a.txt' %}", "line 2: a template cannot"), ("{% if %}", "line 1: Expected")):
        (problem,) = plan_of(Document(writing(template))).errors
        assert said in problem.message


def test_a_renamed_field_is_followed_into_it():
    document = Document(writing("a {{ a.a | default('a') }}{% for x in a %}{{ x }}{% endfor %}"))
    (renamed,) = rename_field(plan_of(document), lambda _: document, "a", "b").documents.values()
    assert renamed.nodes()[0]["config"]["template"] == "a {{ b.a | default('a') }}{% for x in b %}{{ x }}{% endfor %}"
    assert parse_template("{% for x in a %}{{ x }}{{ a }}{% endfor %}").renamed({"a": "x"}) is None
