import json
import zipfile

import pytest

from studio.cli import main
from studio.plugins.skills.folders import skills_at
from studio.sdk import StudioError
from studio.user.host import resource_problems
from tests.support.agents import agent
from tests.support.graphs import graph
from tests.support.model_server import calls

SKILL = "---\nname: menus\ndescription: Plans a café's menu.\nlicense: MIT\n---\n\nStart with soup.\n"
TOOLS, RESOURCES = [{"$shared": "s"}], {"s": {"type": "skills", "paths": ["skills"]}}


@pytest.fixture
def read(bench, server):
    bench.write("skills/menus/SKILL.md", SKILL)
    bench.write("skills/menus/references/soups.md", "Leek.")

    async def run(**arguments):
        server.script = [calls(("read_skill", arguments)), "done"]
        assert (await bench.ask(resources=RESOURCES, tools=TOOLS)).output
        return server.requests[-1]["messages"][-1]["content"]

    return run


async def test_a_skill_is_announced_and_then_read_with_its_files(read, server):
    assert await read(skill="Menus") == "Start with soup.\n\nIts other files: references/soups.md"
    first = json.dumps(server.requests[0], ensure_ascii=False)
    assert "menus: Plans a café's menu." in first and "soup" not in first
    assert await read(skill="menus", file=".\\references\\soups.md") == "Leek."
    assert "did you mean 'menus'" in await read(skill="menu")


async def test_a_skill_leads_to_no_other_file(read, bench):
    folder, letter = bench.folder / "skills/menus", bench.write("letter.txt", "Dear Sam")
    bench.write("skills/menus/.env", "Dear Sam")
    bench.write("skills/menus/logo.png", b"\x89PNG\0\0\0\rIHDR")
    for name, target in {"out": letter, "up": bench.folder, "in": folder / ".env", "loop": folder / "loop"}.items():
        (folder / name).symlink_to(target)
    for file in ("../../letter.txt", str(letter), ".env", "out", "up/letter.txt", "in", "loop", "a\0", "logo.png"):
        said = await read(skill="menus", file=file)
        assert said.startswith("Error") and "Dear Sam" not in said


@pytest.mark.parametrize("path", ["", "food", "food/menus", "food/menus/{name}"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("skill.md", SKILL.replace("\n", "\r\n").encode("utf-8-sig")),
        ("Skill.MD", SKILL.encode("utf-16")),
        ("SKILL.md", "\n" + SKILL.replace("name: menus\n", "").replace("---", "--- ")),
        ("SKILL.md", SKILL.replace("Plans a ", ">-\n  Plans a\n\n  ")),
        ("SKILL.md", SKILL.replace("Plans a café's menu.", '"Plans a café\'s menu."').replace("name", "Name")),
    ],
)
def test_skills_as_people_save_them(bench, name, content, path):
    bench.write(f"food/menus/{name}", content)
    (skill,) = skills_at([bench.folder / path.format(name=name)]).values()
    assert (skill.name, skill.description, skill.instructions) == ("menus", "Plans a café's menu.", "Start with soup.")


def test_a_description_may_hold_a_bare_colon(bench):
    file = bench.write("SKILL.md", SKILL.replace("Plans", "Use when: it plans"))
    assert skills_at([file])["menus"].description.startswith("Use when: it plans")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "cannot be read"),
        ({"a/notes.md": ""}, "holds no skill"),
        ({"a/SKILL.md": "# Menus"}, "a/SKILL.md must start with"),
        ({"a/SKILL.md": SKILL, "b/SKILL.md": SKILL}, "two skills are named 'menus'"),
    ],
)
def test_check_names_what_is_wrong(bench, files, words):
    for name, text in files.items():
        bench.write(f"skills/{name}", text)
    (problem,) = resource_problems(bench.plan(agent(tools=TOOLS), resources=RESOURCES), bench.host())
    assert words in problem.message


def test_a_link_is_no_skill(bench):
    elsewhere = bench.write("elsewhere/SKILL.md", SKILL)
    (bench.folder / "skills/a").mkdir(parents=True)
    (bench.folder / "skills/a/SKILL.md").symlink_to(elsewhere)
    (bench.folder / "skills/b").symlink_to(elsewhere.parent)
    with pytest.raises(StudioError, match="Links are not followed"):
        skills_at([bench.folder / "skills"])


def test_a_bundle_carries_skills_without_their_hidden_files(read, bench):
    bench.write("skills/menus/.env", "A=b")
    file = bench.write("g.graph.json", json.dumps(graph([agent(tools=TOOLS)], resources=RESOURCES)))
    bundle = bench.folder / "g.zip"
    assert main(["export", str(file), "--to", "bundle", "-o", str(bundle)]) == 0
    carried = [name.partition("skills/menus/")[2] for name in zipfile.ZipFile(bundle).namelist() if "skills/" in name]
    assert sorted(carried) == ["SKILL.md", "references/soups.md"]


def test_chatdevs_skills_are_found_in_its_folder(bench, capsys):
    bench.write(".agents/skills/menus/SKILL.md", SKILL)
    config = {
        "provider": "openai",
        "name": "m",
        "skills": {"enabled": True, "allow": [{"name": "menus"}, {"name": "x"}]},
    }
    workflow = {"graph": {"start": ["a"], "nodes": [{"id": "a", "type": "agent", "config": config}], "edges": []}}
    file, out = bench.write("yaml_instance/w.yaml", json.dumps(workflow)), bench.folder / "g.graph.json"
    assert main(["import", str(file), "-o", str(out)]) == 0
    assert json.loads(out.read_text())["resources"]["skills"] == {"type": "skills", "paths": [".agents/skills/menus"]}
    assert ".agents/skills/x" in capsys.readouterr().err
