import asyncio
import base64

import pytest

from studio.engine.control import RunControl
from studio.engine.log.reuse import Fork
from studio.plugins.agent import Agent
from tests.support.agents import agent
from tests.support.model_server import error

PNG = b"\x89PNG\r\n\x1a\n pixels"
PNG_URL = "data:image/png;base64," + base64.b64encode(PNG).decode()
FIELDS = {"topic": "tides", "notes": "one\ntwo", "n": [1]}
MEMORY = {"h": {"type": "history_memory", "top_k": 4}}


@pytest.mark.parametrize(
    ("config", "user"),
    [
        ({"prompt_template": "On {topic}{gone?}"}, "On tides\n\nnotes:\none\ntwo\n\nn: [1]\n\ntone: dry"),
        ({"prompt_template": "On {topic}", "hide_unused_fields": True}, "On tides"),
        ({"prompt_template": "Go", "instructions": "{topic} {notes} {tone}"}, "Go\n\nn: [1]"),
        ({"instructions": "{topic}", "hide_unused_fields": True}, "topic: tides\n\nnotes:\none\ntwo\n\nn: [1]"),
    ],
)
async def test_the_user_message_is_the_template_and_then_what_it_did_not_use(bench, server, config, user):
    await bench.ask(FIELDS, attributes={"tone": "dry"}, **config)
    assert server.said(0, "user") == user


async def test_instructions_are_the_whole_system_message(bench, server):
    await bench.ask(FIELDS, instructions=" As {role_name}, on {topic}. \n", role_name="guide", outputs=["a", "b"])
    assert server.requests[0]["messages"][0] == {"role": "system", "content": " As guide, on tides. \n"}


async def test_a_lone_message_is_sent_as_it_is(bench, server):
    await bench.ask({"message": "Hello"}, model_settings={"temperature": 0})
    assert server.requests[0]["messages"] == [{"role": "user", "content": "Hello"}]
    assert server.requests[0]["temperature"] == 0


async def test_text_from_a_var_is_not_scanned_for_placeholders(bench, server):
    node = agent(instructions="${V} {message}", prompt_template="${V}")
    await bench.run(bench.plan(node, vars={"V": "{message} {nothing}"}))
    assert server.said(0, "system") == "{message} {nothing} x"
    assert server.said(0, "user") == "{message} {nothing}"


async def test_a_missing_field_fails_before_any_call(bench, server):
    assert "mesage" in (await bench.ask(prompt_template="{mesage}")).error
    assert server.requests == []


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_settings": {"stream": False}}, "set it on the model"),
        ({"outputs": "draft"}, "a list of field names"),
        ({"outputs": {"n": {"type": "int"}}}, "JSON Schema of 'n'"),
        ({"outputs": {"n": {"$ref": "other.json"}}}, "only point inside"),
        ({"tools": ["gone.py:f"]}, "does not exist"),
        ({"tools": [{"$shared": "h"}]}, "a tool resource"),
        ({"images": ["gone.png"]}, "does not exist"),
    ],
)
def test_a_bad_config_is_found_before_a_run(bench, config, words):
    [problem] = bench.plan(agent(**config), resources=MEMORY).errors
    assert words in problem.message


def test_a_missing_model_is_reported_with_how_to_add_one(bench):
    node = bench.plan(agent()).nodes["g>a"]
    assert not list(Agent.check_host(node, bench.host()))
    bench.model = None
    assert "STUDIO_MODEL" in next(iter(Agent.check_host(node, bench.host()))).message
    assert not list(Agent.check_host(node, bench.host(dry_run=True)))


async def test_the_preview_and_the_note_are_the_exact_request(bench, server):
    bench.write("t.py", "def f(n: int): ...")
    control = RunControl()
    control.pause()
    running = asyncio.create_task(bench.run(bench.plan(agent(instructions="Hi", tools=["t.py:f"])), control=control))
    preview = await (await control.wait()).preview()
    assert server.paths == []
    control.resume()
    assert [note["body"] for note in (await running).notes("request")] == [preview] == server.requests


async def test_a_memory_sends_its_latest_messages_and_starts_empty_in_each_run(bench, server):
    body = {"nodes": [agent(prompt_template="{iteration}", hide_unused_fields=True, memories=[{"$shared": "h"}])]}
    edges = [{"from": "CONTROLLER", "to": "a"}, {"from": "a", "to": "CONTROLLER"}]
    plan = bench.plan(agent("l", "loop", max_iterations=4, edges=edges, **body), resources=MEMORY)
    server.script = list("abcdabcd")
    await bench.run(plan)
    await bench.run(plan)
    assert [message["content"] for message in server.requests[3]["messages"]] == ["2", "b", "3", "c", "4"]
    assert server.requests[:4] == server.requests[4:]


def pair(bench, first_prompt="one"):
    shared = {"memories": [{"$shared": "h"}], "hide_unused_fields": True}
    first = agent("a", prompt_template=first_prompt, role_name="poet", **shared)
    return bench.plan(first, agent("b", prompt_template="two", **shared), resources=MEMORY)


async def test_a_memory_is_restored_by_a_resume(bench, server):
    server.script = ["heron", error(400, "no"), "fine"]
    failed = await bench.run(pair(bench))
    assert (await bench.run(pair(bench), past=failed.trace)).output == {"message": "fine"}
    assert [message["content"] for message in server.requests[2]["messages"]] == ["one", "poet: heron", "two"]


async def test_a_fork_asks_again_only_if_memory_or_model_changed(bench, server):
    server.answer = "same"
    fork = Fork((await bench.run(pair(bench))).trace)
    await bench.run(pair(bench), fork=fork)
    assert len(server.requests) == 2
    await bench.run(pair(bench, "changed"), fork=fork)
    assert len(server.requests) == 4
    bench.model["model_name"] = "other"
    await bench.run(pair(bench), fork=fork)
    assert len(server.requests) == 6


async def test_images_come_from_files_urls_and_fields(bench, server):
    bench.write("logo.png", PNG)
    bench.write("photos/cat.png", PNG)
    fields = {"photo": ["cat.png", "https://example.com/dog.png"], "pasted": PNG_URL, "message": "What is it?"}
    await bench.ask(fields, images=["logo.png", "{photo}", "{none?}"], image_folder="photos")
    text, *images = server.requests[0]["messages"][0]["content"]
    assert text == {"type": "text", "text": "What is it?"}
    assert [each["image_url"]["url"] for each in images] == [PNG_URL, PNG_URL, "https://example.com/dog.png", PNG_URL]


@pytest.mark.parametrize(
    ("folder", "name", "words"),
    [
        ("", "private.png", "set image_folder"),
        ("photos", "../private.png", "outside"),
        ("photos", "link.png", "outside"),
        ("photos", "notes.png", "not a PNG"),
    ],
)
async def test_a_field_cannot_name_just_any_file(bench, server, folder, name, words):
    bench.write("photos/notes.png", "text")
    (bench.folder / "photos/link.png").symlink_to(bench.write("private.png", PNG))
    assert words in (await bench.ask({"photo": name}, images=["{photo}"], image_folder=folder)).error
    assert server.requests == []


async def test_messages_stand_between_the_instructions_and_the_prompt(bench, server):
    examples = [{"content": "Say {word}."}, {"role": "Assistant", "content": "{word}"}, {"content": "{absent?}"}]
    await bench.ask({"word": "tea"}, instructions="Obey.", messages=examples, prompt_template="Again.")
    sent = [(each["role"], each["content"]) for each in server.requests[0]["messages"]]
    assert sent == [("system", "Obey."), ("user", "Say tea."), ("assistant", "tea"), ("user", "Again.")]


async def test_an_exact_prompt_sends_only_what_is_written(bench, server):
    fields = {"a": None, "b": [], "c": True, "d": ["x"], "other": "unseen"}
    await bench.ask(fields, instructions="<{a}{b}> {c} {d}", exact_prompt=True)
    assert server.requests[0]["messages"] == [{"role": "system", "content": '<> True ["x"]'}]
    assert "nothing to send" in (await bench.ask(fields, instructions="{a}", exact_prompt=True)).error
