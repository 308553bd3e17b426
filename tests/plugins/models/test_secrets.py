"""Only real secrets are masked."""

import keyring
import pytest

from studio.base.problems import StudioError
from studio.document.secrets import url_secrets
from studio.user.settings import store_key, stored_key


@pytest.mark.parametrize(
    ("header", "variable", "value", "is_secret"),
    [
        ("X-Team", "TEAM", "research", False),
        ("X-Team", "TEAM", "Basic research", False),
        ("X-Project", "PROJECT", "climate-report-20260304", False),
        ("X-Project", "PROJECT", "MyResearchAppForTheWeb", False),
        ("HTTP-Referer", "SITE", "https://example.com/a1b2c3d4", False),
        ("X-Tenant-Id", "TENANT", "3f2b8c1e-9a4d-4e7b-8c2a-1d5e6f7a8b9c", False),
        ("X-Authors", "AUTHORS", "the editors", False),
        ("Idempotency-Key", "CACHE_KEY", "nightly", False),
        ("X-Api-Key", "A", "sunshine", True),
        ("X-Team", "TEAM_TOKEN", "sunshine", True),
        ("X-Gateway", "A", "Bearer abc-123", True),
        ("X-Gateway", "A", "sk-live-4711", True),
        ("X-Gateway", "A", "9f8a7c6b5d4e3f2a1b0c", True),
    ],
)
async def test_a_header_is_masked_only_if_it_is_a_credential(bench, server, header, variable, value, is_secret):
    bench.environment = {variable: value}
    bench.model["headers"] = {header: f"${{{variable}}}"}
    server.script = [f"about {value}"]
    assert ("[secret]" in (await bench.ask()).notes("reply")[0]["text"]) == is_secret
    assert server.headers[0][header] == value


def test_a_user_name_in_a_url_is_no_secret():
    assert url_secrets("postgres://research@localhost/db") == []
    assert "sunshine" in url_secrets("postgres://research:sunshine@localhost/db")


def test_any_error_of_the_keyring_means_no_key(monkeypatch):
    def fail(*_):
        raise type("error", (Exception,), {})(1312, "CredRead")

    for name in ("get_password", "set_password", "delete_password"):
        monkeypatch.setattr(keyring, name, fail)
    assert stored_key("https://a.example/v1") is None
    store_key("https://a.example/v1", "")
    with pytest.raises(StudioError, match="no usable keyring"):
        store_key("https://a.example/v1", "sk-1")
