"""Plugins as their users get them: installed packages, found by their entry points."""

import subprocess
import sys

import pytest

from tests.support.command import FILE, Command
from tests.support.graphs import graph, node, put
from tests.support.plugins import EXAMPLE

NODE = """
from studio import sdk

def kind(name):
    async def execute(self, state):
        return sdk.NodeOutput({"by": "plugin"})
    return type("Mine", (sdk.Node,), {"type_name": name, "execute": execute})
"""


def install(folder, name, body):
    (folder / f"{name}.py").write_text(f"{NODE}\ndef register():\n    {body}\n")
    (info := folder / f"{name}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[studio.plugins]\n{name} = {name}:register\n")


def test_the_example_plugin_installs_and_runs(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", tmp_path / "site", EXAMPLE], check=True)
    studio = Command(tmp_path, PYTHONPATH=str(tmp_path / "site"))
    output = studio("run", str(EXAMPLE / "all-four.graph.json"), "--set", "message=ETA?").json
    assert output == {"message": "Polly says: ETA means time of arrival. ETA?", "words": 8}


@pytest.mark.parametrize("ending", ["raise ValueError('broken')", "raise SystemExit(1)"])
def test_a_plugin_that_fails_adds_nothing_and_harms_nothing(tmp_path, ending):
    install(tmp_path, "bad", f"sdk.register(kind('half')); {ending}")
    install(tmp_path, "good", "sdk.register(kind('mine'))")
    studio = Command(tmp_path, PYTHONPATH=str(tmp_path))
    studio.write(FILE, graph([node("a", "mine")]))
    assert studio("run", FILE).json == {"by": "plugin"} and "the plugin 'bad' could not be loaded" in studio.stderr
    studio.write(FILE, graph([node("a", "half")]))
    assert "there is no node type 'half'" in studio("check", FILE, status=2).stdout


def test_a_plugin_cannot_take_a_name_that_is_in_use(tmp_path):
    install(tmp_path, "aaa", "sdk.register(kind('set'), kind('mine'))")
    studio = Command(tmp_path, PYTHONPATH=str(tmp_path))
    studio.write(FILE, graph([node("a", "mine"), put("b", also="built-in")]))
    assert studio("run", FILE).json == {"by": "plugin", "also": "built-in"}
    assert "the plugin 'aaa' cannot add the node type 'set': the plugin 'flow' has that name" in studio.stderr
