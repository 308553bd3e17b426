"""Dify's nodes that ask a model, and its apps without a graph."""

import base64
import json

import pytest

from studio.base.problems import StudioError
from tests.support.dify import MODEL, answer, app, chatflow, code, end, llm, named, node, start, template
from tests.support.model_server import Stream, calls

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
CLOCK = {"provider_type": "builtin", "provider_id": "time", "tool_name": "current_time", "enabled": True}


def sent(server, index=-1):
    return [(each["role"], each["content"]) for each in server.requests[index]["messages"]]


def test_a_prompt_is_sent_as_written_and_reads_as_ours_do(imported, server):
    messages = [("system", 'Say {"a": 1} {x} ${HOME}'), ("user", "2"), ("assistant", "4"), ("user", "${{#start.n#}}")]
    model = {**MODEL, "completion_params": {"temperature": "0.2"}}
    graph = imported(app(start(n="number", other="paragraph"), llm("Do", *messages, model=model), end(out="Do.text")))
    server.script = ["six"]
    assert graph.run({"n": 3, "other": "unsent"}) == {"out": "six"}
    assert sent(server) == [*messages[:3], ("user", "$3")]
    assert (graph.types, server.requests[0]["temperature"], server.requests[0]["model"]) == (["agent"], 0.2, "mock")


def test_memory_holds_the_conversation_and_not_the_nodes_own_prompts(imported, server):
    memory = {"window": {"enabled": True, "size": 1}, "query_prompt_template": "Q: {{#sys.query#}}"}
    graph = imported(chatflow(start(), llm("a", ("system", "S"), memory=memory), answer("<{{#a.text#}}>")))
    server.script = ["1", "2", "3"]
    assert [graph.say(text) for text in "xyz"] == ["<1>", "<2>", "<3>"]
    assert sent(server) == [("system", "S"), ("user", "y"), ("assistant", "<2>"), ("user", "Q: z")]


def test_a_jinja_prompt_is_rendered(imported, server):
    prompt = [{"role": "user", "edition_type": "jinja2", "jinja2_text": "{% for c in w %}{{ c }}-{% endfor %}"}]
    asking = llm("a", prompt_template=prompt, prompt_config={"jinja2_variables": named(w="start.word")})
    imported(app(start(word="text-input"), asking, end(out="a.text"))).run({"word": "ab"})
    assert sent(server) == [("user", "a-b-")]


def test_structured_output_is_read_whole_and_by_key(imported, server):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    asking = llm("a", ("user", "Where?"), structured_output_enabled=True, structured_output={"schema": schema})
    graph = imported(app(start(), asking, end(all="a.structured_output", one="a.structured_output.city")))
    server.script = ['{"city": "Oslo"}']
    assert graph.run() == {"all": {"city": "Oslo"}, "one": "Oslo"}


def test_vision_sends_the_picture(imported, server, tmp_path):
    (picture := tmp_path / "dot.png").write_bytes(base64.b64decode(PIXEL))
    vision = {"enabled": True, "configs": {"variable_selector": ["start", "photo"]}}
    graph = imported(app(start(photo="file"), llm("a", ("user", "What?"), vision=vision), end(out="a.text")))
    graph.run({"photo": str(picture)})
    assert f"data:image/png;base64,{PIXEL}" in json.dumps(server.requests[0])


THOUGHT = "<think>\nHm.\n</think>Yes"


@pytest.mark.parametrize("reply", [THOUGHT, Stream([{"reasoning_content": "Hm."}, "Yes"])])
def test_code_that_splits_off_the_thinking_gets_it(imported, server, reply):
    source = "def main(text):\n    return {'parts': text.split('</think>')}"
    cut = code("cut", source, {"parts": "array[string]"}, {"text": "a.text"})
    graph = imported(app(start(), llm("a", ("user", "?")), cut, end(parts="cut.parts", why="a.reasoning_content")))
    server.script = [reply, "No"]
    assert (graph.run(), graph.warnings) == ({"parts": ["<think>\nHm.\n", "Yes"], "why": ""}, "")
    assert graph.run()["parts"] == ["No"]


@pytest.mark.parametrize(("name", "text"), [("deepseek-r1:7b", THOUGHT), ("gpt-4o", "Yes")])
def test_thinking_stays_in_a_result_if_difys_model_thought(imported, server, name, text):
    asking, server.answer = llm("a", ("user", "?"), model={**MODEL, "name": name}), lambda request: THOUGHT
    assert imported(app(start(), asking, end(out="a.text"))).run() == {"out": text}
    assert imported(chatflow(start(), asking, answer("{{#a.text#}}"))).say("?") == "Yes"


def test_separated_thinking_has_its_own_field_and_the_text_is_tidied(imported, server):
    asking = llm("a", ("user", "?"), reasoning_format="separated")
    graph = imported(app(start(), asking, end(out="a.text", why="a.reasoning_content")))
    server.script = [f"{THOUGHT},\n\n \n  and\nno. \n", "Plain"]
    assert [graph.run(), graph.run()] == [{"out": "Yes,\n\n  and\nno.", "why": "Hm."}, {"out": "Plain", "why": ""}]


@pytest.mark.parametrize(
    ("prompt", "text", "warning"),
    [
        ("Use <thinking>.", "{{ t }}", "ask for another tag"),
        ("?", r"{{ t.split('</think>\n') }}", "line break"),
    ],
)
def test_thinking_that_would_look_otherwise_is_a_warning(imported, prompt, text, warning):
    content = app(start(), llm("a", ("user", prompt)), template("cut", text, t="a.text"), end(out="cut.output"))
    assert warning in imported(content).warnings


def classified(names=("billing", "faults"), query="start.q", **outputs):
    classes = [{"id": str(number), "name": name} for number, name in enumerate(names, 1)]
    asking = node("kind", "question-classifier", model=MODEL, classes=classes, query_variable_selector=query.split("."))
    ends = end("pay", to="start.q", **outputs), end("fix", fix="start.q", **outputs)
    return app(start(q="paragraph"), asking, *ends, edges="start kind:1 pay, kind:2 fix")


@pytest.mark.parametrize(("reply", "field"), [('{"routes": ["fix"]}', "fix"), ('{"route": "x"}', "to"), ("{}", "to")])
def test_a_classifier_is_a_switch_that_takes_the_first_class_if_in_doubt(imported, server, reply, field):
    graph, server.script = imported(classified()), [reply]
    assert (graph.run({"q": "It broke"}), graph.types[0]) == ({field: "It broke"}, "agent_switch")
    assert all(word in json.dumps(server.requests[0]) for word in ("billing", "faults", "It broke"))


@pytest.mark.parametrize(
    ("names", "said", "expected"),
    [
        (("billing", "faults\n"), "2", {"fix": "x", "name": "faults\n", "key": "2", "label": "CLASS 2"}),
        (("billing", "faults"), "9", {"to": "x", "name": "billing", "key": "1", "label": "CLASS 1"}),
        (("same", "same"), "2", {"fix": "x", "name": "same", "key": "2", "label": "CLASS 2"}),
        (("{a}", "on {{#start.q#}}"), "2", {"fix": "x", "name": "on x", "key": "2", "label": "CLASS 2"}),
    ],
)
def test_a_classifier_gives_its_class(imported, server, names, said, expected):
    graph = imported(classified(names, name="kind.class_name", key="kind.class_id", label="kind.class_label"))
    server.script = [json.dumps({"key": said})]
    assert (graph.run({"q": "x"}), graph.warnings) == (expected, "")
    assert f"- {expected['key']}: {expected['name'].strip()}" in server.said(0, "system")


@pytest.mark.parametrize("outputs", [{}, {"name": "kind.class_name"}])
def test_a_classifier_fails_if_no_reply_is_json(imported, server, outputs):
    server.answer = lambda request: "no idea"
    with pytest.raises(StudioError, match="does not fit"):
        imported(classified(**outputs)).run({"q": "x"})


def test_a_classifier_without_its_text_still_asks(imported, server):
    server.script = ['{"route": "fix"}']
    assert imported(classified(query="gone.text")).run({"q": "x"}) == {"fix": "x"}


def extracted(imported, server, reply, kind="number", **more):
    """The fields are named otherwise than the parameters, which are what the model is asked for."""
    parameters = [{"name": "city", "type": "string", "required": True}, {"name": "days", "type": kind, **more}]
    asking = node("x", "parameter-extractor", model=MODEL, query=["start", "city"], parameters=parameters)
    last = end(where="x.city", value="x.days", ok="x.__is_success", why="x.__reason")
    server.script = [reply]
    result = imported(app(start(city="paragraph"), asking, last)).run({"city": "Three days in Oslo"})
    assert (len(server.requests), result["why"] is None) == (1, bool(result["ok"]))
    return result["where"], result["value"], result["ok"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('Here: {"city": "Oslo", "days": 3} {"city": "Rome", "days": 1}', ("Oslo", 3, 1)),
        ('{"city": "", "days": 0}', ("", 0, 1)),
        ('{"city": "Oslo"}', ("Oslo", 0, 0)),
        ('{"city": null, "days": 3}', ("", 3, 0)),
        ('{"city": 7, "days": 3}', ("", 3, 0)),
        ('{"city": "Oslo", "days": 3, "more": 1}', ("Oslo", 3, 0)),
        ("Sorry.", ("", 0, 0)),
        ("", ("", 0, 0)),
    ],
)
def test_an_extractor_asks_once_and_keeps_each_value_that_it_can(imported, server, reply, expected):
    assert extracted(imported, server, reply) == expected


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("number", "3", 3),
        ("number", "3.5", 3.5),
        ("number", "three", 0),
        ("bool", 3, True),
        ("bool", "true", False),
        ("select", "other", "other"),
        ("array[string]", "a", []),
        ("array[string]", ["a", 1, None], ["a"]),
        ("array[number]", ["a", 1, "2", True], [1, 2, 1]),
        ("array[boolean]", [1, False], [False]),
        ("array[object]", [{}, "a"], [{}]),
    ],
)
def test_an_extractor_converts_a_value_and_says_that_it_did_not_fit(imported, server, kind, given, value):
    reply, options = json.dumps({"city": "Oslo", "days": given}), ["one"] * (kind == "select")
    assert json.dumps(extracted(imported, server, reply, kind, options=options)) == json.dumps(["Oslo", value, 0])


def test_an_extractor_lets_a_model_that_is_held_to_a_schema_say_null(imported, server):
    extracted(imported, server, "{}")
    asked = server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]
    assert {"type": "null"} in asked["city"]["anyOf"]


def test_an_agent_node_calls_its_tools(imported, server):
    given = {"instruction": "Be exact.", "query": "{{#sys.query#}}", "model": {"model": "o3"}, "tools": [CLOCK]}
    wrapped = {name: {"type": "constant", "value": value} for name, value in given.items()}
    agent = node("a", "agent", agent_strategy_name="function_calling", agent_parameters=wrapped)
    graph = imported(chatflow(start(), agent, answer("{{#a.text#}}")))
    server.script = [calls(("current_time", {"format": "now"})), "Late."]
    assert (graph.say("Time?"), graph.types, graph.warnings) == ("Late.", ["agent"], "")
    assert (sent(server, 0), sent(server)[-1]) == ([("system", "Be exact."), ("user", "Time?")], ("tool", "now"))


def plain_app(mode, **more):
    form = [{"select": {"variable": "tone", "options": ["dry", "warm"], "default": "dry"}}]
    config = {"model": MODEL, "pre_prompt": "Be {{tone}}, {{not_a_variable}}.", "user_input_form": form, **more}
    return {"app": {"name": "plain", "mode": mode}, "model_config": config}


@pytest.mark.parametrize("mode", ["chat", "agent-chat"])
def test_a_plain_chat_is_one_agent_that_remembers(imported, server, mode):
    graph = imported(plain_app(mode, agent_mode={"enabled": mode != "chat", "tools": [CLOCK]}))
    server.script = ["1", "2"]
    assert ([graph.say("a"), graph.say("b")], graph.types) == (["1", "2"], ["agent"])
    assert sent(server) == [("system", "Be dry, {{not_a_variable}}."), ("user", "a"), ("assistant", "1"), ("user", "b")]
    assert ("tools" in server.requests[0]) == (mode == "agent-chat")


def test_a_completion_app_is_one_agent(imported, server):
    server.script = ["Hello."]
    assert imported(plain_app("completion")).run({"tone": "warm"}) == {"text": "Hello."}
    assert sent(server) == [("user", "Be warm, {{not_a_variable}}.")]


def test_knowledge_stops_a_run_until_its_documents_are_there(imported, server, tmp_path):
    found = node("kb", "knowledge-retrieval", dataset_ids=["d1"], query_variable_selector=["sys", "query"])
    titles = template("titles", "{{ found[0].title }}", found="kb.result")
    context = {"enabled": True, "variable_selector": ["kb", "result"]}
    asking = llm("a", ("system", "Use: {{#context#}}"), context=context)
    content = chatflow(start(), found, titles, asking, answer("{{#titles.output#}}"))
    assert "put them in the folder 'documents'" in imported(content).errors
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents" / "owls.txt").write_text("Owls hunt at night.")
    graph = imported(content)
    graph.document.data["nodes"][0]["config"].pop("not_imported")
    assert graph.say("When do owls hunt?").endswith("owls.txt")
    assert sent(server) == [("system", "Use: Owls hunt at night.")]
