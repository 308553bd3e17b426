import json
import random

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


LIBRARY = """import ast, csv, html, io, itertools, json, logging, re, urllib.parse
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
def twice(items):
    return isinstance(items, list), bool(items), list(items), list(items)
def check(holds):
    assert holds == 1, "no"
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
        "[n for n in {3, 1, 2}], tuple({2, 1}), [*{2, 1}], ','.join(map(str, {2, 1})), f'{ {2, 1} }', '%s' % {2, 1}",
        "list(set([1003, 16, 8, -1])), list({n / 2 for n in (5, 2, 1)}), list(set(zip([2, 1, 0], [1, 2, 3])))",
        "max(set([3, 1]), key=[1, 3].count), list(set(range(11)) - set([0, 1, 2, 4, 5, 6, 7, 8, 10]))",
        "sorted([[20, 1], [0, 50]], key=lambda row: list(set(row))), sorted({90, 1} | {40}), sum(n for n in {9} | {1})",
        "[twice(g) for g in ((n for n in 'ab'), (n for n in ''), zip('a', 'b'), enumerate('a', 1), reversed([1, 2]))]",
        "twice(map(str, [1])), twice(filter(None, [1])), twice((a, b) for a in 'ab' for b in (a, 'c') if b != 'b')",
        "list(zip('a', (1 / n for n in (1, 0)))), next(at for at, n in enumerate(itertools.count(5)) if n > 6)",
        "any(1 / n for row in [[1, 0]] for n in row), list(itertools.islice((1 / n for n in (1, 0)), 1))",
        "list(map(html.unescape, ['&lt;'])), '/'.join(map(urllib.parse.quote, 'é ')), [*filter(html.escape, '<')]",
        "sorted('b<a', key=html.escape, reverse=True), min('&', '<', key=html.escape), any(map(html.escape, 'a'))",
        r"re.sub('x*', '-', 'axb'), re.findall('.*', 'a\nb'), re.split(r'(?<=。)|\n', 'a。\nb')",
        "re.sub('|a', '-', 'a'), len(re.findall('a*', 'ab' * 9999))",
        r"re.sub(r'[^\w\s]', '', 'm² ① Ⓜ'), re.findall(r'\w+', 'नमस्ते'), re.sub(r'\bAI\b', '', 'AI² ❤️AI')",
        r"re.findall(r'(?m:a$)|b$', 'a\nb\n'), re.findall('(?x) a* # not [b', 'ab')",
        r"""[caught(lambda: json.loads(t), str) for t in ('the end', '{"a": None}', '"a\nb"', '{"a"', '[01]')]""",
        "caught(lambda: check(2), str), caught(lambda: f'{None:>5}', str), caught(lambda: re.sub('a', '', None), str)",
        "list(map(int, ['\uff11'])), max(['\uff11', '0'], key=int), str(datetime.fromisoformat('20240305'))",
        "caught(lambda: int('TimeoutError: ')), caught(lambda: None.strip()), str(ValueError('a', 1))",
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_gives_what_python_does(expression):
    exec(LIBRARY, names := {})
    assert output(boxed(f"return {{'x': json.dumps([{expression}])}}", LIBRARY)) == {
        "x": json.dumps(eval(f"[{expression}]", names))
    }


@pytest.mark.parametrize(
    "body",
    [
        "a, b = {2, 1}; x = [a]; x += {4, 3}; x.extend({6, 5})",
        "x = []; x.extend(each for each in 'abab' if each not in x)",
        "x = {}; x.update((key, n) for key, n in zip('aa', (1, 2)) if key not in x)",
        "x = []; unused = (x.append(n) for n in 'ab')",
        "n = 1; later = (n * each for each in (1, 2)); n = 10; x = list(later)",
        "x = ['a', '', '', 'b']\n    for at, each in enumerate(x): each or x.pop(at)",
        "rest = iter('abc')\n    for at, each in enumerate(rest): break\n    x = list(rest)",
        "back = reversed([1, 2, 3]); x = [next(back), next(back)]",
        "import html; x = ['b', '<']; x.sort(key=html.escape)",
    ],
)
def test_it_takes_the_steps_that_python_does(body):
    data = boxed(f"{body}\n    return {{'x': x}}")
    exec(f"def run():\n    {body}\n    return x", names := {})
    assert output(data) == {"x": names["run"]()}


SEARCHES = r"""import re
def run(state):
    return [
        [[(m.span(), m.groups()) for m in re.finditer(p, t)], re.findall(p, t), re.split(p, t), re.sub(p, "-", t),
         re.subn(p, r"<\g<0>>", t, count=2), bool(re.match(p, t)), bool(re.fullmatch(p, t))]
        for p, t in state["cases"]
    ]
"""


def test_random_patterns_match_as_in_python():
    pick = random.Random(1)
    letters = r"a b 中 . \w \W \s \S \d \n [ab] [^\w\s] [\W\d] [^\S\n] (a) (a|b) (?:ab)".split()  # noqa: SIM905
    places = ["^", "$", r"\b", r"\Z", "(?=a)", "(?!b)", "(?<=ab)", r"(?<!\w)", "|"]
    parts = [letter + times for letter in letters for times in ("", "*", "+", "?", "*?", "{,2}")] + places * 4
    cases = [
        [
            pick.choice(["", "", "(?m)", "(?s)", "(?i)"]) + "".join(pick.choices(parts, k=pick.randint(1, 4))),
            "".join(pick.choices("aaabbA中 \n\n1-²\ufe0f\x1c", k=pick.randint(0, 7))),
        ]
        for _ in range(200)
    ]
    exec(SEARCHES, names := {})
    for case in cases:
        state = {"cases": [case]}
        assert sandbox.run_in_sandbox(SEARCHES, state, print) == json.loads(json.dumps(names["run"](state))), case


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("re.findall('(?' + 'a)b', '')", "no re.ASCII"),
        ("re.compile('a').search('ba', 1)", "perhaps only in the sandbox"),
        ("re.compile('a').groups", "perhaps only in the sandbox"),
        (r"re.match(r'\w{1,255}', 'a')", "perhaps only in the sandbox"),
        ("re.sub(b'a', b'', b'a')", "perhaps only in the sandbox"),
        ("list(itertools.starmap(html.escape, ['<']))", "html.escape cannot be called from here"),
        ("KeyError(1)", "only one text"),
        (r"""json.loads('"\\ud83d"')""", "the sandbox cannot read this"),
    ],
)
def test_an_except_does_not_hide_what_the_sandbox_cannot_do(expression, said):
    body = f"try:\n        {expression}\n    except:\n        return {{}}"
    error = failure(boxed(body, "import html, itertools, json, re"))
    assert "lines 3 to 6: " in error and said in error and 'turn "sandbox" off' in error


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
        ("return re.findall(r'(?ia)b', '')", "import re", "line 3: the sandbox has no re.ASCII."),
        ("return re.match('(?P<a>)', '').end('a')", "import re", "line 3: the sandbox has no .end of a group's name."),
        ("return any((n := each) for each in 'ab') and n", "", "line 3: the sandbox has no := that reaches out"),
        ("return zip('a', 'b')", "def map(): pass", "line 1: the sandbox has no room for a global named map."),
        ("yield 1", "", "line 3: the sandbox lacks yield"),
    ],
)
def test_what_it_lacks_is_an_error_before_the_run(body, top, said):
    (message,) = errors(boxed(body, top))
    assert said in message and 'turn "sandbox" off' in message


def test_checking_runs_nothing_and_a_file_is_refused():
    assert errors(boxed("pass", "while True: pass")) == []
    assert "only code that is written" in errors(graph([node("f", "function", call="a.py:f", sandbox=True)]))[0]


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "return {'x': 'x' * 10**10}",
        "try: 'x' * 10**10\n    except Exception: return {}",
        "import ast\n    while True:\n        try: ast.literal_eval('1,' * 10**4)\n        except Exception: pass",
    ],
)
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


@pytest.mark.parametrize("seed", range(3))
def test_no_way_of_making_a_set_of_numbers_stops_a_run(seed):
    a, b = (random.Random(seed + n).sample(range(1000), 12) for n in (0, 100))
    ways = ("set(a) | set(b)", "set(a) - set(b)", "set(dict.fromkeys(a))", "set(a + b) & set(b)", "{{a[0]}.pop(), 1}")
    lists = ", ".join(f"list({way})" for way in (*ways, "{set(a).pop() in a}"))
    found = output(boxed(f"return {{'x': [{lists}]}}", f"a, b = {a}, {b}"))["x"]
    assert list(map(sorted, found)) == list(map(sorted, eval(f"[{lists}]", {"a": a, "b": b})))


def test_deleting_every_other_item_is_refused_before_the_run():
    assert "line 4" in errors(boxed("a = [1, 2]\n    del a[::2]"))[0]
