import json
import webbrowser

import keyring
import pytest
from keyring.backends import null

from studio.cli import main
from tests.support.agents import agent
from tests.support.graphs import graph
from tests.support.model_server import calls
from tests.support.oauth_server import OAuthServer, browse


@pytest.fixture
def private(tmp_path, monkeypatch, default_model):
    monkeypatch.setattr(webbrowser, "open", browse)
    monkeypatch.chdir(tmp_path)
    with OAuthServer() as made:
        document = graph([agent(tools=[{"$shared": "crm"}])], resources={"crm": {"type": "mcp", "url": made.url}})
        (tmp_path / "g.graph.json").write_text(json.dumps(document))
        yield made


def test_a_sign_in_is_asked_for_kept_renewed_and_ended(private, server, capsys, memory_keyring, studio_home):
    def run():
        server.script = [calls(("who", {})), "done"]
        return main(["run", "g.graph.json", "--set", "message=hi"])

    assert run() == 1 and "g.graph.json crm`" in capsys.readouterr().err
    assert main(["login", "g.graph.json", "crm"]) == 0 and run() == 0
    (first,), said = private.access, server.requests[-1]["messages"][-1]["content"]
    assert "the holder of" in said and first not in said and first in str(memory_keyring.passwords)
    assert not [file for file in studio_home.rglob("*") if file.is_file() and first.encode() in file.read_bytes()]

    private.access.clear()
    assert run() == 0 and next(iter(private.access)) in str(memory_keyring.passwords)
    private.access.clear()
    private.refresh.clear()
    assert run() == 1 and "studio login" in capsys.readouterr().err

    assert main(["login", "g.graph.json", "crm"]) == 0 and run() == 0
    assert main(["login", "g.graph.json", "crm", "--sign-out"]) == 0
    assert not private.access and not memory_keyring.passwords and run() == 1


def test_a_sign_in_that_fails_says_why(private, capsys):
    private.declines = True
    assert main(["login", "g.graph.json", "crm"]) == 2 and "access_denied" in capsys.readouterr().err
    assert main(["login", "g.graph.json", "cram"]) == 2 and "'crm'" in capsys.readouterr().err
    keyring.set_keyring(null.Keyring())
    assert main(["login", "g.graph.json", "crm"]) == 2 and "no keyring" in capsys.readouterr().err
