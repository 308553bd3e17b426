import asyncio
import json
import random

import pytest

import studio
from studio.document.document import Document
from studio.materialize.flow import flow_warnings, input_fields
from studio.runs.facts import Fact, StoredFacts
from studio.runs.identity import Identity
from studio.runs.spec import ForkPoint
from studio.runs.stores import run_store
from studio.sdk import Subject
from studio.user.plans import plan_of
from tests.support.agents import agent
from tests.support.command import FILE, Command
from tests.support.experiments import executed, means
from tests.support.graphs import failure, graph, output, resume_run, stored
from tests.support.model_server import calls, error

pytestmark = pytest.mark.usefixtures("default_model")
ADA, NUTS = Subject("{customer}", ("ada",)), "Is allergic to walnuts."
ASK = {"customer": "ada", "message": "Hello."}


def bot(*names, id="shop", **config):
    agents = [agent(name, memories=[{"$shared": "facts"}], outputs=[name]) for name in names or ["a"]]
    return graph(agents, id=id, resources={"facts": {"type": "fact_memory", "about": "{customer}", **config}})


def facts(data=None):
    return StoredFacts(run_store, Identity.of(Document(data or bot())))


def texts():
    return [fact.text for fact in facts().listed()]


def remember(*wanted, tool="remember"):
    return calls(*((tool, {"fact": each}) for each in wanted))


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def any_store(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("STUDIO_STORE", request.getfixturevalue("postgres").new_database())


def test_a_fact_reaches_only_its_subject_in_its_graph(server, any_store):
    server.script = [remember(NUTS, "is allergic to  walnuts"), "Noted."]
    output(bot(), ASK, thread="monday")
    assert texts() == [NUTS] and server.said(1, "tool") == "Remembered.\nAlready known."
    for data, given, is_known in [
        (bot(), ASK, True),
        (bot(), {**ASK, "customer": "bob"}, False),
        (bot(id="other"), ASK, False),
        (bot(about="{order}"), {"order": "ada"}, False),
    ]:
        output(data, given)
        assert ("walnuts" in json.dumps(server.requests[-1])) is is_known


def test_values_that_read_alike_together_are_two_subjects(server):
    server.script = [remember(NUTS)]
    output(bot(about="{a}-{b}"), {"a": "x-y", "b": "z"})
    output(bot(about="{a}-{b}"), {"a": "x", "b": "y-z"})
    assert "walnuts" not in json.dumps(server.requests[-1])


@pytest.mark.parametrize("given", [{}, *({"customer": each} for each in ("", " ", None, [], {}))])
@pytest.mark.parametrize("about", ["{customer}", "customer {customer?}"])
def test_a_missing_subject_is_an_error(server, given, about):
    assert "missing or empty" in failure(bot(about=about), {"message": "Hi", **given}) and not server.requests


def test_check_wants_a_subject_that_can_arrive():
    assert "say whose facts" in str(plan_of(Document(bot(about=" "))).errors[0])
    assert "'customer', which cannot" in str(
        flow_warnings(plan_of(Document({**bot(), "inputs": {"message": "string"}})))[0]
    )


def test_forget_takes_the_very_fact_and_names_the_others(server):
    facts().add(Fact(ADA, NUTS, 1), Fact(ADA, "Likes tea.", 2), Fact(Subject("{customer}", ("bob",)), NUTS, 3))
    server.script = [remember("tea", NUTS.lower(), "", tool="forget"), remember("long " * 300)]
    output(bot(), ASK)
    assert [(each.whose, each.text) for each in facts().listed()] == [
        ("customer: bob", NUTS),
        ("customer: ada", "Likes tea."),
    ]
    assert "- Likes tea." in server.said(1, "tool") and server.said(2, "tool").count("at most 1,000") == 2


@pytest.mark.parametrize("seed", range(3))
def test_among_many_the_best_fitting_are_sent(any_store, seed):
    rng = random.Random(seed)
    others = [f"Is fond of the {rng.choice(['red', 'blue'])} cake number {n}." for n in range(300)]
    others.insert(rng.randrange(100), NUTS)
    facts().add(*(Fact(ADA, text, n + 1) for n, text in enumerate(others)))
    found = facts().recall(ADA, "Is there a walnut in the cake?", 10)
    assert len(found) == 10 and found[0] == NUTS
    assert facts().recall(ADA, "Hello", 10) == others[-10:]


def test_a_trial_sees_its_own_changes_across_a_resume_and_leaves_none(server):
    facts().add(Fact(ADA, "Likes tea.", 1))
    server.script = [remember(NUTS), remember("Likes tea.", tool="forget"), error(400, "no")]
    run_id, _ = stored(bot("a", "b"), ASK, trial=True)
    asyncio.run(resume_run(run_id).result())
    assert "walnuts" in server.said(-1, "user") and "tea" not in server.said(-1, "user")
    assert texts() == ["Likes tea."]


def test_a_resume_and_a_fork_bring_no_deleted_fact_back(server):
    server.script = [remember(NUTS), error(400, "no")]
    run_id, _ = stored(bot(), ASK)
    facts().delete(*facts().listed())
    facts().add(Fact(ADA, "Likes tea.", 1))
    asyncio.run(resume_run(run_id).result())
    output(bot(), ASK, fork=ForkPoint(run_id))
    assert texts() == ["Likes tea."] and server.requests[2:] == [server.requests[1]]


def test_facts_outlast_pruning_and_follow_a_graph_that_gets_an_id(server, tmp_path):
    server.script = [remember(NUTS)]
    command, plain = Command(tmp_path), {key: value for key, value in bot().items() if key != "id"}
    command.write(FILE, plain)
    command("run", FILE, "--set", "customer=ada")
    run_store().prune()
    command.write(FILE, bot())
    assert [each["fact"] for each in command("facts", FILE, "--json").json] == texts() == [NUTS]
    command("facts", FILE, "--about", "bob", "--delete", status=2)
    assert "walnuts" in command("facts", FILE).stdout
    command("facts", FILE, "--about", "ada", "--delete")
    assert texts() == []


def test_python_declares_it(server):
    server.script = [remember(NUTS)]
    clerk = studio.NodeTemplate(studio.Agent, memories=[studio.FactMemory(about="{customer}")])
    shop = studio.RootGraph("g", [("a", clerk)], [("ENTRY", "a"), ("a", "EXIT")], id="shop")
    shop.invoke(ASK)
    assert texts() == [NUTS]


def test_the_subject_is_asked_for_beside_the_message():
    assert input_fields(plan_of(Document(bot()))).keys() == {"customer", "message"}


def test_a_replay_has_the_facts_of_its_recording_and_changes_none(server, tmp_path):
    server.script = [remember(NUTS), "Noted."]
    (command := Command(tmp_path)).write(FILE, bot())
    facts().add(Fact(ADA, "Likes tea.", 1))
    recorded = command("run", FILE, "--set", "customer=ada", "--record", "calls").json
    facts().delete(*facts().listed())
    assert command("run", FILE, "--set", "customer=ada", "--replay", "calls").json == recorded
    assert texts() == [] and len(server.requests) == 2


def test_an_experiment_asks_again_for_the_rows_whose_facts_have_changed(server, tmp_path):
    (command := Command(tmp_path)).write(FILE, bot())
    (tmp_path / "rows.csv").write_text("customer,message,expected\nada,Hi,nuts\nbob,Hi,nuts\n")
    scores = {"right": {"check": "a == expected"}}
    command.write("shop.eval.json", {"format": 1, "graph": FILE, "rows": "rows.csv", "scores": scores})
    server.answer = lambda request: "nuts" if NUTS in json.dumps(request) else "none"

    def score_and_calls():
        return means(executed(tmp_path / "shop.eval.json"))["base"], len(server.requests)

    assert score_and_calls() == score_and_calls() == (0, 2)
    facts().add(Fact(ADA, NUTS, 1))
    assert score_and_calls() == (0.5, 3)


def test_at_the_terminal_the_caller_is_the_owner_but_no_row_of_a_batch_is(server, tmp_path):
    server.script = [remember("One."), "Noted.", remember("Two."), "Noted.", remember("Three."), "Noted."]
    (command := Command(tmp_path)).write(FILE, bot(about="{caller}"))
    command.write("rows.csv", "message\nHello\n")
    command("run", FILE)("run", FILE, "--set", "caller=ada")
    with (tmp_path / "rows.csv").open() as lines:
        command("chat", FILE, stdin=lines)
    assert [fact.whose for fact in facts().listed()] == ["caller: owner", "caller: ada", "caller: owner"]
    command("batch", FILE, "rows.csv", "-o", "out.jsonl", status=1)
