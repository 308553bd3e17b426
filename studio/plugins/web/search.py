"""What each search service is asked, and how it answers."""

import html
import json
import re
from typing import NamedTuple

from studio.plugins.web.messages import Request, Response
from studio.sdk import ToolError

_RESULTS = 8


class Service(NamedTuple):
    url: str
    key_variable: str


SERVICES = {
    "searxng": Service("", ""),
    "brave": Service("https://api.search.brave.com/res/v1/web", "BRAVE_API_KEY"),
    "tavily": Service("https://api.tavily.com", "TAVILY_API_KEY"),
}


def search_request(service: str, query: str, key: str) -> Request:
    headers = {"Accept": "application/json"}
    if key:
        headers |= {"X-Subscription-Token": key} if service == "brave" else {"Authorization": f"Bearer {key}"}
    if service == "tavily":
        body = json.dumps({"query": query, "max_results": _RESULTS}).encode()
        return Request("POST", "search", (), headers | {"Content-Type": "application/json"}, body)
    option = ("count", str(_RESULTS)) if service == "brave" else ("format", "json")
    return Request("GET", "search", [("q", query), option], headers, None)


def search_results(service: str, response: Response) -> str:
    if response.status >= 400:
        is_off = service == "searxng" and response.status == 403
        cause = "json must be among its `search.formats`" if is_off else response.text[:300]
        raise ToolError(f"{service} answered {response.status}: {cause}")
    try:
        reply = response.value()
        results = (reply.get("web") or {"results": ()} if service == "brave" else reply)["results"][:_RESULTS]
        texts = [
            f"{_plain(each.get('title'))}\n{each['url']}\n{_plain(each.get('content') or each.get('description'))}"
            for each in results
        ]
    except (AttributeError, KeyError, TypeError):
        raise ToolError(f"{service} sent no list of results, but: {response.text[:300]}") from None
    return "\n\n".join(map(str.strip, texts)) or "Nothing was found."


def _plain(text: str | None) -> str:
    """Brave marks the words that matched."""
    return html.unescape(re.sub("</?strong>", "", text or ""))
