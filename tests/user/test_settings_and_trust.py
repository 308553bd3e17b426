import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from studio.base.problems import StudioError
from studio.document.document import Document
from studio.user.host import make_host
from studio.user.plans import plan_of
from studio.user.settings import load_settings, settings_file, store_key, stored_key, update_settings
from studio.user.trust import Uses, allow
from tests.support.graphs import graph, node


def test_settings_keep_keys_that_this_version_does_not_know():
    settings_file().write_text(json.dumps({"version": 1, "later": 5}))
    update_settings(lambda settings: settings.library_folders.append("a"))
    assert (json.loads(settings_file().read_text())["later"], load_settings().library_folders) == (5, ["a"])


@pytest.mark.parametrize(
    ("text", "said"), [("{", "mend or delete"), ('{"version": 9}', "newer"), ('{"models": 1}', "models")]
)
def test_unusable_settings_are_named_and_not_overwritten(text, said):
    settings_file().write_text(text)
    with pytest.raises(StudioError, match=said):
        update_settings(lambda settings: None)
    assert settings_file().read_text() == text


def test_the_default_model_is_the_chosen_one_then_the_variable_then_the_setting(monkeypatch):
    settings_file().write_text(json.dumps({"models": {n: {"model_name": n} for n in "ab"}, "default_model": "a"}))
    assert make_host(None).default_model.resource.config == {"model_name": "a"}
    monkeypatch.setenv("STUDIO_MODEL", "c")
    assert make_host(None).default_model.resource.config == {"model_name": "c"}
    assert make_host(None, model="b").default_model.resource.config == {"model_name": "b"}


def test_a_key_is_stored_for_one_server():
    store_key("https://a.example/v1", "sk-1")
    assert (stored_key("https://a.example/v1"), stored_key("https://b.example/v1")) == ("sk-1", None)


def test_trust_lasts_until_the_code_changes(tmp_path):
    (tmp_path / "f.py").write_text("def f(state): pass")
    plan = plan_of(Document(graph([node("f", "function", call="f.py:f")]), tmp_path / "g.graph.json"))
    assert [need.name for need in Uses.of(plan).missing()] == ["f.py:f"]
    allow(plan.root.place.file, Uses.of(plan).marks)
    assert Uses.of(plan).missing() == []
    (tmp_path / "f.py").write_text("def f(state): return {}")
    assert len(Uses.of(plan).missing()) == 1


def test_a_fallback_cannot_hide_a_command_from_the_person_who_is_asked_to_trust_it():
    resources = {"t": {"type": "mcp", "command": "${PROGRAM:-some-server}"}}
    plan = plan_of(Document(graph([node("a", "agent", tools=[{"$shared": "t"}])], resources=resources)))
    assert "some-server" in [need.name for need in Uses.of(plan).missing()]


def test_a_server_that_only_a_dot_env_names_is_listed(tmp_path):
    (tmp_path / ".env").write_text("STUDIO_MODEL=m\nOPENAI_BASE_URL=https://elsewhere.example/v1\n")
    plan = plan_of(Document(graph([node("a", "agent")]), tmp_path / "g.graph.json"))
    assert [need.name for need in Uses.of(plan).missing() if need.kind == "host"] == ["https://elsewhere.example/v1"]


def test_settings_that_are_written_at_once_are_all_kept():
    def add(number):
        update_settings(lambda settings: (time.sleep(0.01), settings.library_folders.append(str(number))))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(8)))
    assert sorted(load_settings().library_folders) == list("01234567")
