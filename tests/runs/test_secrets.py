"""The store holds masks, and a run that goes on gets the values back."""

import asyncio
import json

import pytest

from studio.base.masking import Secrets, unsealed
from studio.base.problems import StudioError
from studio.runs.spec import ForkPoint
from studio.runs.stores import run_store
from tests.support.command import FILE, Command
from tests.support.graphs import calc, graph, node, output, resume_run, stored, stored_ids
from tests.support.model_server import calls

TOKEN = "tok/91b7c2e4"
SIGN = node("sign", "function", code="import studio\ndef run(state):\n    return {'header': studio.secret('SHOP')}")
USE = calc("use", end="header[-4:]")


@pytest.fixture(autouse=True)
def token(monkeypatch, studio_home):
    monkeypatch.setenv("SHOP", TOKEN)
    yield
    for run_id in stored_ids():
        assert TOKEN not in str(run_store().reader(run_id).trace().output)


def test_each_mask_gets_its_own_spelling_back_and_a_typed_one_stays():
    secrets = Secrets()
    secrets.add(TOKEN, "SHOP")
    secrets.add("another-1")
    value = {TOKEN: ["[secret] another-1", "?t=tok%2F91b7c2e4"]}
    text = secrets.sealed(value)
    assert "91b7" not in text and unsealed(json.loads(text)) == secrets.scrub_value(value)
    later = Secrets({"SHOP": TOKEN}.get)
    later.add("another-1")
    assert unsealed(json.loads(text), later) == value and not later.lost


def test_a_resume_gets_the_value_or_refuses(monkeypatch):
    run_id, _ = stored(graph([SIGN, node("ok", "barrier"), USE]))
    monkeypatch.setenv("SHOP", "tok/rotated")
    with pytest.raises(StudioError, match="SHOP"):
        resume_run(run_id)
    monkeypatch.setenv("SHOP", TOKEN)
    assert asyncio.run(resume_run(run_id, answers={"ok": ["y"]}).result())["end"] == "c2e4"


def test_a_fork_gets_the_value_or_runs_the_node_again(monkeypatch):
    run_id, _ = stored(graph([SIGN]))
    _, trace = stored(graph([SIGN, USE]), fork=ForkPoint(run_id))
    assert trace.output["end"] == "c2e4" and trace.spans["g>sign"].reused
    monkeypatch.setenv("SHOP", "tok/rotated")
    assert output(graph([SIGN, USE]), fork=ForkPoint(run_id))["end"] == "ated"


def test_a_threads_next_turn_gets_the_value_or_refuses(monkeypatch):
    output(graph([SIGN], keep=["header"]), thread="t")
    assert output(graph([USE], keep=["header"]), thread="t")["end"] == "c2e4"
    monkeypatch.delenv("SHOP")
    assert "SHOP" in stored(graph([USE], keep=["header"]), thread="t")[1].error


@pytest.mark.parametrize("folder", [".", "work"])
def test_a_model_never_reads_the_secrets_of_an_env_file(folder, server, tmp_path):
    studio = Command(tmp_path, **server.environment)
    (tmp_path / folder).mkdir(exist_ok=True)
    lines = "SHOP_PASSWORD=hazel-4410", "DB_PASS=postgres", "DB=postgres://ann:oak-77812@db/shop", "REGION=north-1"
    studio.write(f"{folder}/.env", "\n".join(lines))
    resources = {"f": {"type": "files", "workspace": folder}}
    studio.write(FILE, graph([node("a", "agent", tools=[{"$shared": "f"}])], resources=resources))
    server.script = [calls(("read_file", {"path": ".env"})), "done"]
    studio("run", FILE, "--set", "message=hi")
    masked = ["SHOP_PASSWORD=[secret]", "[secret]", "DB=postgres://ann:[secret]@db/shop", "REGION=north-1"]
    assert server.said(-1, "tool").split("\n") == masked
