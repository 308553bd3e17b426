"""A bundle carries all that its graph needs, and nothing private."""

import json
import sqlite3
import zipfile
from contextlib import closing
from importlib.metadata import version
from itertools import pairwise

import pytest

from studio.base.problems import StudioError
from studio.document.storage import load_document
from studio.exchange.bundle import open_bundle, opening
from studio.exchange.export import FORMATS, export
from studio.user.plans import plan_of
from studio.user.settings import update_settings
from studio.user.triggers import ready_triggers
from tests.support.graphs import new_run

KEY = "hunter2-0123456789"


def graph(*nodes, **root):
    names = ["ENTRY", *(node["name"] for node in nodes), "EXIT"]
    edges = [{"from": source, "to": target} for source, target in pairwise(names)]
    return {"format": 1, "name": "g", "nodes": list(nodes), "edges": edges, **root}


def function(name, call):
    return {"name": name, "type": "function", "config": {"call": str(call)}}


def module(name, path):
    return {"name": name, "type": "graph", "config": {"source": {"type": "file", "path": str(path)}}}


class Project:
    def __init__(self, folder):
        self.folder = folder / "my-own-folder"
        self.zip = folder / "out.zip"

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return file

    def bundle(self, data, **options):
        """The text of each file in the zip. The project is then moved away."""
        document = load_document(self.write("src/g.graph.json", data))
        self.warnings = "\n".join(map(str, export(document, "bundle", self.zip, **options)))
        self.folder.rename(self.folder.with_name("gone"))
        with zipfile.ZipFile(self.zip) as archive:
            files = {name: archive.read(name).decode() for name in archive.namelist()}
        assert "my-own-folder" not in str(files)
        return files

    async def run(self):
        return await new_run(load_document(open_bundle(self.zip)), {}).result()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


async def test_code_brings_the_neighbours_that_it_imports(project):
    imports = "import yaml\nfrom tidal.deep import DEPTH\ndef never(): import not_installed_here\n"
    project.write("src/steps.py", imports + "def f(state): return {'depth': DEPTH}")
    project.write("src/tidal/__init__.py", "")
    project.write("src/tidal/deep.py", "from .base import BASE\nDEPTH = BASE + 1\n")
    project.write("src/tidal/base.py", "BASE = 1\nTABLE = 'table.csv'\n")
    project.write("src/tidal/table.csv", "")
    project.write("src/unrelated.py", "")
    files = project.bundle(graph(function("f", "steps.py:f")))
    assert await project.run() == {"depth": 2}
    assert "graph/unrelated.py" not in files
    pins = files["requirements.txt"].splitlines()
    assert {f"{name}=={version(name)}" for name in ("agent-graph-studio", "pyyaml", "pydantic-core")} <= set(pins)
    assert not [pin for pin in pins if "pyside" in pin]
    assert "not_installed_here" in project.warnings and "table.csv" in project.warnings


async def test_files_from_anywhere_are_brought_in_and_linked_again(project):
    def writer(folder):
        project.write(f"{folder}/f.py", f"def f(state): return {{'{folder}': True}}")
        return graph(function("f", "f.py:f"), templates={"T": {"type": "function", "config": {"call": "f.py:f"}}})

    project.write("up/m.graph.json", writer("up"))
    project.write("library/kit.graph.json", writer("library"))
    far = project.write("far/m.graph.json", writer("far"))
    writer("code")
    update_settings(lambda settings: settings.library_folders.append(str(project.folder / "library")))
    nodes = [module("a", "../up/m.graph.json"), module("b", far), {"name": "c", "template": "kit.graph.json#T"}]
    project.bundle(graph(*nodes, function("d", f"{project.folder}/code/f.py:f")))
    assert await project.run() == {"up": True, "far": True, "library": True, "code": True}


async def test_what_a_source_plugin_loaded_is_written_out(project):
    project.write("src/f.py", "def f(state): return {'ok': 1}")
    with closing(sqlite3.connect(project.folder / "src/parts.db")) as database, database:
        database.execute("CREATE TABLE subgraphs (name, definition)")
        database.execute("INSERT INTO subgraphs VALUES ('p', ?)", [json.dumps(graph(function("f", "f.py:f")))])
    source = {"type": "sqlite", "path": "parts.db", "name": "p"}
    project.bundle(graph({"name": "m", "type": "graph", "config": {"source": source}}))
    assert await project.run() == {"ok": 1}


def test_secrets_and_absolute_paths_stay_behind(project):
    project.write("src/.env", f"SEA_KEY={KEY}")
    resources = {
        "m": {"type": "openai", "model_name": "m", "api_key": KEY, "headers": {"X-Token": "${SEA_KEY}"}},
        "files": {"type": "files", "workspace": str(project.folder / "src/out")},
        "mcp": {"type": "mcp", "command": str(project.folder / "bin/tides"), "args": ["--env-file", ".env"]},
    }
    config = {"model": {"$shared": "m"}, "tools": [{"$shared": "files"}, {"$shared": "mcp"}], "instructions": "/a/b/c"}
    files = project.bundle(graph({"name": "a", "type": "agent", "config": config}, resources=resources))
    assert KEY not in str(files) and "graph/.env" not in files
    saved = json.loads(files["graph/g.graph.json"])
    assert (saved["resources"]["files"]["workspace"], saved["resources"]["mcp"]["command"]) == ("out", "tides")
    assert saved["nodes"][0]["config"]["instructions"] == "/a/b/c"
    assert "SEA_KEY" in files["README.txt"] and "default model" not in project.warnings


def test_a_key_in_the_code_stops_the_export(project):
    project.write("src/.env", f"SEA_KEY={KEY}")
    project.write("src/f.py", f"\nKEY = '{KEY}'\ndef f(state): pass")
    with pytest.raises(StudioError, match=r"f\.py, line 2: it holds the value of SEA_KEY"):
        project.bundle(graph(function("f", "f.py:f")))
    assert not project.zip.exists()


def test_a_path_that_cannot_be_carried_stops_the_export(project):
    project.write("far/m.graph.json", graph())
    with pytest.raises(StudioError, match="would not run from a bundle"):
        project.bundle(graph(module("m", "${DIR}/m.graph.json")), vars={"DIR": str(project.folder / "far")})


@pytest.mark.parametrize("to", FORMATS)
def test_an_export_runs_no_code_and_replaces_no_source(project, to):
    code = project.write("f.py", "open(__file__ + '.ran', 'w')\ndef f(state): pass")
    document = load_document(
        project.write("g.graph.json", graph(function("f", "f.py:f"), {"name": "a", "type": "agent"}))
    )
    warnings = export(document, to, project.zip)
    assert project.zip.stat().st_size and not list(project.folder.glob("*.ran"))
    assert ("g>a" in str(warnings)) is (to in ("python", "bundle"))
    with pytest.raises(StudioError, match="choose another name"):
        export(document, to, code)


def test_a_bundle_opens_in_the_same_place_and_keeps_what_runs_wrote(project, studio_home):
    project.bundle(graph())
    first = open_bundle(project.zip)
    first.with_name("made.txt").touch()
    assert open_bundle(project.zip) == first and first.with_name("made.txt").exists()
    assert first.is_relative_to(studio_home)


MANIFEST = '{"format": 1, "graph": "g.json"}'


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": ""}, "not a bundle"),
        ({"bundle.json": MANIFEST}, "lacks its graph"),
        ({"bundle.json": '{"format": 2}'}, "format is 2"),
        ({"bundle.json": '{"format": 1, "graph": "../g.json"}'}, "lacks its graph"),
        ({"bundle.json": MANIFEST, "g.json": "", "../out.txt": ""}, "outside"),
        ({"bundle.json": MANIFEST, "g.json": "", "a\\..\\..\\out.txt": ""}, "outside"),
        ({"bundle.json": MANIFEST, "g.json": " " * 2000}, "limit"),
        (None, "not a readable zip"),
    ],
)
def test_a_bad_bundle_is_refused_and_nothing_is_unpacked(project, studio_home, monkeypatch, files, cause):
    monkeypatch.setattr(opening, "MAX_UNPACKED_BYTES", 1000)
    project.zip.write_text("no zip")
    if files:
        with zipfile.ZipFile(project.zip, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    with pytest.raises(StudioError, match=cause):
        open_bundle(project.zip)
    assert not list(studio_home.iterdir())


def test_data_that_stays_behind_is_named(project):
    project.write("src/kb/refunds.md", "30 days")
    project.write("src/rates/euro.txt", "1")
    project.write("src/f.py", "import os\ndef f(state): return {'rates': os.listdir('rates')}")
    agent = {"name": "a", "type": "agent", "config": {"tools": [{"$shared": "files"}]}}
    resources = {"files": {"type": "files", "workspace": "kb"}}
    files = project.bundle(graph(agent, function("f", "f.py:f"), resources=resources))
    for name in ("kb", "rates"):
        assert f" {name}" in project.warnings and f"    {name}\n" in files["README.txt"]


def test_a_watched_folder_is_made_where_the_bundle_is_unpacked(project):
    project.write("src/inbox/private.txt", "Mine")
    data = graph({"name": "a", "type": "set"}, id="x", inputs={"doc": "file"}, triggers=[{"folder": "inbox"}])
    assert "Mine" not in project.bundle(data).values()
    ready_triggers(plan_of(load_document(file := open_bundle(project.zip))))
    assert list((file.parent / "inbox").iterdir()) == []
