import shlex
import sys

import pytest

from tests.support.command import FILE
from tests.support.git import commit_all, git
from tests.support.graphs import graph, node, put

TOOL = shlex.join([sys.executable, "-m", "studio", "diff", "--"])


def team(tone="dry"):
    writer = node("writer", "agent", instructions={"$file": "p.md"}, prompt_template=tone)
    module = node("part", "graph", source={"type": "file", "path": "part.json"})
    return graph([writer, module, node("f", "function", call="f.py:run")])


@pytest.fixture
def project(studio):
    studio.write(FILE, team())
    studio.write("p.md", "One.\nTwo.\n")
    studio.write("part.json", graph([put("x", n=1)]))
    studio.write("f.py", "open('ran', 'w')\ndef run(state): return {}\n")
    commit_all(studio.folder)
    return studio


def test_a_commit_is_read_with_its_own_prompts_modules_and_code(project, tmp_path):
    (tmp_path / "p.md").write_bytes(b"\xef\xbb\xbfOne.\r\nTwo.")
    assert "no difference" in project("diff", FILE).stdout
    project.write("p.md", "One.\nDeux\x1b[2J.\n")
    project.write("part.json", graph([put("x", n=2)]))
    project.write("f.py", "def run(state): return {}\n")
    told = project("diff", FILE, status=1).stdout
    assert all(words in told for words in ("- Two.", "+ Deux", "values.n: 1 → 2", "- open('ran'"))
    assert "\x1b" not in told and not (tmp_path / "ran").exists()
    commit_all(tmp_path)
    found = project("diff", f"HEAD~1:{FILE}", f"HEAD:{FILE}", "--json", status=1).json
    assert [each["path"] for each in found["nodes"]] == ["writer", "part>x", "f"]
    assert found["nodes"][1]["settings"] == [{"key": "values.n", "before": 1, "after": 2}]


def test_files_that_only_the_commit_has_are_found(project, tmp_path):
    for name in ("p.md", "part.json"):
        (tmp_path / name).unlink()
    project.write(FILE, graph([node("writer", "agent", instructions="One.\nTwo.", prompt_template="dry")]))
    told = project("diff", FILE, status=1)
    assert "- part" in told.stdout and "~ writer" not in told.stdout and not told.stderr


def test_git_uses_it_as_a_driver_and_as_a_difftool(project, tmp_path):
    project.write(FILE, team("warm"))
    project.write("new.graph.json", graph([put("fresh")]))
    project.write("broken.graph.json", "{")
    project.write(".gitattributes", "*.graph.json diff=studio\n")
    git(tmp_path, "add", "-A")
    driven = git(tmp_path, "-c", f"diff.studio.command={TOOL}", "diff", "HEAD")
    assert "+ fresh" in driven and "--no-ext-diff" in driven
    for told in (driven.partition(f"diff {FILE}")[2], git(tmp_path, "difftool", "-y", "-x", TOOL, "HEAD", "--", FILE)):
        assert 'prompt_template: "dry" → "warm"' in told and "instructions" not in told and "error" not in told


@pytest.mark.parametrize(
    ("sides", "cause"),
    [
        ([FILE, "none.json"], "none.json"),
        (["bad.json", "bad.json"], "in bad.json: "),
        ([f"v9:{FILE}", FILE], "no commit 'v9'"),
        (["bad.json"], "git has no bad.json in HEAD"),
        ([FILE] * 3, "one or two"),
    ],
)
def test_what_cannot_be_compared_is_named(project, sides, cause):
    project.write("bad.json", graph([node("a", "agent", instructions={"$file": "gone.md"})]))
    assert cause in project("diff", *sides, status=2).stderr
