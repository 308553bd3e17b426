"""Who asks. A *visitor* is `guest-ID`, `owner-ID` for the owner's browser, or empty for the owner's programs."""

import hashlib
import secrets
from collections.abc import Mapping

from starlette.requests import HTTPConnection

from studio.user.guests import is_guest

COOKIE = "studio_visitor"
_COOKIE_SECONDS = 400 * 86_400


def visitor_of(request: HTTPConnection | None) -> str:
    """As the guard found. There is no request on standard input."""
    return "" if request is None else str(request.user)


def named(role: str, cookie: str) -> str:
    """The name is stored with runs and may be shown to a model, so the cookie must not follow from it."""
    return f"{role}-{hashlib.sha256(cookie.encode(errors='replace')).hexdigest()[:24]}"


def new_cookie(headers: Mapping[str, str]) -> tuple[str, str]:
    """Its value, and the header that sets it."""
    value, is_secure = secrets.token_hex(16), headers.get("x-forwarded-proto") == "https"
    return (
        value,
        f"{COOKIE}={value}; Path=/; Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Lax" + "; Secure" * is_secure,
    )


def own_name(visitor: str, name: str | None) -> str | None:
    """A guest's thread or idempotency key, as it is stored: no other guest's can be the same."""
    return f"{visitor}/{name}" if name and is_guest(visitor) else name
