"""Reads a curl command, as an API's manual or a browser writes it, into an http node and its API."""

import argparse
import base64
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NoReturn
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from studio.sdk import Json, StudioError
from studio.sdk.helpers import header_secrets, looks_like_a_secret, names_a_secret, parse_json, strings_in, unique_name

_SWITCHES = "-s --silent -S --show-error -L --location -i --include -v --verbose -f --fail -g --globoff -N --no-buffer"
_SWITCHES += " --compressed --fail-with-body"
_SET_BY_THE_CLIENT = ("content-length", "host", "accept-encoding", "connection")
_IGNORED = "-o --output -w --write-out -m --max-time --connect-timeout --retry"
_SHELL_VARIABLE = re.compile(r"(?<!\\)\$([A-Z_][A-Z0-9_]*)")
_QUOTED = re.compile(r"""\$'((?:\\.|[^'\\])*+)'|'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|\$\w+""", re.S)
_TYPESET = str.maketrans("“”‘’", "\"\"''")
_UUID = re.compile(r"[\da-f]{8}-[\da-f-]{27}", re.I)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.I)


@dataclass
class Curl:
    origin: str
    """The scheme, host and port."""
    settings: dict[str, Json] = field(default_factory=dict)
    """Those of the node."""
    headers: dict[str, str] = field(default_factory=dict)
    secret_query: dict[str, str] = field(default_factory=dict)
    """Only an API's settings can read the environment, so these go into its address."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    """Those that stand in for its secrets, each with its value if the command had one."""

    @property
    def shows_a_secret(self) -> bool:
        """In its body or path, where no variable can stand in."""
        texts = (*strings_in(self.settings.get("json")), *self.settings["path"].split("/"))
        return any(looks_like_a_secret(text) and not _UUID.fullmatch(text) for text in texts)

    def base_url(self, start: str) -> str:
        return start + (f"?{urlencode(self.secret_query, safe='${}')}" if self.secret_query else "")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise StudioError(f"This curl command cannot be taken: {message}")


def read_curl(command: str, environment: Mapping[str, str]) -> Curl:
    """Raises `StudioError` rather than leave out anything that changes the request."""
    options = _options(command)
    address = options.url or options.address or ""
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
    except ValueError:
        raise StudioError(f"'{address}' is not a web address") from None
    if not url.hostname:
        raise StudioError("This curl command names no address.")
    host = url.netloc.rpartition("@")[2]
    curl = Curl(host if address.startswith("${") else f"{url.scheme}://{host}")
    data = [*options.data, *options.json]
    query = parse_qsl(url.query, keep_blank_values=True)
    if options.get:
        query += parse_qsl("&".join(data), keep_blank_values=True)
        query += [(name, value) for name, _, value in (each.partition("=") for each in options.data_urlencode)]
    elif data or options.data_urlencode:
        curl.settings["json"] = _body("&".join([*data, *options.data_urlencode]))
    method = (options.request or "HEAD" * options.head).upper()
    if method and method != ("POST" if "json" in curl.settings else "GET"):
        curl.settings["method"] = method
    curl.settings["path"] = url.path
    for name, value in query:
        if names_a_secret(name) or "${" in value:
            curl.secret_query[name] = _hidden(curl, name, value, environment)
        else:
            given = curl.settings.setdefault("query", {})
            earlier = given.get(name, [])
            given[name] = [*(earlier if isinstance(earlier, list) else [earlier]), value] if name in given else value
    named = {"Cookie": options.cookie, "User-Agent": options.user_agent, "Referer": options.referer}
    if login := options.user or unquote(url.netloc.rpartition("@")[0]):
        if "${" in login or ":" not in login:
            raise StudioError('Give this login as a header: -H "Authorization: Basic ${NAME}"')
        named["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    for name, _, value in [each.partition(":") for each in options.header]:
        named[name.strip()] = value.strip()
    for name, value in named.items():
        is_implied = name.lower() == "content-type" and value == "application/json"
        if value and not is_implied and name.lower() not in _SET_BY_THE_CLIENT:
            is_secret = "${" in value or name.lower() == "cookie" or any(header_secrets({name: value}))
            curl.headers[name] = _hidden(curl, name, value, environment) if is_secret else value
    return curl


def _options(command: str) -> argparse.Namespace:
    try:
        words = shlex.split(_plain(command))
    except ValueError as error:
        raise StudioError(f"This curl command cannot be read: {str(error).lower()}") from None
    if not words or words[0].removesuffix(".exe") != "curl":
        raise StudioError("Copy a command that starts with curl, then paste it here.")
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("address", nargs="?")
    parser.add_argument(*_SWITCHES.split(), action="store_true")
    for names in ("-G --get", "-I --head"):
        parser.add_argument(*names.split(), action="store_true")
    for names in (
        "--url",
        "-X --request",
        "-u --user",
        "-b --cookie",
        "-A --user-agent",
        "-e --referer",
        _IGNORED,
    ):
        parser.add_argument(*names.split())
    for names in ("-H --header", "-d --data --data-raw --data-binary", "--json", "--data-urlencode"):
        parser.add_argument(*names.split(), action="append", default=[])
    words = words[: words.index("|")] if "|" in words else words
    options, others = parser.parse_known_intermixed_args(words[1:])
    if others:
        parser.error(f"an http node has nothing like {others[0][:40]}")
    return options


def _plain(command: str) -> str:
    """As a POSIX shell would have it, with `${NAME}` for each variable that a shell would replace."""
    command = command.strip().removeprefix("$ ").replace("\N{NO-BREAK SPACE}", " ")
    command = re.sub(r"[\\^`][ \t]*\r?\n", " ", command)
    if '^"' in command.partition(":")[0]:  # A browser's copy for the Windows command prompt.
        command = re.sub(r"\^(.)", r"\1", command).replace("$", "\\$")
    if not re.search("[\"']", command):
        command = command.translate(_TYPESET)

    def plain(found: re.Match[str]) -> str:
        if found[1] is not None:
            return shlex.quote(found[1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
        if found[0].startswith(("'", "\\")):
            return found[0]
        return _SHELL_VARIABLE.sub(r"${\1}", found[0]).replace("\\$", "$")

    return _QUOTED.sub(plain, command)


def _body(text: str) -> Json:
    try:
        return parse_json(text, "its body")
    except StudioError as error:
        raise StudioError(f"An http node sends only JSON, written in the command. {error}") from None


def _hidden(curl: Curl, name: str, value: str, environment: Mapping[str, str]) -> str:
    """A graph never holds a secret. A variable that holds another is not taken: that is not meant for this server."""
    if "${" not in value:
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        variable = re.sub(r"\W+", "_", f"{api_name(curl.origin)}_{'token' if scheme else name}", flags=re.A).upper()
        secret = value.removeprefix(scheme)
        variable = unique_name(
            variable, {name for name, held in {**environment, **curl.variables}.items() if held != secret}
        )
        curl.variables[variable] = secret
        return f"{scheme}${{{variable}}}"
    curl.variables |= dict.fromkeys(re.findall(r"\$\{(\w+)", value), "")
    return value


def api_name(origin: str) -> str:
    """`shop` for `https://api.shop.example`."""
    labels = [each for each in (urlsplit(origin).hostname or "").split(".")[:-1] if each not in ("www", "api")]
    return labels[-1] if labels and labels[-1][:1].isalpha() else "api"
