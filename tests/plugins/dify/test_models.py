"""Dify's nodes that ask a model, and its apps without a graph."""

import base64
import json

import pytest

from tests.support.dify import MODEL, answer, app, chatflow, end, llm, named, node, start, template
from tests.support.model_server import calls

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


def classified(**outputs):
    classes = [{"id": "1", "name": "billing"}, {"id": "2", "name": "faults"}]
    asking = node("kind", "question-classifier", model=MODEL, classes=classes, query_variable_selector=["start", "q"])
    ends = end("pay", to="start.q", **outputs), end("fix", fix="start.q", **outputs)
    return app(start(q="paragraph"), asking, *ends, edges="start kind:1 pay, kind:2 fix")


@pytest.mark.parametrize(("reply", "field"), [('{"routes": ["fix"]}', "fix"), ("no idea", "to")])
def test_a_classifier_is_a_switch_that_takes_the_first_class_if_in_doubt(imported, server, reply, field):
    graph, server.answer = imported(classified()), lambda request: reply
    assert (graph.run({"q": "It broke"}), graph.types[0]) == ({field: "It broke"}, "agent_switch")
    assert all(word in json.dumps(server.requests[0]) for word in ("billing", "faults", "It broke"))


@pytest.mark.parametrize(("reply", "field", "name"), [("faults", "fix", "faults"), ("no idea", "to", "billing")])
def test_a_classifier_gives_the_name_of_its_class(imported, server, reply, field, name):
    graph, server.answer = imported(classified(name="kind.class_name")), lambda request: json.dumps({"name": reply})
    assert graph.run({"q": "x"}) == {field: "x", "name": name}
    server.answer = lambda request: json.dumps({"category": reply})
    label = imported(classified(name="kind.class_label")).run({"q": "x"})["name"]
    assert label == {"billing": "CLASS 1", "faults": "CLASS 2"}[name]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"city": "Oslo", "days": 3}', {"city": "Oslo", "days": 3, "ok": 1}),
        ('{"city": "Oslo"}', {"city": "Oslo", "days": 0, "ok": 1}),
        ("Sorry.", {"city": "", "days": 0, "ok": 0}),
    ],
)
def test_an_extractor_gives_empty_values_and_never_fails(imported, server, reply, expected):
    parameters = [{"name": "city", "type": "string", "required": True}, {"name": "days", "type": "number"}]
    asking = node("x", "parameter-extractor", model=MODEL, query=["start", "q"], parameters=parameters)
    graph = imported(app(start(q="paragraph"), asking, end(city="x.city", days="x.days", ok="x.__is_success")))
    server.answer = lambda request: reply
    assert graph.run({"q": "Three days in Oslo"}) == expected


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
