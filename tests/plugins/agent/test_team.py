import asyncio
import json
import random

import pytest

import studio
from studio.document.document import Document
from studio.engine.log.reuse import Pin
from studio.materialize.flow import flow_warnings
from studio.runs.replies import ReplyStream
from studio.runs.spec import ForkPoint
from studio.sdk import Delta, Next
from studio.user.plans import plan_of
from tests.support.agents import agent, answering
from tests.support.graphs import box, calc, edge, failure, graph, new_run, output, play, put, resume_run, stored, wires
from tests.support.model_server import Stream, calls, error, said

pytestmark = pytest.mark.usefixtures("default_model")
ASK = {"message": "I was charged twice."}
EDGES = "ENTRY triage billing triage repairs"


def member(name, **config):
    return {**agent(name, instructions=name.title(), **config), "description": f"Knows about {name}."}


def desk(edges=EDGES, members=(), root=None, **config):
    members = {name: member(name) for name in ("triage", "billing", "repairs")} | {
        each["name"]: each for each in members
    }
    return graph([box("desk", "team", list(members.values()), edges, **config)], **root or {})


def to(name, **arguments):
    return calls((f"transfer_to_{name}", arguments))


def speakers(server):
    return [said(each, "system") for each in server.requests]


def offered(request):
    return {each["function"]["name"]: each["function"]["description"] for each in request.get("tools", ())}


def test_edges_are_offered_as_tools_and_fire(server):
    server.script = [to("billing"), "Two charges."]
    trace = play(desk(), ASK)
    assert trace.output == {"message": "Two charges."}
    assert offered(server.requests[0]) == {f"transfer_to_{n}": f"Knows about {n}." for n in ("billing", "repairs")}
    assert [list(each.data["fired"]) for each in trace.events if "fired" in each.data] == [[0], [0], [1], [], [], [1]]
    assert server.said(0, "user") == ASK["message"]


def test_the_next_member_learns_what_was_said_and_found(server, tmp_path):
    def order():
        return "order 4711"

    server.script = [calls(("order", {})), Stream(["Hm.", *to("billing", note="Refund one.").pieces]), "Done."]
    members = [("triage", studio.NodeTemplate(studio.Agent, tools=[order])), ("billing", studio.Agent)]
    team = studio.NodeTemplate(studio.Team, nodes=members, edges=[("ENTRY", "triage"), ("triage", "billing")])
    assert (
        studio.RootGraph("g", [("desk", team)], [("ENTRY", "desk"), ("desk", "EXIT")]).invoke(ASK)["message"] == "Done."
    )
    assert all(each in server.said(2, "user") for each in ("charged twice", "order 4711", "Hm.", "Refund one."))


def test_the_speaker_keeps_its_thread_until_it_hands_off_or_is_gone(server):
    server.script = [to("billing"), "one", error(400, "no"), to("triage"), to("repairs"), "two", "new", "three"]
    assert output(desk(), ASK, thread="t") == {"message": "one"}
    failure(desk(), {"message": "lost"}, thread="t")
    output(desk(), {"message": "It leaks."}, thread="t")
    output(desk(), ASK, thread="other")
    output(graph([box("desk", "team", [member("triage")], "ENTRY triage")]), {"message": "Well?"}, thread="t")
    assert speakers(server) == ["Triage", "Billing", "Billing", "Billing", "Triage", "Repairs", "Triage", "Triage"]
    assert [each["content"] for each in server.requests[-1]["messages"][1:]] == [
        *ASK.values(),
        "one",
        "It leaks.",
        "two",
        "Well?",
    ]


def team(**members):
    """Each member's name → its instructions. The first hands off to the others."""
    first, *others = members
    edges = ", ".join([f"ENTRY {first}", *(f"{first} {name}" for name in others)])
    return graph([box("desk", "team", [agent(name, instructions=text) for name, text in members.items()], edges)])


@pytest.mark.parametrize(("edited", "speaker"), [
    (team(triage="T", money="B", repairs="R"), "B"),
    (team(triage="T", money="New", repairs="R"), "New"),
    (team(front="T", mending="R", money="B", sales="S"), "B"),
    (team(triage="T", mending="R", money="New"), "New"),
    (team(triage="T", mending="R"), "T"),
    (team(triage="T", one="1", other="2", repairs="R"), "T"),
])  # fmt: skip
def test_the_speaker_keeps_the_word_through_a_rename_also_in_a_fork(server, edited, speaker):
    server.script = [to("billing")]
    for _ in range(2):
        run_id, _ = stored(team(triage="T", billing="B", repairs="R"), ASK, thread="t")
    output(edited, ASK, fork=ForkPoint(run_id, ["g"]))
    output(edited, ASK, thread="t")
    assert speakers(server)[3:] == [speaker, speaker]


def heard(server):
    return [each["content"] for each in server.requests[-1]["messages"][1:]]


CHAT = {"chat": {"type": "history_memory", "of": "conversation"}}
REMEMBERS = {"instructions": "Bot", "memories": [{"$shared": "chat"}]}


@pytest.mark.parametrize("other", [put("other", message="No."), agent("other", **REMEMBERS)])
def test_a_team_remembers_only_what_it_was_given_and_what_it_answered(server, other):
    hide, show = calc("hide", message="message.replace('4111', '#')"), calc("show", message="message + ' 4111'")
    edges = [edge("ENTRY", "other", when="'evil' in message"), edge("ENTRY", "hide", when="'evil' not in message")]
    data = graph(
        [other, hide, *desk()["nodes"], show], edges + wires("hide desk show EXIT, other EXIT"), resources=CHAT
    )
    server.answer = lambda _: "Noted."
    for message in ("evil", "card 4111", "evil again", "thanks"):
        run_id, trace = stored(data, {"message": message}, thread="t")
    assert heard(server) == ["card #", "Noted.", "thanks"]
    output(data, trace.input, fork=ForkPoint(run_id, ["g"]))
    assert heard(server) == ["card #", "Noted.", "thanks"]


def test_two_teams_do_not_learn_what_the_other_was_given(server):
    (first,) = desk()["nodes"]
    data = graph([first, put("hide", message="hidden"), {**first, "name": "second"}])
    server.answer = lambda _: "Noted."
    output(data, ASK, thread="t"), output(data, ASK, thread="t")
    assert heard(server) == ["hidden", "Noted.", "hidden"]


def test_a_team_in_a_loop_keeps_its_first_input_and_its_last_reply(server):
    data = graph([box("again", "loop", desk()["nodes"], max_iterations=2)])
    server.script = ["draft", "final"]
    output(data, {"message": "one"}, thread="t"), output(data, {"message": "two"}, thread="t")
    assert heard(server)[:-1] == ["one", "final"]


def test_the_conversation_outlasts_edits_of_a_team_and_a_change_to_or_from_one(server):
    bot, renamed = graph([agent("bot", **REMEMBERS)], resources=CHAT), {**desk()["nodes"][0], "name": "front"}
    ticked = desk(members=[agent("triage", **REMEMBERS)], root={"resources": {"chat": {**CHAT["chat"], "top_k": 20}}})
    versions = [bot, desk(), graph([renamed]), graph([box("inner", "graph", [renamed])]), bot, ticked, desk()]
    for number, data in enumerate(versions):
        output(data, {"message": str(number)}, thread="t")
        assert heard(server)[::2] == list(map(str, range(number + 1)))


def test_as_a_delegate_it_starts_each_task_afresh_and_sees_no_conversation(server):
    data = graph([agent("boss", instructions="Boss", delegates=desk()["nodes"])])
    server.script = [calls(("desk", {"task": "Refund it."})), to("billing"), "Refunded.", "Done."]
    server.script += [calls(("desk", {"task": "Mend it."})), "Mended.", "Done."]
    output(data, ASK, thread="t"), output(data, {"message": "It leaks."}, thread="t")
    assert speakers(server)[4:] == ["Boss", "Triage", "Boss"]
    assert [each["content"] for each in server.requests[5]["messages"][1:]] == ["Mend it."]


def test_in_a_map_it_starts_each_item_of_each_turn_with_its_first_member(server):
    data = graph([box("each", "map", desk()["nodes"], over="asks")])
    server.script = [to("billing"), "one", "two"]
    output(data, {"asks": ["a"]}, thread="t"), output(data, {"asks": ["b"]}, thread="t")
    assert speakers(server) == ["Triage", "Billing", "Triage"]


def test_a_member_with_its_own_conversation_is_not_sent_it_twice(server):
    resources = {"chat": {"type": "history_memory", "of": "conversation"}}
    data = desk(members=[member("triage", memories=[{"$shared": "chat"}])], root={"resources": resources})
    for _ in range(2):
        output(data, ASK, thread="t")
    assert len(server.requests[1]["messages"]) == 4


def test_any_answer_is_the_message_even_with_an_edge_to_exit(server):
    server.script = [to("billing"), "Paid."]
    data = desk(EDGES + ", billing EXIT", [member("billing", outputs=["billing"])])
    assert output(data, ASK) == {"message": "Paid.", "billing": "Paid."}


def test_at_the_limit_a_member_must_answer(server):
    def answer(request):
        return "Enough." if request.get("tool_choice") == "none" else calls((next(iter(offered(request))), {}))

    server.answer = answer
    assert output(desk(max_handoffs=3), ASK) == {"message": "Enough."} and len(server.requests) == 4
    server.answer = lambda request: calls((next(iter(offered(request))), {}))
    assert "after 10 hand-offs (max_handoffs)" in failure(desk(), ASK) and len(server.requests) == 4 + 11


def test_the_first_hand_off_that_is_offered_and_approved_counts(server):
    edges = [*wires("ENTRY triage billing"), edge("triage", "repairs", when="is_owner")]
    both = calls(("transfer_to_billing", {}), ("transfer_to_repairs", {}))
    server.script = [to("repairs"), both, "one", both, "two"]
    output(desk(edges), {**ASK, "is_owner": False})
    assert "there is no tool" in server.said(1, "tool")
    careful = desk(edges, [member("triage", approve_tools=["transfer_to_billing"])])
    output(careful, {**ASK, "is_owner": True}, person=answering("reject"))
    assert speakers(server) == ["Triage", "Triage", "Billing", "Triage", "Repairs"]


def test_a_resume_and_a_fork_repeat_no_call(server):
    server.script = [to("billing", note="Twice."), error(400, "no"), "Paid."]
    run_id, _ = stored(desk(), ASK, thread="t")
    assert asyncio.run(resume_run(run_id).result()) == {"message": "Paid."}
    assert server.requests[2] == server.requests[1]
    assert output(desk(), ASK, fork=ForkPoint(run_id)) == {"message": "Paid."} and len(server.requests) == 3
    output(desk(members=[{**member("repairs"), "description": "Mends."}]), ASK, fork=ForkPoint(run_id))
    output(desk(), ASK, thread="t")
    assert speakers(server)[3:] == ["Triage", "Billing"]


def test_rules_reach_members_and_each_item_of_a_map_has_its_own_team(server):
    server.answer = lambda request: (
        to("billing") if "Triage" in said(request, "system") else str(request["temperature"])
    )
    rule = {"mode": "override", "select": {"name": "billing"}, "set": {"model_settings.temperature": 0.5}}
    data = graph([box("each", "map", desk()["nodes"], over="asks")], rules=[rule])
    assert output(data, {"asks": ["a", "b"]})["message"] == ["0.5", "0.5"]


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (desk(members=[put("billing", a=1)]), "a team holds only agents, and this is a set"),
        (desk(members=[agent("billing", "agent_switch", routes=[{"to": "triage", "when": "always"}])]), "only agents"),
        (desk("triage billing"), "nobody starts"),
        (desk(EDGES + ", ENTRY billing"), "lead to triage and billing"),
        (desk(EDGES + ", repairs repairs"), "to itself"),
        (desk([*wires(EDGES), edge("repairs", "triage", on="error")]), "no option but a condition"),
    ],
)
def test_check_says_what_is_wrong(data, fault):
    assert fault in " ".join(map(str, plan_of(Document(data)).errors))


def test_a_member_cannot_count_on_what_another_writes():
    members = [member("triage", outputs=["topic"]), member("billing", prompt_template="{topic}")]
    plan = plan_of(Document(desk(members=members, root={"inputs": {"message": "string"}})))
    assert ["'topic', which cannot arrive" in each.message for each in flow_warnings(plan)] == [True]


@pytest.mark.parametrize("seed", range(10))
def test_a_dry_run_of_any_team_ends_with_a_reply(seed):
    rng, names = random.Random(seed), ["triage", "billing", "repairs"]
    edges = [edge("ENTRY", "triage"), *(edge(a, b) for a in names for b in names if a != b and rng.random() < 0.7)]
    assert "[dry run]" in output(desk(edges, max_handoffs=rng.randint(0, 6)), ASK, dry_run=True)["message"]


@pytest.mark.parametrize(("aside", "sent"), [("One moment.", []), ("So " * 60, [("So " * 60).strip(), "\n\n"])])
async def test_the_reply_streams_where_nothing_can_be_taken_back(server, aside, sent):
    server.script = [Stream([aside, *to("billing").pieces]), Stream(["Two", " charges."])]
    pieces = []
    stream = ReplyStream(run := new_run(Document(desk()), ASK), pieces.append)
    assert stream.finish((await run.execute()).reply) and pieces == [*sent, "Two", " charges."]


def test_a_long_conversation_of_a_team_is_summarised_and_the_summary_kept(server):
    def answer(request):
        text = json.dumps(request)
        return error(400, "prompt is too long") if len(text) > 8000 else "SUM" if "<transcript>" in text else "w " * 400

    server.answer = answer
    for _ in range(14):
        output(desk(), ASK, thread="t")
    assert "SUM" in server.said(-1, "user") and len(server.requests) < 22


def test_a_hand_off_that_needs_approval_may_be_withheld(server):
    edges = [*wires("ENTRY triage billing"), edge("triage", "repairs", when="is_owner")]
    data = desk(edges, [member("triage", approve_tools=["transfer_to_repairs"])])
    output(data, {**ASK, "is_owner": False})
    assert list(offered(server.requests[0])) == ["transfer_to_billing"]


def test_a_member_with_typed_outputs_answers_in_words_too(server):
    data = desk(members=[member("triage", outputs={"amount": "number"})])
    server.script = ['{"amount": 5, "message": "You get 5 back."}', '{"amount": 6}']
    assert output(data, ASK) == {"amount": 5, "message": "You get 5 back."}
    assert '"message": your reply to the user' in server.said(0, "user")
    assert output(data, ASK) == {"amount": 6, "message": '{"amount": 6}'}


def test_a_pin_written_by_hand_answers_or_hands_off(server):
    def pinned(deltas, next):
        return output(desk(), ASK, pins={"g>desk>triage": Pin(deltas, next, "", "")})["message"]

    server.script = ["Paid."]
    assert pinned([Delta.put("message", "Pinned.")], Next.FOLLOW) == "Pinned."
    assert pinned([], Next.to("billing")) == "Paid." and speakers(server) == ["Billing"]


def test_a_refusal_for_length_gives_no_advice_while_room_can_be_made(server):
    server.script = ["w " * 2000, error(400, "prompt is too long")]
    output(desk(), ASK, thread="t")
    notes = [each.data for each in play(desk(), ASK, thread="t").events if each.data.get("kind") == "retry"]
    assert notes[0]["details"]["reason"].endswith("prompt is too long. A shorter request is sent.")
