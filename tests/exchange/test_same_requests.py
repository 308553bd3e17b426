"""Every example sends the same requests from its file, its Python export and its bundle."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from studio.base.shipped import shipped
from studio.cli import main
from tests.support.model_server import ModelServer
from tests.support.workflows import agent, edge, graph, included, node


def observed(folder, *command):
    """The requests, in a fixed order, and the result."""
    with ModelServer() as server:
        done = subprocess.run(
            [sys.executable, *command, "--input", "@input.json", "--answers", "answers.json"],
            cwd=folder,
            env={
                **os.environ,
                **server.environment,
                "BASE_URL": server.url,
                "API_KEY": "none",
                **dict.fromkeys(("HOME", "USERPROFILE"), str(folder)),  # An example writes there.
            },
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return sorted(json.dumps(request, sort_keys=True) for request in server.requests), json.loads(done.stdout)


def assert_all_agree(folder, file, fields):
    (folder / "input.json").write_text(json.dumps(fields))
    (folder / "answers.json").write_text('{"*": ["approve"]}')
    for out in ("out.py", "out.zip"):
        assert main(["export", str(file), "-o", str(folder / out)]) == 0
    requests, result = observed(folder, "-m", "studio", "run", str(file))
    assert requests
    file.unlink()
    assert observed(folder, "out.py") == (requests, result)
    shutil.rmtree(file.parent)
    assert observed(folder, "-m", "studio", "run", "out.zip") == (requests, result)


@pytest.mark.parametrize("name", sorted(file.name for file in shipped("examples").glob("*.graph.json")))
def test_an_example_and_its_exports_agree(tmp_path, name):
    file = shutil.copytree(shipped("examples"), tmp_path / "examples") / name
    assert_all_agree(tmp_path, file, json.loads(file.read_text(encoding="utf-8")).get("x-example-input", {}))


def test_an_imported_workflow_and_its_exports_agree(tmp_path):
    nodes = [agent("The writer", -1), included("team", "team.yaml"), node("gate", "loop_counter", max_iterations=2)]
    pairs = [("The writer", "team"), ("team", "The writer"), ("team", "gate"), ("gate", "The writer"), ("gate", "last")]
    workflow = graph([*nodes, agent("last")], [edge(*pair) for pair in pairs])
    (tmp_path / "team.yaml").write_text(json.dumps({"vars": {"A": "b"}, "graph": graph([agent("x", role="${A} {c}")])}))
    (tmp_path / "flow.yaml").write_text(json.dumps({"graph": workflow}))
    file = tmp_path / "imported" / "flow.graph.json"
    file.parent.mkdir()
    assert main(["import", str(tmp_path / "flow.yaml"), "-o", str(file)]) == 0
    assert_all_agree(tmp_path, file, {"message": "go"})
