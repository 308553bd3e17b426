from datetime import UTC, datetime

from tests.support.graphs import node

FILES = {"files": {"type": "files", "workspace": "work"}}


def calling(bench, resources, **config):
    (name,) = resources
    return bench.plan(node("call", "tool", tools={"$shared": name}, **config), resources=resources)


async def test_it_calls_the_only_tool_with_fields_as_arguments(bench):
    plan = calling(bench, {"clock": {"type": "clock"}}, arguments={"timezone": "{zone}", "format": "%Y %z"})
    assert (await bench.run(plan, {"zone": "Etc/GMT-9"})).output["result"].endswith(" +0900")
    assert (await bench.run(plan, {"zone": "UTC"})).output["result"] == f"{datetime.now(UTC):%Y} +0000"
    assert "no time zone 'Mars'" in (await bench.run(plan, {"zone": "Mars"})).error


async def test_a_dry_run_and_a_resume_call_nothing(bench):
    plan = calling(bench, FILES, tool="write_file", arguments={"path": "a.txt", "content": "{message}"})
    file = bench.folder / "work/a.txt"
    assert "[dry run]" in (await bench.run(plan, dry_run=True)).output["result"] and not file.exists()
    first = await bench.run(plan)
    assert file.read_text() == "x", first.output
    file.unlink()
    assert (await bench.run(plan, past=first.trace)).output == first.output and not file.exists()


async def test_a_wrong_name_is_told_with_the_right_one(bench):
    assert "read_file" in (await bench.run(calling(bench, FILES, tool="raed_file"))).error
