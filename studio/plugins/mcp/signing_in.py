"""OAuth for MCP servers. The SDK does the protocol, and the system's keyring holds the tokens."""

import contextlib
import functools
import hashlib
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx2
from filelock import FileLock
from mcp.client import oauth

from studio.sdk import Host, StudioError
from studio.sdk.helpers import causes, in_thread, is_loopback, public_url

_LOCK_SECONDS = 8


class _Store(oauth.InMemoryOAuthStore):
    """What lasts only through one sign-in stays in memory. The SDK's records carry their own version."""

    def __init__(self, url: str, host: Host) -> None:
        super().__init__()
        self._host, self._name = host, hashlib.sha256(url.encode()).hexdigest()[:32]
        self._entry = f"MCP sign-in {self._name}"

    @property
    def _mark(self) -> Path:
        """Without this empty file the keyring is left alone, as it may ask to be unlocked."""
        return self._host.data_folder() / "mcp" / self._name

    async def get(self, key: oauth.StoreKey) -> str | None:
        return await (in_thread(self._read) if key.kind == "tokens" else super().get(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != "tokens":
            return await super().compare_and_set(key, expected, value, ttl)
        return await in_thread(lambda: self._replace(expected, value))

    def _read(self) -> str | None:
        with contextlib.suppress(StudioError):  # The host keeps no data.
            return self._masked(self._host.stored_key(self._entry)) if self._mark.exists() else None
        return None

    def _replace(self, expected: str | None, value: str | None) -> bool:
        """Locked, since a refresh token may work only once, and other processes use it too."""
        with FileLock(self._mark.with_suffix(".lock"), timeout=_LOCK_SECONDS):
            if self._read() != expected:
                return False
            self._host.store_key(self._entry, self._masked(value) or "")
            self._mark.touch() if value else self._mark.unlink(missing_ok=True)
        return True

    def _masked(self, stored: str | None) -> str | None:
        if stored and (tokens := oauth.StoredTokens.model_validate_json(stored).tokens):
            for secret in filter(None, (tokens.access_token, tokens.refresh_token)):
                self._host.secrets.add(secret)
        return stored


def auth_for(url: str, host: Host, handler: oauth.AuthorizationHandler | None = None) -> oauth.UserAuth:
    """Sends and refreshes the stored tokens. Without a `handler` it asks nobody to sign in."""
    client = functools.partial(httpx2.AsyncClient, trust_env=not is_loopback(httpx2.URL(url).host))
    app = oauth.OAuthApp(
        "Agent Graph Studio", store=_Store(url, host), authorization_handler=handler, http_client_factory=client
    )
    return app.auth(url, user_id="local")


async def sign_in(url: str, host: Host, show: Callable[[str], None]) -> None:
    async def open_url(address: str) -> None:
        show(address)

    try:  # Before the user goes to the trouble.
        for value in ("a test", ""):
            await in_thread(functools.partial(host.store_key, "MCP sign-in", value))
    except StudioError:
        raise StudioError(
            "this system has no keyring to keep a sign-in in. Send a token in `headers` instead"
        ) from None
    with _explained(f"could not sign in to {public_url(url)}"):
        await auth_for(url, host, functools.partial(oauth.authorize_in_browser, open_url=open_url)).authorize()


async def sign_out(url: str, host: Host) -> None:
    with _explained(f"could not sign out of {public_url(url)}"):
        await auth_for(url, host).delete_tokens()


async def is_signed_in(url: str, host: Host) -> bool:
    with _explained(f"the sign-in to {public_url(url)} cannot be read"):
        return (await auth_for(url, host).status()).state == "authorized"


def sign_in_fault(error: BaseException, url: str, host: Host) -> str:
    """What the user is to do, if the error comes from signing in."""
    fault = next((each for each in causes(error) if isinstance(each, oauth.OAuthError)), None)
    if fault is None:
        return ""
    if isinstance(fault, oauth.OAuthUnavailableError):
        return f"could not renew its sign-in: {fault}"
    resources = host.plan.resources if host.plan else []
    written = {str(each.config.get("url")): each.name for each in resources}
    with_vars = [name for text, name in written.items() if "${" in text]
    name = written.get(url) or (with_vars[0] if len(with_vars) == 1 else "RESOURCE")
    command = shlex.join(["studio", "login", str((host.plan and host.plan.root.place.file) or "FILE"), name])
    cause = "HTTP 401 Unauthorized" if fault.error_code != "insufficient_scope" else "it needs more rights"
    how = f"Choose “Sign in” in its form, or run `{command}`"
    return f"wants you to sign in ({cause}). {how}. If it takes a key instead, check its headers"


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except oauth.PreRegistrationRequiredError:
        raise StudioError(f"{what}: it takes only programs that it knows. Send a token in `headers` instead") from None
    except (oauth.OAuthError, ValueError, httpx2.InvalidURL) as error:
        raise StudioError(f"{what}: {error}") from error
