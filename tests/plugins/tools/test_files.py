import pytest

from studio.plugins.files.workspace import Workspace
from studio.sdk.tool import ToolError
from tests.support.agents import agent, answering
from tests.support.model_server import calls


async def test_an_agent_works_with_files_in_its_workspace(bench, server):
    server.script = [
        calls(
            ("list_files", {}),
            ("write_file", {"path": "a/notes.txt", "content": "one\ntwo é\n"}),
            ("edit_file", {"path": "a/notes.txt", "old_text": "one", "new_text": "1"}),
            ("read_file", {"path": "a/notes.txt", "line_count": 1}),
            ("search_files", {"pattern": "tw."}),
            ("list_files", {}),
            ("delete_file", {"path": "a/notes.txt"}),
        )
    ]
    person = answering("approve")
    resources = {"f": {"type": "files", "workspace": "work", "approve": ["delete_*"]}}
    result = await bench.run(bench.plan(agent(tools=[{"$shared": "f"}]), resources=resources), responder=person)
    said = [note["result"] for note in result.notes("tool_result")]
    assert [said[0], *said[3:6]] == ["There are no files.", "1\n", "a/notes.txt:2: two é", "a/notes.txt"]
    assert len(person.asked) == 1
    assert list((bench.folder / "work/a").iterdir()) == []


@pytest.mark.parametrize(
    ("config", "offered"),
    [
        ({"read_only": True}, ["read_file", "list_files", "search_files"]),
        ({"only": ["write_file"], "prefix": "docs_"}, ["docs_write_file"]),
    ],
)
async def test_a_resource_can_offer_some_of_its_tools(bench, server, config, offered):
    await bench.ask(tools=[{"$shared": "f"}], resources={"f": {"type": "files", **config}})
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == offered


@pytest.fixture
def space(bench):
    private = bench.write("work-private/p.txt", "private")
    root = bench.write("work/own.txt", "own").parent
    (root / "file").symlink_to(private)
    (root / "folder").symlink_to(private.parent)
    (root / "dangling").symlink_to(private.with_name("new.txt"))
    (root / "loop").symlink_to("loop")
    return Workspace(root)


@pytest.mark.parametrize(
    "path",
    ["../work-private/p.txt", "ABSOLUTE", "file", "folder/p.txt", "folder/new/x", "dangling", "loop/../file", "a\0"],
)
def test_no_tool_leaves_the_workspace(bench, space, path):
    private = bench.folder / "work-private/p.txt"
    path = path.replace("ABSOLUTE", str(private))
    for attempt in (
        lambda: space.read_file(path),
        lambda: space.write_file(path, "x"),
        lambda: space.edit_file(path, "private", "x"),
        lambda: space.list_files(path),
        lambda: space.search_files(".", path),
        lambda: space.delete_file(path),
    ):
        with pytest.raises(ToolError):
            attempt()
    assert (list(private.parent.iterdir()), private.read_text()) == ([private], "private")


def test_listing_and_searching_pass_over_links_that_lead_out(space):
    assert (space.list_files(), space.search_files(".")) == ("own.txt", "own.txt:1: own")


def test_deleting_a_link_keeps_its_target_and_the_workspace_stays(bench, space):
    (bench.folder / "work/alias").symlink_to("own.txt")
    space.delete_file("alias")
    assert space.list_files() == "own.txt"
    with pytest.raises(ToolError, match="itself"):
        space.delete_file(".")


def test_an_edit_changes_one_passage_and_no_other_byte(bench, space):
    file = bench.write("work/old.txt", b"caf\xe9\r\na\r\nb\r\na\r\n")
    with pytest.raises(ToolError, match="2 times"):
        space.edit_file("old.txt", "a\n", "c\n")
    space.edit_file("old.txt", "a\nb", "c\nd")
    assert file.read_bytes() == b"caf\xe9\r\nc\r\nd\r\na\r\n"
