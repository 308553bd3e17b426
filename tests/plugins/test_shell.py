import json
import os
import socket
import sys
import time

import pytest

from studio.engine.log.calls import calls_of
from studio.plugins.shell import confinement, mounts
from studio.sdk import Answer
from tests.support.agents import agent, answering
from tests.support.experiments import executed, means
from tests.support.graphs import graph, play
from tests.support.model_server import calls, said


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
    secrets = {"MY_TOKEN": "t0ps3cret", "DB": "postgresql://me:pa55word@db/x", "ODD": "sk-abc123def456", "DB_PW": "fig"}
    for name, value in {**secrets, "COLOUR": "teal"}.items():
        monkeypatch.setenv(name, value)
    said = await command("env; echo oops > /dev/stderr; exit 7")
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


async def test_a_daemon_that_keeps_the_output_open_is_not_waited_for(command):
    assert (
        await command("setsid sh -c 'touch up; sleep 3; echo late' & until [ -e up ]; do :; done") == "exit status 0\n"
    )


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


confined = pytest.mark.skipif(not confinement.can_confine(), reason="this system cannot confine")
hiding = pytest.mark.skipif(not (confinement.can_confine() and mounts.can_mount()), reason="no mount namespaces")


@confined
@pytest.mark.parametrize("confine", [True, False])
async def test_a_command_reaches_the_files_around_its_workspace_only_if_it_is_let(command, bench, confine):
    bench.write("letter.txt", "Dear Sam")
    said = await command("touch in ../out; ln -s ../letter.txt link; cat ../letter.txt link", confine=confine)
    assert (bench.folder / "workspace/in").exists()
    assert ("Dear Sam" in said, (bench.folder / "out").exists(), "confined" not in said) == (not confine,) * 3


@confined
async def test_a_graph_among_the_programs_stays_private(command, bench, monkeypatch):
    bench.write("letter.txt", "Dear Sam")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{bench.folder}:{bench.folder.parent}")
    assert "Permission denied" in await command("cat ../letter.txt")


@hiding
async def test_no_env_file_can_be_opened_and_nothing_outside_changes_its_mode(command, bench):
    letter = bench.write("letter.txt", "")
    files = [bench.write(f"workspace/{name}", "COLOUR=teal") for name in (".env", "app/.env.local")]
    bench.write("workspace/.env.example", "COLOUR=any")
    said = await command("mv app b; cat .env .env.example b/.env.local; echo > .env; mv .env x; chmod 0 ../letter.txt")
    assert "teal" not in said + await command("cat b/.env.local x") and "COLOUR=any" in said
    added = await command("git init -q && git add . && git ls-files > /dev/stderr")
    assert added == "exit status 0\n.env.example\n"
    assert files[0].read_text() == "COLOUR=teal" and letter.stat().st_mode & 0o400


@confined
async def test_where_an_env_file_cannot_be_hidden_nothing_runs(command, bench, monkeypatch):
    monkeypatch.setattr(confinement, "can_mount", lambda: False)
    assert await command("echo hi") == "exit status 0\nhi\n"
    bench.write("workspace/.env", "COLOUR=teal")
    assert "cannot hide" in await command("cat .env")


@confined
@pytest.mark.parametrize("network", [False, True])
async def test_the_network_is_there_only_if_it_is_asked_for(command, web, network):
    code = f"import urllib.request; urllib.request.urlopen('{web.url}')"
    said = await command({"code": code}, tool="execute_code", kind="chat_code", network=network)
    assert len(web.seen) == network and ('"network": true' in said) is not network


@confined
async def test_a_local_service_is_out_of_reach_even_with_the_network(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("service")
        service.listen()
        code = "import socket; socket.socket(socket.AF_UNIX).connect('../service')"
        assert "PermissionError" in await command({"code": code}, tool="execute_code", kind="chat_code", network=True)


@confined
async def test_a_coder_has_python_pytest_and_git(command, bench):
    bench.write("workspace/test_it.py", "import asyncio\ndef test_it(tmp_path): asyncio.run(asyncio.sleep(0))")
    tests = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    said = await command(f"python3 -V && {tests} && git init -q && git add . && git commit -qm first && git log")
    assert said.startswith("exit status 0") and "1 passed" in said and "first" in said


async def test_where_the_system_cannot_confine_every_command_is_approved(bench, server, monkeypatch):
    monkeypatch.setattr(confinement, "can_confine", lambda: False)
    for config, questions in (({}, 1), ({"confine": False}, 0)):
        server.script, person = [calls(("run_command", {"command": "true"})), "done"], answering("approve")
        resources = {"sh": {"type": "shell", "approve": [], **config}}
        await bench.run(bench.plan(agent(tools=[{"$shared": "sh"}]), resources=resources), responder=person)
        assert len(person.asked) == questions


@confined
def test_a_trial_runs_confined_commands_on_a_copy(server, default_model, tmp_path):
    (note := tmp_path / "note").write_text("first")
    server.script = [calls(("run_command", {"command": "echo ' again' >> note"}), ("read_file", {"path": "note"})), "."]
    space = {"workspace": str(tmp_path), "approve": []}
    resources = {"sh": {"type": "shell", **space}, "files": {"type": "files", "read_only": True, **space}}
    document = graph([agent(tools=[{"$shared": name} for name in resources])], resources=resources)
    assert play(document, {"message": "hi"}, trial=True).status == "done"
    assert server.requests[-1]["messages"][-1]["content"] == "first again\n" and note.read_text() == "first"


@confined
def test_an_experiment_runs_again_once_a_file_that_commands_could_read_has_changed(server, default_model, tmp_path):
    (note := tmp_path / "workspace/deep/note").parent.mkdir(parents=True)
    resources = {"sh": {"type": "shell", "approve": []}}
    (tmp_path / "g.graph.json").write_text(json.dumps(graph([agent(tools=[{"$shared": "sh"}])], resources=resources)))
    (tmp_path / "rows.csv").write_text("message\nhi\n")
    scores = {"new": {"check": "'new' in message"}}
    file = tmp_path / "g.eval.json"
    file.write_text(json.dumps({"format": 1, "graph": "g.graph.json", "rows": "rows.csv", "scores": scores}))

    def answer(request):
        return said(request, "tool") or calls(("run_command", {"command": "cat deep/note"}))

    server.answer, paid = answer, []
    for text in ("old", None, "new"):
        if text:
            note.write_text(text)
        paid.append((experiment := executed(file)).runner.paid.calls)
    assert paid == [2, 0, 1] and list(means(experiment, "new").values()) == [1]
