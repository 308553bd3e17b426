"""Only the test's own servers are contacted. Other addresses are classed without connecting."""

import gzip
import json

import pytest

from studio import WebTools
from studio.plugins.web.pages import MAX_PAGE_BYTES, is_public
from tests.support.agents import agent
from tests.support.command import FILE, Command
from tests.support.graphs import graph
from tests.support.model_server import calls
from tests.support.web_server import WebServer

HTML, KEY = {"Content-Type": "text/html"}, "quince-and-plum"


@pytest.fixture
def use(bench, server):
    async def run(tool, arguments, **config):
        server.script = [calls((tool, arguments)), "done"]
        assert (await bench.ask(resources={"w": {"type": "web", **config}}, tools=[{"$shared": "w"}])).output
        return server.requests[-1]["messages"][-1]["content"]

    return run


@pytest.fixture
def read(use, web):
    return lambda part=1, **config: use("read_page", {"url": f"{web.url}/a/b", "part": part}, allow=[web.url], **config)


def test_addresses_are_classed():
    inner = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.9 100.64.0.1 224.0.0.1 192.0.0.192 240.0.0.1"
    for each in inner.split():
        a, b, c, d = map(int, each.split("."))
        spellings = (each, f"::ffff:{each}", f"64:ff9b::{each}", f"::{each}", f"2002:{a:x}{b:02x}:{c:x}{d:02x}::")
        assert not any(map(is_public, spellings)), each
    assert not any(map(is_public, ("::1", "::", "fe80::1%lo", "fd00::1", "fec0::1", "ff02::1", "2001::1", "0x7f.1")))
    assert all(map(is_public, ("93.184.216.34", "::ffff:93.184.216.34", "64:ff9b::5db8:d822", "2606:2800::1")))


@pytest.mark.parametrize("host", ["127.0.0.1", "LocalHost", "2130706433", "127.1", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_this_computer_is_refused_in_any_spelling(use, web, host):
    said = await use("read_page", {"url": f"http://{host}:{web.server_port}/"})
    assert not web.seen and ("not public" in said or "no valid address" in said)


async def test_a_redirect_is_checked_too_and_no_proxy_is_used(read, web, monkeypatch, tmp_path):
    with WebServer() as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        for onward, words in ((other.url, "not public"), (tmp_path.as_uri(), "only http")):
            web.script = [(302, b"", {"Location": "c"}), (307, b"", {"Location": onward})]
            assert words in await read()
        assert web.seen[1].path == "/a/c" and not other.seen
    web.script = [(302, b"", {"Location": "c"})] * 9
    assert "redirected more than" in await read()


async def test_a_page_becomes_markdown_with_links_that_can_be_followed(read, web):
    page = '<meta charset="koi8-r"><script>x()</script><h1>Чай</h1><a href="c">more</a>'
    web.script = [(200, page.encode("koi8-r"), HTML)]
    assert await read() == f"# Чай\n\n[more]({web.url}/a/c)"


async def test_a_long_page_comes_in_parts(read, web):
    web.script = [(200, b"word " * 5000 + b"end")] * 3
    assert "part 1 of 2" in await read() and "end" in await read(2) and "from 1 to 2" in await read(3)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((404, b"gone"), "answered 404"),
        ((200, b"", HTML), "has no text"),
        ((200, b"\x89PNG", {"Content-Type": "image/png"}), "not text, but image/png"),
        ((200, bytes(range(256)), {"Content-Type": "application/octet-stream"}), "cannot be read as text"),
        ((200, gzip.compress(b" " * (MAX_PAGE_BYTES + 1), 1), {"Content-Encoding": "gzip"}), "too large"),
        ((None, 5), "timed out"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
async def test_the_model_is_told_of_a_page_that_cannot_be_read(read, web, reply, words):
    web.script = [reply]
    assert words in await read(timeout=30 if reply[0] else 0.3)


@pytest.mark.parametrize(
    ("service", "path", "header"),
    [
        ("searxng", "/search?q=tea%20%26%20cake&format=json", None),
        ("Brave", "/search?q=tea%20%26%20cake&count=8", "X-Subscription-Token"),
        ("tavily", "/search", "Authorization"),
    ],
)
async def test_each_service_is_asked_in_its_own_way(use, web, bench, service, path, header):
    bench.environment = {f"{service.upper()}_API_KEY": KEY}
    hit = {"title": "Tea", "url": "https://tea.example"}
    brave = {"web": {"results": [{**hit, "description": "<strong>Hot</strong> &amp; sweet"}]}}
    web.script = [(200, brave if service == "Brave" else {"results": [{**hit, "content": "Hot & sweet"}]})]
    web.script += [(401, {"error": f"bad key {KEY}"}), (200, b"<html>")]
    said = [await use("search_web", {"query": "tea & cake"}, search=service, search_url=web.url) for _ in range(3)]
    assert said[0] == "Tea\nhttps://tea.example\nHot & sweet" and "401" in said[1] and "no list of results" in said[2]
    assert web.seen[0].path == path and (not header or (KEY in web.seen[0].headers[header] and KEY not in said[1]))
    assert service != "tavily" or json.loads(web.seen[0].body)["query"] == "tea & cake"


def test_a_replay_needs_neither_the_web_nor_the_key(tmp_path, server, default_model, web):
    resources = {"w": {"type": "web", "allow": ["127.0.0.1"], "search": "tavily", "search_url": web.url}}
    studio, run = Command(tmp_path), ("run", FILE, "--set", "message=hi")
    studio.write(FILE, graph([agent(tools=[{"$shared": "w"}])], resources=resources))
    assert "TAVILY_API_KEY" in studio(*run, status=1).stderr
    server.script = [calls(("read_page", {"url": web.url}), ("search_web", {"query": "tea"})), "done"]
    Command(tmp_path, TAVILY_API_KEY=KEY)(*run, "--record", "calls")
    assert studio(*run, "--replay", "calls").json["message"] == "done" and len(web.seen) == 2


def test_allow_takes_hosts_and_says_what_is_none():
    WebTools(allow=["Wiki.Internal", " localhost:80 ", "http://10.0.0.2/", "::1", "[::1]:80"])
    for entry in ("", "*.internal", "10.0.0.0/8", "a:port"):
        with pytest.raises(ValueError, match=r"no host|Port"):
            WebTools(allow=[entry])
