import json
import shutil
import ssl
import subprocess

import pytest

from studio.plugins.openai.address import AddressError, parse_address
from studio.plugins.openai.model import OpenAIModel
from studio.sdk.plan import PlannedResource
from studio.sdk.resource import Need
from tests.support.agents import agent
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node
from tests.support.model_server import ModelServer

KEY = "sk-marker-0815"


@pytest.mark.parametrize(
    ("pasted", "url"),
    [
        ("localhost:11434", "http://localhost:11434/v1"),
        (" HTTPS://Example.COM:443/v1/chat/completions/ ", "https://example.com/v1"),
        ("example.com", "https://example.com/v1"),
        ("http://[::1]:8080/v1/models", "http://[::1]:8080/v1"),
        ("https://me:secret@example.com/v1beta/openai/?key=k", "https://example.com/v1beta/openai"),
    ],
)
def test_an_address_has_one_spelling(pasted, url):
    assert parse_address(pasted).url == parse_address(url).url == url


@pytest.mark.parametrize("pasted", ["", "ftp://example.com", "http://", "http://x:port", "two words", "http://[::1"])
def test_what_is_no_address_is_refused(pasted):
    with pytest.raises(AddressError):
        parse_address(pasted)


@pytest.mark.parametrize(
    ("served", "pasted"),
    [
        ("/v1", ""),
        ("/v1", "/v1/chat/completions"),
        ("/v1", "/chat/completions"),
        ("", "/chat/completions"),
        ("/api/v1", "/api/"),
        ("/openai", "/openai?api-version=1"),
    ],
)
async def test_a_base_url_works_as_it_was_pasted(bench, served, pasted):
    with ModelServer(["found"], prefix=served) as server:
        bench.model["base_url"] = f"127.0.0.1:{server.server_port}{pasted}"
        assert (await bench.ask(max_retries=0)).output == {"message": "found"}
    assert server.paths[-1].partition("?")[2] == pasted.partition("?")[2]


async def test_the_named_variable_beats_the_stored_key(bench, server):
    bench.stored_keys[server.url] = "stored-key"
    await bench.ask()
    bench.model["api_key_env"] = "MY_KEY"
    bench.environment["MY_KEY"] = f"{KEY}\n"
    await bench.ask()
    assert [each["Authorization"] for each in server.headers] == ["Bearer stored-key", f"Bearer {KEY}"]


async def test_the_ambient_key_and_headers_go_only_to_the_ambient_server(bench, server, monkeypatch):
    with ModelServer() as other:
        ambient = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": other.url, "OPENAI_ORG_ID": f"org-{KEY}"}
        bench.environment = ambient | {"OPENAI_CUSTOM_HEADERS": f"X-Gateway: {KEY}\nauthorization: {KEY}"}
        for name, value in bench.environment.items():
            monkeypatch.setenv(name, value)
        bench.stored_keys[f"{other.url}/elsewhere"] = KEY
        await bench.ask()
        del bench.model["base_url"]
        await bench.ask()
    assert KEY not in str(server.headers[0]) and "Authorization" not in server.headers[0]
    assert (other.headers[0]["Authorization"], other.headers[0]["X-Gateway"]) == (f"Bearer {KEY}", KEY)


async def test_an_env_file_cannot_redirect_the_key_of_the_process(bench, server, monkeypatch):
    del bench.model["base_url"]
    bench.environment = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": server.url}
    await bench.ask()  # Both come from the .env file.
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    await bench.ask()
    assert [each["Authorization"] for each in server.headers] == [f"Bearer {KEY}", None]


@pytest.mark.parametrize("way", ["variable", "stored", "header", "broken"])
async def test_a_refused_key_is_in_no_message_or_event(bench, server, way):
    server.key = "another"
    bench.environment = {"K": KEY, "BROKEN": f"{KEY}\nmore"}
    bench.stored_keys = {server.url: KEY} if way == "stored" else {}
    bench.model |= {
        "variable": {"api_key_env": "K"},
        "header": {"headers": {"authorization": "Bearer ${K}"}},
        "broken": {"api_key_env": "BROKEN"},
    }.get(way, {})
    result = await bench.ask()
    assert ("line break" if way == "broken" else "401: Incorrect API key: Bearer [secret]") in result.error
    assert KEY not in json.dumps([event.to_json() for event in result.events]) + repr(result.outcome)


def test_a_key_in_place_of_its_variable_is_refused_without_repeating_it(bench):
    plan = bench.plan(
        agent(model={"$shared": "m"}), resources={"m": {"type": "openai", "model_name": "m", "api_key_env": KEY}}
    )
    said = " ".join(map(str, plan.errors))
    assert "not the key itself" in said and KEY not in said
    assert KEY not in repr(OpenAIModel(model_name="m", api_key=KEY).config)


def test_a_model_reports_its_host_and_variable_without_secrets():
    config = {"model_name": "m", "base_url": f"https://me:{KEY}@example.com?key={KEY}", "api_key_env": "K"}
    needs = set(OpenAIModel.needs(PlannedResource("m", OpenAIModel, config)))
    assert needs == {Need("variable", "K"), Need("host", "https://example.com/v1")}


async def test_a_proxy_is_used_but_not_for_this_computer(bench, server, monkeypatch):
    with ModelServer(["by proxy"]) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        proxy.prefix = "http://models.invalid/v1"
        assert (await bench.ask()).output != {"message": "by proxy"}
        bench.model["base_url"] = proxy.prefix
        assert (await bench.ask()).output == {"message": "by proxy"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_server_is_trusted_only_with_a_known_certificate(tmp_path):
    words = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    words += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with ModelServer(["safe"]) as secure:
        secure.get_request = lambda: (context.wrap_socket(secure.socket.accept()[0], server_side=True), ("", 0))
        variables = {"STUDIO_MODEL": "mock", "OPENAI_BASE_URL": secure.url.replace("http", "https")}
        doubting, trusting = Command(tmp_path, **variables), Command(tmp_path, **variables, SSL_CERT_FILE="cert.pem")
        doubting.write(FILE, graph([node("a", "agent", max_retries=0)]))
        assert "certificate" in doubting("run", FILE, "--set", "message=hi", status=1).stderr
        assert trusting("run", FILE, "--set", "message=hi").json == {"message": "safe"}
