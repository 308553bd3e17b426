import json
import os

import pytest

from tests.support.command import FILE
from tests.support.graphs import graph, node
from tests.support.model_server import calls

pty = pytest.importorskip("pty")


def test_a_command_is_rejected_with_a_reason_and_the_next_is_edited(studio, server, tmp_path):
    server.script = [calls(("run_command", {"command": f"touch {name}"})) for name in ("one", "two")]
    coder = node("coder", "agent", tools=[{"$shared": "sh"}])
    studio.write(FILE, graph([coder], resources={"sh": {"type": "shell", "workspace": "work"}}))
    ours, theirs = pty.openpty()
    process = studio.start("run", FILE, stdin=theirs, stderr=theirs)
    for shown, prompt, typed in (
        ("touch one", "edit > ", "reject"),
        ("", "is told) > ", "Not that one."),
        ("touch two", "edit > ", "3"),
        ("", "keeps it) > ", "touch three"),
        ("touch three", "reject > ", "1"),
    ):
        screen = b""
        while prompt.encode() not in screen:
            screen += os.read(ours, 4096)
        assert shown.encode() in screen
        os.write(ours, f"{typed}\n".encode())
    assert "message" in json.loads(process.communicate()[0])
    os.close(ours)
    os.close(theirs)
    assert [each.name for each in (tmp_path / "work").iterdir()] == ["three"]
    assert "Not that one." in server.said(1, "tool")
    listed = studio("runs", "show", studio("runs", "list", "--json").json[0]["id"]).stdout
    assert all(words in listed for words in ("touch one", "reject", "touch three", "approve"))


def test_a_chat_goes_on_after_a_question_that_timed_out(studio):
    ask = node("ask", "barrier", prompt="Sure?", timeout=0.05, default="no")
    studio.write(FILE, graph([ask, node("say", "set", values={"message": "got {message}"})]))
    ours, theirs = pty.openpty()
    process = studio.start("chat", FILE, stdin=theirs, stderr=theirs)
    for text in ("one", "two", "three"):
        os.write(ours, f"{text}\n".encode())
        assert process.stdout.readline().lstrip("> ") == f"got {text}\n"
    os.write(ours, b"\x04")
    assert process.wait() == 0
    process.stdout.close()
    os.close(ours)
    os.close(theirs)
