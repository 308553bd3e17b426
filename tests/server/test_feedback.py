"""A served run as a row: the model is then asked just what it was asked before."""

import json
import shutil

import pytest

from studio.base.file_values import map_files
from studio.base.shipped import shipped
from studio.document.storage import load_document
from studio.rows.conversations import row_of_run
from studio.runs.previews import bytes_of
from studio.runs.stores import run_store
from studio.user.plans import plan_of
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node
from tests.support.model_server import calls

BOT = graph([node("a", "agent", memories=[{"$shared": "chat"}])], resources={"chat": {"type": "history_memory"}})


def say(served, message, **more):
    return served.run(input={"message": message}, thread="t", **more).json()["id"]


def as_row_again(served, run_id):
    store, folder = run_store(), served.command.folder

    def saved(file):
        (folder / file["name"]).write_bytes(bytes_of(file))
        return file["name"]

    row = row_of_run(store, store.summary(run_id), store.trace(run_id), plan_of(load_document(folder / FILE)))
    served.command.write("rows.jsonl", json.dumps(map_files(row, saved)))
    served.command("batch", FILE, "rows.jsonl", "--out", "out.jsonl")


def test_earlier_messages_and_their_files_go_with_it(serve, server):
    served = serve(BOT)
    say(served, "Read this.", attachments=["data:text/plain;name=a.txt,Alpha"])
    rated = say(served, "And this?", attachments=["data:text/plain;name=b.txt,Beta"])
    say(served, "Later.")
    as_row_again(served, rated)
    assert all(each in server.said(3, "user") for each in ("Alpha", "Beta")) and "Later" not in server.said(3, "user")


def test_its_caller_goes_with_it(serve, server):
    served = serve(graph([node("a", "agent", instructions="{caller}")], inputs={"message": "string"}))
    as_row_again(
        served, served.http.post("/graphs/g/runs", json={"input": {"message": "Hi", "caller": "ada"}}).json()["id"]
    )
    assert server.said(1, "system") == "ada"


def test_a_chat_clients_messages_go_with_it(serve, server):
    served = serve(BOT)
    messages = [{"role": role, "content": role} for role in ("user", "assistant", "user")]
    as_row_again(
        served, served.http.post("/v1/chat/completions", json={"model": "g", "messages": messages}).json()["id"]
    )
    assert server.requests[1]["messages"] == server.requests[0]["messages"]


def test_a_deleted_threads_messages_are_taken_from_the_run(serve, server):
    served = serve(BOT)
    rated = [say(served, each) for each in ("One", "Two")][1]
    served.command("threads", "delete", "t", "--graph", FILE)
    say(served, "Another conversation")
    as_row_again(served, rated)
    assert server.requests[3]["messages"] == server.requests[1]["messages"]


def test_kept_fields_go_with_it(serve, server):
    count = node("n", "set", compute={"turns": "get('turns', 0) + 1"})
    nodes = [count, node("a", "agent", prompt_template="Turn {turns}", hide_unused_fields=True)]
    served = serve(graph(nodes, inputs={"message": "string"}, keep=["turns"]))
    as_row_again(served, [say(served, each) for each in ("One", "Two")][1])
    assert server.said(2, "user") == "Turn 2"


def test_a_teams_row_begins_with_the_member_that_had_the_conversation(serve, server, tmp_path):
    shutil.copytree(shipped("examples", "handbook"), tmp_path / "handbook")
    served = serve({**json.loads(shipped("examples", "service-desk.graph.json").read_text()), "name": "g"})
    server.script = [calls(("transfer_to_repairs", {}))]
    as_row_again(served, [say(served, each) for each in ("It leaks.", "Still.")][1])
    assert "You greet" not in server.said(-1, "system") and server.said(-1, "system") == server.said(-2, "system")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("Hello", "its text"),
        ('[{""role"": ""system"", ""content"": ""x""}]', "role"),
        ('{""files"": [""no.pdf""]}', "no.pdf"),
    ],
)
def test_a_wrong_conversation_is_named_with_its_row(tmp_path, default_model, server, cell, cause):
    command = Command(tmp_path)
    command.write(FILE, BOT)
    command.write("rows.csv", f'message,$conversation\nHi,\nHo,"{cell}"\n')
    said = command("batch", FILE, "rows.csv", "--out", "out.jsonl", status=2).stderr
    assert "row 2" in said and cause in said and not server.requests
