import asyncio
import json
import random
import time
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.graphs import box, failure, graph, node, output, play, resume_run, stored
from tests.support.web_server import WebServer


@pytest.fixture
def api():
    with WebServer() as made:
        yield made


def web(api, wrap=lambda send: send, settings=(), **config):
    resources = {"shop": {"type": "web_api", "base_url": f"{api.url}/v2/", **dict(settings)}}
    return graph([wrap(node("send", "http", api={"$shared": "shop"}, **config))], resources=resources)


def test_any_text_arrives_as_data(api):
    rng = random.Random(7)
    texts = ["x" + "".join(rng.choices("a/.?#&=% +é:@\\{}\n", k=8)) for _ in range(30)]
    each = web(api, lambda send: box("m", "map", [send], over="all", max_parallel=1), path="/a/{item}/b",
               query={"q": "{item}", "gone": "{none?}", "n": [1, True]}, json={"v": "{item}"})  # fmt: skip
    output(each, {"all": texts})
    for text, sent in zip(texts, api.seen, strict=True):
        url = urlsplit(sent.path)
        assert [unquote(part) for part in url.path.split("/")] == ["", "v2", "a", text, "b"]
        assert parse_qsl(url.query) == [("q", text), ("n", "1"), ("n", "true")]
        assert json.loads(sent.body) == {"v": text}
    assert len({sent.headers["Idempotency-Key"] for sent in api.seen}) == len(texts)


@pytest.mark.parametrize(
    ("config", "value", "cause"),
    [
        ({"path": "/a/{x}"}, "..", "another route"),
        ({"path": "/a/{x}"}, "", "another route"),
        ({"headers": {"X-Note": "{x}"}}, "a\r\nX-Admin: 1", "line break"),
    ],
)
def test_a_field_that_would_change_the_request_is_refused(api, config, value, cause):
    assert cause in failure(web(api, **config), {"x": value}) and api.seen == []


@pytest.mark.parametrize(("reply", "value"), [({"n": 1}, {"n": 1}), (7, 7), (b"007", "007"), (b"[1]", [1]), (b"", "")])
def test_a_reply_is_json_or_text(api, reply, value):
    api.script = [(200, reply)]
    assert output(web(api)) == {"response": value} and "Idempotency-Key" not in api.seen[0].headers


def test_a_refused_request_is_resumed_with_the_same_key(api):
    api.script = [(422, {"why": "no total"})]
    run_id, trace = stored(web(api, json={}))
    assert "422" in trace.error and "no total" in trace.error
    assert asyncio.run(resume_run(run_id).result()) == {"response": {"ok": True}}
    assert len({sent.headers["Idempotency-Key"] for sent in api.seen}) == 1


@pytest.mark.parametrize("reply", [(504, {}), (None, 1)])
def test_a_post_without_an_answer_is_not_repeated_unasked(api, reply):
    api.script = [reply]
    run_id, trace = stored(web(api, settings={"timeout": 0.3}, json={}, retries=2))
    assert (trace.status, asyncio.run(resume_run(run_id).execute()).status, len(api.seen)) == ("failed", "waiting", 1)


def test_a_dead_host_and_an_oversized_reply_are_named(api):
    api.script = [(200, b"x" * 16_000_001)]
    assert "limit of 16,000,000 bytes" in failure(web(api))
    with WebServer() as gone:
        pass
    assert "could not be reached" in failure(web(gone, json={}))


def test_a_redirect_is_followed_only_within_the_server(api):
    with WebServer() as other:
        api.script = [(302, {}, {"Location": "/moved"}), (302, {}, {"Location": other.url})]
        assert "a redirect to" in failure(web(api))
        assert ([sent.path for sent in api.seen], other.seen) == (["/v2/", "/moved"], [])


def test_a_dry_run_sends_nothing(api):
    assert play(web(api, json={}, stand_in={"id": 0}), dry_run=True).output == {"response": {"id": 0}}
    assert api.seen == []


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirected_post_is_not_sent_again(api, status):
    api.script = [(status, b"", {"Location": "/v2/7"})]
    assert "a redirect" in failure(web(api, json={"n": 1}, retries=2)) and len(api.seen) == 1


def test_a_retry_waits_as_it_is_told_or_is_not_made(api):
    api.script, began = [(429, b"", {"Retry-After": "0.3"})], time.monotonic()
    assert output(web(api, retries=1))["response"] == {"ok": True} and time.monotonic() - began >= 0.3
    api.script = [(503, b"", {"Retry-After": "3600"})]
    assert "a wait of 3600 s" in failure(web(api, retries=1)) and len(api.seen) == 3


@pytest.mark.parametrize(
    ("text", "encoding", "kind"),
    [
        ('<?xml version="1.0" encoding="KOI8-R"?><a>Да</a>', "koi8-r", "application/xml"),
        ("<!doctype html>\n<meta charset=windows-1250>Łódź", "cp1250", "text/html"),
        ("Zürich\r\n", "latin-1", "text/plain; charset=ISO-8859-1"),
        ("Zürich", "utf-16", "text/plain; charset=nonsense"),
    ],
)
def test_a_reply_is_read_in_the_encoding_that_it_declares(api, text, encoding, kind):
    api.script = [(200, text.encode(encoding), {"Content-Type": kind})]
    assert output(web(api))["response"] == text


@pytest.mark.parametrize("kind", ["image/png", "application/octet-stream"])
def test_a_reply_that_is_not_text_is_a_file(api, kind):
    api.script = [(200, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe", {"Content-Type": kind})]
    assert output(web(api))["response"]["size"] == 18
