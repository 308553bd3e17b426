import json

import pytest

from studio.document.document import Document
from studio.plugins.flow import sandbox
from studio.user.plans import plan_of
from tests.support.graphs import failure, graph, node, output


def boxed(body, top="", **config):
    return graph([node("f", "function", code=f"{top}\ndef run(state):\n    {body}", sandbox=True, **config)])


def errors(data):
    return [problem.message for problem in plan_of(Document(data)).errors]


def test_it_works_on_a_copy_of_the_state_and_needs_no_trust():
    data = boxed("del state['rows'][0]; return {'left': json.dumps(state['rows'])}", "import json, requests")
    assert output(data, {"rows": [1, "é"]}) == {"rows": [1, "é"], "left": '["\\u00e9"]'}
    planned = plan_of(Document(data)).nodes["g>f"]
    assert list(planned.kind.needs(planned)) == []


@pytest.mark.parametrize(
    ("top", "expression", "value"),
    [
        ("import re", r"re.sub(r'\d+', lambda m: str(int(m.group(0)) * 2), 'a1 b22 c3', count=2)", "a2 b44 c3"),
        ("import re\nPUT = r'<\\1>'", r"re.sub('(A)', PUT, 'ab', flags=re.I)", "<a>b"),
        ("import re\nA = re.compile('a')", "A.sub(lambda m: m.group().upper(), 'ba')", "bA"),
        ("", "[next((n for n in (1, 2) if n > 1), 0), next(filter(None, []), 0)]", [2, 0]),
        ("", "list(map(str.strip, [' a ']))", ["a"]),
        ("import json", r"""json.loads('[\n"a\n\\"b"]', strict=False)""", ['a\n"b']),
        ("import datetime", "datetime.datetime.utcnow().tzinfo", None),
        ("import uuid", "[len(str(uuid.uuid4())), len(uuid.uuid4().hex)]", [36, 32]),
        ("import urllib.parse", "urllib.parse.quote('a é', safe='')", "a%20%C3%A9"),
        ("from urllib.parse import urlencode\nimport string", "urlencode({'a': string.digits})", "a=0123456789"),
        ("import datetime\nfrom datetime import datetime", "datetime.now().year > 2000", True),
    ],
)
def test_it_has_what_such_code_commonly_uses(top, expression, value):
    assert output(boxed(f"return {{'x': {expression}}}", top)) == {"x": value}


LIBRARY = """import ast, csv, io, json, logging, re, urllib.parse
from collections import OrderedDict
from datetime import date, datetime, timedelta
from re import sub
EARLY = re.sub("(a)", r"\\1_", "a")
def caught(call, part=lambda error: type(error).__name__):
    try:
        return call()
    except Exception as error:
        return part(error)
def fail(reason):
    raise ValueError(reason)
def trimmed(items, table):
    del items[:1], table["a"]
    return items, table, next(iter(each for each in items))
"""


@pytest.mark.parametrize(
    "expression",
    [
        "[hasattr(v, n) for v in ('', [], {}, None, date.today()) for n in ('get', 'upper', '__len__', 'year')]",
        "getattr('a', 'upper')(), getattr({}, 'x', 1), callable(getattr({}, 'get', 0)), [].__class__.__name__",
        "max('ab', key={'a': 1, 'b': 2}.get), list(map('{}!'.format, [1]))",
        r"EARLY, sub('(a)', r'\1中\1b\n\\\.', 'a'), re.subn('(?P<x>a)|b', r'[\g<x>]', 'ab')",
        r"re.sub('```$', '', 'x```\n'), bool(re.match(r'^\d+$', '1\n')), re.findall(r'[$]\$', '$$\n')",
        r"re.findall('a$', 'a\na\n', re.M), re.findall('a b', 'ab', re.X)",
        r"len(re.sub(r'\s+$', '', 'a ' * 50000 + '\n'))",
        r"re.sub(r'[^\w\s]', '', 'a \u2764\ufe0f'), re.findall(r'\w+', 'é\ufe0f中'), re.split(r'\W+', 'a\u200db')",
        "any(1 / n for n in (1, 0)), all(int(n) for n in '0x'), next(int(n) for n in '1x'), any(n for n in ())",
        "list(set([3, 1, 2, 1])), int('\uff11\uff12'), float('\uff11.5'), trimmed([1, 2], {'a': 1})",
        "[caught(lambda: str(datetime.strptime(t, '%Y/%m/%d'))) for t in ('01/02/24', ' 2024/1/2', '2024/1/2')]",
        "str(timedelta(hours=1.5, days=-1)), date(2024, 12, 30).isocalendar()[1], str(datetime.utcfromtimestamp(0))",
        r"'\\u4e2d'.encode().decode('unicode_escape'), '中'.encode('gbk').hex(), '{a}'.format_map({'a': 1})",
        "'abc'.translate(str.maketrans('ab', 'xy', 'c')), urllib.parse.urlparse('http://a/b?c').path",
        "caught(lambda: json.loads('[x'), lambda e: [e.msg, e.pos, e.lineno]), caught(lambda: fail({'a': 1}), str)",
        r"""list(csv.DictReader(io.StringIO('a\n"x\ny"\n'))), OrderedDict(a=1), logging.getLogger().info('%s', 1)""",
        "ast.literal_eval('{1: (None,)}'), caught(lambda: ast.literal_eval('1 + 2'))",
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_gives_what_python_does(expression):
    exec(LIBRARY, names := {})
    assert output(boxed(f"return {{'x': json.dumps([{expression}])}}", LIBRARY)) == {
        "x": json.dumps(eval(f"[{expression}]", names))
    }


def test_an_error_names_the_line_that_was_written():
    assert "line 6: ValueError" in failure(boxed("del state['a'], state['b']\n\n\n    int('x')"), {"a": 1, "b": 2})


def test_it_gets_the_secrets_that_it_names_and_then_needs_trust(monkeypatch):
    data = boxed("return {'n': len(state['OWN']), 'more': 'OTHER' in state}", secrets=["OWN"])
    assert "the secret OWN is not set" in failure(data)
    monkeypatch.setenv("OWN", "mine")
    monkeypatch.setenv("OTHER", "kept")
    assert output(data) == {"n": 4, "more": False}
    planned = plan_of(Document(data)).nodes["g>f"]
    assert [(need.kind, need.name) for need in planned.kind.needs(planned)] == [("variable", "OWN")]


def test_it_has_no_files_and_no_variables(tmp_path, monkeypatch):
    (file := tmp_path / "own.txt").write_text("kept")
    monkeypatch.setenv("OWN", "kept")
    for body, top in (
        (f"return {{'x': open({str(file)!r}).read()}}", ""),
        (f"open({str(file)!r}, 'w').write('lost')", ""),
        ("return {'x': os.getenv('OWN')}", "import os"),
    ):
        assert "line 3: " in (error := failure(boxed(body, top))) and "no files, network or variables" in error
    assert file.read_text() == "kept"


@pytest.mark.parametrize(
    ("body", "top", "said"),
    [
        ("return requests.get(state['url'])", "import requests", "line 1: the sandbox has no requests."),
        ("return socket.socket()", "import socket", "line 1: the sandbox has no socket."),
        ("return uuid.uuid1()", "import uuid", "line 3: the sandbox has no uuid.uuid1."),
        ("return ascii(1), re.match('', '', re.A).lastindex", "import re", "no .lastindex, ascii, re.ASCII."),
        ("pass", "class Own(Exception): pass", "line 1: the sandbox has no subclass of Exception."),
        ("pass", "class Own:\n    def __bool__(self): return False", "line 2: the sandbox has no __bool__."),
        ("yield 1", "", "line 3: the sandbox lacks yield"),
    ],
)
def test_what_it_lacks_is_an_error_before_the_run(body, top, said):
    (message,) = errors(boxed(body, top))
    assert said in message and 'turn "sandbox" off' in message


def test_checking_runs_nothing_and_a_file_is_refused():
    assert errors(boxed("pass", "while True: pass")) == []
    assert "only code that is written" in errors(graph([node("f", "function", call="a.py:f", sandbox=True)]))[0]


@pytest.mark.parametrize("body", ["while True: pass", "return {'x': 'x' * 10**10}"])
def test_it_has_limits(body, monkeypatch):
    output(boxed("pass"))
    monkeypatch.setattr(sandbox, "SECONDS", 0.3)
    assert "sandbox's limits" in failure(boxed(body))


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        ("{'n': '1', 'tags': []}", "the output n"),
        ("{'n': True, 'tags': []}", "the output n"),
        ("{'n': 1, 'tags': [1]}", "the output tags"),
        ("{'n': 1}", "must return its outputs, n, tags, but returned n"),
    ],
)
def test_declared_outputs_are_held_to(returned, said):
    outputs = {"n": "number", "tags": {"type": "array", "items": {"type": "string"}}}
    assert said in failure(boxed(f"return {returned}", outputs=outputs)).replace('"', "")
    assert output(boxed("return {'n': None, 'tags': ['a', None]}", outputs=outputs)) == {"n": None, "tags": ["a", None]}
