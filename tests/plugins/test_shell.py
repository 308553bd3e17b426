import os
import time

import pytest

from studio.engine.log.calls import calls_of
from studio.sdk import Answer
from tests.support.agents import agent, answering
from tests.support.model_server import calls


@pytest.fixture
def command(bench, server):
    async def run(text, answer="approve", tool="run_command", kind="shell", **config):
        server.script = [calls((tool, text if isinstance(text, dict) else {"command": text})), "done"]
        plan = bench.plan(agent(tools=[{"$shared": "sh"}]), resources={"sh": {"type": kind, **config}})
        run.result = await bench.run(plan, responder=answering(answer))
        assert run.result.output["message"] == "done"
        return server.requests[-1]["messages"][-1]["content"]

    return run


async def test_a_command_gives_its_status_and_output_and_gets_no_secret(command, monkeypatch):
    secrets = {"MY_TOKEN": "t0ps3cret", "DB": "postgresql://me:pa55word@db/x", "ODD": "sk-abc123def456"}
    for name, value in {**secrets, "COLOUR": "teal"}.items():
        monkeypatch.setenv(name, value)
    said = await command("env; echo oops >&2; exit 7")
    assert said.startswith("exit status 7") and "COLOUR=teal" in said and "oops" in said
    assert not [name for name in secrets if f"\n{name}=" in said]


async def test_a_call_may_be_rejected_with_a_reason_or_changed(command, tmp_path):
    assert "They said: too risky" in await command("touch a", Answer("reject", reason="too risky"))
    assert "touch b" in await command("touch a", Answer("approve", {"command": "touch b"}))
    assert [file.name for file in (tmp_path / "workspace").iterdir()] == ["b"]
    (call,) = calls_of(command.result.trace.spans["g>a"])
    assert (call["arguments"], call["approval"]) == ({"command": "touch b"}, "approve")


@pytest.mark.parametrize(("rest", "words"), [("wait", "within 0.5 s"), ("true", "exit status 0")])
async def test_nothing_that_it_started_lives_on(command, tmp_path, rest, words):
    assert words in await command(f"sleep 60 & echo $! > pid; {rest}", timeout=0.5)
    pid, deadline = int((tmp_path / "workspace/pid").read_text()), time.monotonic() + 10
    with pytest.raises(ProcessLookupError):
        while time.monotonic() < deadline:
            os.kill(pid, 0)
            time.sleep(0.02)


async def test_a_flood_is_stopped(command):
    said = await command("yes")
    assert "limit of 10,000,000 bytes" in said and len(said) < 50_000


async def test_chatdevs_testers_can_run_what_was_written(command, bench):
    bench.write("workspace/main.py", "import sys; print(sys.argv[1])")
    assert (
        await command({"script": "main.py", "args": ["hi"]}, tool="uv_run", kind="chat_code") == "exit status 0\nhi\n"
    )
    assert "42" in await command({"code": "print(6 * 7)"}, tool="execute_code", kind="chat_code")


@pytest.mark.parametrize(
    ("answer", "name", "code", "words"),
    [
        ("approve", "main.py", "print('fine')", "fine\n\nThe software run successfully"),
        ("approve", "main.py", "1 / 0", "ZeroDivisionError"),
        ("reject", "main.py", "print(1)", "did not allow"),
        ("approve", "../main.py", "print(1)", "no file name inside"),
    ],
)
async def test_an_edge_saves_and_runs_the_code_that_crosses_it(bench, server, answer, name, code, words):
    server.script = [f"{name}\n```python\n{code}\n```", "seen"]
    plan = bench.plan(agent("a", "chat_agent", routes=[{"to": "b", "save_and_run": True}]), agent("b", "chat_agent"))
    assert (await bench.run(plan, responder=answering(answer))).output["message"] == "seen"
    assert words in server.requests[-1]["messages"][-1]["content"]


async def test_git_keeps_the_settings_in_its_variables_but_for_secret_ones(command, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    for n, (key, value) in enumerate({"http.extraHeader": "Authorization: hush", "user.name": "Robot"}.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{n}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{n}", value)
    said = await command("git config user.name && env")
    assert said.startswith("exit status 0\nRobot") and "hush" not in said
