import plistlib
import shutil
import subprocess
import sys

import pytest

from studio.base.problems import StudioError
from studio.document.document import Document
from studio.exchange.service_files import Service
from studio.user.plans import plan_of
from studio.user.tokens import tokens_in
from tests.support.graphs import graph, node

GIVEN = {
    "STUDIO_MODEL": "small",
    "STUDIO_TOKEN": "hush1",
    "STUDIO_STORE": "postgresql://me:hush2@db/runs",
    "OPENAI_API_KEY": "hush3",
    "SHOP_PASSWORD": "hush4",
    "SHOP": '100% "$tea"',
    "UNUSED": "hush5",
}


@pytest.fixture
def service(tmp_path):
    model = {"type": "openai", "model_name": "${SHOP}", "api_key_env": "SHOP_PASSWORD"}
    (folder := tmp_path / "my 5% $HOME").mkdir()
    plan = plan_of(
        Document(
            graph([node("a", "agent", model={"$shared": "m"})], resources={"m": model}), file := folder / "g.graph.json"
        )
    )
    return Service.of(plan, file, [sys.executable, "serve", str(file)], GIVEN)


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
def test_it_has_the_variables_in_use_and_no_secret(service, system):
    text = service.file(system).text
    assert "hush" not in text and all(each in text for each in ("small", "postgresql://me@db/runs", "tea"))
    assert "OPENAI_API_KEY, SHOP_PASSWORD" in service.to_do[0] and "STUDIO_STORE" in service.to_do[1]


def test_launchd_gets_each_word_as_it_is(service):
    job = plistlib.loads(service.file("darwin").text.encode())
    assert (job["ProgramArguments"], job["EnvironmentVariables"]["SHOP"]) == (service.command, GIVEN["SHOP"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="it needs systemd")
def test_systemd_takes_the_unit(service, tmp_path):
    file = service.file("linux")
    assert '5%% $$HOME/g.graph.json"' in file.text and r'"SHOP=100%% \"$tea\""' in file.text
    (unit := tmp_path / file.path.name).write_text(file.text)
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert unit.name not in checked.stdout + checked.stderr


@pytest.mark.parametrize(
    "text", ["owner", "[]", '{"format": 2, "owner": "a", "guest": "b"}', '{"format": 1, "owner": ""}']
)
def test_a_file_that_holds_no_tokens_is_named_and_left_alone(tmp_path, text):
    (file := tmp_path / "tokens.json").write_text(text)
    with pytest.raises(StudioError, match=r"tokens\.json"):
        tokens_in(file)
    assert file.read_text() == text
