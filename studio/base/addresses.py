"""What models and tools both need to know of a server's address."""

import ipaddress
import math
import re
import time
from collections.abc import Mapping


def is_loopback(host: str) -> bool:
    """Whether `host` is this computer, which no proxy can reach."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def public_url(url: str) -> str:
    """The address without its login and query."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", url)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response's headers ask a client to wait."""
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        text = headers.get(name, "")
        try:
            seconds = float(text) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(text).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None
