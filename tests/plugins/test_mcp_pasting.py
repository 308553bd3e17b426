import json

import pytest

from studio import StudioError
from studio.plugins.mcp.pasting import PASTE_JSON

SERVER = '{"command": "npx", "args": ["-y", "@scope/server-files", "https://a.example//b"]}'
KEY = "sk-0a1b2c3d4e5f6g7h8i"


def read(text, environment=()):
    return PASTE_JSON.read(text, {}, dict(environment))


@pytest.mark.parametrize(
    "text",
    [
        f'{{"mcpServers": {{"files": {SERVER}}}}}',
        f'```json\n{{"mcp": {{"inputs": [], "servers": {{"files": {SERVER}, // more\n}}}}}}\n```',
        f'\ufeff"files": {SERVER},',
    ],
)
def test_it_is_read_as_readmes_show_it(text):
    assert read(text).resources == {"files": {"type": "mcp", **json.loads(SERVER)}}


@pytest.mark.parametrize(
    "server",
    [
        {"command": "x", "env": {"API_KEY": KEY}},
        {"command": "x", "args": ["--api-key", KEY]},
        {"command": "x", "args": [f"--token={KEY}"]},
        {"command": "x", "args": ["--header", f"Authorization: Bearer {KEY}"]},
        {"command": "x", "args": [f"postgresql://me:{KEY}@db.example/shop"]},
        {"url": f"https://a.example/mcp?api_key={KEY}"},
        {"serverUrl": "https://a.example/mcp", "headers": {"Authorization": f"Bearer {KEY}"}},
    ],
)
def test_a_secret_becomes_a_variable(server):
    pasted = read(json.dumps({"s": server}), {"API_KEY": "that of another server"})
    ((name, value),) = pasted.secrets.items()
    written = json.dumps(pasted.resources)
    assert value == KEY and KEY not in written and f"${{{name}}}" in written and name != "API_KEY"


@pytest.mark.parametrize("blank", ["<YOUR_TOKEN>", "your-key-here", "", "${input:gh-token}"])
def test_a_blank_to_fill_in_is_no_secret(blank):
    pasted = read(json.dumps({"command": "x", "env": {"GH_TOKEN": blank}}))
    assert pasted.resources["mcp"]["env"] == {"GH_TOKEN": "${GH_TOKEN}"} and pasted.secrets == {"GH_TOKEN": ""}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("npm i", "README"), ('{"a": ', "line 1"), ("{}", "no command"), ('{"command": "x", "args": 1}', "args")],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(StudioError, match=cause):
        read(text)
