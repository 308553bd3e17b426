"""Bad files, the canvas, and the command."""

import copy
import json
import random
from contextlib import suppress

import pytest

from studio.base.problems import StudioError
from studio.user.models import save_model
from tests.support.command import FILE, Command
from tests.support.dify import answer, app, code, condition, end, if_else, llm, node, start, template, write_app

ASKING = app(start(q="paragraph"), llm("ask", ("user", "{{#start.q#}}")), end(out="ask.text"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("services: {web: {}}", "neither a ChatDev workflow nor a Dify app"),
        ("app: {mode: workflow}", "this Dify app has no 'workflow'"),
        ("app: {mode: rag_pipeline}", "line 1.*mode 'rag_pipeline' cannot be imported"),
        ("app: {mode: workflow}\nworkflow:\n  graph:\n    nodes: 3", "line 4.*'nodes' must be a list"),
        (app(end()), "no start node"),
        (app(start(), end(), end()), "two nodes have the id 'end'"),
        (app(start(), template("a", ""), template("b", ""), edges="start a b a"), "in a circle"),
        (app(start(), if_else("a", condition("sys.user_id", "rhymes"))), "'a' has the unknown operator 'rhymes'"),
        (app(start(), *({"id": str(n)} for n in range(2000)), edges="start"), "past the limit of 2,000 nodes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_place_and_cause(imported, content, words):
    with pytest.raises(StudioError, match=rf"app\.yml.*{words}"):
        imported(content)


def test_an_unknown_type_is_an_error_on_its_node(imported):
    graph = imported(app(start(), node("new", "teleport"), end(out="new.place")))
    assert all(words in graph.errors for words in ("app>new", "node type 'teleport' (line", "in its place"))


def test_whatever_dangles_or_is_left_out_is_named(imported):
    nodes = start(), template("a", "{{ x }}", x="gone.text"), template("stray", ""), end()
    graph = imported(app(*nodes, edges="start a end, a nowhere", features={"text_to_speech": {"enabled": True}}))
    for words in ("reads 'gone.text'", "no node 'nowhere'", "nothing leads to them: stray", "text to speech"):
        assert words in graph.warnings


@pytest.mark.parametrize(("mode", "last"), [("workflow", end()), ("advanced-chat", answer("Hi"))])
@pytest.mark.parametrize("is_moderated", [True, False])
def test_a_moderated_app_does_not_run_unmoderated_unasked(imported, mode, last, is_moderated):
    graph = imported(app(start(), last, mode=mode, features={"sensitive_word_avoidance": {"enabled": is_moderated}}))
    assert ("content moderation" in graph.errors) == bool(graph.errors) == is_moderated


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_file_is_imported_or_refused_and_never_crashes(imported, seed):
    chance = random.Random(seed)
    work = code("c", "def main(a):\n    return {'b': a}", {"b": "string"}, {"a": "ask.text"})
    nodes = *ASKING["workflow"]["graph"]["nodes"], work, if_else("if", condition("c.b", "contains", "x"))
    content, places = copy.deepcopy(app(*nodes, edges="start ask c if:true end")), []
    pending = [content["workflow"]]
    for owner in pending:
        for key in owner if isinstance(owner, dict) else range(len(owner)):
            places.append((owner, key))
            pending += [owner[key]] if isinstance(owner[key], dict | list) else []
    for owner, key in chance.sample(places, 2):
        owner[key] = chance.choice([None, "", "x", 7, True, [], [[]], {}, {"a": None}])
    with suppress(StudioError):
        assert json.loads(imported(content).saved)["name"] == "app"


def test_a_choice_that_looks_like_a_number_stays_text(imported, tmp_path):
    variables = [{"variable": "version", "type": "select", "options": ["1.29", "1.30"], "required": "false"}]
    assert imported(app(node("start", "start", variables=variables), end(out="start.version"))).run() == {"out": None}
    assert Command(tmp_path)("run", "app.graph.json", "--set", "version=1.30").json == {"out": "1.30"}


def test_titles_places_and_notes_are_kept(imported):
    text = json.dumps({"root": {"children": [{"type": "paragraph", "children": [{"text": "Mind the gap"}]}]}})
    note = {"id": "n", "type": "custom-note", "data": {"text": text}, "position": {"x": 10, "y": 400}}
    step = {**template("1712", "hi"), "position": {"x": 500, "y": 80}}
    step["data"] |= {"title": "Say Hello!", "desc": "Greets."}
    data = imported(app(start(), step, end(), note, edges="start 1712 end")).document.data
    assert data["nodes"][0].items() >= {"name": "say_hello", "title": "Say Hello!", "description": "Greets."}.items()
    assert data["layout"]["say_hello"] == [500, 80]
    assert [(each["text"], each["at"]) for each in data["notes"].values()] == [("Mind the gap", [10, 400])]


def test_the_command_maps_a_model_to_a_saved_one(tmp_path, server):
    for name in ("usual", "large"):
        save_model(name, {"model_name": f"mock-{name}", "base_url": server.url})
    studio, importing = Command(tmp_path), ("import", write_app(tmp_path, ASKING).name, "-o", FILE)
    assert "--model gpt-4o=SAVED" in studio(*importing).stderr
    assert "did you mean 'gpt-4o'" in studio(*importing, "--model", "gpt-4=large", status=2).stderr
    studio(*importing, "--model", "gpt-4o=large")
    studio("run", FILE, "--set", "q=hi")
    assert [each["model"] for each in server.requests] == ["mock-large"]
