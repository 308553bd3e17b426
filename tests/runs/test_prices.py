import pytest

from studio.base.problems import StudioError
from studio.engine.execution.scope import Budget
from studio.plugins.openai.address import parse_address
from studio.plugins.openai.catalogue import known_model
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node

FREE = {"type": "openai", "model_name": "free", "input_price": 0, "output_price": 0}
ON_M = {"model": {"$shared": "m"}}
UNPRICED = {
    "default": graph([node("a", "agent")]),
    "half": graph([node("a", "agent", **ON_M)], resources={"m": {**FREE, "output_price": None}}),
    "fallback": graph(
        [node("a", "agent", **ON_M)],
        resources={"m": {**FREE, "fallback": {"$shared": "n"}}, "n": {"type": "anthropic", "model_name": "x"}},
    ),
    "delegate": graph([node("a", "agent", delegates=[node("b", "agent")], **ON_M)], resources={"m": FREE}),
}
RUN = ("run", FILE, "--set", "message=hi")


@pytest.fixture
def studio(tmp_path, default_model):
    return Command(tmp_path)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        *((case, RUN) for case in UNPRICED),
        ("default", ("batch", FILE, "rows.csv", "-o", "out.jsonl")),
        ("default", ("serve", FILE, "--port", "0")),
    ],
)
def test_a_cost_limit_that_cannot_be_kept_is_refused_before_any_call(studio, server, case, words):
    studio.write(FILE, UNPRICED[case])
    studio.write("rows.csv", "message\nhi\n")
    assert "has no prices" in studio(*words, "--max-cost", "1", status=2).stderr
    assert server.requests == []


def test_what_costs_nothing_needs_no_prices(studio):
    studio.write(FILE, UNPRICED["default"])
    recorded = studio(*RUN, "--record", "calls").json
    assert studio(*RUN, "--replay", "calls", "--max-cost", "1").json == recorded
    assert "dry run" in studio(*RUN, "--dry-run", "--max-cost", "1").json["message"]


def test_a_known_model_keeps_to_a_limit_without_prices_of_its_own(studio, server):
    nodes = [node("a", "agent", **ON_M), node("b", "agent", **ON_M)]
    studio.write(FILE, graph(nodes, resources={"m": {"type": "openai", "model_name": "gpt-4o-mini"}}))
    studio.start(*RUN, "--max-cost", "0.000001").wait()
    assert studio("runs", "--json").json[0]["usage"]["cost"] == pytest.approx((7 * 0.15 + 3 * 0.6) / 1e6)


def test_an_open_model_costs_what_its_host_asks():
    assert known_model("openai/gpt-oss-120b", parse_address("localhost:11434")) is None
    hosted = known_model("openai/gpt-oss-120b", parse_address("https://api.groq.com/openai/v1"))
    assert hosted.cost(1000, 10) > 0 and hosted.context_tokens > 100_000


@pytest.mark.parametrize("amount", ["nan", "inf", "-1"])
def test_a_limit_must_be_a_real_amount(studio, amount):
    assert "expected a number" in studio(*RUN, f"--max-cost={amount}", status=2).stderr
    with pytest.raises(StudioError, match="cost budget"):
        Budget(cost=float(amount))
