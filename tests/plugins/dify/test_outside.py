"""Dify's web requests, tools and files."""

import json
from urllib.parse import parse_qs

import pytest

from studio.base.problems import StudioError
from tests.support.dify import answer, app, chatflow, code, end, llm, node, start, template

KEY = "sk-" + "a1B2c3D4" * 4
AWKWARD = 'a "b" & c=d/é'


def request(url, **data):
    return node("call", "http-request", **{"method": "post", "url": url, **data})


def calling(url, **data):
    return app(start(q="paragraph"), request(url, **data), end(status="call.status_code", body="call.body"))


def test_a_value_stays_text_in_every_part_of_a_request(imported, web):
    body = {"type": "json", "data": [{"value": '{"q": "{{#start.q#}}", "in": ["<{{#start.q#}}>"]}'}]}
    graph = imported(
        calling(web.url + "/find/{{#start.q#}}?a=1", params="q:{{#start.q#}}", headers="X-A: b", body=body)
    )
    web.script = [(404, b"none")]
    assert graph.run({"q": AWKWARD}) == {"status": 404, "body": "none"}
    (seen,) = web.seen
    assert seen.path.replace("+", "%20") == "/find/{0}?a=1&q={0}".format("a%20%22b%22%20%26%20c%3Dd%2F%C3%A9")
    assert (json.loads(seen.body), seen.headers["X-A"]) == ({"q": AWKWARD, "in": [f"<{AWKWARD}>"]}, "b")


@pytest.mark.parametrize(
    ("body", "sent", "kind"),
    [
        ({"type": "x-www-form-urlencoded", "data": [{"key": "q", "value": "{{#start.q#}}"}]}, b"q=x", "urlencoded"),
        ({"type": "x-www-form-urlencoded", "data": "q:{{#start.q#}}"}, b"q=x", "urlencoded"),
        ({"type": "raw-text", "data": "<{{#start.q#}}>"}, b"<x>", "text/plain"),
        (
            {"type": "form-data", "data": [{"key": "q", "type": "text", "value": "{{#start.q#}}"}]},
            b"\r\nx\r\n",
            "; boundary",
        ),
    ],
)
def test_each_kind_of_body_is_sent(imported, web, body, sent, kind):
    imported(calling(web.url, body=body)).run({"q": "x"})
    assert (sent in web.seen[0].body, kind in web.seen[0].headers["Content-Type"]) == (True, True)


def test_with_a_strategy_a_bad_status_is_retried_and_then_replaced(imported, web):
    retry = {"retry_enabled": True, "max_retries": 2, "retry_interval": 1}
    values = [{"key": "body", "type": "string", "value": "off"}, {"key": "status_code", "type": "number", "value": 0}]
    graph = imported(calling(web.url, retry_config=retry, error_strategy="default-value", default_value=values))
    web.script = [(400, b"no")] * 5
    assert (graph.run({"q": ""}), len(web.seen)) == ({"status": 0, "body": "off"}, 3)


def test_a_key_is_asked_of_the_environment(imported, web, monkeypatch):
    login = {"type": "api-key", "config": {"type": "bearer", "api_key": "plain words"}}
    graph = imported(calling(web.url, authorization=login))
    assert ("plain words" in graph.saved, "set CALL_AUTHORIZATION" in graph.warnings, web.seen) == (False, True, [])
    monkeypatch.setenv("CALL_AUTHORIZATION", "mine")
    graph.run({"q": ""})
    assert web.seen[0].headers["Authorization"] == "Bearer mine"


def test_environment_variables_are_vars_and_secret_ones_are_left_behind(imported, web, monkeypatch):
    content = calling("{{#env.HOST#}}/v1", headers="X-Pass: {{#env.PASS#}}")
    content["workflow"]["environment_variables"] = [
        {"name": "HOST", "value_type": "string", "value": web.url},
        {"name": "PASS", "value_type": "secret", "value": "hunter2"},
    ]
    graph = imported(content)
    assert (graph.document.data["vars"], "hunter2" in graph.saved) == ({"HOST": web.url}, False)
    monkeypatch.setenv("PASS", "mine")
    graph.run({"q": ""})
    assert (web.seen[0].path, web.seen[0].headers["X-Pass"]) == ("/v1", "mine")


@pytest.mark.parametrize(
    "holder",
    [
        request(f"https://example.invalid/?api_key={KEY}"),
        request(f"https://me:{KEY}@example.invalid/"),
        request("https://example.invalid", params=f"token:{KEY}"),
        request("https://example.invalid", headers=f"X-Thing: {KEY}"),
        request("https://example.invalid", body={"type": "json", "data": json.dumps({"auth": {"secret": KEY}})}),
        request("https://example.invalid", body={"type": "raw-text", "data": f'password="{KEY}"'}),
        request("{{#start.q#}}?key=" + KEY),
        node("call", "tool", tool_name="x", provider_id="y", tool_configurations={"api_key": KEY}),
        node("call", "novel", credentials=KEY),
        code("call", f"API_KEY = '{KEY}'\ndef main():\n    return {{'a': API_KEY}}", {"a": "string"}),
        code("call", f"def main():\n    return {{'a': len('{KEY}')}}", {"a": "number"}),
        code("call", f"const apiKey = '{KEY}'", {}, code_language="javascript"),
        llm("call", model={"name": "m", "completion_params": {"api_key": KEY}}),
    ],
)
def test_no_secret_is_copied_or_shown(imported, holder):
    graph = imported(app(start(q="paragraph"), holder, end()))
    assert KEY not in graph.saved + graph.warnings + graph.errors
    assert graph.warnings + graph.errors


def test_code_reads_a_secret_from_the_environment_and_a_prompt_never_does(imported, tmp_path):
    reading = code("c", "def main(key):\n    return {'n': len(key)}", {"n": "number"}, {"key": "env.PASS"})
    variables = [{"name": "PASS", "value_type": "secret", "value": "hunter2"}]
    graph = imported(app(start(), reading, end(n="c.n"), environment_variables=variables))
    assert ("or in .env" in graph.warnings, "hunter2" in graph.saved, graph.errors) == (True, False, "")
    (tmp_path / ".env").write_text("PASS=mine")
    assert graph.run() == {"n": 4}
    graph = imported(app(start(), llm("ask", ("user", "{{#env.PASS#}}")), end(), environment_variables=variables))
    assert "--var PASS=" in graph.warnings


@pytest.mark.parametrize(("q", "sent"), [('say "hi"\n', 'say "hi"\n'), ('{"a": 1}', {"a": 1}), ("", "")])
def test_a_json_body_is_mended_as_dify_mends_it(imported, web, q, sent):
    written = '{"q": {{#start.q#}}, "n": {{#start.n#}}, "as text": ["{{#start.n#}}", "a,]",],}'
    graph = imported(
        app(start(q="paragraph", n="number"), request(web.url, body={"type": "json", "data": written}), end())
    )
    graph.run({"q": q, "n": 2})
    assert json.loads(web.seen[0].body) == {"q": sent, "n": 2, "as text": ["2", "a,]"]}


def test_a_list_a_boolean_and_null_are_sent_as_dify_writes_them(imported, web):
    kinds = {"all": "array[string]", "no": "string"}
    making = code("c", "def main():\n    return {'all': ['a', 'b'], 'no': None}", kinds)
    asking = request(web.url, params="all:{{#c.all#}}\non:{{#start.on#}}{{#c.no#}}")
    imported(app(start(on="checkbox"), making, asking, end())).run({"on": True})
    assert parse_qs(web.seen[0].path.partition("?")[2]) == {"all": ['["a", "b"]'], "on": ["True"]}


@pytest.mark.parametrize(
    ("holder", "said"),
    [
        (request("https://example.invalid", params="{{#start.q#}}:1"), "cannot name a header or a parameter"),
        (request("https://example.invalid", body={"type": "json", "data": "{{#start.q#}}"}), "sent as it is"),
        (code("c", "def main(f):\n    return {}", {}, {"f": "start.f"}), "no filename, extension or url"),
        (llm("a", ("user", "x"), model={"completion_params": {"top_p": "{{#start.q#}}"}}), "give top_p a value"),
        (node("a", "llm", prompt_template={"text": "{{#histories#}}"}, memory={"window": {}}), "sent as messages"),
    ],
)
def test_what_differs_from_dify_is_named(imported, holder, said):
    graph = imported(chatflow(start(q="paragraph", f="file"), holder, answer("")))
    assert said in graph.warnings + graph.errors


def test_a_field_cannot_choose_the_host(imported):
    assert "a field may not choose a host" in imported(calling("{{#start.q#}}")).errors


def using(name, **parameters):
    given = {key: {"type": "mixed", "value": value} for key, value in parameters.items()}
    tool = node("t", "tool", provider_type="builtin", provider_id="maker", tool_name=name, tool_parameters=given)
    return app(start(q="paragraph"), tool, end(out="t.text"))


def test_time_pages_and_search_become_our_tools(imported):
    assert imported(using("current_time", format="%%{{#start.q#}}")).run({"q": "!"}) == {"out": "%!"}
    for name, parameter, ours in (("webscraper", "url", "read_page"), ("google_search", "query", "search_web")):
        graph = imported(using(name, **{parameter: "{{#start.q#}}"}))
        config = graph.document.data["nodes"][0]["config"]
        assert (config["tool"], config["arguments"], graph.errors) == (ours, {parameter: "{q}"}, "")


def test_any_other_tool_stops_the_run_before_it_starts(imported):
    with pytest.raises(StudioError, match=r"the tool 'draw' of 'maker' is not in the file.*MCP"):
        imported(using("draw")).run({"q": ""})


def test_files_are_filtered_and_read(imported, tmp_path):
    for name in ("a.txt", "b.md", "c.txt"):
        (tmp_path / name).write_text(f"in {name}")
    only = {"enabled": True, "conditions": [{"key": "extension", "comparison_operator": "is", "value": "txt"}]}
    order = {"enabled": True, "key": "name", "value": "desc"}
    graph = imported(
        app(
            start(papers="file-list"),
            node("some", "list-operator", variable=["start", "papers"], filter_by=only, order_by=order),
            node("all", "document-extractor", variable_selector=["some", "result"]),
            node("one", "document-extractor", variable_selector=["some", "last_record"]),
            end(texts="all.text", text="one.text", name="some.first_record.name"),
        )
    )
    result = graph.run({"papers": [str(tmp_path / name) for name in ("a.txt", "b.md", "c.txt")]})
    assert result == {"texts": ["in c.txt", "in a.txt"], "text": "in a.txt", "name": "c.txt"}


def reading(last=None, **upload):
    first = node("start", "start", variables=[{"variable": "paper", "type": "file", **upload}])
    return app(
        first, node("read", "document-extractor", variable_selector=["start", "paper"]), last or end(text="read.text")
    )


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.html", "<nav>m</nav><h1>T</h1>\n", "<nav>m</nav><h1>T</h1>\n"),
        ("a.txt", " a\r\nb\r\n", " a\r\nb\r\n"),
        ("a.json", '{"é":[1]}', '{\n  "é": [\n    1\n  ]\n}'),
        ("a.yaml", "# c\nb:   [1, yes]\na: é\n---\nc: 1", "b:\n- 1\n- true\na: é\n---\nc: 1\n"),
        ("a.csv", 'name,n\n"a|b *c*",007\n"x\ny",\n', "| name | n |\n| ---- | - |\n| a|b *c* | 007 |\n| x y |  |\n"),
        ("empty.csv", "", ""),
        ("a.properties", "# c\na=1\n b : 2\n", "# c\na: 1\nb: 2"),
        ("a.rtf", r"{\rtf1 Hello}", "Hello"),
    ],
)
def test_a_document_reads_as_in_dify(imported, tmp_path, name, content, text):
    (paper := tmp_path / name).write_bytes(content.encode())
    assert imported(reading(required=True)).run({"paper": str(paper)}) == {"text": text}


DOUBLING = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.json", "{", "damaged"), ("a.yml", "a: [", "damaged"), ("b.yml", DOUBLING, "limit")],
)
def test_data_that_cannot_be_parsed_fails_the_node(imported, tmp_path, name, content, cause):
    (paper := tmp_path / name).write_text(content)
    with pytest.raises(StudioError, match=f"{name} cannot be read: .*{cause}"):
        imported(reading()).run({"paper": str(paper)})


def test_a_file_that_is_not_given_reads_as_an_empty_list(imported):
    assert imported(reading()).run() == {"text": []}


def test_the_layout_of_a_document_is_a_warning_where_it_can_matter(imported):
    cut = template("cut", "{{ all[:9] }}", all="read.text")
    assert "with those, check 'cut'" in imported(reading(cut)).warnings
    only = {"allowed_file_types": ["custom"], "allowed_file_extensions": [".JSON"]}
    assert "laid out" not in imported(reading(cut, **only)).warnings
    assert "laid out" not in imported(reading(llm("a", ("user", "{{#read.text#}}")))).warnings


def test_a_chat_takes_files_with_a_message(imported, tmp_path):
    (paper := tmp_path / "a.txt").write_text("inside")
    reading = node("read", "document-extractor", variable_selector=["sys", "files"])
    graph = imported(chatflow(start(), reading, answer("{{#read.text#}}")))
    assert graph.run({"message": "hi", "files": [str(paper)]})["message"].strip() == "- inside"
    assert graph.run({"message": "hi"})["message"] == ""
