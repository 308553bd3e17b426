import asyncio
import json

import pytest

from studio.base.problems import StudioError
from studio.document.storage import load_document
from studio.rows.batch import Batch
from studio.rows.runner import Options
from studio.runs.recordings import Recorder, Replay
from studio.user.settings import update_settings
from tests.support.experiments import BOTH, RIGHT, executed, means, triage_graph, write_triage
from tests.support.graphs import graph, node
from tests.support.knowledge import EmbeddingServer
from tests.support.model_server import calls


@pytest.fixture
def elsewhere(monkeypatch, tmp_path_factory):
    """Goes to a machine with no settings and no stored runs."""

    def go():
        monkeypatch.setenv("STUDIO_HOME", str(tmp_path_factory.mktemp("other")))
        for name in ("STUDIO_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY"):
            monkeypatch.delenv(name, raising=False)

    return go


def batch(folder, out, **options):
    made = Batch(load_document(folder / "g.graph.json"), folder / "rows.csv", folder / out, Options(**options))
    asyncio.run(made.execute())
    return list(made.results.lines())


@pytest.mark.parametrize("was_run", [False, True])
def test_a_recording_holds_every_call_and_no_secret(tmp_path, server, monkeypatch, elsewhere, was_run):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-marker-123456")
    scores = {**RIGHT, "low": {"judge": "Is it low? <{n}> sk-marker-123456"}}
    path, tape = write_triage(tmp_path, variants=BOTH, scores=scores, repeats=2), tmp_path / "tape"
    if was_run:
        executed(path)
    recorded = executed(path, recorder=Recorder(tape))
    assert len(server.requests) == len(list(tape.glob("*-*"))) == 32
    assert not any("sk-marker" in file.read_text() for file in tape.iterdir())
    elsewhere()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-marker-123456")
    replayed = executed(path, replay=Replay(tape))
    assert (means(replayed), means(replayed, "low")) == (means(recorded), means(recorded, "low"))
    assert (len(server.requests), replayed.summary.variants["careful"].usage.tokens) == (32, 160)


def test_a_changed_prompt_fails_with_the_difference(tmp_path, server):
    executed(write_triage(tmp_path), recorder=Recorder(tmp_path / "tape"))
    experiment = executed(write_triage(tmp_path, data=triage_graph("Sort well.")), replay=Replay(tmp_path / "tape"))
    for cell in experiment.cells.lines():
        assert "g>sorter" in cell["error"] and cell["error"].endswith("- system: Sort.\n+ system: Sort well.")
    assert len(server.requests) == 8


def test_a_batch_replays_tool_calls_and_tells_twin_rows_apart(tmp_path, server, elsewhere):
    (tmp_path / "t.py").write_text("def double(n: int) -> int:\n    return 2 * n\n")
    write_triage(tmp_path, data=graph([node("a", "agent", tools=["t.py:double"], outputs=["answer"])]))
    (tmp_path / "rows.csv").write_text("n\n1\n1\n")
    server.script = [calls(("double", {"n": 1})), "two", "one"]
    batch(tmp_path, "real.jsonl", recorder=Recorder(tmp_path / "tape"), concurrency=1)
    elsewhere()
    lines = batch(tmp_path, "again.jsonl", replay=Replay(tmp_path / "tape"))
    assert ([line["output"]["answer"] for line in lines], len(server.requests)) == (["two", "one"], 3)


@pytest.mark.parametrize(("change", "words"), [({"format": 3}, "newer"), ({"reply": 5}, "no recorded call")])
def test_a_damaged_call_is_named(tmp_path, change, words):
    executed(path := write_triage(tmp_path, 1), recorder=Recorder(tmp_path / "tape"))
    file = next((tmp_path / "tape").glob("sorter-*"))
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    [cell] = executed(path, replay=Replay(tmp_path / "tape")).cells.lines()
    assert words in cell["error"] and file.name in cell["error"]


def test_the_default_in_the_settings_does_not_count_but_one_that_is_asked_for_does(tmp_path, server, elsewhere):
    own = {
        "resources": {"m": {"type": "openai", "model_name": "a"}},
        "rules": [{"mode": "override", "set": {"model": {"$shared": "m"}}}],
    }
    executed(path := write_triage(tmp_path, variants={"own": own, "base": {}}), recorder=Recorder(tmp_path / "tape"))
    elsewhere()
    update_settings(lambda s: (s.models.update(mine={"model_name": "mine"}), setattr(s, "default_model", "mine")))
    assert means(executed(path, replay=(replay := Replay(tmp_path / "tape")))) == {"own": 0.5, "base": 0.5}
    assert replay.other_defaults == {"mock"}
    assert means(executed(path, replay=Replay(tmp_path / "tape"), model="mine")) == {"own": 0.5, "base": 0}


def test_a_replay_contacts_no_embedding_server(tmp_path, elsewhere):
    (tmp_path / "notes.md").write_text("Tides.")
    with EmbeddingServer() as embedder:
        notes = {"type": "knowledge", "paths": ["notes.md"], "embedding": {"$shared": "m"}}
        resources = {"m": {"type": "openai", "model_name": "e", "base_url": embedder.url}, "notes": notes}
        data = graph([node("find", "retrieve", knowledge={"$shared": "notes"}, query="{n}")], resources=resources)
        path = write_triage(tmp_path, 1, data=data, scores={})
        [recorded] = executed(path, recorder=Recorder(tmp_path / "tape")).cells.lines()
    elsewhere()
    [replayed] = executed(path, replay=Replay(tmp_path / "tape")).cells.lines()
    assert replayed["output"] == recorded["output"] and replayed["output"]["passages"]


def test_a_missing_recording_is_named(tmp_path):
    with pytest.raises(StudioError, match="--record"):
        Replay(tmp_path / "tape")
