"""What models and tools both need to know of a server's address."""

import ipaddress
import re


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
