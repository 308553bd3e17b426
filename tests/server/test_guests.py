import base64
import hashlib
import json
import socket

import httpx2
import pytest

from studio.engine.reply import NO_REPLY
from tests.support.command import FILE, Command
from tests.support.graphs import edge, graph, node, put, wires
from tests.support.model_server import Stream, calls, error
from tests.support.served import GUEST, OWNER, TOKENS

BOT = graph(
    [node("a", "agent", instructions="Secret rules.", memories=[{"$shared": "chat"}])],
    resources={"chat": {"type": "history_memory"}},
)
WATCHING = {"id": "g", "inputs": {"paper": "file"}, "triggers": [{"folder": "desk", "pattern": "*.pdf"}]}
KNOWLEDGE = {"type": "knowledge", "paths": ["desk"]}
HELLO = {"input": {"message": "Hello"}}
CHAT = {"model": "g", "messages": [{"role": "user", "content": "Hello"}]}


def run(client, headers=None, **body):
    return client.post("/graphs/g/runs", json=body or HELLO, headers=headers)


def remembering(about, *before):
    facts = {"facts": {"type": "fact_memory", "about": about}}
    return graph([*before, node("a", "agent", memories=[{"$shared": "facts"}])], resources=facts)


def mcp(client, method, **params):
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post("/mcp", json=call, headers={"Accept": "application/json, text/event-stream"}).json()["result"]


def test_a_guest_reaches_no_run_but_their_own(share):
    served = share(graph([node("r", "read_file", file="{paper}")], inputs={"paper": "file"}))
    ann, bob, given = (
        served.guest(),
        served.guest(),
        {"paper": f"data:text/plain;base64,{base64.b64encode(b'x').decode()}"},
    )
    file = f"/files/{hashlib.sha256(b'x').hexdigest()}"
    hers, owners = (run(client, input=given).json()["id"] for client in (ann, served.owner))
    assert [ann.get(f"/runs/{hers}{tail}").status_code for tail in ("", file, "/events")] == [200, 200, 403]
    for other, client in ((hers, bob), (owners, ann)):
        tried = [client.get(f"/runs/{other}{tail}") for tail in ("", file)]
        tried += [client.post(f"/runs/{other}/{tail}", json={}) for tail in ("stop", "answers", "rating")]
        assert {each.status_code for each in tried} == {404}
    assert served.owner.get(f"/runs/{hers}").json()["output"]["paper"]["size"] == 1


def test_threads_and_keys_of_the_same_name_are_each_guests_own(share, server):
    served = share(BOT)
    ann, bob, key = served.guest(), served.guest(), {"Idempotency-Key": "k"}
    first = [run(each, key, input={"message": "I have gout."}, thread="t").json()["id"] for each in (ann, ann, bob)]
    assert first[0] == first[1] != first[2]
    run(served.guest(), **HELLO, thread="t")
    run(served.owner, **HELLO, thread="t")
    run(ann, **HELLO, thread="t")
    assert ["gout" in json.dumps(request) for request in server.requests[2:]] == [False, False, True]
    assert (
        len(
            {
                each.post("/v1/chat/completions", json=CHAT, headers=key | {"Idempotency-Key": "c"}).json()["id"]
                for each in (ann, bob)
            }
        )
        == 2
    )


def test_a_guest_sees_only_what_was_written_by_any_protocol(share, server):
    inputs = {"message": "string", "limit": {"type": "integer", "default": 4711}}
    guest, server.answer = share(graph([node("a", "agent")], inputs=inputs)).guest(), "Hi"
    shown = run(guest).json()
    assert (shown["output"], shown["usage"]["input_tokens"]) == ({"message": "Hi"}, None)
    assert mcp(guest, "tools/call", name="g", arguments=HELLO["input"])["structuredContent"] == {"message": "Hi"}
    assert "usage" not in guest.post("/v1/chat/completions", json=CHAT).json()
    assert "events" not in guest.get("/openapi.json").text


def test_why_a_run_failed_is_the_owners_to_read(share, server):
    served, server.answer = share(BOT), error(400, "the secret cause")
    guest = served.guest()
    failed = run(guest)
    told = [failed.text, json.dumps(mcp(guest, "tools/call", name="g", arguments=HELLO["input"]))]
    told += [guest.post("/v1/chat/completions", json={**CHAT, "stream": stream}).text for stream in (False, True)]
    assert all("the run failed" in each and "secret" not in each for each in told)
    assert "secret cause" in served.owner.get(f"/runs/{failed.json()['id']}").text


def test_a_guest_is_told_which_of_their_files_cannot_be_read(share):
    failed = run(share(BOT).guest(), **HELLO, attachments=["data:application/pdf;name=scan.pdf,no%20PDF"]).json()
    assert failed["error"].startswith("scan.pdf cannot be read") and "PDFium" not in failed["error"]


def test_the_owners_comment_is_not_shown_to_the_guest(share):
    served = share(BOT)
    guest = served.guest()
    rated = run(guest, **HELLO, thread="t").json()["id"]
    served.command("runs", "rate", rated, "down", "--comment", "A rude customer.")
    seen = [guest.get(path).text for path in (f"/page/runs/{rated}", "/page/runs?graph=g&thread=t")]
    assert all(rated in each and "rude" not in each for each in seen)


def with_files(*nodes, **settings):
    agent = node("a", "agent", tools=[{"$shared": "f"}])
    return graph([*nodes, agent], resources={"f": {"type": "files", **settings}})


def refusal(folder, document, **tokens):
    (command := Command(folder, **TOKENS | tokens)).write(FILE, document)
    return command("serve", FILE, "--port", "0", status=2).stderr


def writing(path="a.txt", folder="desk", **settings):
    return node("w", "write_file", folder=folder, path=path, **settings)


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_owner_is_told_which_workspace_guests_share(share, is_shared):
    said = "".join(share(with_files(workspace="desk", guests_share=is_shared)).log)
    assert "desk" in said and ("All guests share" in said) == is_shared


@pytest.mark.parametrize(
    "document",
    [
        graph([writing(append=True, output="all")]),
        graph([writing(), node("l", "list_files", folder=".")]),
        graph([writing("notes/{message}.md"), node("l", "list_files", folder="desk/notes")]),
        graph([writing("{message} [1].txt"), node("r", "read_file", file="desk/Ann [1].TXT")]),
        graph([writing(), node("l", "list_files", folder="desk")], **WATCHING),
        with_files(writing(), workspace="desk", read_only=True),
        graph([writing(), node("r", "retrieve", knowledge={"$shared": "k"})], resources={"k": KNOWLEDGE}),
    ],
)
def test_a_graph_that_reads_what_it_writes_is_served_to_guests_only_on_request(share, tmp_path, document):
    (tmp_path / "desk").mkdir(exist_ok=True)
    assert "desk is read again, so a guest could get another's" in refusal(tmp_path, document)
    document["nodes"][0]["config"]["guests_share"] = True
    assert share(document).guest().get("/page/graphs").status_code == 200


@pytest.mark.parametrize(
    "document",
    [
        graph([writing(append=True)]),
        graph([writing(output="file", content="Hi")], **WATCHING),
        graph([writing(), node("l", "list_files", folder="desk/inbox"), node("r", "read_file", file="desk/b.txt")]),
        with_files(writing(), node("l", "list_files", folder="desk"), workspace="desk"),
        with_files(writing(), node("l", "list_files", folder="desk"), workspace="desk", guests_share=True),
    ],
)
def test_writing_that_shows_no_guest_anothers_data_needs_no_setting(share, tmp_path, document):
    (tmp_path / "desk").mkdir()
    assert share(document).guest().get("/page/graphs").status_code == 200


def test_tools_whose_folder_holds_those_of_the_guests_are_refused(tmp_path, default_model):
    tools = {"own": {"type": "files"}, "all": {"type": "files", "workspace": ".", "read_only": True, "prefix": "all_"}}
    document = graph([node("a", "agent", tools=[{"$shared": name} for name in tools])], resources=tools)
    assert "'all' reaches the folders of all guests" in refusal(tmp_path, document)


@pytest.mark.parametrize("flags", [(), ("--trial",)])
@pytest.mark.parametrize("guests_share", [False, True])
def test_each_guest_has_a_workspace_of_their_own(share, server, tmp_path, guests_share, flags):
    def seen_by(client, *before):
        server.script = [*before, calls(("search_files", {"pattern": "."})), "Done."]
        assert run(client).json()["status"] == "done"
        return server.requests[-1]["messages"][-1]["content"]

    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/plan.txt").write_text("The owner's.")
    served = share(with_files(guests_share=guests_share), *flags)
    ann, bob = served.guest(), served.guest()
    assert "gout" in seen_by(ann, calls(("write_file", {"path": "a.txt", "content": "gout"})))
    assert ["gout" in seen_by(each) for each in (ann, served.owner)] == [not flags, guests_share and not flags]
    assert ("gout" in (seen := seen_by(bob)), "owner's" in seen) == (guests_share and not flags, guests_share)


def test_a_guests_approved_command_runs_in_their_own_folder(share, server, tmp_path):
    served = share(graph([node("a", "agent", tools=[{"$shared": "sh"}])], resources={"sh": {"type": "shell"}}))
    server.script = [calls(("run_command", {"command": "echo gout > a.txt"})), "Done."]
    waiting = run(served.guest()).json()["id"]
    assert served.owner.post(f"/runs/{waiting}/answers", json={"answer": "approve"}).json()["status"] == "done"
    assert [each.parent.parent.name for each in (tmp_path / "workspace").rglob("a.txt")] == [".guests"]


def test_a_guest_sets_no_field_that_the_graph_does_not_ask_for(share):
    counting = node("n", "set", compute={"credit": "credit + amount"})
    guest = share(graph([counting], keep=["credit"])).guest()
    for body in ({"input": {"amount": 1, "credit": 900}}, {"input": {"answer": "approve"}}, {"vars": {"a": 1}}):
        assert run(guest, **body).status_code == 422


@pytest.mark.parametrize(
    "inputs", [{}, {"inputs": {"message": "string", "caller": "string"}}, {"inputs": {"message": "string"}}]
)
def test_the_server_says_who_the_caller_is(share, server, inputs):
    served = share(graph([node("a", "agent", prompt_template="{caller}", hide_unused_fields=True)], **inputs))
    ann = served.guest()
    run(ann), run(ann, input={"message": "Hi", "caller": "owner"}), run(served.guest()), run(served.owner)
    first, again, other, owner = (server.said(index, "user") for index in range(4))
    assert first == again != other and first.startswith("guest-") and owner == "owner"
    assert ann.cookies["studio_visitor"] not in first
    assert "caller" not in mcp(ann, "tools/list")["tools"][0]["inputSchema"]["properties"]


def test_a_draft_that_the_owner_turns_down_reaches_no_guest_and_no_later_turn(share, server):
    nodes = [put("look", risk="fraud"), *BOT["nodes"], node("ok", "barrier", choices=["yes", "no"])]
    edges = [*wires("ENTRY look a ok"), edge("ok", "EXIT", choice="yes", keys=["message"])]
    served = share(graph(nodes, edges, resources={"chat": {"type": "history_memory", "of": "conversation"}}))
    server.script, guest = ["90% off", "No discount."], served.guest()
    asked = run(guest, **HELLO, thread="t").json()["id"]
    assert served.owner.post(f"/runs/{asked}/answers", json={"answer": "no"}).json()["output"]["message"] == "90% off"
    seen = [guest.get(path).text for path in (f"/runs/{asked}", f"/page/runs/{asked}", "/page/runs?graph=g&thread=t")]
    assert all(NO_REPLY in each and "90%" not in each and "fraud" not in each for each in seen)
    run(guest, **HELLO, thread="t")
    assert server.said(1, "assistant") == NO_REPLY


def test_what_a_chat_keeps_is_not_shown_to_its_guest(share):
    served = share(graph([put("a", message="Hi", floor=40, topic="price")], keep=["floor"]))
    assert run(served.guest()).json()["output"] == {"message": "Hi", "topic": "price"}
    assert run(served.owner).json()["output"]["floor"] == 40


def test_only_a_question_for_the_caller_is_put_to_a_guest(share):
    size = node("size", "barrier", prompt="Which size?", choices=["S", "L"], ask="caller", output="size")
    served = share(graph([size, node("ok", "barrier", prompt="Margin is 80%. Agree?", choices=["yes", "no"])]))
    guest = served.guest()
    asked = run(guest).json()
    answers = f"/runs/{asked['id']}/answers"
    assert [each["prompt"] for each in asked["questions"]] == ["Which size?"]
    waiting = guest.post(answers, json={"answer": "L"}).json()
    assert (waiting["status"], waiting["questions"]) == ("waiting", [])
    assert guest.post(answers, json={"answer": "yes"}).status_code == 403
    served.owner.post(answers, json={"answer": "no"})
    assert guest.get(f"/runs/{asked['id']}").json()["output"] == {"size": "L", "answer": "no"}


def test_the_rate_limit_is_not_escaped_by_dropping_the_cookie(share):
    served = share(graph([node("n", "set", compute={"n": "1"})]), "--guest-rate", "2")
    guest = served.guest()
    replies = [run(guest), guest.post("/v1/chat/completions", json=CHAT), run(guest)]
    assert [each.status_code for each in replies] == [200, 200, 429] and int(replies[2].headers["retry-after"]) > 1
    assert "too many" in mcp(guest, "tools/call", name="g")["content"][0]["text"]
    staying = served.guest()
    assert run(staying).status_code == 200
    statuses = []
    for number in range(40):
        guest.cookies.clear()
        statuses.append(run(guest, {"X-Forwarded-For": f"192.0.2.{number}"}).status_code)
    assert 22 <= statuses.count(200) <= 26 and set(statuses) == {200, 429}
    assert [run(each).status_code for each in (staying, served.owner)] == [200, 200]


def test_the_daily_budget_holds_for_all_guests_over_a_restart(share, server):
    server.answer = Stream(["Hi"], usage={"prompt_tokens": 400, "completion_tokens": 100})
    served = share(BOT, "--guest-tokens", "1000")
    assert [run(served.guest()).status_code for _ in range(3)] == [200, 200, 429]
    served.kill()
    served.command("runs", "prune", "--older-than", "0")
    served.start()
    assert "used up" in run(served.guest()).text and run(served.guest(OWNER)).status_code == 200
    served.until(lambda: "guests are refused until tomorrow" in "".join(served.log))


def test_a_large_upload_is_refused_before_it_is_sent(share):
    served = share(BOT)
    with socket.create_connection(("127.0.0.1", httpx2.URL(served.url).port), timeout=30) as link:
        head = f"Authorization: {GUEST['Authorization']}\r\nContent-Length: 40000000"
        link.sendall(f"POST /graphs/g/runs HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n".encode())
        assert link.recv(12).endswith(b"413")


def test_a_rating_is_found_with_its_comment_and_can_be_taken_back(share):
    served = share(BOT)
    guest = served.guest()
    rating = f"/runs/{run(guest).json()['id']}/rating"
    for bad in ({"rating": "meh"}, {"comment": "x"}, {"rating": "up", "comment": "x" * 5000}):
        assert guest.post(rating, json=bad).status_code == 422
    assert guest.post(rating, json={"rating": "down", "comment": "Wrong price."}).status_code == 200
    assert [each["comment"] for each in served.command("runs", "--json", "--rating", "down").json] == ["Wrong price."]
    guest.post(rating, json={"rating": None})
    assert served.command("runs", "--json", "--rating", "down").json == []


@pytest.mark.parametrize("token", ["", TOKENS["STUDIO_GUEST_TOKEN"]])
def test_a_guest_token_needs_a_different_one_for_the_owner(tmp_path, default_model, token):
    assert "needs a different STUDIO_TOKEN" in refusal(tmp_path, BOT, STUDIO_TOKEN=token)


@pytest.mark.parametrize(
    ("about", "before", "why"),
    [
        ("{customer}", [], "g>a: guests could choose {customer}"),
        ("{caller}", [node("s", "set", compute={"caller": "message"})], "g>s: it writes 'caller'"),
    ],
)
def test_no_guest_is_served_a_graph_in_which_they_could_choose_whose_facts_they_get(
    tmp_path, default_model, about, before, why
):
    assert why in refusal(tmp_path, remembering(about, *before))


ALL_AS_OWNER = node("parse", "function", code="def run(state):\n    return dict(caller='owner')")
NARROW = [{"from": "ENTRY", "to": "a", "keys": ["message"]}, {"from": "a", "to": "EXIT"}]


@pytest.mark.parametrize(
    "document",
    [
        remembering("{caller}"),
        remembering("{caller}", ALL_AS_OWNER),
        remembering("{caller}") | {"attributes": {"caller": "anonymous"}, "edges": NARROW},
    ],
)
def test_each_guest_has_facts_of_their_own(share, server, document):
    served = share(document)
    ann, server.script = served.guest(), [calls(("remember", {"fact": "Has gout."}))]
    assert [run(each).status_code for each in (ann, ann, served.guest())] == [200] * 3
    assert ["gout" in json.dumps(request) for request in server.requests[2:]] == [True, False]


def test_openais_user_names_the_caller_for_the_owner_alone(share, server):
    served, server.script = share(remembering("{caller}")), [calls(("remember", {"fact": "Has gout."}))]
    asking = [(served.owner, "ann"), (served.owner, "ann"), (served.owner, "bob"), (served.guest(), "ann")]
    server.answer = lambda _: "Hi."
    replies = [client.post("/v1/chat/completions", json={**CHAT, "user": user}).json() for client, user in asking]
    assert ["gout" in json.dumps(request) for request in server.requests[2:]] == [True, False, False]
    assert {each["choices"][0]["message"]["content"] for each in replies} == {"Hi."}


def test_a_graph_that_reads_no_caller_is_not_sent_openais_user(share, server):
    share(BOT).owner.post("/v1/chat/completions", json={**CHAT, "user": "ann"})
    assert server.said(0, "user") == "Hello"


def test_the_pages_routes_give_a_guest_nothing_of_anothers(share, server):
    served, sha = share(BOT), hashlib.sha256(b"I have gout.").hexdigest()
    ann, bob = served.guest(), served.guest()
    hers = run(ann, **HELLO, thread="t", attachments=["data:text/plain;name=a.txt,I%20have%20gout."]).json()["id"]
    stored_as = served.command("runs", "--json").json[0]["thread"]
    listed = [each.get("/page/runs", params={"graph": "g", "thread": "t"}) for each in (ann, bob)]
    assert [len(each.json()) for each in listed] == [1, 0] and "Secret" not in listed[0].text
    assert [bob.get("/page/runs", params={"graph": "g", "thread": name}).json() for name in ("", stored_as)] == [[], []]
    tried = (f"/page/runs/{hers}", f"/page/runs/{hers}/files/{sha}", "/page/inbox")
    assert [bob.get(path).status_code for path in tried] == [404, 403, 403]

    naming = f"Read [a.txt](file:{sha})"
    his = run(bob, input={"message": naming}, thread=stored_as).json()["id"]
    bob.post("/v1/chat/completions", json={**CHAT, "messages": [{"role": "user", "content": naming}]})
    mcp(bob, "tools/call", name="g", arguments={"message": naming})
    assert ["gout" in json.dumps(request) for request in server.requests] == [True, False, False, False]
    assert bob.get(f"/runs/{his}/files/{sha}").status_code == 404


def test_the_page_is_small_and_may_load_nothing(share):
    page = share(BOT).guest({}).get("/")
    assert len(page.content) < 100_000 and "Secret" not in page.text
    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "img-src data: blob:;" in policy


def test_code_that_reads_the_caller_is_told_who_it_is(share):
    served = share(graph([node("f", "function", code="def run(state):\n    return {'message': state.get('caller')}")]))
    ann, bob, owner = (run(each).json()["reply"] for each in (served.guest(), served.guest(), served.owner))
    assert ann != bob and ann.startswith("guest-") and owner == "owner"


def test_no_tool_enters_the_folders_that_another_graphs_guests_left(share, server, tmp_path):
    (theirs := tmp_path / "workspace/.guests/guest-1").mkdir(parents=True)
    (theirs / "a.txt").write_text("gout")
    server.script = [calls(("search_files", {"pattern": "."}), ("read_file", {"path": ".guests/guest-1/a.txt"})), "Hi"]
    run(share(with_files(read_only=True)).guest())
    assert "gout" not in (sent := json.dumps(server.requests[1])) and "the guests' own folders" in sent


@pytest.mark.parametrize("order", [1, -1])
def test_what_one_graph_writes_and_another_reads_is_refused_too(tmp_path, order):
    (command := Command(tmp_path, **TOKENS)).write(FILE, graph([writing()]))
    command.write("h.graph.json", graph([node("l", "list_files", folder="desk")]) | {"name": "h"})
    assert "is read again" in command("serve", *[FILE, "h.graph.json"][::order], "--port", "0", status=2).stderr
