"""Dify's variables as fields, and the ways to spell one in a prompt, an expression and Python."""

import json
import keyword
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace

from studio.plugins.dify.source import Step
from studio.sdk import Json
from studio.sdk.helpers import as_name, looks_like_a_secret, map_strings, names_a_secret

REFERENCE = re.compile(r"\{\{#([a-zA-Z0-9_]{1,50}(?:\.[a-zA-Z_][a-zA-Z0-9_]{0,29}){1,10})#\}\}")
_NAMED_TEXT = re.compile(r"""\b([\w-]{1,60})["']?(?: *: *\w+)? *[:=] *["']((?:Bearer )?[^"'\s]+)["']""")
_KEY = re.compile(r"(?<![\w-])(?:sk|gsk|hf|xai|gh[pousr]|xox[a-z]|app|tvly)[_-](?:[a-z\d]+-){,3}[A-Za-z\d]{20}[\w-]*")
_CONSTANTS = ("true", "false", "null", "none", "self", "loop")
_EMPTY: dict[str, Json] = {"string": "", "number": 0, "integer": 0, "boolean": False, "object": {}, "array": []}
_FILE_KEYS = {
    "extension": 'extract("[.][^.]*$", {0}.name, "")',
    "type": 'extract("^(image|audio|video)/", {0}.media_type, "document")',
    "transfer_method": '"local_file"',
}


@dataclass(frozen=True)
class Value:
    field: str = ""
    type: str = ""
    """In Dify's words, such as `array[string]`. Empty if it is not known."""
    nullable: bool = False
    path: tuple[str, ...] = ()
    formula: str = ""
    """The expression for one that is no field's, but is made from `field`."""
    certain: bool = True
    """It is there whenever its reader runs."""

    @property
    def is_text(self) -> bool:
        return self.type == "string" and not self.nullable

    @property
    def is_field(self) -> bool:
        return not (self.path or self.formula)

    def at(self, key: str) -> "Value":
        if self.type == "file" and key in _FILE_KEYS:
            formula = _FILE_KEYS[key].format(self.expression)
            return replace(self, formula=f"({formula} if {self.expression} else None)", type="string", nullable=True)
        if self.type == "file" and key in ("name", "size", "mime_type"):
            path, kind = (*self.path, key.replace("mime", "media")), "number" if key == "size" else "string"
            return replace(self, path=path, type=kind, nullable=False, certain=self.certain and not self.nullable)
        if self.formula:
            return replace(self, formula=f"{self.formula}.get({literal(key)})", type="", nullable=True)
        return replace(self, path=(*self.path, key), type="", nullable=True, certain=False)

    @property
    def expression(self) -> str:
        """It fails if the value is missing."""
        start = self.field if is_identifier(self.field) else f"get({literal(self.field)})"
        return self.formula or start + "".join(f".{k}" if is_identifier(k) else f"[{literal(k)}]" for k in self.path)

    @property
    def or_null(self) -> str:
        if self.certain:
            return self.expression
        if self.formula:
            return f"({self.formula} if has({literal(self.field)}) else None)"
        return self.looked_up("get")

    def looked_up(self, getter: str) -> str:
        text = f"{getter}({literal(self.field)})"
        for key in self.path:
            text = f"{text}[{literal(key)}]" if self.certain else f"({text} or {{}}).get({literal(key)})"
        return text

    def spelled(self, types: tuple[str, ...]) -> "Value":
        """As Dify's text if it is of one of these types or may be null, which a placeholder would write otherwise."""
        if "file" in self.type or not (self.nullable or self.type.startswith(types)):
            return self
        return Value(self.field, "string", formula=replace(self, formula=self.or_null, nullable=True).as_text)

    @property
    def as_text(self) -> str:
        """An expression for it as Dify writes it into a text."""
        own = self.expression
        if self.type == "string":
            return f'({own} or "")' if self.nullable else own
        text = f"{'to_json' if self.type in ('object', 'array[string]') else 'str'}({own})"
        text = text if self.type else f"(to_json({own}) if isinstance({own}, dict) else {text})"
        return f'({text} if {own} not in (None, []) else "")' if self.nullable or "[" in self.type else text


def is_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name.lower() not in _CONSTANTS


def identifier(text: str) -> str:
    """A name that a node, a placeholder, an expression and Jinja all accept."""
    name = re.sub("[_-]+", "_", as_name(unicodedata.normalize("NFKC", text))).strip("_")[:40]
    name = "".join(each for each in name if f"_{each}".isidentifier()) or "node"
    return as_name(name if is_identifier(name) else f"{name}_" if name.isidentifier() else f"step_{name}")


def plain(value: Json) -> Json:
    """For a setting in which vars are replaced."""
    return map_strings(value, lambda text: text.replace("${", "$${"))


def literal(value: Json) -> str:
    return str(plain(json.dumps(value, ensure_ascii=False)))


def empty_of(kind: str) -> Json:
    return _EMPTY.get(kind.partition("[")[0])


def typed(value: Json, kind: str) -> Json:
    """Dify's forms keep many a number, list and object as text."""
    if isinstance(value, str) and kind != "string":
        with suppress(ValueError):
            return json.loads(value, parse_constant=str)
    return empty_of(kind) if value in (None, "") else value


def schema_of(kind: str) -> dict[str, Json]:
    outer, _, inner = kind.rstrip("]").partition("[")
    return ({"type": outer} if outer in _EMPTY else {}) | ({"items": {"type": inner}} if inner in _EMPTY else {})


def leave(step: Step, warning: str, **more: Json) -> None:
    """Note on the step's node what could not be carried over."""
    entry = plain({"warning": warning} | {key: value for key, value in more.items() if value})
    step.leftovers += [entry] if entry not in step.leftovers else []


def block(step: Step, fault: str, way_on: str) -> None:
    leave(step, f"{fault}: {way_on}; then delete this entry", blocks=True)


def without_secrets(step: Step, text: str) -> str:
    """For code and other texts in which a var cannot take a secret's place."""
    named = (secret for name, secret in _NAMED_TEXT.findall(text) if names_a_secret(name))
    way_on = "name a variable under Secrets, and read it from the state" if step.kind == "code" else "use a var"
    for secret in filter(looks_like_a_secret, (*named, *_KEY.findall(text))):
        text = text.replace(secret, "")
        block(step, "a secret that was written into it is not copied", way_on)
    return text
