import json
import random
import shlex

import pytest

from studio.base.problems import StudioError
from studio.plugins.web.curl import read_curl

URL = "https://api.shop.example/v1/orders"


@pytest.mark.parametrize(
    "command",
    [
        f"""curl -X POST {URL} -H "Content-Type: application/json" -d "{{\\"note\\": \\"it's \\$HOME é\\"}}" """,
        f"""$ curl -sSL \\\r\n  --url {URL} \\  \r\n  --json '{{"note": "it'\\''s $HOME é"}}' | jq .""",
        f"""curl '{URL}' -H 'Content-Length: 9' --data-raw $'{{"note": "it\\'s $HOME \\u00e9"}}' --compressed""",
        f"""curl.exe\N{NO-BREAK SPACE}-m 5 -XPOST {URL} --data='{{"note": "it\\u0027s $HOME é"}}'""",
        f"""curl ^"{URL}^" ^\n  --data-raw ^"^{{^\\^"note^\\^": ^\\^"it's ^$HOME é^\\^"^}}^" """,
    ],
)
def test_a_command_is_read_as_manuals_and_browsers_write_it(command):
    curl = read_curl(command, {})
    assert (curl.origin, curl.headers) == ("https://api.shop.example", {})
    assert curl.settings == {"path": "/v1/orders", "json": {"note": "it's $HOME é"}}


def test_any_body_survives_quoting():
    rng = random.Random(1)
    for _ in range(300):
        body = {"a": "".join(rng.choices("$'\"\\^` \nA{é😀|“", k=12))}
        written = json.dumps(body, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))
        assert read_curl(f"curl {URL} -d {shlex.quote(written)}", {}).settings["json"] == body


def test_a_query_is_taken_apart():
    curl = read_curl(f"curl -G “{URL}?tag=a&tag=b%20c” --data-urlencode “q=1 & 2”", {})
    assert curl.settings["query"] == {"tag": ["a", "b c"], "q": "1 & 2"}


def test_secrets_become_variables_and_never_one_that_holds_another():
    curl = read_curl(f'curl "{URL}?api_key=k1" -u ann:pw -H "X-Team: $TEAM"', {"SHOP_TOKEN": "for another server"})
    assert curl.headers == {"Authorization": "Basic ${SHOP_TOKEN2}", "X-Team": "${TEAM}"}
    assert curl.base_url(curl.origin) == "https://api.shop.example?api_key=${SHOP_API_KEY}"
    assert curl.variables == {"SHOP_API_KEY": "k1", "SHOP_TOKEN2": "YW5uOnB3", "TEAM": ""}
    assert read_curl("curl $BASE/orders", {}).origin == "${BASE}"
    assert read_curl(f"""curl {URL} -d '{{"key": "sk-0a1b2c3d"}}'""", {}).shows_a_secret


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "starts with curl"),
        ("curl -s", "no address"),
        (f"curl '{URL}", "no closing quotation"),
        (f"curl -k {URL}", "nothing like -k"),
        (f"curl {URL} -d a=1", "only JSON"),
        (f"curl {URL} -d @body.json", "only JSON"),
        (f"curl {URL} -d $'\\x'", "cannot be read"),
        (f"curl {URL} -H", "expected one argument"),
        ("curl http://[", "not a web address"),
    ],
)
def test_what_cannot_be_taken_whole_is_refused(command, cause):
    with pytest.raises(StudioError, match=cause):
        read_curl(command, {})
