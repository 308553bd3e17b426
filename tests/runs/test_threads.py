import asyncio
import json
import random
import subprocess

import pytest

from studio import Agent, StudioError
from studio.base.masking import Secrets
from studio.document.document import Document
from studio.engine.execution.carrying import holders_in
from studio.runs.replies import ReplyStream
from studio.runs.spec import ForkPoint
from studio.runs.threads import NextTurn, ThreadState
from studio.sdk.registry import node_types
from studio.user.plans import plan_of
from tests.support.agents import answering
from tests.support.command import FILE, Command
from tests.support.graphs import (
    box,
    calc,
    edge,
    graph,
    new_run,
    node,
    output,
    play,
    put,
    resume_run,
    stored,
    thread_named,
    wires,
)
from tests.support.model_server import Stream, calls, error

pytestmark = pytest.mark.usefixtures("default_model")

CHAT = {"chat": {"type": "history_memory"}}
BOT = graph([node("bot", "agent", memories=[{"$shared": "chat"}], max_retries=0)], resources=CHAT)
COUNTER = graph([calc("count", turns="get('turns', 0) + 1")], keep=["turns"])


def heard(server, index=-1):
    return [message["content"] for message in server.requests[index]["messages"]]


def say(text, data=BOT, **options):
    return play(data, {"message": text}, **{"thread": "t", **options})


def test_each_memory_is_carried_apart_at_any_depth_and_through_a_turn_that_skips_it(server):
    def inner(name):
        return box(name, "graph", [node("bot", "agent", memories=[{"$shared": "chat"}])], resources=CHAT)

    edges = [edge("ENTRY", name, when=f"message.startswith('{name}')") for name in "ab"] + wires("a EXIT, b EXIT")
    server.script = ["A1", "B1", "A2"]
    for text in ("a one", "b one", "a two"):
        say(text, graph([inner("a"), inner("b")], edges))
    assert (heard(server, 1), heard(server, 2)) == (["b one"], ["a one", "A1", "a two"])


def test_a_thread_belongs_to_its_graph_and_a_dry_run_has_its_own(server):
    say("real")
    say("pretend", dry_run=True)
    say("other", {**BOT, "name": "other"})
    assert heard(server) == ["other"]
    say("again")
    assert heard(server)[::2] == ["real", "again"]


def test_kept_fields_give_way_to_the_input_and_beat_defaults():
    data = {**COUNTER, "inputs": {"turns": {"type": "integer", "default": 10}}}
    turns = [output(data, fields, thread="t")["turns"] for fields in ({}, {}, {"turns": 0}, {})]
    assert turns == [11, 12, 1, 2]


def test_a_kept_input_is_required_only_once_and_an_undeclared_one_cannot_be_given():
    data = {**COUNTER, "inputs": {"who": "string"}, "keep": ["who", "turns"]}
    with pytest.raises(StudioError, match="'who' is missing"):
        output(data, thread="t")
    output(data, {"who": "me"}, thread="t")
    assert output(data, thread="t") == {"who": "me", "turns": 2}
    with pytest.raises(StudioError, match="turns"):
        output(data, {"turns": 99}, thread="t")


def test_a_turn_resumed_after_later_ones_is_added_to_them(server):
    server.script = ["1", error(400, "no"), "3", "2", "4"]
    say("one")
    failed, _ = stored(BOT, {"message": "two"}, thread="t")
    say("three")
    asyncio.run(resume_run(failed).result())
    assert heard(server) == ["one", "1", "two"]
    say("four")
    assert heard(server) == ["one", "1", "three", "3", "two", "2", "four"]


def test_a_late_turn_brings_back_nothing_of_a_deleted_thread():
    data = waiting([node("add", "set", append={"notes": "message"})], keep=["notes", "name"])
    output(data, {"message": "gout", "name": "Ann"}, thread="t")
    late, _ = stored(data, {"message": "late", "hold": True}, thread="t")
    thread_named("t").delete()
    approve(late)
    assert thread_named("t").state().fields == {"notes": ["late"]}


def test_a_late_turn_adds_its_own_messages_and_not_its_summary(server):
    def answer(request):
        text = json.dumps(request)
        return "SUMMARY" if "<transcript>" in text else error(400, "prompt is too long") if "word" in text else "ok"

    data = waiting(BOT["nodes"], resources=CHAT)
    server.script, server.answer = ["word " * 500, "short"], answer
    say("one", data), say("two", data)
    late, _ = stored(data, {"message": "three", "hold": True}, thread="t")
    say("four", data)
    approve(late)
    say("five", data)
    asked = [each.split()[-1] if "SUMMARY" in each else each.split("\n")[0] for each in heard(server)[::2]]
    assert asked == ["SUMMARY", "two", "four", "message: three", "five"]


def waiting(nodes, **root):
    """With `hold`, a turn waits for a person after its nodes."""
    last = nodes[-1]["name"]
    edges = wires(" ".join(["ENTRY", *(each["name"] for each in nodes)]) + ", ok EXIT")
    edges += [edge(last, "ok", when="has('hold')"), edge(last, "EXIT", when="not has('hold')")]
    return graph([*nodes, node("ok", "barrier", prompt="Go on?")], edges, **root)


def approve(run_id):
    asyncio.run(resume_run(run_id, person=answering("yes")).result())


@pytest.mark.parametrize(("start", "late", "between", "both"), [
    (["bread"], ["bread", "wine"], ["bread", "milk"], ["bread", "milk", "wine"]),
    (["egg"], ["egg", "egg"], ["egg", "egg"], ["egg", "egg", "egg"]),
    (["a", "b"], ["b", "wine"], ["a", "b", "milk"], ["b", "milk", "wine"]),
    (["paid"], ["paid", "wine"], [], ["wine"]),
    (None, ["wine"], ["milk"], ["milk", "wine"]),
    ({"l": [1], "x": 1}, {"l": [1, 2], "a": 1}, {"l": [1, 3], "x": 1, "b": 1}, {"l": [1, 3, 2], "b": 1, "a": 1}),
    ({"x": 1, "y": 1}, {"y": 2}, {"x": 2}, {"x": 2, "y": 2}),
    ("bread", "bread, wine", "bread, milk", "bread, milk, wine"),
    ("", "wine\n", "milk\n", "milk\nwine\n"),
    ("", "billing", "repairs", "billing"),
    ("Ann", "Anna", "Annie", "Anna"),
    (10, 20, 30, 20),
    (10, 10, 30, 30),
])  # fmt: skip
def test_a_late_turn_joins_its_changes_to_a_kept_field_with_those_of_later_turns(start, late, between, both):
    data = waiting([calc("write", kept="new")], keep=["kept"])
    output(data, {"new": start}, thread="t")
    run_id, _ = stored(data, {"new": late, "hold": True}, thread="t")
    output(data, {"new": between}, thread="t")
    approve(run_id)
    assert thread_named("t").state().fields == {"kept": both}
    assert thread_named("t").branch("u", 3, Secrets()).state().fields == {"kept": both}


def test_a_kept_field_that_a_late_turn_was_given_holds_unless_a_later_turn_changed_it():
    data = waiting([put("a", x=1)], keep=["who", "where", "why"])
    output(data, {"who": "ada", "where": "home"}, thread="t")
    run_id, _ = stored(data, {"who": "bob", "where": "home", "why": "work", "hold": True}, thread="t")
    output(data, {"where": "away"}, thread="t")
    approve(run_id)
    assert thread_named("t").state().fields == {"who": "bob", "where": "away", "why": "work"}


def test_a_fork_sees_what_its_turn_saw_and_a_branch_goes_on_from_before_it(server):
    server.script = ["1", "2", "forked", "branched", "3"]
    say("one")
    second, trace = stored(BOT, {"message": "two"}, thread="t")
    output(BOT, trace.input, fork=ForkPoint(second, ["g>bot"]))
    assert heard(server) == ["one", "1", "two"]
    thread_named("t").branch("u", 1, Secrets())
    say("instead", thread="u")
    assert heard(server) == ["one", "1", "instead"]
    say("three")
    assert heard(server) == ["one", "1", "two", "2", "three"]


async def test_turns_keep_their_order_whichever_are_stopped_while_they_wait():
    chance = random.Random(3)
    data = graph([calc("add", seen="get('seen', []) + [n]")], keep=["seen"])
    runs = [new_run(Document(data), {"n": n}, thread="t") for n in range(20)]
    tasks = []
    for run in runs:
        tasks.append(asyncio.create_task(run.execute()))
        await asyncio.sleep(0.004)
        if chance.random() < 0.3:
            run.stop()
    outcomes = await asyncio.gather(*tasks)
    done = [n for n, outcome in enumerate(outcomes) if outcome.status == "done"]
    assert sorted(thread_named("t").state().fields["seen"]) == done


async def test_a_stop_that_comes_once_the_turn_is_added_is_too_late(monkeypatch):
    run, finish = new_run(Document(graph([calc("add", seen="1")], keep=["seen"])), {}, thread="t"), NextTurn.finish

    async def stopped_meanwhile(*given):
        await finish(*given)
        run.stop()

    monkeypatch.setattr(NextTurn, "finish", stopped_meanwhile)
    assert ((await run.execute()).status, thread_named("t").state().fields) == ("done", {"seen": 1})


def test_the_commands_chat_list_show_and_delete(tmp_path, server):
    studio = Command(tmp_path)
    studio.write(FILE, BOT)
    server.script = ["red", "grün"]
    chat = studio.start("chat", FILE, "--thread", "Café/1", stdin=subprocess.PIPE)
    assert chat.communicate("\ufeffa colour\r\n\nanother\n", timeout=60)[0] == "red\ngrün\n"
    studio("runs", "prune", "--keep", "0")
    assert studio("threads", "--json").json == [
        {"name": "Café/1", "graph": "g", "file": str(tmp_path / FILE), "dry_run": False, "trial": False, "turns": 2}
    ]
    assert [turn["reply"] for turn in studio("threads", "show", "Café/1", "--json").json["turns"]] == ["red", "grün"]
    studio("threads", "delete", "Café/1")
    assert "Café/1" in studio("threads", "show", "Café/1", status=2).stderr


@pytest.mark.parametrize(("nodes", "fields", "reply"), [
    ([put("a", message="new", other=1)], {"message": "hi"}, "new"),
    ([put("a", answer="yes")], {"message": "hi"}, "yes"),
    ([put("a", answer=3)], {}, "3"),
    ([put("a", answer="yes")], {"topic": "tea"}, "yes"),
    ([put("a", x=1, y=2)], {"message": "hi"}, json.dumps({"x": 1, "y": 2})),
])  # fmt: skip
def test_the_reply_is_never_just_the_question(nodes, fields, reply):
    assert play(graph(nodes), fields).reply.split() == reply.split()


def code(name, returned):
    return node(name, "function", code=f"def run(state):\n    return {returned}")


SUPPORT = node("support", "agent", outputs=["support"])


@pytest.mark.parametrize(("nodes", "reply"), [
    ([SUPPORT, code("log", "None")], "first"),
    ([SUPPORT, code("log", "{**state, 'logged': True}")], "first"),
    ([SUPPORT, node("editor", "agent", outputs=["edited"]), code("log", "{'n': 1}")], "second"),
    ([SUPPORT, code("sign", "{'message': state['support'] + '!'}")], "first!"),
    ([box("inner", "graph", [SUPPORT]), code("log", "None")], "first"),
    ([code("copy", "{'asked': state['message'], 'total': 3}")], "3"),
    ([code("log", "dict(state)")], "{}"),
])  # fmt: skip
def test_the_reply_is_what_this_run_wrote(server, nodes, reply):
    server.script = ["first", "second"]
    assert say("How long?", graph(nodes)).reply == reply
    assert thread_named("t").turns()[0].reply == reply


def talker(name, role="", memory="chat"):
    return node(name, "agent", memories=[{"$factory": memory}], instructions=role or name)


def either(*nodes):
    """The message's first letter is the number of the node that gets it."""
    names = [each["name"] for each in nodes]
    edges = [edge("ENTRY", name, when=f"message[0] == '{n}'") for n, name in enumerate(names)]
    return graph(list(nodes), edges + [edge(name, "EXIT") for name in names], resources={**CHAT, "talk": CHAT["chat"]})


@pytest.mark.parametrize(("edited", "asked"), [
    (either(talker("x", "a"), talker("b"), talker("c")), "0"),
    (either(talker("x", "new"), talker("b"), talker("c")), "0"),
    (either(talker("y", "b"), talker("x", "a"), talker("z", "c")), "1"),
    (either(box("inner", "graph", [talker("a", "new")]), talker("b"), talker("c")), "0"),
    (either(talker("a", memory="talk"), talker("b", memory="talk"), talker("c")), "0"),
])  # fmt: skip
def test_a_renamed_or_moved_agent_keeps_its_own_conversation(server, edited, asked):
    for text in ("0 for a", "1 for b"):
        say(text, either(talker("a"), talker("b"), talker("c")))
    for text in (f"{asked} again", f"{asked} more"):
        say(text, edited)
    assert heard(server)[1::2] == ["0 for a", f"{asked} again", f"{asked} more"]


def test_a_new_agent_does_not_get_the_conversation_of_one_that_went_turns_ago(server):
    say("0 private", either(talker("a"), talker("b")))
    say("0 hello", either(talker("b")))
    say("1 hello", either(talker("b"), talker("c")))
    assert heard(server) == ["c", "1 hello"]


def test_a_thread_that_does_not_list_its_holders_follows_a_rename():
    earlier = ThreadState(1, {}, {"g>a owns chat": ["A"], "g>b owns chat": ["B"]})
    holders = holders_in(plan_of(Document(either(talker("x"), talker("b")))))
    assert earlier.memories_for(holders) == {"g>x owns chat": ["A"], "g>b owns chat": ["B"]}


def test_a_router_reads_a_history_and_adds_nothing(server):
    shared = {"memories": [{"$shared": "chat"}]}
    chair = node("chair", "agent_switch", routes=[{"to": "bot", "when": "always"}], **shared)
    server.script = ["bot", "A1", "bot", "A2"]
    for text in ("one", "two"):
        say(text, graph([chair, node("bot", "agent", **shared)], resources=CHAT))
    assert heard(server) == ["one", "A1", "two"] and heard(server, 2)[:2] == ["one", "A1"]


A, B = node("a", "agent"), node("b", "agent")
BOSS = node("boss", "agent", delegates=[put("helper", message="done")])


@pytest.mark.parametrize(("data", "script", "pieces"), [
    (graph([A, box("inner", "graph", [B])]), ["draft", Stream(["fin", "al"], delay=0.02)], ["fin", "al"]),
    (graph([box("again", "loop", [A], max_iterations=2)]), ["draft", Stream(["fin", "al"])], ["final"]),
    (graph([node("a", "agent", outputs=["a"])]), [Stream(["fin", "al"], delay=0.02)], ["fin", "al"]),
    (graph([node("a", "agent", outputs=["a"]), node("b", "agent", outputs=["b"])]),
     ["draft", Stream(["fin", "al"], delay=0.02)], ["fin", "al"]),
    (graph([put("a", message="final"), node("b", "agent", outputs=["b"])]),
     [Stream(["no", "te"], delay=0.02)], ["final"]),
    (graph([A, put("last", message="final")]), ["draft"], ["final"]),
    (graph([BOSS]), [Stream(["Let me see", *calls(("helper", {"task": "x"})).pieces]), "final"], ["final"]),
])  # fmt: skip
async def test_only_the_final_answer_streams(server, data, script, pieces):
    server.script, sent = list(script), []
    run = new_run(Document(data), {"message": "hi"})
    stream = ReplyStream(run, sent.append)
    assert stream.finish((await run.execute()).reply)
    assert sent == pieces


async def test_a_subclass_of_agent_streams(server, monkeypatch):
    class Polite(Agent):
        async def messages(self, state, sink):
            return [{"role": "system", "content": "Be polite."}, *await super().messages(state, sink)]

    server.script, sent = [Stream(["fin", "al"], delay=0.02)], []
    monkeypatch.setitem(node_types(), "polite", Polite)
    run = new_run(Document(graph([node("a", "polite")])), {"message": "hi"})
    ReplyStream(run, sent.append)
    await run.execute()
    assert sent == ["fin", "al"]


def desk(lifecycle="$shared", **config):
    """Only `sales` remembers, and its prompt is not what the caller said."""
    nodes = [
        node("route", "switch", routes=[{"to": "sales", "when": "'buy' in message"}], default="help"),
        node("sales", "agent", memories=[{lifecycle: "chat"}], prompt_template="Sell: {message}"),
        node("help", "agent"),
    ]
    pairs = [("ENTRY", "route"), ("route", "sales"), ("route", "help"), ("sales", "EXIT"), ("help", "EXIT")]
    resources = {"chat": {"type": "history_memory", "of": "conversation", **config}}
    return graph(nodes, edges=[{"from": a, "to": b} for a, b in pairs], resources=resources)


@pytest.mark.parametrize("lifecycle", ["$shared", "$factory"])
def test_the_conversation_is_what_the_caller_said_and_was_answered_whoever_took_part(server, lifecycle):
    server.script = ["A", "B", "C", "D"]
    for text in ("hello", "buy one", "buy two", "buy three"):
        say(text, desk(lifecycle, top_k=4))
    assert heard(server, 1) == ["hello", "A", "Sell: buy one"]
    assert heard(server) == ["buy one", "B", "buy two", "C", "Sell: buy three"]


def test_the_conversation_starts_from_a_clients_history_and_no_agent_adds_to_it(server):
    both = [node(name, "agent", memories=[{"$shared": "chat"}]) for name in ("first", "second")]
    history = [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "A"}]
    server.script = ["draft", "final"]
    play(graph(both, resources=desk()["resources"]), {"message": "more"}, history=history)
    assert heard(server) == ["hello", "A", "draft"]


def test_what_a_module_keeps_is_kept_once_whether_or_not_the_root_lists_it():
    module = node("sub", "graph", source={"type": "inline", "graph": {**COUNTER, "keep": ["turns", "who"]}})
    assert plan_of(Document(graph([module], keep=["who"]))).keep == ["who", "turns"]
    data = graph([module], keep=["who", "turns"])
    assert not plan_of(Document(data)).problems
    assert [output(data, thread="t")["turns"] for _ in range(2)] == [1, 2]


def with_module(tmp_path, around=lambda module: module, **root):
    inner = graph([node("add", "set", append={"notes": "message"})], keep=["notes"])
    (file := tmp_path / "m.graph.json").write_text(json.dumps(inner))
    return graph([around(node("sub", "graph", source={"type": "file", "path": str(file)}))], **root)


@pytest.mark.parametrize("root", [{}, {"inputs": {"message": "string"}}])
def test_a_modules_own_keep_lasts_through_a_thread(tmp_path, root):
    data = with_module(tmp_path, **root)
    output(data, {"message": "one"}, thread="t")
    assert output(data, {"message": "two"}, thread="t")["notes"] == ["one", "two"]
    assert list(plan_of(Document(data)).problems) == []


def test_a_modules_keep_is_not_the_threads_in_a_map_and_is_named_where_an_edge_drops_it(tmp_path):
    mapped = with_module(tmp_path, lambda module: box("each", "map", [module], over="xs"))
    assert plan_of(Document(mapped)).keep == []
    (narrow := with_module(tmp_path))["edges"][-1]["keys"] = ["message"]
    (problem,) = plan_of(Document(narrow)).problems
    assert "it keeps 'notes', which the keys of sub → EXIT leave out" in problem.message
