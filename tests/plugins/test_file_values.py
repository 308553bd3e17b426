"""Files as values: how they enter a run, who can read them, and how long they are kept."""

import asyncio
import base64
import hashlib
import time
from pathlib import Path

import pytest

import studio
from studio.base.file_values import with_attached
from studio.base.rows import read_rows
from studio.runs.spec import ForkPoint
from studio.runs.stores import run_store
from studio.sdk import Query
from tests.support.command import FILE, Command
from tests.support.graphs import box, call, failure, graph, node, output, play, put, resume_run, stored, thread_named
from tests.support.web_server import WebServer

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
ASK = node("a", "agent", prompt_template="Total of {invoice}?", outputs=["total"])
pytestmark = pytest.mark.usefixtures("default_model")


def taking(*nodes, **more):
    return graph(list(nodes), **{"inputs": {"invoice": "file"}, **more})


@pytest.fixture
def bill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "März.txt").write_text("77 euros")
    return tmp_path / "März.txt"


def kept_files():
    return list(run_store().entries(Query({"kind": "file"})))


def test_a_path_a_data_url_and_a_made_file_give_the_same_value(bill):
    sha, url = hashlib.sha256(b"77 euros").hexdigest(), "data:;name=../M%C3%A4rz.txt;base64,NzcgZXVyb3M="
    value = {"$blob": sha, "name": "März.txt", "media_type": "text/plain", "size": 8}
    for given in (bill, "März.txt", url, studio.new_file("77 euros", "März.txt")):
        assert output(taking(put("a")), {"invoice": given}) == {"invoice": value}
    assert output(graph([put("a")]), {"several": [bill]}) == {"several": [value]}
    assert (len(kept_files()), studio.file_bytes(value)) == (1, b"77 euros")


@pytest.mark.parametrize(
    ("given", "cause"),
    [("none.pdf", "no file none.pdf"), (".", "is a folder"), (7, "takes a file"), ("data:x", "damaged")],
)
def test_what_is_no_file_is_refused_before_the_run(bill, given, cause):
    with pytest.raises(studio.StudioError, match=f"the input 'invoice'.*{cause}"):
        play(taking(put("a")), {"invoice": given})


def test_a_file_past_the_limit_is_refused(bill, monkeypatch):
    monkeypatch.setattr("studio.store.files.MAX_FILE_BYTES", 5)
    with pytest.raises(studio.StudioError, match=r"März\.txt is past the size limit"):
        play(taking(put("a")), {"invoice": bill})


def test_a_prompt_gets_a_document_as_text_and_a_picture_as_an_image(bill, server):
    Path("till.JPG").write_bytes(PNG)
    inputs = {"invoice": "file", "more": {"type": "array", "items": "file"}}
    play(taking(ASK, inputs=inputs), {"invoice": bill, "more": ["till.JPG", "März.txt"]})
    text, image = server.requests[0]["messages"][-1]["content"]
    assert (
        text["text"]
        == '<file name="März.txt">\n77 euros\n</file>\n\nTotal of März.txt?\n\nmore: ["till.JPG", "März.txt"]'
    )
    assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def test_a_model_that_takes_pdfs_gets_them_whole(bill, server):
    Path("a.pdf").write_bytes(b"%PDF-1.4")
    model = {"type": "openai", "model_name": "mock", "base_url": server.url, "pdf": "native"}
    play(taking(node("a", "agent", model={"$shared": "m"}), resources={"m": model}), {"invoice": "a.pdf"})
    whole = {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0xLjQ="}
    assert server.requests[0]["messages"][-1]["content"][1] == {"type": "file", "file": whole}


def test_a_file_of_another_run_cannot_be_named_into_this_one(bill, server):
    private = output(taking(put("a")), {"invoice": bill}, journal=True)["invoice"]
    readers = [
        ASK,
        node("r", "read_file", file="{invoice}"),
        call("f", lambda state: studio.file_bytes(state["invoice"])),
    ]
    for reader in (*readers, node("w", "write_file", path="copy", content="{invoice}")):
        assert "never entered this run" in failure(graph([reader]), {"invoice": private})
    play(graph([node("a", "agent")]), {"message": with_attached("Read it.", [private])})
    assert "77" not in server.said(0, "user").replace(private["$blob"], "")


def test_a_text_never_names_a_file_to_read(bill):
    assert "not a file" in failure(graph([node("r", "read_file", file="{name}")]), {"name": str(bill)})
    assert output(graph([node("r", "read_file", file="März.txt")])) == {"text": "77 euros"}


async def test_a_resume_and_a_fork_of_a_fork_have_the_file_when_all_else_is_gone(bill, server):
    listed, read = node("list", "list_files", folder="."), box("m", "map", [node("r", "read_file")], over="files")
    first, _ = await asyncio.to_thread(stored, graph([listed, node("ok", "barrier"), read]))
    second, _ = await asyncio.to_thread(stored, graph([listed, node("ok", "barrier"), read]), fork=ForkPoint(first))
    bill.unlink()
    run_store().delete(first)
    assert (await resume_run(second, answers={"*": ["y"]}).result())["text"] == ["77 euros"]


def test_a_kept_file_is_read_in_a_later_turn_and_goes_with_its_last_holder(bill):
    keeping = graph([node("r", "read_file", file="{doc}")], keep=["doc"])
    play(keeping, {"doc": bill}, thread="t")
    time.sleep(1.1)
    assert run_store().prune() == 1
    assert output(keeping, {}, thread="t")["text"] == "77 euros"
    thread_named("t").delete()
    run_store().prune()
    assert kept_files() == []


def test_a_folder_is_listed_in_order_without_what_is_hidden_or_leads_out(bill, tmp_path):
    (inbox := tmp_path / "inbox" / "old").mkdir(parents=True)
    for name in ("b.PDF", "A.pdf", ".hidden.pdf", "~$lock.pdf", "c.txt", "old/d.pdf"):
        (inbox.parent / name).write_text(name)
    (inbox.parent / "link.pdf").symlink_to(bill)

    def names(pattern):
        return [
            each["name"] for each in output(graph([node("l", "list_files", folder="inbox", pattern=pattern)]))["files"]
        ]

    assert (names("*.pdf"), names("**/*.pdf, *.txt")) == (["A.pdf", "b.PDF"], ["A.pdf", "b.PDF", "c.txt", "d.pdf"])


def test_a_batch_takes_a_folder_or_paths_beside_its_table_and_reruns_what_changed(tmp_path, server):
    command = Command(tmp_path)
    command.write(FILE, taking(ASK))
    (tmp_path / "in").mkdir()
    for name in "ab":
        command.write(f"in/{name}.txt", f"=invoice {name}")
    command("batch", FILE, "in", "-o", "out.jsonl")
    command.write("in/b.txt", "corrected")
    command("batch", FILE, "in", "-o", "out.jsonl", "--xlsx", "out.xlsx")
    assert len(server.requests) == 3
    assert [row["output.invoice"] for row in read_rows(tmp_path / "out.xlsx")] == ["a.txt", "b.txt"]
    command.write("in/rows.csv", "Invoice\nb.txt\ngone.txt\n")
    assert command("batch", FILE, "in/rows.csv", "-o", "rows.jsonl", status=1).json["done"] == 1
    assert "row 2" in command.stderr and "gone.txt" in command.stderr


def test_a_download_is_a_file_that_a_form_sends_on_and_a_recording_holds(tmp_path, studio_home):
    command, api = Command(tmp_path), {"api": {"$shared": "w"}}
    nodes = [node("get", "http", **api, path="/scans/7", output="scan")]
    nodes += [node("post", "http", **api, form={"note": "a&b", "scan": "{scan}"}), node("size", "function", code=SIZE)]
    with WebServer() as web:
        web.script = [(200, PNG, {"Content-Type": "image/png"})]
        command.write(FILE, graph(nodes, resources={"w": {"type": "web_api", "base_url": web.url}}))
        recorded = command("run", FILE, "--record", "calls").json
    assert (recorded["scan"]["name"], recorded["bytes"]) == ("7.png", len(PNG))
    assert b'filename="7.png"\r\nContent-Type: image/png\r\n\r\n' + PNG in web.seen[1].body
    assert Command(tmp_path, STUDIO_HOME=str(tmp_path / "other"))("run", FILE, "--replay", "calls").json == recorded


SIZE = "import studio\ndef run(state):\n    return {'bytes': len(studio.file_bytes(state['scan']))}"


def test_a_conversation_remembers_a_document_in_later_turns(bill, server):
    history = {"h": {"type": "history_memory", "of": "conversation"}}
    chat = graph([node("a", "agent", memories=[{"$shared": "h"}])], resources=history)
    play(chat, {"message": "Look.", "doc": bill}, thread="t")
    play(chat, {"message": "How much?"}, thread="t")
    first, _, last = (each["content"] for each in server.requests[1]["messages"] if each["role"] != "system")
    assert (first, last) == ('<file name="März.txt">\n77 euros\n</file>\n\nLook.\n\nMärz.txt', "How much?")
