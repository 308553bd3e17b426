"""Recognises secrets, and keeps them out of whatever is saved or copied."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from studio.base.problems import Place, Problem
from studio.base.variables import variables_in
from studio.document.document import Document
from studio.document.tree import REMOVE, Tree, changed, map_document

_SECRET_NAME = re.compile(
    r"key$|key[^a-z]|token$|token[^si]|secret(?!ar)|passw|credential|auth(?!or(?!i[sz]))|cookie|^sig(?!n[^a]|nal|ma)",
    re.I,
)
_SHORT_SECRET_NAME = re.compile(r"(^|_)(pass|pwd|pw|pat|passphrase|salt)$", re.I)
_NO_CREDENTIAL = re.compile(
    r"(?<![a-z])((idempotency|partition|routing|cache|sort|foreign|row|group|lookup|issue)[_-]?key"
    r"|(mon|tur|hoc|don|whis|hot|joc)key|(max|stop|eos|bos|pad)[_-]?token)",
    re.I,
)
_NAMES_AN_ID = re.compile(r"[_-](id|name|title|version|agent|referer)$", re.I)
_KEY_PREFIX = re.compile(r"(sk|pk|rk|gsk|hf|xai|pplx|gh[pousr]|github_pat|glpat|xox[a-z])[_-][\w-]*\d")
_RANDOM = re.compile(r"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]|(?<!\d)(?!19|20)\d{7}")
_SHORTEST_TOKEN = 16
_NAMES_A_PLACE = re.compile(r"[_-](env|file|path|dir|url|uri|type|mode|name)$", re.I)
_LOGIN = re.compile(r"(?<=://)(?:([^/\s:@]*):)?([^/\s]+)@")
_PARAMETER = re.compile(r"((?:^|[?&;\s])-{0,2}([\w.-]{1,80})=)([^&#;\s]+)")
_MAY_HOLD_SECRETS = ("source", "model", "model_settings")
_SCHEME = re.compile(r"(Bearer|Basic|Token)\s+", re.I)


def names_a_secret(name: str) -> bool:
    """Whether a variable, header or parameter of this name is likely to hold a secret."""
    return _SECRET_NAME.search(_NO_CREDENTIAL.sub("", name)) is not None and not _NAMES_A_PLACE.search(name)


def looks_like_a_secret(text: str) -> bool:
    """Whether a value is a credential by its form alone: it has a scheme or a known prefix, or is long and random."""
    if (scheme := _SCHEME.match(text)) and re.fullmatch(r"(?=.*[\d=_-])\S+|\S{16,}", text[scheme.end() :]):
        return True
    is_one_word = re.fullmatch(r"[\w.+/=~:-]+", text) is not None and "://" not in text
    return is_one_word and bool(_KEY_PREFIX.match(text) or (len(text) >= _SHORTEST_TOKEN and _RANDOM.search(text)))


def header_secrets(headers: Mapping[str, Any]) -> Iterator[str]:
    """The values that are credentials. Masking any other would damage each text that happens to hold it."""
    for name, value in headers.items():
        if not isinstance(value, str):
            continue
        is_label = _NAMES_AN_ID.search(f"-{name}") or _NO_CREDENTIAL.search(name)
        if names_a_secret(name) or (looks_like_a_secret(value) and not is_label):
            yield value


def url_secrets(url: str) -> list[str]:
    """The password and key-like parameters of a URL."""
    if "@" not in url and "?" not in url:  # Every run asks, and parsing is slow.
        return []
    try:
        parts = urlsplit(url)
        user = parts.username or ""
        # Alone before the @, a short word is a user name and a long one a token.
        login = parts.password or (user if len(user) >= _SHORTEST_TOKEN or looks_like_a_secret(user) else "")
    except ValueError:
        return []
    found = [login, unquote(login)] if login else []
    return found + [value for name, value in parse_qsl(parts.query) if names_a_secret(name)]


def variable_secrets(variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The secrets among those of a `.env`, each after its variable's name."""
    for name, value in variables.items():
        if any(header_secrets({name: value})) or _SHORT_SECRET_NAME.search(name):
            # A password such as "postgres" is also a word, which must stay readable in any other text.
            yield name, f"{name}={value}" if re.fullmatch(r"[a-z]{,10}|\d{,7}", value) else value
        yield from ((name, secret) for secret in url_secrets(value))


def without_secrets(document: Document) -> tuple[Document, list[Problem]]:
    """The document fit to be saved, and a warning for each secret that was taken out.

    An `api_key` is left out. Any other secret becomes a `${NAME}`, so that a run says what it lacks.
    """
    remover = _Remover(document.path)
    clean = map_document(document, remover.declaration)
    if remover.secret_vars:
        clean = map_document(clean, remover.vars)
    return clean, remover.warnings


def resource_without_secrets(resource: Tree) -> tuple[Tree, list[str]]:
    """The same for the settings of one resource."""
    clean, warnings = without_secrets(Document({"resources": {"": resource}}))
    return clean.resources()[""], [warning.message for warning in warnings]


class _Remover:
    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.place = Place()
        self.warnings: list[Problem] = []
        self.secret_vars: set[str] = set()

    def declaration(self, key: str, declaration: Tree) -> Tree:
        if isinstance(rules := declaration.get("rules"), list):
            clean = [self._rule(key, rule) for rule in rules]
            declaration = declaration if clean == rules else {**declaration, "rules": clean}
        body = declaration.get("config") if key else declaration
        return _with_body(key, declaration, body, self._changes(key, body)) if isinstance(body, dict) else declaration

    def _rule(self, key: str, rule: Any) -> Any:
        has_settings = isinstance(rule, dict) and isinstance(rule.get("set"), dict)
        return {**rule, "set": changed(rule["set"], self._changes(key, rule["set"]))} if has_settings else rule

    def _changes(self, key: str, body: Tree) -> Tree:
        changes: Tree = {}
        if isinstance(resources := body.get("resources"), dict):
            changes["resources"] = {
                name: self._settings(item, Place(self.file, key, resource=name)) for name, item in resources.items()
            }
        for name, value in body.items():
            setting, _, entry = str(name).partition(".")
            if setting in _MAY_HOLD_SECRETS and isinstance(value, dict) and not entry:
                changes[name] = self._settings(value, Place(self.file, key, name))
            elif entry := entry if setting in _MAY_HOLD_SECRETS else name * (name == "api_key"):
                changes[name] = self._settings({entry: value}, Place(self.file, key)).get(entry, REMOVE)
        return changes

    def vars(self, key: str, declaration: Tree) -> Tree:
        body = declaration.get("config") if key else declaration
        if not isinstance(body, dict) or not isinstance(values := body.get("vars"), dict):
            return declaration
        literal = [name for name in values if name in self.secret_vars and _is_literal(values[name])]
        for name in literal:
            self.place = Place(self.file, key, f"vars.{name}")
            self._warn(name)
        return _with_body(key, declaration, body, {"vars": changed(values, dict.fromkeys(literal, REMOVE))})

    def _settings(self, settings: Any, place: Place) -> Any:
        self.place = place
        if isinstance(settings, dict) and _is_literal(settings.get("api_key")):
            message = (
                "the literal api_key is left out, as a file never holds a secret; name its variable in api_key_env"
            )
            self.warnings.append(Problem(message, place, severity="warning"))
            settings = changed(settings, {"api_key": REMOVE})
        return self._value("", settings)

    def _value(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            # A plain `key` at the top is a source's or memory's look-up key.
            return {key: self._value(str(key) if name or key != "key" else "-", item) for key, item in value.items()}
        if isinstance(value, list):
            result = []
            for before, item in zip([None, *value], value, strict=False):
                is_option = isinstance(before, str) and re.fullmatch(r"--?[\w-]+", before) and str(item)[:1] != "-"
                result.append(self._value(str(before).lstrip("-") if is_option else "-", item))
            return result
        if not isinstance(value, str):
            return value
        if names_a_secret(name):
            return self._secret(name, value)
        if header := re.fullmatch(r"([\w-]+): +(.+)", value):
            return f"{header[1]}: {self._secret(header[1], header[2])}" if names_a_secret(header[1]) else value
        value = _LOGIN.sub(self._login, value) if "://" in value else value
        return _PARAMETER.sub(lambda m: m[1] + self._secret(m[2], m[3]) if names_a_secret(m[2]) else m[0], value)

    def _login(self, match: re.Match[str]) -> str:
        user, secret = match.groups()
        if user is None:  # Alone before the @, a short word is a user name and a long one a token.
            return f"{self._secret('URL_TOKEN', secret)}@" if len(secret) >= 16 else match[0]
        return f"{user}:{self._secret('URL_PASSWORD', secret)}@"

    def _secret(self, name: str, text: str) -> str:
        if _is_literal(text):
            variable = re.sub(r"\W", "_", name).upper()
            self._warn(variable)
            scheme = _SCHEME.match(text)
            return f"{scheme[0] if scheme else ''}${{{variable}}}"
        for found in list(variables_in(text)):
            self.secret_vars.add(found.name)
            if _is_literal(found.fallback) and len(found.fallback or "") >= 16:  # Short ones are stand-ins: "none".
                self._warn(found.name)
                text = text.replace(f":-{found.fallback}}}", "}")
        return text

    def _warn(self, variable: str) -> None:
        message = (
            f"a literal secret is left out, as a file never holds one; set {variable} in the environment or in .env"
        )
        self.warnings.append(Problem(message, self.place, severity="warning"))


def _is_literal(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() not in ("", "true", "false", "0", "1") and "${" not in value


def _with_body(key: str, declaration: Tree, body: Tree, changes: Tree) -> Tree:
    changes = {name: value for name, value in changes.items() if value != body[name]}
    if not changes:
        return declaration
    return {**declaration, "config": changed(body, changes)} if key else changed(body, changes)
