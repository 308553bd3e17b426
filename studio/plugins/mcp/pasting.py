"""Reads the JSON with which an MCP server's README tells other programs how to start it."""

import json
import re
from collections.abc import Iterator, Mapping

from studio.sdk import Json, Paste, Pasted, PlannedResource, StudioError
from studio.sdk.helpers import (
    as_name,
    as_text,
    header_secrets,
    looks_like_a_secret,
    names_a_secret,
    unique_name,
    url_secrets,
)

_ADDRESSES = ("url", "serverUrl", "httpUrl")
_NOT_JSON = re.compile(r'("(?:\\.|[^"\\])*+")|//[^\n]*|/\*.*?\*/|,(?=\s*+[}\]])|```\w*', re.S)
_VARIABLE = re.compile(r"\$\{(?:env:|input:)?([\w-]+)\}")
_BLANK = re.compile(r"<.*>|.*(your|insert|replace|xxx|\.\.\.).*|", re.I)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.I)
_LONGEST = 100_000
_EXPECTED = 'Copy the JSON from the server\'s README, such as {"mcpServers": {…}}, and then choose this again.'


def _parsed(text: str) -> Json:
    """READMEs show it with comments and trailing commas, or as one entry without the braces around it."""
    if len(text) > _LONGEST:
        raise StudioError(_EXPECTED)
    text = text.lstrip("\ufeff")
    for _ in range(2):  # A comment may stand between a comma and its bracket.
        text = _NOT_JSON.sub(lambda found: found[1] or "", text).strip().rstrip(",")
    try:
        return json.loads(f"{{{text}}}" if text.startswith('"') else text)
    except (ValueError, RecursionError) as error:
        raise StudioError(f"This JSON cannot be read: {error}" if text[:1] in ("{", '"') else _EXPECTED) from None


def _servers(value: Json, name: str = "mcp") -> Iterator[tuple[str, Mapping[str, Json]]]:
    """Each program nests them under keys of its own."""
    if isinstance(value, dict) and any(isinstance(value.get(key), str) for key in ("command", *_ADDRESSES)):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _servers(inner, key)


class _Secrets:
    """A graph never holds one. A variable that holds another is not taken: that is not meant for this server."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.found: dict[str, str] = {}

    def named(self, text: str) -> str:
        """With each variable written as a graph writes it."""
        return _VARIABLE.sub(lambda found: self._variable(found[1], ""), text)

    def hidden(self, name: str, value: str) -> str:
        if _VARIABLE.search(value):
            return self.named(value)
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        secret = value.removeprefix(scheme)
        return scheme + self._variable(name, "" if _BLANK.fullmatch(secret) else secret)

    def _variable(self, name: str, secret: str) -> str:
        name = re.sub(r"\W+", "_", name, flags=re.A).strip("_").upper()
        if secret:
            name = unique_name(
                name, {key for key, held in {**self._environment, **self.found}.items() if held != secret}
            )
        self.found[name] = secret or self.found.get(name, "")
        return f"${{{name}}}"


def _resource(name: str, server: Mapping[str, Json], secrets: _Secrets) -> dict[str, Json]:
    if server.get("type") == "sse":
        raise StudioError(f"'{name}' speaks the older SSE transport. Use its streamable HTTP address, or its command.")
    written: dict[str, Json] = {"type": "mcp"}
    if isinstance(command := server.get("command"), str):
        written["command"] = secrets.named(command)
    else:
        url = secrets.named(next(server[key] for key in _ADDRESSES if isinstance(server.get(key), str)))
        written["url"] = _without_url_secrets(name, url, secrets)
    for key, kind in (("args", list), ("env", dict), ("headers", dict), ("cwd", str)):
        if not (given := server.get(key)):
            continue
        if not isinstance(given, kind):
            raise StudioError(f"The {key} of '{name}' must be {'an object' if kind is dict else f'a {kind.__name__}'}.")
        if key == "args":
            words = [as_text(each) for each in server[key]]
            written[key] = [_argument(name, *pair, secrets) for pair in zip(["", *words], words, strict=False)]
        elif key == "cwd":
            written[key] = secrets.named(server[key])
        else:
            start = f"{name}_" if key == "headers" else ""
            written[key] = {
                entry: secrets.hidden(start + entry, text)
                if any(each is not None for each in header_secrets({entry: text}))
                else _without_url_secrets(name, secrets.named(text), secrets)
                for entry, text in zip(server[key], map(as_text, server[key].values()), strict=True)
            }
    return written


def _argument(name: str, before: str, word: str, secrets: _Secrets) -> str:
    labelled = re.fullmatch(r"([\w-]+)(=|: ?)(?!//)(.+)", word)
    if labelled and names_a_secret(labelled[1].lstrip("-")):
        return labelled[1] + labelled[2] + secrets.hidden(f"{name}_{labelled[1]}", labelled[3])
    if before.startswith("--") and "=" not in before and names_a_secret(before[2:]) and not word.startswith("-"):
        return secrets.hidden(f"{name}_{before}", word)
    if looks_like_a_secret(word) and "/" not in word:
        return secrets.hidden(f"{name}_token", word)
    return _without_url_secrets(name, secrets.named(word), secrets)


def _without_url_secrets(name: str, text: str, secrets: _Secrets) -> str:
    for secret in dict.fromkeys(url_secrets(text)) if "://" in text else ():
        where = re.compile(rf"(?<=[:/]){re.escape(secret)}(?=@)|(?<==){re.escape(secret)}(?=&|$)")
        text = where.sub(lambda found: secrets.hidden(f"{name}_secret", found[0]), text)
    return text


def _read(text: str, resources: Mapping[str, PlannedResource], environment: Mapping[str, str]) -> Pasted:
    added: dict[str, Json] = {}
    secrets = _Secrets(environment)
    for name, server in _servers(_parsed(text)):
        added[unique_name(as_name(name), {*resources, *added})] = _resource(name, server, secrets)
    if not added:
        raise StudioError(f"This JSON names no command and no url. {_EXPECTED}")
    return Pasted(resources=added, secrets=secrets.found)


PASTE_JSON = Paste("Paste an MCP server's JSON", _read)
