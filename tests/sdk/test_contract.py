from typing import Annotated

import pytest

from studio import Agent, Loop, NodeTemplate, RootGraph, edits, load, sdk
from studio.document.document import Document
from studio.exchange.importing import import_file
from studio.runs.spec import ForkPoint
from studio.user.plans import plan_of
from tests.support.graphs import calc, execute, graph, node, output, play, resume_run, stored
from tests.support.model_server import calls

pytestmark = pytest.mark.usefixtures("example_plugin")
ASK = {"message": "Hi"}


class Again(Loop):
    type_name = "again"


class Relay(sdk.ChatModel):
    type_name = "relay"

    class Config(sdk.Settings):
        to: Annotated[sdk.ResourceRef, sdk.resource_of("model")]

    async def open(self, host, folder):
        return await host.resource(self.config.to)


def with_resources(**resources):
    return graph([node("a", "agent", model={"$shared": "m"})], resources=resources)


def test_a_subclass_of_loop_groups_and_runs_like_a_loop():
    sdk.register(Again)
    grouped = edits.group(Document(graph([calc("a", n="n + 1")])), "", ["a"], "again").document
    assert [edge["from"] for edge in grouped.edges("again")] == ["CONTROLLER", "a"]
    assert output(grouped.data, {"n": 0}) == {"n": 3}
    assert "now run once" in edits.ungroup(grouped, "again").warnings[0]


def test_a_resource_may_name_another():
    sdk.register(Relay)
    data = with_resources(m={"type": "relay", "to": {"$shared": "p"}}, p={"type": "parrot"})
    assert output(data, ASK) == {"message": "Polly says: Hi"}
    run_id, _ = stored(data, ASK)
    data["resources"]["p"]["greeting"] = "Eh?"
    assert output(data, ASK, fork=ForkPoint(run_id)) == {"message": "Eh? Hi"}


def test_a_resource_given_to_another_in_python_runs_and_is_saved(tmp_path):
    from studio_example import Parrot

    sdk.register(Relay)
    made = RootGraph("g", [("a", NodeTemplate(Agent, model=Relay(to=Parrot())))], [("ENTRY", "a"), ("a", "EXIT")])
    made.save(tmp_path / "g.graph.json")
    assert made.invoke(ASK) == load(tmp_path / "g.graph.json").invoke(ASK) == {"message": "Polly says: Hi"}


@pytest.mark.parametrize(
    ("target", "cause"), [("m", "in a circle: m → m"), ("pp", "did you mean 'p'"), ("words", "is a memory resource")]
)
def test_a_resource_that_names_the_wrong_one_is_refused(target, cause):
    sdk.register(Relay)
    others = {"p": {"type": "parrot"}, "words": {"type": "glossary"}}
    (error,) = plan_of(Document(with_resources(m={"type": "relay", "to": {"$shared": target}}, **others))).errors
    assert cause in error.message


def test_a_resource_that_cannot_be_closed_is_reported_and_the_result_stands(monkeypatch):
    from studio_example import Parrot

    async def close(self):
        raise OSError("stuck")

    monkeypatch.setattr(Parrot, "close", close)
    trace = play(with_resources(m={"type": "parrot"}), ASK)
    assert trace.status == "done"
    assert "'m' could not be closed: OSError: stuck" in trace.spans["g>a"].notes[-1].data["details"]["message"]


async def test_a_tool_asks_a_person_and_reports_usage(server, default_model):
    class Asking(sdk.ToolSource):
        type_name = "asking"

        async def all_tools(self):
            async def ask(arguments, context):
                answer = await context.ask(sdk.Question("Where to?"))
                context.spend(sdk.Usage(100, 0, 0.0, 1))
                return answer.value

            return [sdk.Tool("ask", "Asks.", {"type": "object"}, ask)]

    sdk.register(Asking)
    server.script = [calls(("ask", {})), "done"]
    data = graph([node("a", "agent", tools=[{"$shared": "t"}])], resources={"t": {"type": "asking"}})
    assert (await execute(data, ASK, journal="run")).status == "waiting"
    outcome = await resume_run("run", answers={"a": ["Mars"]}).execute()
    assert (outcome.status, outcome.usage.calls) == ("done", 3)
    assert server.requests[-1]["messages"][-1]["content"] == "Mars"


def test_an_importer_is_chosen_by_the_suffix(tmp_path):
    class Steps(sdk.Importer):
        type_name, title, suffixes = "steps", "List of steps", (".steps",)

        def convert(self, file):
            return graph([calc(name, n="n + 1") for name in file.read_text().split()])

    sdk.register(Steps)
    (tmp_path / "two.STEPS").write_text("a b")
    document, warnings = import_file(tmp_path / "two.STEPS", tmp_path / "g.graph.json")
    assert (output(document.data, {"n": 0}), warnings) == ({"n": 2}, []) and document.position("b")
    with pytest.raises(sdk.StudioError, match=r"no importer reads two\.txt"):
        import_file(tmp_path / "two.txt", tmp_path / "g.graph.json")
