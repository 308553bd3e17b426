import io
import json

import pytest

from studio.cli.entry import main
from studio.user.settings import load_settings, settings_file, stored_key, update_settings
from tests.support import protocols
from tests.support.graphs import graph, node
from tests.support.model_server import ModelServer, error


@pytest.fixture
def models(capsys):
    def call(*words, status=0):
        found, said = main(["models", *words]), capsys.readouterr()
        assert found == status, said
        return said.out + said.err

    return call


def test_models_are_added_listed_tested_and_removed(models, server, monkeypatch):
    assert "no saved models" in models()
    monkeypatch.setattr("sys.stdin", io.StringIO("sk-marker-4711\n"))
    server.key, server.script = "sk-marker-4711", ["ready", error(404, "no such model")]
    models("add", "big", "--base-url", server.url, "--store-key", "--set", "input_price=2", "--set", "stream=false")
    models("add", "claude", "--provider", "Anthropic", "--model", "c", "--fallback", "big")
    assert stored_key(server.url) == server.key and server.key not in settings_file().read_text()
    big, claude = json.loads(models("--json"))
    assert (big["default"], big["input_price"], claude["type"]) == (True, 2, "anthropic")
    assert "big (default)" in models("list") and "llama.cpp" in models("providers")
    assert "ready" in models("test") and "Check model_name" in models("test", "big", status=1)
    assert "fallback of claude" in models("remove", "big", status=2)
    models("default", "claude")
    models("remove", "claude")
    assert (list(load_settings().models), load_settings().default_model) == (["big"], None)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a"], "already a model"),
        (["c", "--provider", "olama"], "did you mean 'ollama'"),
        (["c", "--fallback", "nobody"], "nobody"),
        (["a", "--replace", "--fallback", "b"], "circle"),
        (["c", "--set", "input_prize=1"], "input_price"),
        (["c", "--set", "api_key=sk-marker-4711"], "secret"),
        (["c", "--key-env", "sk-marker-4711"], "not the key itself"),
        (["c", "--set", "type=files"], "no setting"),
    ],
)
def test_a_model_that_cannot_work_is_not_saved(models, words, cause):
    models("add", "a", "--provider", "ollama")
    models("add", "b", "--provider", "vllm", "--fallback", "a")
    before = settings_file().read_text()
    said = models("add", *words, status=2)
    assert cause in said and "sk-marker" not in said and settings_file().read_text() == before


def test_a_batch_says_which_saved_model_answered_each_row(server, tmp_path):
    (tmp_path / "g.graph.json").write_text(json.dumps(graph([node("a", "agent", max_retries=0)])))
    (tmp_path / "rows.csv").write_text("message\none\ntwo\n")
    server.script = ["first", error(503, "down")]
    with ModelServer([protocols.messages("second")]) as other:
        other.route = "/messages"
        small = {"model_name": "small", "base_url": server.url, "fallback": {"$shared": "spare"}}
        spare = {"type": "anthropic", "model_name": "big", "base_url": other.url}
        update_settings(lambda settings: settings.models.update(main=small, spare=spare))
        files = [str(tmp_path / name) for name in ("g.graph.json", "rows.csv", "out.jsonl")]
        assert main(["batch", *files[:2], "-o", files[2], "--model", "main", "--concurrency", "1"]) == 0
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [line["answered_by"] for line in lines] == [{"g>a": ["small"]}, {"g>a": ["big"]}]
