import json
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from tests.support.command import FILE, Command
from tests.support.graphs import calc, graph, node, stored
from tests.support.model_server import Stream, endless

DOUBLE = graph([calc("a", twice="count * 2")], inputs={"count": "integer"})
BOT = graph([node("bot", "agent", max_retries=0)])
HI = {"message": "hi"}


def events(response):
    lines = response.text.splitlines()
    ids = [line[4:] for line in lines if line.startswith("id: ")]
    return dict(zip(ids, [json.loads(line[6:]) for line in lines if line.startswith("data: ")], strict=True))


def test_a_run_fits_the_openapi_document_and_bad_requests_are_named(serve):
    served = serve(DOUBLE, "--max-body", "200")
    document = served.http.get("/openapi.json").json()
    run = served.run(input={"count": 4}).json()
    jsonschema.validate(run, {**document, "$ref": "#/components/schemas/Run"})
    assert (run["output"]["twice"], served.show(run)) == (8, run)
    body = document["paths"]["/graphs/g/runs"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["properties"]["input"]["required"] == ["count"]
    for content, status, word in [
        ('{"input": {"count": "x"}}', 422, "count"),
        ('{"input": {"count": 1}, "vars": {}}', 422, "vars"),
        ('{"input": {"count": 1}, "thread": ""}', 422, "thread"),
        ('{"input": ', 422, "the request"),
        (" " * 201, 413, "200"),
        (iter([b" " * 150] * 2), 413, "200"),
    ]:
        reply = served.http.post("/graphs/g/runs", content=content)
        assert (reply.status_code, word in reply.json()["error"]["message"]) == (status, True)


def test_callers_see_no_run_of_the_window_and_no_secret_or_traceback(serve, server):
    private, _ = stored(DOUBLE, {"count": 1})
    code = "import studio\ndef run(state):\n    raise ValueError(studio.secret('API_KEY'))"
    served = serve(graph([node("a", "function", code=code)]), API_KEY="hunter2-hunter2")
    failed = served.run()
    told = failed.text + served.http.get(f"/runs/{failed.json()['id']}/events").text
    assert (failed.status_code, failed.headers["x-should-retry"]) == (500, "false")
    assert "ValueError" in told
    assert not any(word in told for word in ("hunter2", "traceback"))
    assert served.http.get(f"/runs/{private}").status_code == 404


def test_one_key_is_one_run_at_once_and_after_a_restart(serve, server):
    served, key = serve(BOT), {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: served.run(key, input=HI).json()["id"], range(6)))
    served.kill()
    served.start()
    assert ({served.run(key, input=HI).json()["id"]}, len(server.requests)) == (ids, 1)
    assert served.run(key, input={"message": "other"}).status_code == 422


def test_text_streams_live_without_a_secret_and_ids_hold_once_it_is_stored(serve, server):
    hold = threading.Event()
    server.script = [Stream(["my key is sk-secret", "-0123456789 ok"], hold=hold, delay=0.05)]
    served = serve(BOT, OPENAI_API_KEY="sk-secret-0123456789")
    path, lines = f"/runs/{served.run(input=HI, wait=False).json()['id']}/events", []
    with served.http.stream("GET", path) as stream:
        for line in stream.iter_lines():
            lines.append(line)
            if " ok" in line:
                hold.set()
    live = events(type("Read", (), {"text": "\n".join(lines)}))
    assert "".join(each["text"] for each in live.values() if each["event"] == "text") == "my key is [secret] ok"
    logged = {key: each["event"] for key, each in live.items() if "-" not in key}
    later = events(served.http.get(path, headers={"Last-Event-ID": "2-1"}))
    assert {key: each["event"] for key, each in later.items()} == dict(list(logged.items())[2:])


def test_runs_past_the_limit_queue_and_then_are_refused(serve, server):
    server.script = [endless("a")]
    served = serve(BOT, "--max-runs", "1")
    first, second, third = (served.run(input=HI, wait=False) for _ in range(3))
    assert (first.status_code, second.status_code, third.status_code) == (202, 202, 429)
    assert served.until(lambda: len(server.requests)) == 1
    assert served.http.post(f"/runs/{first.json()['id']}/stop").json()["status"] == "stopped"
    assert served.ended(second.json())["status"] == "done"


def test_threads_and_budgets(serve):
    served = serve(graph([node("a", "agent"), calc("n", turns="get('turns', 0) + 1")], keep=["turns"]))
    assert [served.run(input=HI, thread=name).json()["output"]["turns"] for name in "aab"] == [1, 2, 1]
    served = serve(graph([node("a", "agent"), node("b", "agent")]), "--max-tokens", "5")
    assert "budget" in served.run(input=HI).json()["error"]


def test_a_question_is_answered_once_or_stopped(serve):
    served = serve(graph([node("ok", "barrier", prompt="Send?", choices=["yes", "no"], output="verdict")]))
    answered, stopped = (served.run().json() for _ in range(2))
    path = f"/runs/{answered['id']}/answers"
    bodies = [{}, {"span": "g>other", "answer": "yes"}, {"answer": "NO"}, {"answer": "yes"}]
    assert [served.http.post(path, json=body).status_code for body in bodies] == [422, 422, 200, 409]
    assert served.show(answered)["output"] == {"verdict": "no"}
    assert served.http.post(f"/runs/{stopped['id']}/stop").json()["status"] == "stopped"


@pytest.mark.parametrize(("token", "headers", "status"), [
    ("", {"Origin": "https://page.example"}, 403), ("", {"Origin": "null"}, 403), ("", {"Host": "page.example"}, 403),
    ("open-sesame", {}, 401), ("open-sesame", {"Authorization": "Bearer open"}, 401),
    ("open-sesame", {"Authorization": "bearer open-sesame", "Host": "page.example"}, 200),
])  # fmt: skip
def test_who_may_call(serve, token, headers, status):
    served = serve(DOUBLE, STUDIO_TOKEN=token)
    assert served.run(headers, input={"count": 1}).status_code == status
    assert served.http.get("/health").status_code == 200


def test_an_open_port_needs_a_token(tmp_path):
    studio = Command(tmp_path)
    studio.write(FILE, DOUBLE)
    assert "STUDIO_TOKEN" in studio("serve", FILE, "--host", "0.0.0.0", status=2).stderr


def test_a_server_that_is_a_trial_acts_on_nothing(serve):
    pay = node("pay", "function", code="def run(state):\n    1 / 0", side_effects=True, stand_in={"receipt": 0})
    assert serve(graph([pay]), "--trial").run(input={}).json()["output"] == {"receipt": 0}
