import asyncio
import zipfile

import pytest

from studio import edits
from studio.document.document import Document
from studio.materialize.build import materialize
from studio.materialize.memo import Memo
from tests.support.command import FILE, Command
from tests.support.graphs import graph, new_run, node, put, resume_run


def saying(folder, name="p/say.md", *first):
    (folder / "p").mkdir(exist_ok=True)
    (folder / "p/say.md").write_bytes("\ufeffBe ${TONE},\r\n{who}.\r\n".encode())
    return Document(graph([*first, put("a", said={"$file": name})], vars={"TONE": "fair"}), folder / FILE)


def said(plan):
    return plan.nodes["g>a"].config["values"]["said"]


def test_a_stored_run_keeps_the_text_that_it_used(tmp_path):
    run = new_run(saying(tmp_path, "p\\say.md", node("wait", "barrier")), {"who": "you"}, journal=True)
    asyncio.run(run.execute())
    (tmp_path / "p/say.md").unlink()
    assert asyncio.run(resume_run(run.id, answers={"*": ["go"]}).result())["said"] == "Be fair,\nyou."


def test_a_changed_file_is_read_again(tmp_path):
    document, memo = saying(tmp_path), Memo()
    for text in ("one", "two", "one"):
        (tmp_path / "p/say.md").write_text(text)
        assert said(materialize(document, memo=memo)) == text


@pytest.mark.parametrize("name", [".env", "p/../.env", "../out.md", "link.md", "/out.md", "p/none.md", "p"])
def test_only_a_plain_file_below_the_graph_can_be_named(tmp_path, name):
    (folder := tmp_path / "g").mkdir()
    for file in (tmp_path / "out.md", folder / ".env"):
        file.write_text("TOKEN=hidden")
    (folder / "link.md").symlink_to(folder / ".env")
    (problem,) = materialize(saying(folder, name)).errors
    assert problem.path == "g>a" and "TOKEN" not in problem.message


@pytest.mark.parametrize("place", ["up.graph.json", "other/g.graph.json"])
def test_saving_elsewhere_keeps_the_text(tmp_path, place):
    (tmp_path / "g").mkdir()
    assert said(materialize(edits.relocate(saying(tmp_path / "g"), tmp_path / place))) == "Be fair,\n{who}."


def test_a_bundle_carries_the_file(tmp_path):
    studio = Command(tmp_path)
    studio.write(FILE, saying(tmp_path).data)
    studio("export", FILE, "-o", "g.zip")
    assert any(name.endswith("p/say.md") for name in zipfile.ZipFile(tmp_path / "g.zip").namelist())
    assert studio("run", "g.zip", "--set", "who=me").json["said"] == "Be fair,\nme."
