"""How quickly guests may ask. A cookie is easily dropped, so their network address is held to limits too."""

import ipaddress
import math
import time
from collections import OrderedDict

from starlette.requests import HTTPConnection

from studio.server.errors import RequestError
from studio.server.options import ServeOptions
from studio.server.visitors import visitor_of

_REMEMBERED = 50_000
_GUESTS_AT_AN_ADDRESS = 30
"""An address may be a whole office's, so it has the share of so many."""


class Rate:
    """For each key, up to `burst` at once, which come back at `each_minute`."""

    def __init__(self, each_minute: float, burst: float, what: str) -> None:
        self._each_second, self._burst, self._what = each_minute / 60, burst, what
        self._left: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def __contains__(self, key: str) -> bool:
        return key in self._left

    def take(self, key: str, amount: float = 1) -> None:
        now = time.monotonic()
        left, then = self._left.get(key, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._each_second) - amount
        if left < 0:
            wait = math.ceil(-left / self._each_second)
            raise RequestError(429, f"too many {self._what}; try again in {wait} s", retry_after=wait)
        self._left[key] = left, now
        self._left.move_to_end(key)
        if len(self._left) > _REMEMBERED:
            self._left.popitem(last=False)


class GuestRates:
    def __init__(self, options: ServeOptions) -> None:
        runs, largest, many = options.guest_rate, options.max_body + options.max_upload, _GUESTS_AT_AN_ADDRESS
        self._runs = Rate(runs, runs, "requests in a short time")
        self._runs_there = Rate(many * runs, many * runs, "requests from this network")
        # A crowd may arrive at once. After that, to come as a new guest each time is no quicker than to stay one.
        self._newcomers = Rate(runs, 12 * runs, "new guests from this network")
        self._requests = Rate(600, 600, "requests in a short time")
        self._requests_there = Rate(many * 600, 3000, "requests from this network")
        self._bytes_there = Rate(largest, 10 * largest, "uploads from this network")

    def take_request(self, request: HTTPConnection, size: int) -> None:
        self._requests.take(visitor_of(request))
        self._requests_there.take(address := _address_of(request))
        self._bytes_there.take(address, size)

    def take_run(self, request: HTTPConnection) -> None:
        guest, address = visitor_of(request), _address_of(request)
        if guest not in self._runs:
            self._newcomers.take(address)
        self._runs.take(guest)
        self._runs_there.take(address)


def _address_of(request: HTTPConnection) -> str:
    """With IPv6, one machine has a whole network of addresses to choose from."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or int(address) >> 64)
